"""Tally increments of q by the bin in which they start, for bursts and recorded series alike."""

from itertools import count, takewhile

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import kernel

MOMENTS = ("count", "displacement", "squared_displacement")


def lag_ladder(longest: float) -> list[int]:
    """1, 2, 4, 10, 20, 50, 100, ...: even after the first, since agents often vibrate."""
    rungs = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return [4 if lag == 5 else lag for lag in takewhile(lambda lag: lag <= longest, rungs)]


@kernel()
def tally(
    start: Array,
    end: Array,
    row: Array,
    end_bin: Array,
    groups: Array,
    moments: Array,
    transitions: Array,
) -> None:
    """Add each increment to its row of `moments` (row, 3) and `transitions` (row, group).

    An increment whose row or end bin is negative is skipped.
    """
    for i in range(len(row)):
        if row[i] >= 0 and end_bin[i] >= 0:
            here, change = np.uint32(row[i]), end[i] - start[i]
            moments[here, 0] += 1.0
            moments[here, 1] += change
            moments[here, 2] += change * change
            transitions[here, np.uint32(groups[np.uint32(end_bin[i])])] += 1.0
