"""The equation-free stages: survey, sample each population, burst each bin, reduce."""

from dataclasses import asdict, dataclass
from functools import cached_property, partial

import numpy as np
import xarray as xr
from pydantic import TypeAdapter

from swarm_core.analysis import Analysis
from swarm_core.arrays import Array
from swarm_core.attributes import described
from swarm_core.inference.choice import shared_first_lag
from swarm_core.inference.tallies import MOMENTS, Tallies, moment_names
from swarm_core.models.trial import state_layout
from swarm_core.sampling.layout import Layout, lay_out
from swarm_core.sampling.settling import Unsettled
from swarm_core.sampling.survey import Plan
from swarm_flows.sizing import bins_per_task
from swarm_flows.stages.packing import pack, unpack
from swarm_flows.stages.tasks import Job, Outcome, Task
from swarm_flows.store.groups import Field, SharedGroup, write_group

PLANS = TypeAdapter[Plan | Unsettled](Plan | Unsettled)
BY_CELL = ("point", "population", "half", "cell")
POPULATIONS = {
    "model_steps": Field(BY_CELL[:2], "steps of one replica that the population took", "steps"),
    "flux": Field((*BY_CELL, "to_cell"), "weight that moved between cells in an interval"),
    "escape_flux": Field(BY_CELL, "weight that escaped for good"),
    "occupancy": Field((*BY_CELL, "bin"), "weight seen in each bin"),
    "dwell": Field((*BY_CELL, "label"), "weighted steps since a visit to each range", "steps"),
    "arrivals": Field((*BY_CELL, "label"), "weight that passed from each range to the other"),
}
STATES = {
    "state": Field(
        ("point", "population", "bin", "kept", "byte"), "lifted states", dtype="u1", compress=False
    ),
    "filled": Field(("point", "population", "bin"), "whether the bin was visited", dtype="u1"),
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


def survey_tasks(job: Job) -> list[Task]:
    points = range(len(job.study.points))
    return [Task(f"survey-{point}", partial(_survey, job, point)) for point in points]


def stored_plan(job: Job, point: int) -> Plan | Unsettled:
    return PLANS.validate_python(job.receipts.result(f"survey-{point}"))


@dataclass(frozen=True)
class CoarseStages:
    """What follows once every point is surveyed."""

    job: Job
    layout: Layout
    cells: int
    state_bytes: int
    block: int  # bins to a task

    @classmethod
    def after_survey(cls, job: Job) -> "CoarseStages":
        study = job.study
        effort = study.config.coarse.effort()
        plans = [stored_plan(job, point) for point in range(len(study.points))]
        state_bytes = study.state_bytes()
        layout = lay_out(plans, effort, state_bytes)
        cells = max((len(plan.cells) for plan in plans if isinstance(plan, Plan)), default=1)
        steps = layout.bursts * effort.populations * layout.lags[-1]
        block = bins_per_task(layout.binning.cells.size, steps, study.compiled)
        return cls(job, layout, cells * (2 if effort.passage else 1), state_bytes, block)

    @cached_property
    def populations(self) -> SharedGroup:
        own = {"point": 1, "population": 1}
        chunks = dict.fromkeys(POPULATIONS | STATES, own) | {"state": own | {"bin": self.block}}
        return SharedGroup(self.job.store, "populations", POPULATIONS | STATES, self._sizes, chunks)

    @cached_property
    def bursts(self) -> SharedGroup:
        unused = set(MOMENTS) - set(moment_names(self.layout.binning.cells.axis.period))
        units = self.job.study.q_units()
        fields = {
            name: field._replace(units=field.units.format(q=units))
            for name, field in BURSTS.items()
            if name not in unused
        }
        chunks = {name: {"point": 1, "bin": self.block} for name in fields}
        return SharedGroup(self.job.store, "bursts", fields, self._sizes, chunks)

    @property
    def _sizes(self) -> dict[str, int]:
        return {
            "point": len(self.job.study.points),
            "population": self.job.study.config.coarse.populations,
            "half": 2,
            "label": 2,
            "cell": self.cells,
            "to_cell": self.cells,
            "bin": self.layout.binning.cells.size,
            "group": int(self.layout.binning.groups[-1]) + 1,
            "lag": len(self.layout.lags),
            "kept": self.layout.kept,
            "byte": self.state_bytes,
        }

    def create_groups(self) -> None:
        binning, points = self.layout.binning, range(len(self.job.study.points))
        centres = binning.cells.centres
        bins = {"bin": ("bin", centres, described("bin centre", self.job.study.q_units()))}
        plans = [self.job.receipts.result(f"survey-{point}") for point in points]
        self.populations.create(bins, {"plans": plans})
        self.bursts.create(
            bins
            | {
                "lag": ("lag", np.array(self.layout.lags), described("lag", "steps")),
                "group_of_bin": ("bin", binning.groups, described("group of each bin")),
            },
            {"points": self.job.study.points},
        )

    def tasks(self) -> list[Task]:
        tasks: list[Task] = []
        for point in range(self._sizes["point"]):
            samples: list[Task] = []
            bursts: list[Task] = []
            if isinstance(plan := stored_plan(self.job, point), Plan):
                samples = [
                    Task(f"sample-{point}-{k}", partial(self._sample, plan, point, k))
                    for k in range(self._sizes["population"])
                ]
                sampled = [task.key for task in samples]
                bursts = [
                    Task(
                        f"bursts-{point}-{first}", partial(self._burst, plan, point, first), sampled
                    )
                    for first in range(0, self._sizes["bin"], self.block)
                ]
            earlier = [task.key for task in (*samples, *bursts)]
            tasks += [
                *samples,
                *bursts,
                Task(f"reduce-{point}", partial(self._reduce, point), earlier),
            ]
        return tasks

    def refit_tasks(self) -> list[Task]:
        """Fit the points of a sweep from one first lag, so that they can be compared."""
        results = [
            xr.Dataset.from_dict(self.job.receipts.result(f"reduce-{point}"))
            for point in range(self._sizes["point"])
        ]
        shared = shared_first_lag(results) if len(results) > 1 else None
        return [
            Task(f"refit-{point}", partial(self._reduce, point, shared))
            for point, result in enumerate(results)
            if shared and result.drift_lags[0].fillna(shared) != shared
        ]

    def gather_task(self) -> Task:
        return Task("gather", self._gather)

    def _sample(self, plan: Plan, point: int, population: int) -> Outcome:
        analysis = _analysis(self.job, point)
        tallies, states = analysis.sample(plan, self.layout, population)
        arrays = {"filled": (tallies["occupancy"].sum(axis=(0, 1)) > 0).astype(np.uint8)}
        for name, values in tallies.items():
            # Other points of a sweep may have more cells.
            arrays[name] = np.zeros([self._sizes[dim] for dim in POPULATIONS[name].dims[2:]])
            arrays[name][tuple(map(slice, values.shape))] = values
        packed = pack(states, state_layout(analysis.restriction.model), self.state_bytes)
        arrays["state"] = packed.reshape(self._sizes["bin"], self.layout.kept, self.state_bytes)
        return Outcome(self.populations.write(arrays, point=point, population=population))

    def _burst(self, plan: Plan, point: int, first: int) -> Outcome:
        analysis = _analysis(self.job, point)
        record = state_layout(analysis.restriction.model)
        bins = slice(first, min(first + self.block, self._sizes["bin"]))
        states, filled = (self.populations.read(name, point=point, bin=bins) for name in STATES)
        by_bin = [
            analysis.burst(plan, self.layout, first + k, unpack(states[:, k], record), filled[:, k])
            for k in range(bins.stop - first)
        ]
        arrays = {name: np.stack([one[name] for one in by_bin], axis=2) for name in by_bin[0]}
        return Outcome(self.bursts.write(arrays, point=point, bin=bins))

    def _reduce(self, point: int, first_lag: int | None = None) -> Outcome:
        analysis, plan = _analysis(self.job, point), stored_plan(self.job, point)
        if isinstance(plan, Unsettled):
            return Outcome(result=analysis.explain(plan, self.layout).to_dict())
        tallies = {name: self.populations.read(name, point=point) for name in POPULATIONS}
        tallies |= {name: self.bursts.read(name, point=point) for name in self.bursts.fields}
        result = analysis.reduce(plan, self.layout, Tallies.of(tallies), first_lag)
        return Outcome(result=result.to_dict())

    def _gather(self) -> Outcome:
        return Outcome(write_group(self.job.store, "coarse", self.result()))

    def result(self) -> xr.Dataset:
        """The points' results as one, with a dimension for each swept parameter."""
        study = self.job.study
        refitted = {task.key for task in self.refit_tasks()}
        keys = [f"refit-{point}" for point in range(len(study.points))]
        results = [
            xr.Dataset.from_dict(
                self.job.receipts.result(key if key in refitted else f"reduce-{point}")
            )
            for point, key in enumerate(keys)
        ]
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
    """Padded with NaN, since each point's equation has its own number of nodes."""
    shape = np.max([values.shape for values in arrays], axis=0)
    return np.stack(
        [
            np.pad(values, [(0, by) for by in shape - values.shape], constant_values=np.nan)
            if (shape > values.shape).any()
            else values
            for values in arrays
        ]
    )


def _analysis(job: Job, point: int) -> Analysis:
    study = job.study
    restriction = job.restriction(study.model(study.points[point]))
    return Analysis(restriction, study.config.coarse.effort(), study.config.seed, point)


def _survey(job: Job, point: int) -> Outcome:
    return Outcome(result=asdict(_analysis(job, point).survey()))
