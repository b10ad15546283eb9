"""Run strands: send their tasks to Dask as they arise, and keep count."""

import shutil
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from dask.delayed import Delayed, delayed
from distributed import get_worker

from swarm_core.analysis import METHOD_VERSION
from swarm_core.machine import processor
from swarm_core.models.meter import metered
from swarm_flows.clusters.session import Session, Stream
from swarm_flows.progress import Progress, Pulse
from swarm_flows.stages.segments import in_segments
from swarm_flows.stages.tasks import Job, Outcome, Result, Strand, Task
from swarm_flows.store.receipts import BOOKS, stage_of
from swarm_flows.store.root import read_root, update_root
from swarm_flows.store.shelf import Shelf
from swarm_flows.store.status import Counts, mixed_processors, write_progress

PLANNED_STAGES = ("sample", "bursts", "direct")  # whose steps are known beforehand
BEAT_SECONDS = 1.0


@dataclass
class _Fiber:
    """A running strand, and where its result goes."""

    strand: Strand[Any]
    parent: "_Fiber | None" = None
    place: int = 0
    results: list[Any] = field(default_factory=list)
    waiting: int = 0


class Runner:
    """`session` opens the cluster, which is done only if there is work for it."""

    def __init__(
        self, job: Job, session: Callable[[], Session], progress: Progress, stages: Sequence[str]
    ) -> None:
        self.job, self.session, self.progress = job, session, progress
        self.counts: Counts = {stage: {"done": 0, "total": None} for stage in stages}
        self.keys: list[str] = []  # of the receipts that the results rest on
        self._stored: Counter[str] = Counter()
        coarse = job.study.config.coarse
        self._pulse = Pulse(open_ended=bool(coarse.precision or coarse.budget))
        self._beats = deque[tuple[str, int]]()
        self._steps_left, self._planned_points, self._points = 0.0, 0, len(job.study.points)
        self._topic = f"swarm-flows-{uuid.uuid4().hex}"  # a user's scheduler may serve other runs
        self._processors: list[str] = read_root(job.store).get("processors", [])
        self._written = 0.0
        self._paused = Shelf(job.store / BOOKS / "paused").within(
            METHOD_VERSION, job.study.identity()
        )
        self._paused.folder.mkdir(parents=True, exist_ok=True)
        self._paused_labels = self._paused.labels()
        self.review_receipts()

    def review_receipts(self) -> None:
        """Whenever receipts have been withdrawn."""
        self._signed = set(self.job.receipts.signed())

    def expect(self, stage: str, total: int, stored: int = 0, steps: float = 0.0) -> None:
        """So many more tasks, of which some are `stored`, and the model `steps` of the rest."""
        count = self.counts.setdefault(stage, {"done": 0, "total": None})
        count.update(done=count["done"] + stored, total=(count["total"] or 0) + total)
        self._stored[stage] += stored
        self._steps_left += steps

    def planned_a_point(self) -> None:
        if not self._planned_points:
            self._pulse.restart()
        self._planned_points += 1

    def completed(self, stage: str, tasks: int = 1) -> None:
        self.counts[stage]["done"] += tasks

    def signed(
        self, key: str, work: Callable[[], Outcome], steps: float = 0.0, here: bool = False
    ) -> Strand[Any]:
        """The result of work that writes to the store's groups, unless its receipt stands."""
        self.keys.append(key)
        receipts, stage = self.job.receipts, stage_of(key)
        if key in self._signed and receipts.done(key):
            self.expect(stage, 1, 1)
            return (receipts.read(key) or {})["result"]
        self.expect(stage, 1, steps=steps)
        task = Task(stage, partial(_sign, self.job, key, work))
        if here:
            self._report(at_once=True)
            with self.job.study.source.blamed():
                result = task.work()
        else:
            result = yield from in_segments(task, key, self._paused, self._paused_labels)
        self.completed(stage)
        return result

    def run(self, strand: Strand[Result]) -> Result:
        root, held = _Fiber(_wrapped(strand)), dict[str, _Fiber]()
        ready: deque[tuple[_Fiber, Any]] = deque([(root, None)])
        with ExitStack() as stack:
            stream: Stream | None = None
            while True:
                tasks = _resume(ready)
                self._report()
                if not (tasks or held):
                    shutil.rmtree(self._paused.folder.parent, ignore_errors=True)
                    return root.results[0]  # type: ignore[no-any-return]
                stream = stream or self._open(stack)
                for fiber, task in tasks:
                    key = f"{task.stage}-{uuid.uuid4().hex}"
                    held[key] = fiber
                    stream.submit(self._delayed(task, key), task.priority)
                for key, (result, beat, kind) in stream.arrived():
                    ready.append((held.pop(key), result))
                    self._beats.append(beat)
                    self._note_processor(kind)

    def _open(self, stack: ExitStack) -> Stream:
        session = self.session()
        session.client.subscribe_topic(self._topic, lambda event: self._beats.append(event[1]))
        stack.callback(self._unsubscribe, session)
        return stack.enter_context(session.stream())

    def _unsubscribe(self, session: Session) -> None:
        if session.client.status == "running":
            session.client.unsubscribe_topic(self._topic)

    def _delayed(self, task: Task, key: str) -> Delayed:
        perform = delayed(partial(_perform, self.job, task, self._topic), key, pure=False)
        made: Delayed = perform(dask_key_name=key)
        return made

    def _report(self, at_once: bool = False) -> None:
        while self._beats:
            stage, steps = self._beats.popleft()
            if steps:
                self._pulse.beat(steps)
                self._steps_left -= steps * (stage in PLANNED_STAGES)
        if self._planned_points:
            # Points that are still being surveyed are taken to be like the rest.
            unplanned = self._points / self._planned_points - 1
            whole = self._steps_left + self._pulse.taken
            self._pulse.left = max(self._steps_left + unplanned * whole, 0)
        self.progress.show(self.counts, self._pulse)
        if at_once or time.monotonic() - self._written > BEAT_SECONDS / 2:
            self._written = time.monotonic()
            write_progress(self.job.store, self.counts)
            for stage, stored in (+self._stored).items():
                total = self.counts[stage]["total"]
                self.progress.note(f"{stage}: {stored} of {total} tasks already stored")
            self._stored.clear()

    def record(self) -> None:
        """Bring the store's count of the tasks up to date."""
        self._report(at_once=True)

    def _note_processor(self, kind: str) -> None:
        if kind not in self._processors:
            self._processors.append(kind)
            update_root(self.job.store, processors=self._processors)
            if len(self._processors) > 1:
                self.progress.note(mixed_processors(self._processors))


