"""The equation-free analysis of one model. Each step is a function of its seed and place.

survey -> sample each population, until the error is small enough -> bursts -> reduce
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from swarm_core.arguments import whole_number
from swarm_core.arrays import Array
from swarm_core.coordinates.partition import Partition
from swarm_core.coordinates.state_map import default_extension
from swarm_core.errors import InputError
from swarm_core.inference.checks import sampling_checks
from swarm_core.inference.jackknife import interval_factor
from swarm_core.inference.reduction import judged, reduce_tallies
from swarm_core.inference.statics import energy_in_bins, solve_statics
from swarm_core.inference.tallies import Tallies
from swarm_core.inference.variables import Axes
from swarm_core.models.protocol import Model, require_observables
from swarm_core.models.trial import check_model, observables, state_layout
from swarm_core.sampling.bursts import Lifted, Piece, run_bursts
from swarm_core.sampling.creep import find_creep
from swarm_core.sampling.effort import PLAIN_RUNS, Effort
from swarm_core.sampling.evidence import SampledSource, escape_lines, escape_values
from swarm_core.sampling.growth import Growth, Reached, Spending
from swarm_core.sampling.layout import Layout, lay_out
from swarm_core.sampling.pace import measure_pace
from swarm_core.sampling.pilot import Pilot
from swarm_core.sampling.restriction import MAP_COORDINATE, Restriction
from swarm_core.sampling.sampler import Sampler, in_halves
from swarm_core.sampling.streams import stream
from swarm_core.sampling.survey import Plan, Unsettled, survey

# Stored work is used again only while this stands. Raise it whenever any of it would change.
METHOD_VERSION = 2


def analyse(
    model: Model, seed: int = 1, variable: str | None = None, **settings: Any
) -> xr.Dataset:
    """The slow dynamics of a model, found in this process, with errors and a verdict.

    Args:
        model: A built-in model or your own.
        seed: Fixes every array, as in a config.
        variable: The observable that serves as q, or "diffusion_map". By default the first.
        **settings: Any other keys of a config's [coarse] table, such as `range` and `passage`.

    Returns:
        The same Dataset as the /coarse group of a run with those settings.

    >>> from swarm_core import DoubleWell
    >>> result = analyse(DoubleWell(barrier=3, dt=0.002), walkers=512, bursts=1024)
    >>> round(result.mean_diffusion.item(), 1)
    1.0
    """
    effort, seed = Effort.checked(settings), whole_number("seed", seed, 0, 2**63 - 1)
    if isinstance(model, type):
        raise InputError(f"model must be a model object, such as StickSlip(), not {model!r}")
    check_model(model)
    analysis = Analysis(_restriction(model, variable, seed), effort, seed)
    start, pilot = time.perf_counter(), analysis.pilot()
    plan = analysis.survey(pilot)
    layout = analysis.lay_out(plan)
    if isinstance(plan, Unsettled):
        return analysis.explain(plan, layout)
    creep = analysis.creep(pilot, plan)
    tallies, remarks = _grow(analysis, Growth(effort, plan, layout), time.perf_counter() - start)
    return analysis.reduce(plan, layout, tallies, creep, remarks)


def _grow(analysis: "Analysis", growth: Growth, survey_seconds: float) -> tuple[Tallies, list[str]]:
    """All the tallies, and remarks on how far they went."""
    plan, layout, start = growth.plan, growth.layout, time.perf_counter()
    numbers = range(analysis.effort.populations)
    spending = Spending(survey_seconds, analysis.pace(plan) if growth.effort.budget else 0)
    samplers = [analysis.sampler(plan, layout, k) for k in numbers]
    lifted: dict[tuple[int, int], Lifted] = {}
    further: int | None = growth.first(spending)
    while further:
        goal = further
        for k, sampler in enumerate(samplers):
            for rung in [rung for rung in growth.lifts(goal) if (k, rung) not in lifted]:
                sampler.run(rung)
                lifted[k, rung] = deepcopy(sampler.lifted())
            sampler.run(goal)
        sampled = Tallies.stack([in_halves(sampler.by_rung, goal) for sampler in samplers])
        pace = (time.perf_counter() - start) / sampled["model_steps"].sum()
        reached = analysis.assess(plan, layout, sampled)
        further = growth.after(goal, reached, spending._replace(pace=pace))
    bursts = [
        [
            analysis.burst(plan, layout, k, lifted[k, rung], piece)
            for rung, pieces in growth.lifts(goal).items()
            for piece in pieces
        ]
        for k in numbers
    ]
    return with_bursts(sampled, bursts), growth.remarks(goal, reached)


def with_bursts(sampled: Tallies, pieces: Iterable[Sequence[Tallies]]) -> Tallies:
    """Add each population's pieces of bursts to its block."""
    totals = (Tallies.stack(own).total() for own in pieces)
    blocks = [Tallies.of({name: by[None] for name, by in sums.items()}) for sums in totals]
    return sampled + Tallies.stack(blocks)


