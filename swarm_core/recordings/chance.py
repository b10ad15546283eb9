"""How many of a set of rare events are more than chance would give."""

import numpy as np

from swarm_core.arrays import Array

FALSE_ALARM = 1e-4  # the chance that one test finds anything in honest data
EXCESS = 5  # times as many events as chance would give


def beyond_chance(expected: Array) -> Array:
    """Which events are in excess, given how many as extreme as each are `expected` by chance."""
    order = np.argsort(expected)
    mean, count = expected[order].clip(1e-200, 1e200), np.arange(1, len(order) + 1)
    log_chance = count - mean + count * np.log(mean / count)  # Chernoff's bound on Poisson's tail
    excess = np.flatnonzero((count > EXCESS * mean) & (log_chance < np.log(FALSE_ALARM)))
    found = np.zeros(len(order), bool)
    found[order[: excess[-1] + 1 if len(excess) else 0]] = True
    return found
