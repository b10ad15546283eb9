"""The equation-free analysis of one model. Each step is a function of its seed and place.

survey -> one population at a time -> one cell at a time -> reduce
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from swarm_core.arguments import whole_number
from swarm_core.arrays import Array
from swarm_core.coordinates.state_map import default_extension
from swarm_core.errors import InputError
from swarm_core.inference.jackknife import interval_factor
from swarm_core.inference.reduction import judged, reduce_tallies
from swarm_core.inference.tallies import Tallies
from swarm_core.inference.variables import Axes
from swarm_core.models.protocol import Model, State, join, take
from swarm_core.models.trial import check_model, observables, state_layout
from swarm_core.sampling.bursts import run_bursts
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.escape import PILOT_RUNS
from swarm_core.sampling.evidence import SampledSource, escape_lines, escape_values
from swarm_core.sampling.layout import Layout, lay_out
from swarm_core.sampling.restriction import MAP_COORDINATE, Restriction
from swarm_core.sampling.sampler import sample_population
from swarm_core.sampling.streams import stream
from swarm_core.sampling.survey import Plan, Unsettled, survey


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
    plan = analysis.survey()
    layout = lay_out([plan], effort, state_layout(model).itemsize)
    if isinstance(plan, Unsettled):
        return analysis.explain(plan, layout)
    sums, states = zip(
        *(analysis.sample(plan, layout, k) for k in range(effort.populations)), strict=True
    )
    sampled = Tallies.of({name: np.stack([one[name] for one in sums]) for name in sums[0]})
    filled, by_cell = sampled["occupancy"].sum(axis=(1, 2)) > 0, []
    for cell in range(layout.binning.cells.size):
        rows = cell * layout.kept + np.arange(layout.kept)
        lifted = join([take(kept, rows) for kept in states])
        by_cell.append(analysis.burst(plan, layout, cell, lifted, filled[:, cell]))
    bursts = {name: np.stack([one[name] for one in by_cell], axis=2) for name in by_cell[0]}
    return analysis.reduce(plan, layout, sampled + Tallies.of(bursts))


def _restriction(model: Model, variable: str | None, seed: int) -> Restriction:
    known = observables(model)
    if variable == MAP_COORDINATE.name:
        if not hasattr(model, "features"):
            raise InputError("a diffusion map needs the model to have features(state)")
        return Restriction.to_map(model, default_extension(model, seed))
    if variable not in (None, *known):
        raise InputError(f"no observable {variable!r}; choose from {', '.join(known)}")
    return Restriction.to_observable(model, variable or known[0])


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
        cells, passage = layout.binning.cells, self.effort.passage
        return sample_population(self.restriction, plan, cells, passage, layout.kept, rng)

    def burst(
        self, plan: Plan, layout: Layout, cell: int, lifted: State, filled: Array
    ) -> dict[str, Array]:
        rng, lags = stream(self.seed, "bursts", self.point, cell), np.array(layout.lags)
        restriction = plan.restricted(self.restriction)
        return run_bursts(restriction, lifted, filled, layout.bursts, lags, layout.binning, rng)

    def axes(self, layout: Layout) -> Axes:
        q = self.restriction
        return Axes(layout.binning, np.array(layout.lags), q.model.dt, q.quantity)

    def reduce(
        self, plan: Plan, layout: Layout, tallies: Tallies, first_lag: int | None = None
    ) -> xr.Dataset:
        """`first_lag` is that of the other points of a sweep."""
        axes, source = self.axes(layout), SampledSource(self.restriction, plan, self.effort)
        result = reduce_tallies(tallies, axes, source, first_lag)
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
        values = escape_values(plan, axes.dt) | {"interval_factor": interval_factor(PILOT_RUNS)}
        return judged(axes, values, False, False, [*lines, *plan.remarks])
