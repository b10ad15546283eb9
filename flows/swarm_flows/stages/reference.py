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
from swarm_flows.stages.runner import Runner
from swarm_flows.stages.tasks import Job, Outcome, Strand
from swarm_flows.store.groups import Field, SharedGroup, write_group

BY_RUN = ("batch", "step", "replica")
KEYS = [f"direct-{k}" for k in range(REFERENCE_BATCHES)]


@dataclass(frozen=True)
class ReferenceStages:
    job: Job
    table: ReferenceTable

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

    def simulate(self, runner: Runner) -> Strand[None]:
        steps = {"step": ("step", self.steps, described("time step", "steps"))}
        runner.keys.append(self.runs.create(steps, {}))
        each = self.table.batch_replicas * (self.table.burn_in + self.table.steps)
        yield [runner.signed(key, partial(self._run, k), each) for k, key in enumerate(KEYS)]

    def reduce(self, runner: Runner, layout: Layout, has_map: bool) -> Strand[None]:
        yield from runner.signed("reference", partial(self._reduce, layout, has_map))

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

    def _reduce(self, layout: Layout, has_map: bool) -> Outcome:
        for key in KEYS:
            self.job.receipts.awaited(key)
        study, table = self.job.study, self.table
        model = study.model()
        analysis = Analysis(self.job.restriction(model), study.config.coarse.effort(), 0)
        reduced = reduce_runs(
            {name: self.runs.read(name) for name in self.runs.fields},
            analysis.axes(layout),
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
            self.job.machine(model) if has_map else None,
            table.trace_steps,
            table.burn_in,
            stream(study.config.seed, "traces"),
        )
        return Outcome(write_group(self.job.store, "reference", whole))
