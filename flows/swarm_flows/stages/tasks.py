"""Tasks that skip stored work, and the Dask graph that runs those still to do."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from dask.delayed import Delayed, delayed

from swarm_core.diffusion_map.extension import Extension
from swarm_core.models.protocol import Model
from swarm_core.sampling.restriction import Restriction
from swarm_flows.clusters.session import Session
from swarm_flows.progress import Progress
from swarm_flows.store.groups import read_group
from swarm_flows.store.receipts import Receipts, count_by_stage, stage_of
from swarm_flows.store.root import read_root, update_root
from swarm_flows.study import MAP, Study


class Outcome(NamedTuple):
    files: Iterable[Path] = ()
    result: Any = None  # small, and plain JSON


class Task(NamedTuple):
    key: str
    work: Callable[[], Outcome]
    after: Sequence[str] = ()


@dataclass(frozen=True)
class Job:
    """A study and its store: all that a worker needs to know."""

    study: Study
    store: Path

    @property
    def receipts(self) -> Receipts:
        return Receipts(self.store)

    def restriction(self, model: Model) -> Restriction:
        if self.study.variable == MAP:
            return self.machine(model)
        return Restriction.to_observable(model, self.study.variable)

    def machine(self, model: Model) -> Restriction:
        return Restriction.to_map(model, _extension(self.store, read_root(self.store)["store_id"]))


@dataclass(frozen=True)
class Runner:
    job: Job
    session: Callable[[], Session]  # a cluster is opened only if there is work for it
    progress: Progress

    def run(self, tasks: Sequence[Task]) -> None:
        """Run the tasks that are not stored, as one graph. List each after those it needs."""
        pending = self.announce([task.key for task in tasks])
        if not pending:
            return
        token = uuid.uuid4().hex  # a user's scheduler may hold another run's tasks
        graph: dict[str, Delayed] = {}
        for task in tasks:
            if task.key in pending:
                perform = delayed(partial(_perform, self.job, task.key, task.work), pure=False)
                earlier = [graph[key] for key in task.after if key in graph]
                graph[task.key] = perform(*earlier, dask_key_name=f"{task.key}-{token}")
        for key in self.session().run(list(graph.values())):
            self.progress.advance(stage_of(key))

    def run_here(self, task: Task) -> None:
        """Run on the driver."""
        if self.announce([task.key]):
            self.progress.advance(stage_of(_perform(self.job, task.key, task.work)))

    def announce(self, keys: Sequence[str]) -> set[str]:
        """Tell the user and the store about these tasks, and return those still to do."""
        receipts = self.job.receipts
        pending = {key for key in keys if not receipts.done(key)}
        totals, missing = count_by_stage(keys), count_by_stage(pending)
        if pending:
            stages = read_root(self.job.store)["stages"] | totals
            update_root(self.job.store, complete=False, stages=stages)
        for stage, total in totals.items():
            self.progress.begin(stage, total - missing[stage], total)
        return pending


def _perform(job: Job, key: str, work: Callable[[], Outcome], *_earlier: str) -> str:
    # Dask runs a task again if it loses the worker that held its result.
    if not job.receipts.done(key):
        with job.study.source.blamed():
            job.receipts.sign(key, *work())
    return key


@lru_cache(maxsize=1)
def _extension(store: Path, _store_id: str) -> Extension:
    return Extension(read_group(store, MAP), components=1)
