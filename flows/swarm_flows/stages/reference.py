"""The reference stage: batches of direct simulation, then their reduction and the trajectories."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from swarm_core.analysis import Analysis
from swarm_core.attributes import described
from swarm_core.models.protocol import label
from swarm_core.sampling.layout import Layout
from swarm_core.sampling.reference import reduce_runs, run_directly, with_traces
from swarm_core.sampling.streams import stream
from swarm_flows.config import REFERENCE_BATCHES, ReferenceTable
from swarm_flows.stages.tasks import Job, Outcome, Task
from swarm_flows.store.groups import Field, SharedGroup, write_group

BY_RUN = ("batch", "step", "replica")


@dataclass(frozen=True)
class ReferenceStages:
    job: Job
    table: ReferenceTable
    layout: Layout
    has_map: bool

    @property
    def steps(self) -> np.ndarray:
        return np.arange(0, self.table.steps + 1, self.table.every)

    @cached_property
    def runs(self) -> SharedGroup:
        study, table = self.job.study, self.table
        fields = {"q": Field(BY_RUN, study.variable, study.q_units(), compress=False)}
        if table.position:
            fields["position"] = Field(
                BY_RUN, *label(study.model(), table.position), compress=False
            )
        sizes = {
            "batch": REFERENCE_BATCHES,
            "step": len(self.steps),
            "replica": table.batch_replicas,
        }
        chunks = {name: {"batch": 1} for name in fields}
        return SharedGroup(self.job.store, "direct_runs", fields, sizes, chunks)

    def create_groups(self) -> None:
        self.runs.create({"step": ("step", self.steps, described("time step", "steps"))}, {})

    def tasks(self) -> list[Task]:
        batches = [Task(f"direct-{k}", partial(self._run, k)) for k in range(REFERENCE_BATCHES)]
        return [*batches, Task("reference", self._reduce, [task.key for task in batches])]

    def _run(self, batch: int) -> Outcome:
        study, table = self.job.study, self.table
        series = run_directly(
            self.job.restriction(study.model()),
            table.position,
            table.batch_replicas,
            table.burn_in + self.steps,
            stream(study.config.seed, "direct", batch),
        )
        return Outcome(self.runs.write(series, batch=batch))

    def _reduce(self) -> Outcome:
        study, table = self.job.study, self.table
        model = study.model()
        analysis = Analysis(self.job.restriction(model), study.config.coarse.effort(), 0)
        reduced = reduce_runs(
            {name: self.runs.read(name) for name in self.runs.fields},
            analysis.axes(self.layout),
            table.every,
            table.windows,
            table.speed_window,
            label(model, table.position or "")[1],
        )
        cases, main = study.cases()
        whole = with_traces(
            reduced,
            {case: study.model(changes) for case, changes in cases.items()},
            main,
            table.position,
            self.job.machine(model) if self.has_map else None,
            table.trace_steps,
            table.burn_in,
            stream(study.config.seed, "traces"),
        )
        return Outcome(write_group(self.job.store, "reference", whole))
