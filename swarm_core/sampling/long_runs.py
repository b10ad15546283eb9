"""Take a long run in pieces, between which it can be interrupted or paused."""

from collections.abc import Callable

import numpy as np

from swarm_core.arrays import Array
from swarm_core.models.protocol import Records, State, replicas
from swarm_core.sampling.pausing import resumable
from swarm_core.sampling.restriction import Restriction

# A piece covers about this many steps of one replica: enough that starting it costs nothing.
WORK_A_PIECE, FEWEST_STEPS = 2**16, 64

Stepper = Callable[[State, Array], tuple[State, Records]]


class _Run:
    SAVED = ("state", "steps", "records")

    def __init__(self, state: State) -> None:
        self.state, self.steps = state, 0
        self.records: Records = {}


def in_pieces(
    run: Stepper, state: State, at: Array, rng: np.random.Generator
) -> tuple[State, Records]:
    """As ``run(state, at)``, which draws from `rng` and gives records over (at, ...)."""
    whole, stride = _Run(state), max(FEWEST_STEPS, WORK_A_PIECE // replicas(state))
    with resumable(rng, whole) as may_pause:
        while whole.steps < at[-1]:
            may_pause()
            stop = min(whole.steps + stride, int(at[-1]))
            first, last = np.searchsorted(at, [whole.steps, stop], "right")
            own = np.union1d(at[first:last], [stop]) - whole.steps
            (whole.state, records), whole.steps = run(whole.state, own), stop
            for name, values in records.items():
                if name not in whole.records:
                    whole.records[name] = np.zeros((len(at), *values.shape[1:]), values.dtype)
                whole.records[name][first:last] = values[: last - first]
    return whole.state, whole.records


def long_trace(
    restriction: Restriction, state: State, at: Array, rng: np.random.Generator
) -> tuple[State, Array]:
    """As `Restriction.trace`."""

    def run(state: State, at: Array) -> tuple[State, Records]:
        state, q = restriction.trace(state, at, rng)
        return state, {"q": q}

    state, records = in_pieces(run, state, at, rng)
    return state, restriction.until_lost(records["q"])