def _restriction(model: Model, variable: str | None, seed: int) -> Restriction:
    known = observables(model)
    if variable == MAP_COORDINATE.name:
        if not hasattr(model, "features"):
            raise InputError("a diffusion map needs the model to have features(state)")
        return Restriction.to_map(model, default_extension(model, seed))
    if variable is not None:
        require_observables([variable], known)
    return Restriction.to_observable(model, variable or known[0])


@dataclass(frozen=True)
class Analysis:
    restriction: Restriction
    effort: Effort
    seed: int

    def pilot(self) -> Pilot:
        return Pilot(self.restriction, self.effort, self.seed)

    def survey(self, pilot: Pilot) -> Plan | Unsettled:
        return survey(pilot, self.effort, stream(self.seed, "survey"))

    def creep(self, pilot: Pilot, plan: Plan) -> float:
        return find_creep(pilot, plan, stream(self.seed, "creep"))

    def pace(self, plan: Plan, seconds: float = 0.02) -> float:
        """The seconds that a step of one walker takes here."""
        every = 1 if self.effort.passage else min(plan.interval, 16)
        return measure_pace(self.restriction, plan.walkers, every, seconds)

    def lay_out(self, plan: Plan | Unsettled, bins: Partition | None = None) -> Layout:
        return lay_out(plan, self.effort, state_layout(self.restriction.model).itemsize, bins)

    def sampler(
        self, plan: Plan, layout: Layout, population: int, saved: Mapping[str, Array] | None = None
    ) -> Sampler:
        """From the start, or from where it was `saved`."""
        common = self.restriction, plan, layout, self.effort.passage
        if saved:
            return Sampler.restored(*common, saved)
        return Sampler.start(*common, stream(self.seed, "population", population))

    def burst(
        self, plan: Plan, layout: Layout, population: int, lifted: Lifted, piece: Piece
    ) -> Tallies:
        rng = stream(self.seed, "bursts", population, piece.first)
        return run_bursts(plan.restricted(self.restriction), lifted, piece, layout, rng)

    @np.errstate(all="ignore")
    def assess(self, plan: Plan, layout: Layout, sampled: Tallies) -> Reached:
        """From the populations' tallies alone."""
        statics = solve_statics(sampled, plan.interval)
        energy = energy_in_bins(statics, sampled, layout.binning, plan.transient)
        checks = {check.name: check for check in sampling_checks(statics, layout.binning, energy)}
        error = checks["free_energy_error"].value if "free_energy_error" in checks else np.nan
        del checks["bins_lacking"]  # other bins would mend that, and not more steps
        return Reached(error, all(check.passed for check in checks.values()))

    def axes(self, layout: Layout) -> Axes:
        q = self.restriction
        return Axes(layout.binning, np.array(layout.lags), q.model.dt, q.quantity)

    def reduce(
        self,
        plan: Plan,
        layout: Layout,
        tallies: Tallies,
        creep: float,
        remarks: Sequence[str],
        first_lag: int | None = None,
    ) -> xr.Dataset:
        """`first_lag` is that of the other points of a sweep."""
        source = SampledSource(self.restriction, plan, self.effort, creep, remarks)
        result = reduce_tallies(tallies, axes := self.axes(layout), source, first_lag)
        timed = escape_values(plan, axes.dt)
        return result.assign({name: result[name].copy(data=by) for name, by in timed.items()})

    def explain(self, plan: Unsettled, layout: Layout) -> xr.Dataset:
        """The result of a model that never settles: at most an escape time."""
        axes = self.axes(layout)
        if lines := escape_lines(self.restriction, plan):
            lines.append(
                f"That is before {axes.name} has settled (under 100 relaxation times), so there "
                "is no free energy."
            )
        else:
            lines = [
                f"Not converged: {axes.name} is still spreading after {plan.steps:,} steps, so "
                "there is no free energy. Choose a variable that is confined or, if this one is "
                f"merely slow, set coarse.steps above {4 * plan.steps:,}."
            ]
        values = escape_values(plan, axes.dt) | {"interval_factor": interval_factor(PLAIN_RUNS)}
        return judged(axes, values, False, False, [*lines, *plan.remarks])
