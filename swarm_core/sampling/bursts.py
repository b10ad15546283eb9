"""Short bursts of the model from the states that were lifted in one cell."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import Binning
from swarm_core.inference.tallies import lag_ladder, moment_names, tally_pairs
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
    binning: Binning,
    rng: np.random.Generator,
) -> dict[str, Array]:
    """Tallies over (population, lag) of `bursts` bursts for each population that `filled` the cell.

    `lifted` holds equally many states of each population in turn. A burst that is lost counts as
    `started` alone.
    """
    cells, groups = binning.cells, binning.groups
    names = moment_names(period := cells.axis.period)
    moments = np.zeros((len(lags), len(filled), len(names)))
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
        for k, end in enumerate(ends):
            tally_pairs(
                start, end, population, cells.locate(end), 1, period or 0.0, groups,
                moments[k], transitions[k],
            )  # fmt: skip
    return {name: moments[..., k].T for k, name in enumerate(names)} | {
        "transitions": transitions.swapaxes(0, 1),
        "started": np.outer(filled > 0, np.full(len(lags), float(bursts))),
    }