def _wrapped(strand: Strand[Any]) -> Strand[None]:
    yield [strand]


def _resume(ready: deque[tuple[_Fiber, Any]]) -> list[tuple[_Fiber, Task]]:
    """Run strands until each waits for a task, and give those."""
    tasks = []
    while ready:
        fiber, sent = ready.popleft()
        try:
            wanted = fiber.strand.send(sent)
        except StopIteration as end:
            if parent := fiber.parent:
                parent.results[fiber.place] = end.value
                parent.waiting -= 1
                ready += [] if parent.waiting else [(parent, parent.results)]
            continue
        if isinstance(wanted, Task):
            tasks.append((fiber, wanted))
        else:
            fiber.results, fiber.waiting = [None] * len(wanted), len(wanted)
            ready += [(_Fiber(one, fiber, k), None) for k, one in enumerate(wanted)] or [
                (fiber, [])
            ]
    return tasks


def _perform(job: Job, task: Task, topic: str) -> tuple[Any, tuple[str, int], str]:
    """The result, the steps that are not yet reported, and the type of processor."""
    unreported, due = 0, time.monotonic() + BEAT_SECONDS

    def stepped(steps: int) -> None:
        nonlocal unreported, due
        unreported += steps
        if time.monotonic() > due:
            with suppress(ValueError):  # the worker is closing
                get_worker().log_event(topic, (task.stage, unreported))
            unreported, due = 0, time.monotonic() + BEAT_SECONDS

    with job.study.source.blamed(), metered(stepped):
        return task.work(), (task.stage, unreported), processor()


def _sign(job: Job, key: str, work: Callable[[], Outcome]) -> Any:
    outcome = work()
    job.receipts.sign(key, *outcome)
    return outcome.result
