"""Recognise a variable that takes only certain values."""

import numpy as np

from swarm_core.arrays import Array

FLOAT_NOISE = 1e-5  # of the width of the bulk of the sample
ENTRIES_PER_LEVEL = 8
OFF_LATTICE = 0.05  # of the spacing, as when thirds are written with two decimals
MOST_FILLED = 100_000


def find_levels(sample: Array) -> Array | None:
    """The sorted values of a discrete sample, or None if it is continuous or constant.

    Values that differ only by float noise are one level. If the levels lie on an even lattice,
    those that the sample happens to lack are filled in. NaN and infinity are ignored.
    """
    sample = np.asarray(sample, dtype=float)
    values, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    if len(values) < 2:
        return None
    outliers = counts.sum() // 100 + 1
    low, high = values[np.searchsorted(counts.cumsum(), [outliers + 1, counts.sum() - outliers])]
    noise = FLOAT_NOISE * (high - low if high > low else values[-1] - values[0])
    first = np.flatnonzero(np.diff(values, prepend=-np.inf) > noise)
    last = np.append(first[1:], len(values)) - 1
    # In a large continuous sample, close neighbours chain into runs far wider than any noise.
    chained = (values[last] - values[first]).max() > 4 * noise
    if chained or not 1 < len(first) <= counts.sum() / ENTRIES_PER_LEVEL:
        return None
    return _filled(values[(first + last) // 2], np.add.reduceat(counts, first))


def _filled(levels: Array, counts: Array) -> Array:
    gaps = np.diff(levels)
    least = gaps < 1.5 * gaps.min()
    # A wide gap between two common levels is real; one beside a rare level may be chance.
    evidence = np.minimum(counts[:-1], counts[1:])
    if evidence[least].sum() < 0.8 * evidence.sum():
        return levels
    place = np.append(0, np.rint(gaps / gaps[least].mean()).cumsum())
    even = np.interp(place, place[[0, -1]], levels[[0, -1]])
    if place[-1] > MOST_FILLED or np.abs(even - levels).max() > OFF_LATTICE * gaps.min():
        return levels
    return np.asarray(np.interp(np.arange(place[-1] + 1), place, levels))
