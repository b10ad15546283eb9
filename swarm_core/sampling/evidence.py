"""What only a model can be asked: does it escape, or creep, and did walkers fill the range?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from swarm_core.arrays import Array
from swarm_core.dynamics.passage import passage_times
from swarm_core.inference.checks import Check, Passages
from swarm_core.inference.measured import Measured
from swarm_core.inference.prediction import Prediction
from swarm_core.inference.verdict import Advice
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.escape import Findings, overflow_remark
from swarm_core.sampling.restriction import NO_WALLS, Restriction
from swarm_core.sampling.survey import Plan

ADVICE = Advice(
    more_data="Raise coarse.steps or coarse.bursts, and run it again into the same store.",
    longer_lags="Try longer coarse.lags.",
    shorter_lags="Use shorter coarse.lags or a smaller dt.",
    other_variable='Try another coarse.variable, such as "diffusion_map".',
    no_passages="Too few passages were seen to time them. Raise coarse.steps.",
    steadier="Raise coarse.steps.",
    step="step",
)
FAST_REACH = 2.5  # standard deviations of a fast mode, by which it may reach a range early


@dataclass(frozen=True)
class SampledSource:
    """A model's populations and bursts, as the `Source` of its tallies."""

    restriction: Restriction
    plan: Plan
    effort: Effort
    creep: float  # q has a mode slower than this many steps; 0 if none was seen
    growth: Sequence[str]  # remarks on how far the sampling went
    recorded, length = False, np.inf

    @property
    def advice(self) -> Advice:
        if not self.restriction.coordinate.learned:
            return ADVICE
        other = "Try more diffusion_map.samples, another sigma, or another coarse.variable."
        return replace(ADVICE, other_variable=other)

    @property
    def interval(self) -> int:
        return self.plan.interval

    @property
    def unweighed(self) -> tuple[float, float] | None:
        return self.plan.transient

    def on_levels(self, measured: Measured) -> bool:
        return measured.increments.cells.axis.levels is not None

    def checks(self, measured: Measured, prediction: Prediction | None) -> list[Check]:
        time, escape = self._timescale(measured), measured.statics.escape[0]
        checks = [Check("creep", self.creep / time)]
        if np.isfinite(escape):
            checks.append(Check("escape_rate", time / escape, {"lifetimes": escape / time}))
        return checks

    def passages(self, prediction: Prediction) -> Passages | None:
        """A fast mode speeds a passage by an amount that its size alone does not tell."""
        if self.effort.passage is None:
            return None
        reach = FAST_REACH * np.sqrt(max(prediction.mean_blur[0], 0))
        least = np.nan_to_num(self._predicted(prediction, reach), nan=1.0)
        return Passages(prediction.measured.statics.passage, least, self._predicted(prediction, 0))

    def passage_times(self, measured: Measured, prediction: Prediction | None) -> Array | None:
        return self.effort.passage and measured.statics.passage

    def remarks(self, measured: Measured) -> list[str]:
        dt, escape = self.restriction.model.dt, measured.statics.escape[0]
        lines = escape_lines(self.restriction, self.plan)
        if lines and np.isfinite(escape):
            lines.append(f"Runs that have lasted long have a lifetime of {escape * dt:.3g}.")
        elif np.isfinite(escape):
            lines.append(
                f"{self.restriction.leaving} after a mean time of {escape * dt:.3g} "
                f"({escape / self._timescale(measured):.2g} relaxation times). The results hold "
                "until then."
            )
        overflow = overflow_remark(self.restriction.name)
        bounded = self.plan.walls != NO_WALLS or self.plan.absorbing
        if np.isfinite(escape) and not (bounded or self.restriction.coordinate.learned):
            lines += [] if overflow in self.plan.remarks else [overflow]
        binning = measured.increments.binning
        reached = np.flatnonzero(binning.by_bin(measured.statics.probability[0]) > 0)
        if self.effort.range and len(reached) and np.ptp(reached) + 1 < len(binning.q):
            low, high = binning.q[reached[[0, -1]]]
            lines.append(f"Of the range, walkers filled only the bins from {low:g} to {high:g}.")
        return [*lines, *self.plan.remarks, *self.growth]

    def _predicted(self, prediction: Prediction, reach: float) -> Array:
        return passage_times(prediction.confined.chain, np.array(self.effort.passage), reach)

    def _timescale(self, measured: Measured) -> float:
        return float(np.nan_to_num(measured.relaxation.time[0], nan=self.plan.memory))


def escape_lines(restriction: Restriction, found: Findings) -> list[str]:
    """About an escape that was timed directly, if there is one."""
    if found.escape_steps is None:
        return []
    text = (
        f"{restriction.leaving} after a mean time of "
        f"{found.escape_steps * restriction.model.dt:.3g} from the model's start"
    )
    if 0 < found.escape_above < 1:
        text += f", by the upper end of {restriction.name} with chance {found.escape_above:.3f}"
    return [f"{text}."]


def escape_values(found: Findings, dt: float) -> dict[str, float]:
    """The variables of a result that such an escape gives."""
    if found.escape_steps is None:
        return {}
    return {
        "escape_time": found.escape_steps * dt,
        "escape_time_stderr": found.escape_steps_stderr * dt,
        "escape_above": found.escape_above,
        "escape_above_stderr": found.escape_above_stderr,
    }
