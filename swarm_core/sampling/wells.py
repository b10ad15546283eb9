"""The wells of a rough free energy."""

import numpy as np

from swarm_core.arrays import Array

PROMINENCE = 1.0  # kT; a dip shallower than this is part of a larger well, or noise
CORE = 4.5  # kT; three standard deviations of a Gaussian well


def bottoms(energy: Array, depth: float) -> list[int]:
    """The lowest point of each well, if it is within `depth` of the lowest of all."""
    low = np.flatnonzero(energy <= energy.min() + depth).tolist()
    return [bottom for bottom in low if _basin(energy, bottom)]


def narrowest_well(q: Array, width: Array, energy: Array, depth: float) -> float:
    """The least standard deviation within any well whose bottom is within `depth` of the lowest.

    `energy` is -ln(density) in stretches of that `width` about each `q`.
    """
    spreads = []
    for bottom in bottoms(energy, depth):
        if basin := _basin(energy, bottom):
            height = energy[basin] - energy[bottom]
            weight = width[basin] * np.exp(-height) * (height <= CORE)
            mean = np.average(q[basin], weights=weight)
            variance = np.average((q[basin] - mean) ** 2, weights=weight)
            spreads.append(max(np.sqrt(variance), width[bottom] / np.sqrt(12)))
    return float(min(spreads))


def _basin(energy: Array, bottom: int) -> slice | None:
    """Out to the barrier on each side, or None if that is no well's bottom."""
    reach = []
    for outward in (energy[bottom::-1], energy[bottom:]):
        height = outward - outward[0]
        crest = np.maximum.accumulate(height)
        beyond = np.flatnonzero((height < 0) | (height < crest - PROMINENCE))
        if len(beyond) and crest[beyond[0]] < PROMINENCE:
            return None
        reach.append(int(height[: beyond[0]].argmax()) if len(beyond) else len(height) - 1)
    return slice(bottom - reach[0], bottom + reach[1] + 1)
