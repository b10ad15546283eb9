"""Stated limits on input, kept apart so that a config can be checked without loading numba."""

from swarm_core.errors import InputError

MOST_BINS = 5_000
MOST_LAGS = 32
LEAST_POPULATIONS = 8
MOST_POPULATIONS = 256
MOST_SAMPLES = 1_000_000_000
LONGEST_LAG = 100_000_000

MOST_CELLS = 96  # in which a population is resampled
# Transitions are counted between at most this many groups of bins, so that the matrices and
# their eigenproblems stay small however fine the bins are.
MOST_GROUPS = 128


def check_samples(count: int) -> None:
    if count > MOST_SAMPLES:
        raise InputError(f"{count:,} samples is past the limit of {MOST_SAMPLES:,}")
