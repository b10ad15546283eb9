"""Standard errors by leaving out one independent population, or block of a series, at a time.

An estimate is carried with a first axis of replicates: all the data, then each leave-one-out.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from swarm_core.arrays import Array


def leave_one_out(tally: Array) -> Array:
    """Sums over the first axis, as replicates."""
    # Summed from both ends: subtracting from the total would lose a rare bin's small terms.
    zero = np.zeros((1, *tally.shape[1:]))
    before = np.concatenate([zero, tally.cumsum(axis=0, dtype=float)])
    after = np.concatenate([tally[:0:-1].cumsum(axis=0, dtype=float)[::-1], zero])
    return np.concatenate([before[-1:], before[:-1] + after])


def each_replicate(estimator: Callable[..., Array], *replicates: Array) -> Array:
    return np.array([estimator(*parts) for parts in zip(*replicates, strict=True)])


def stderr(replicates: Array) -> Array:
    return np.asarray(np.sqrt(len(replicates) - 2) * replicates[1:].std(axis=0))


def as_scatter(shift: Array | float, blocks: int, pattern: int) -> Array:
    """What to add to replicates so that their error also covers a `shift`.

    Shifts with different `pattern`s, from 0 to 2, add in quadrature.
    """
    signs = np.append(0, (-1) ** (np.arange(blocks) >> pattern))
    return np.asarray(np.multiply.outer(signs / np.sqrt(blocks - 1), shift))


def interval_factor(populations: int) -> float:
    """Standard errors in half of a 95% Student-t interval."""
    return float(stdtrit(populations - 1, 0.975))


def widely_seen(tally: Array) -> Array:
    """Where enough populations contribute for the scatter between them to mean something."""
    return np.asarray((tally > 0).sum(axis=0) >= 4)


def weighted_mean(values: Array, weight: Array) -> Array:
    """Over the last axis, leaving out NaN."""
    weight = np.where(np.isfinite(values), weight, 0)
    return np.asarray((np.where(weight > 0, values, 0) * weight).sum(-1) / weight.sum(-1))
