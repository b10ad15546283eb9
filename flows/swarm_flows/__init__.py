"""Run studies on Dask, keep their results in Zarr, and report them."""
