"""Short bursts of the model from the states that were lifted in one bin."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.grid import Grid
from swarm_core.increments import MOMENTS, lag_ladder, tally
from swarm_core.models.protocol import State, replicas, take
from swarm_core.sampling.restriction import Restriction

BATCH = 4_096


def choose_lags(memory: float) -> list[int]:
    """Up to 200 steps: fewer where q has forgotten by then, more where it has hardly moved."""
    return lag_ladder(max(min(8 * memory, 200), 20, memory / 4))


def run_bursts(
    restriction: Restriction,
    lifted: State,
    filled: Array,
    bursts: int,
    lags: Array,
    grid: Grid,
    walls: tuple[float, float],
    rng: np.random.Generator,
) -> dict[str, Array]:
    """Tallies over (population, lag) of `bursts` bursts for each population that `filled` the bin.

    `lifted` holds equally many states of each population in turn. A burst that passes the `walls`
    has escaped, and no longer counts.
    """
    groups = grid.groups
    moments = np.zeros((len(lags), len(filled), len(MOMENTS)))
    transitions = np.zeros((len(lags), len(filled), groups[-1] + 1))
    each = replicas(lifted) // len(filled)
    present = np.flatnonzero(filled).astype(np.int32)
    total = len(present) * bursts
    for first in range(0, total, BATCH):
        rank, burst = np.divmod(np.arange(first, min(first + BATCH, total)), bursts)
        population = present[rank]
        state = take(lifted, population * each + burst % each)
        start = restriction.value(state).copy()
        _, ends = restriction.trace(state, lags, rng)
        ends[(ends < walls[0]) | (ends > walls[1])] = np.nan
        for k, end in enumerate(ends):
            tally(start, end, population, grid.locate(end), groups, moments[k], transitions[k])
    tallies = {name: moments[..., k].T for k, name in enumerate(MOMENTS)}
    return tallies | {"transitions": transitions.swapaxes(0, 1)}
