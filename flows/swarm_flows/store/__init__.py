"""A study's Zarr store, and the receipts that let an interrupted run resume."""
