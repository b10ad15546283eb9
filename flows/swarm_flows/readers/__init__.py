"""Read users' measurements: time series in `series`, point clouds in `points`."""
