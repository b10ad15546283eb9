"""Direct trials of escape: whether walkers leave for good, and how soon from the model's start."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.models.protocol import State, replicas, take
from swarm_core.models.trial import state_layout
from swarm_core.sampling.long_runs import long_trace
from swarm_core.sampling.pausing import resumable
from swarm_core.sampling.restriction import Restriction

MOST_RUNS, MOST_BYTES = 8_192, 256_000_000
STEPS_A_PILOT_RUN = 400_000  # that the timed runs may take in all, for each run of their pilot
LOOKS = 64
TRIAL_WALKERS, HORIZON = 32, 50
LONGEST_RECESSION = 131_072  # steps


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What a survey tells the user, whether or not q settles.

    `escape_steps` is the mean time from the model's `initial` until it is lost, if that is short
    enough to time directly. `escape_above` is the chance that it leaves by the upper end.
    """

    escape_steps: float | None = None
    escape_steps_stderr: float = math.nan
    escape_above: float = math.nan
    escape_above_stderr: float = math.nan
    remarks: tuple[str, ...] = ()


def overflow_remark(name: str) -> str:
    """What to tell a user whose model overflowed."""
    return (
        f"In some runs {name} overflowed or became NaN, which counts as an escape. If the model "
        "is not meant to run away, use a smaller dt."
    )


def recede(
    restriction: Restriction,
    state: State,
    centre: float,
    scale: float,
    steps: float,
    rng: np.random.Generator,
) -> State | None:
    """The walkers' last state, if they keep receding from `centre` as their run doubles in length.

    Walkers in a wide tail come back, and those bound for a distant state stop there. These must
    be lost, get far beyond both `scale` and their start, or still gain ground at the very end.
    """
    distance = np.abs(restriction.value(state) - centre)
    horizon = HORIZON * max(scale, float(np.median(distance)))
    while True:
        state, (q,) = long_trace(restriction, state, np.array([math.ceil(steps)]), rng)
        before, distance = distance, np.where(np.isnan(q), np.inf, np.abs(q - centre))
        if np.mean((distance > before) | np.isinf(distance)) < 0.75:
            return None
        if np.median(distance) > horizon:
            return state
        if (steps := 2 * steps) > LONGEST_RECESSION:
            return state if np.median(distance) > 1.5 * np.median(before) else None


def time_escape(
    restriction: Restriction,
    centre: float,
    longest: float,
    first_runs: int,
    rng: np.random.Generator,
) -> Findings:
    """Time the loss of plain runs from `initial`, unless its mean is over `longest` steps."""
    pilot = _Runs(restriction, first_runs, rng)

    def too_long() -> bool:
        return pilot.steps > longest / 10 and pilot.mean() > longest

    pilot.run_until(lambda: replicas(pilot.state) <= first_runs / 10 or too_long())
    if too_long():
        return Findings()
    most = min(MOST_RUNS, MOST_BYTES // state_layout(restriction.model).itemsize)
    count = int(max(min(STEPS_A_PILOT_RUN * first_runs / pilot.mean(), most), first_runs))
    runs = _Runs(restriction, count, rng)
    runs.run_until(lambda: not replicas(runs.state) or runs.steps >= 30 * pilot.mean())

    lost, mean = np.isfinite(runs.exit), runs.mean()
    above = float(np.mean(runs.exit[lost] > centre))
    remarks = []
    if not lost.all():
        remarks.append(
            f"{count - lost.sum():,} of {count:,} runs had not escaped after a time of "
            f"{runs.steps * restriction.model.dt:.3g}, so the mean escape time may be longer."
        )
    return Findings(
        escape_steps=mean,
        escape_steps_stderr=float(np.std(runs.lifetime - mean * lost) * count**0.5 / lost.sum()),
        escape_above=above,
        escape_above_stderr=math.sqrt(above * (1 - above) / lost.sum()),
        remarks=tuple(remarks),
    )


class _Runs:
    """Plain runs that are dropped as they are lost. `exit` is the last q known of each of those."""

    SAVED = ("state", "q", "running", "lifetime", "exit", "steps")

    def __init__(self, restriction: Restriction, count: int, rng: np.random.Generator) -> None:
        self.restriction, self.rng = restriction, rng
        self.state = restriction.model.initial(count, rng)
        self.q = np.nan_to_num(restriction.unbounded.value(self.state))
        self.running = np.arange(count)
        self.lifetime, self.exit = np.zeros(count), np.full(count, np.nan)
        self.steps = 0

    def mean(self) -> float:
        lost = len(self.lifetime) - len(self.running)
        return float(self.lifetime.sum() / lost) if lost else math.inf

    def run_until(self, enough: Callable[[], bool]) -> None:
        with resumable(self.rng, self) as may_pause:
            while not enough():
                may_pause()
                self._go_on()

    def _go_on(self) -> None:
        # A look at a learned q costs far more than a step.
        stride = 1 + self.steps // LOOKS if self.restriction.coordinate.learned else 1
        at = stride * np.arange(1, LOOKS + 1)
        state, q = self.restriction.unbounded.trace(self.state, at, self.rng)
        lost = self.restriction.lost(q)
        ended, left = np.flatnonzero(lost.any(axis=0)), np.flatnonzero(~lost.any(axis=0))
        look = lost[:, ended].argmax(axis=0)
        before: Array = np.where(look > 0, q[look - 1, ended], self.q[ended])
        self.exit[self.running[ended]] = np.where(np.isnan(q[look, ended]), before, q[look, ended])
        self.lifetime[self.running[ended]] += at[look] - (stride - 1) / 2
        self.lifetime[self.running[left]] += at[-1]
        self.state, self.q, self.running = take(state, left), q[-1, left], self.running[left]
        self.steps += int(at[-1])
