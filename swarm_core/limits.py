"""Stated limits on input, kept apart so that a config can be checked without loading numba."""

MOST_BINS = 5_000
MOST_LAGS = 32
LEAST_POPULATIONS = 8
MOST_POPULATIONS = 1_024
MOST_SAMPLES = 1_000_000_000
