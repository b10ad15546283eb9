"""The steps of the equation-free analysis of one model, each a function of its seed and place.

survey -> one population at a time -> one bin at a time -> reduce
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from swarm_core.arrays import Array
from swarm_core.coordinates.partition import Partition
from swarm_core.grid import Grid, Lattice
from swarm_core.inference.jackknife import Tallies, interval_factor
from swarm_core.inference.variables import Axes
from swarm_core.models.protocol import State
from swarm_core.reduction.coarse import judged, reduce_tallies
from swarm_core.reduction.verdict import Advice, Finding
from swarm_core.sampling.bursts import choose_lags, run_bursts
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.sampler import sample_population
from swarm_core.sampling.settling import REPLICAS, Unsettled
from swarm_core.sampling.streams import stream
from swarm_core.sampling.survey import Plan, survey

MOST_DISCRETE_BINS = 512
ADVICE = Advice(
    more_data="Raise coarse.steps, coarse.walkers or coarse.bursts.",
    longer_lags="Try longer coarse.lags.",
    shorter_lags="Use shorter coarse.lags or a smaller dt.",
    other_variable='Try another coarse.variable, such as "diffusion_map".',
)


@dataclass(frozen=True)
class Layout:
    """What all the points of a study share."""

    grid: Grid
    lags: tuple[int, ...]
    bursts: int  # for each bin and population
    kept: int  # states for each bin and population


def lay_out(plans: Sequence[Plan | Unsettled], effort: Effort, state_bytes: int) -> Layout:
    settled = [plan for plan in plans if isinstance(plan, Plan)]
    extents = np.array([plan.extent for plan in settled or plans])
    lattices = [Lattice.of(np.repeat(plan.levels, 16)) if plan.levels else None for plan in settled]
    grid = Grid.choose(
        effort.range or (float(extents.min()), float(extents.max())),
        exact=effort.range is not None,
        bins=effort.bins,
        lattice=None if None in lattices else min(filter(None, lattices), default=None),
        most=MOST_DISCRETE_BINS,
    )
    lags = effort.lags or choose_lags(max((plan.memory for plan in settled), default=1))
    bursts = effort.bursts_per_population(grid.bins)
    return Layout(grid, tuple(lags), bursts, effort.kept(grid.bins, state_bytes))


@dataclass(frozen=True)
class Analysis:
    restriction: Restriction
    effort: Effort
    seed: int
    point: int = 0

    def survey(self) -> Plan | Unsettled:
        return survey(self.restriction, self.effort, stream(self.seed, "survey", self.point))

    def sample(self, plan: Plan, layout: Layout, population: int) -> tuple[dict[str, Array], State]:
        rng = stream(self.seed, "population", self.point, population)
        passage = self.effort.passage
        restriction = plan.restricted(self.restriction)
        bins = Partition.along(layout.grid.edges)
        return sample_population(restriction, plan, bins, passage, layout.kept, rng)

    def burst(
        self, plan: Plan, layout: Layout, bin_: int, lifted: State, filled: Array
    ) -> dict[str, Array]:
        rng = stream(self.seed, "bursts", self.point, bin_)
        lags, walls = np.array(layout.lags), plan.walls
        restriction = plan.restricted(self.restriction)
        return run_bursts(restriction, lifted, filled, layout.bursts, lags, layout.grid, walls, rng)

    def axes(self, layout: Layout) -> Axes:
        q = self.restriction
        return Axes(
            layout.grid,
            np.array(layout.lags),
            q.model.dt,
            q.name,
            q.quantity.long_name,
            q.quantity.units,
        )

    def reduce(self, plan: Plan, layout: Layout, tallies: Tallies) -> xr.Dataset:
        def doubt(relaxation: float) -> Finding | None:
            if not relaxation < plan.creep:
                return None
            return Finding(
                False,
                f"Not converged: in long runs {self.restriction.name} creeps far more slowly than "
                "it relaxes in bursts, so a hidden slow variable drives it and there is no free "
                f"energy or kinetics. {ADVICE.other_variable}",
                fatal=True,
                hidden=True,
            )

        advice = replace(ADVICE, leaving=self.restriction.leaving)
        return reduce_tallies(
            tallies, self.axes(layout), advice, plan.memory, doubt, interval=plan.interval, step=1
        )

    def explain(self, plan: Unsettled, layout: Layout) -> xr.Dataset:
        """The result of a model that never settles: at most an escape time."""
        axes = self.axes(layout)
        if plan.escape_steps is None:
            text = (
                f"Not converged: {axes.name} is still spreading after {plan.steps:,} steps, so "
                "there is no free energy. Choose a variable that is confined or, if this one is "
                f"merely slow, set coarse.steps above {4 * plan.steps:,}."
            )
            return judged(axes, {}, False, False, [text])
        values = {
            "escape_time": plan.escape_steps * axes.dt,
            "escape_time_stderr": plan.escape_steps_stderr * axes.dt,
            "interval_factor": interval_factor(REPLICAS),
        }
        text = (
            f"{self.restriction.leaving} after a mean time of {values['escape_time']:.3g}, before "
            f"{axes.name} has settled (under 100 relaxation times), so there is no free energy."
        )
        return judged(axes, values, False, False, [text])
