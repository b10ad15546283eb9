"""Reduce each point's tallies, and write them and the results as the store's groups."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from swarm_core.arrays import Array
from swarm_core.attributes import described
from swarm_core.coordinates.binning import Binning
from swarm_core.coordinates.partition import Partition
from swarm_core.inference.choice import shared_first_lag
from swarm_core.inference.tallies import MOMENTS, Tallies, moment_names
from swarm_core.inference.variables import on_shared_lags
from swarm_core.sampling.survey import Plan, Unsettled
from swarm_flows.stages.coarse import Sampled
from swarm_flows.stages.runner import Runner
from swarm_flows.stages.tasks import Outcome, Strand
from swarm_flows.store.groups import Field, SharedGroup, write_group
from swarm_flows.study import Study

BY_CELL = ("point", "population", "half", "cell")
POPULATIONS = {
    "model_steps": Field(BY_CELL[:2], "steps of one replica that the population took", "steps"),
    "flux": Field((*BY_CELL, "to_cell"), "weight that moved between cells in an interval"),
    "escape_flux": Field(BY_CELL, "weight that escaped for good"),
    "occupancy": Field((*BY_CELL, "bin"), "weight seen in each bin"),
    "dwell": Field((*BY_CELL, "label"), "weighted steps since a visit to each range", "steps"),
    "arrivals": Field((*BY_CELL, "label"), "weight that passed from each range to the other"),
}
BY_BIN = ("point", "population", "lag", "bin")
BURSTS = {
    "started": Field(BY_BIN, "number of bursts that were started"),
    "count": Field(BY_BIN, "number of bursts that were not lost"),
    "displacement": Field(BY_BIN, "sum of the changes in q", "{q}"),
    "squared_displacement": Field(BY_BIN, "sum of the squared changes in q", "({q})^2"),
    "sine": Field(BY_BIN, "sum of the changes' sines, on the circle of q", "{q}"),
    "squared_chord": Field(BY_BIN, "sum of their squared chords", "({q})^2"),
    "transitions": Field((*BY_BIN, "group"), "bursts that ended in each group", dtype="f4"),
}


def reduce_all(runner: Runner, points: list[Sampled], bins: Partition) -> Strand[None]:
    job, groups = runner.job, _tally_groups(runner, points)
    reductions = [Reduction(sampled, number, bins) for number, sampled in enumerate(points)]
    results = yield [
        runner.signed(f"reduce-{one.number}", partial(one.reduce, groups)) for one in reductions
    ]
    datasets = on_shared_lags(list(map(xr.Dataset.from_dict, results)))
    shared = shared_first_lag(datasets) if len(points) > 1 else None
    apart = [
        k for k, by in enumerate(datasets) if shared and by.drift_lags[0].fillna(shared) != shared
    ]
    refitted = yield [
        runner.signed(f"refit-{k}", partial(reductions[k].reduce, [], shared)) for k in apart
    ]
    for k, result in zip(apart, refitted, strict=True):
        datasets[k] = xr.Dataset.from_dict(result)

    def gather() -> Outcome:
        return Outcome(
            write_group(job.store, "coarse", _as_one(job.study, on_shared_lags(datasets)))
        )

    yield from runner.signed("gather", gather, here=True)


@dataclass(frozen=True)
class Reduction:
    sampled: Sampled
    number: int
    bins: Partition

    def reduce(self, groups: list[SharedGroup], first_lag: int | None = None) -> Outcome:
        """Write the tallies to those `groups`, and give the result."""
        sampled, analysis = self.sampled, self.sampled.point.analysis()
        plan, layout, grown = sampled.plan, sampled.layout, sampled.grown
        if isinstance(plan, Unsettled) or not grown:
            assert isinstance(plan, Unsettled)
            layout = replace(layout, binning=Binning(self.bins, self.bins))
            return Outcome(result=analysis.explain(plan, layout).to_dict())
        tallies = grown.tallies()
        binning = layout.binning.onto(self.bins, tallies["occupancy"].sum(axis=(0, 1, 2)))
        result = analysis.reduce(
            plan, replace(layout, binning=binning), tallies, sampled.creep, grown.remarks, first_lag
        )
        files = [file for group in groups for file in self._write(group, tallies)]
        return Outcome(files, result.to_dict())

    def _write(self, group: SharedGroup, tallies: Tallies) -> list[Path]:
        arrays = {}
        for name in group.fields.keys() & tallies.keys():
            # Other points of a sweep may have more cells and lags.
            arrays[name] = np.zeros([group.sizes[dim] for dim in group.fields[name].dims[1:]])
            values = tallies[name]
            arrays[name][tuple(map(slice, values.shape))] = values
        return group.write(arrays, point=self.number)


def _tally_groups(runner: Runner, points: list[Sampled]) -> list[SharedGroup]:
    study, effort = runner.job.study, points[0].point.effort
    layouts = [one.layout for one in [one for one in points if one.grown] or points]
    plans = [one.plan for one in points if isinstance(one.plan, Plan)]
    cells = max((len(plan.cells) for plan in plans), default=1) * (2 if effort.passage else 1)
    lags = max((layout.lags for layout in layouts), key=len)
    sizes = {
        "point": len(points),
        "population": effort.populations,
        "half": 2,
        "label": 2,
        "cell": cells,
        "to_cell": cells,
        "bin": max(layout.binning.cells.size for layout in layouts),
        "group": max(int(layout.binning.groups[-1]) + 1 for layout in layouts),
        "lag": len(lags),
    }
    units = study.q_units()
    unused = set(MOMENTS) - set(moment_names(next(filter(None, (by.period for by in plans)), None)))
    bursts = {
        name: field._replace(units=field.units.format(q=units))
        for name, field in BURSTS.items()
        if name not in unused
    }

    def by_bin(arrays: list[Array], long_name: str, unit: str = "1") -> xr.Variable:
        """Over the points too, if they differ."""
        if len({layout.binning.cells for layout in layouts}) == 1:
            own = next((by for by, one in zip(arrays, points, strict=True) if one.grown), arrays[0])
            return xr.Variable("bin", own, described(long_name, unit))
        known = [
            by * 1.0 if one.grown else np.empty(0) for by, one in zip(arrays, points, strict=True)
        ]
        return xr.Variable(("point", "bin"), _stacked(known), described(long_name, unit))

    binnings = [one.layout.binning for one in points]
    centres = by_bin([binning.cells.centres for binning in binnings], "bin centre", units)
    bins = {"bin" if centres.ndim == 1 else "bin_centre": centres}
    burst_coords = bins | {
        "lag": xr.Variable("lag", np.array(lags), described("lag", "steps")),
        "group_of_bin": by_bin([binning.groups for binning in binnings], "group of each bin"),
    }
    groups = []
    for name, fields, coords, attrs in (
        ("populations", POPULATIONS, bins, {"plans": [asdict(one.plan) for one in points]}),
        ("bursts", bursts, burst_coords, {"points": study.points}),
    ):
        chunks = {field: {"point": 1} for field in fields}
        groups.append(SharedGroup(runner.job.store, name, fields, sizes, chunks))
        runner.keys.append(groups[-1].create(coords, attrs))
    return groups


def _as_one(study: Study, results: list[xr.Dataset]) -> xr.Dataset:
    """With a dimension for each swept parameter."""
    # A parameter may share its name with a result, as `diffusion` does.
    swept = {
        f"model_{name}" if name in {*results[0].variables, *results[0].dims} else name: values
        for name, values in study.sweep.items()
    }
    stacked = {}
    for name, first in results[0].data_vars.items():
        values = _stacked([one[name].values for one in results])
        shape = (*map(len, swept.values()), *values.shape[1:])
        stacked[name] = (*swept, *first.dims), values.reshape(shape), first.attrs
    coords = {name: (name, values, described(name)) for name, values in swept.items()}
    attrs = results[0].attrs | {"sweep": list(swept)}
    if passage := study.resolved()["coarse"].get("passage"):
        attrs["passage"] = passage
    return xr.Dataset(stacked, {**results[0].coords, **coords}, attrs)


def _stacked(arrays: list[Array]) -> Array:
    """Padded with NaN, since each point has its own number of nodes and of wells."""
    shape = np.max([values.shape for values in arrays], axis=0)
    return np.stack(
        [
            np.pad(values, [(0, by) for by in shape - values.shape], constant_values=np.nan)
            if (shape > values.shape).any()
            else values
            for values in arrays
        ]
    )
