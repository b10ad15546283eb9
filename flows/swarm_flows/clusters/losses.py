"""Tell a task that ends its workers from one whose job was merely cancelled."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dask.typing import Key
from dask.utils import key_split
from distributed import Scheduler, SchedulerPlugin
from distributed.scheduler import WorkerState

_STRIKES = 3
_TAIL_LINES = 8


@dataclass(frozen=True)
class Loss:
    """What a worker held when it vanished: its tasks, and for how long those running had run."""

    assigned: frozenset[Key]
    running: dict[Key, float]


@dataclass(frozen=True)
class Culprit:
    task: str
    pool: str


class Losses(SchedulerPlugin):
    """Watches workers named POOL/SLOT/RESTARTS come and go.

    A worker's tasks are blamed when its pool restarts it, which proves that the process died
    and not the job, or when `blame` is told that the whole job failed.
    """

    name = "swarm-flows-losses"

    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        self.joined: set[str] = set()
        self.culprit: Culprit | None = None
        self._on_change = on_change
        self._workers: dict[str, WorkerState] = {}
        self._lost: dict[str, dict[str, Loss]] = {}
        self._strikes: Counter[Key] = Counter()
        self._cut_off: Counter[Key] = Counter()

    def connected(self) -> set[str]:
        """The pools that have a worker now."""
        return {_place(worker)[0] for worker in list(self._workers.values())}

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self._workers[worker] = scheduler.workers[worker]
        pool, slot = _place(self._workers[worker])
        self.joined.add(pool)
        if loss := self._lost.get(pool, {}).pop(slot, None):
            self.blame(pool, loss)
        self._on_change()

    def log_event(self, topic: str, msg: Any) -> None:
        # Unlike remove_worker, this is called before the worker's tasks are taken from it.
        if topic in self._workers and isinstance(msg, dict) and msg["action"] == "remove-worker":
            worker = self._workers.pop(topic)
            pool, slot = _place(worker)
            if not msg["expected"]:
                running = {task.key: seconds for task, seconds in worker.executing.items()}
                loss = Loss(frozenset(msg["processing-tasks"]), running)
                self._lost.setdefault(pool, {})[slot] = loss
            self._on_change()

    def take(self, pool: str) -> list[Loss]:
        """The losses of a pool that has ended."""
        return list(self._lost.pop(pool, {}).values())

    def blame(self, pool: str, loss: Loss) -> None:
        # Heartbeats say what is running, and a quick crash comes before the next one.
        for key in loss.running or loss.assigned:
            self._strikes[key] += 1
            if self._strikes[key] >= _STRIKES and not self.culprit:
                self.culprit = Culprit(key_split(key), pool)

    def overrun(self, loss: Loss, walltime: float) -> Key | None:
        """The task that a walltime cut off, if it had most of that time or is cut off often."""
        for key, seconds in loss.running.items():
            self._cut_off[key] += 1
            if seconds > 0.8 * walltime or self._cut_off[key] >= _STRIKES:
                return key
        return None


def keeps_killing(culprit: Culprit, log: str) -> str:
    return (
        f"workers died {_STRIKES} times while running task {culprit.task}; "
        f"it crashes or needs more memory. {log}"
    )


def tail(log: str) -> str:
    return "".join(f"\n  {line}" for line in log.strip().splitlines()[-_TAIL_LINES:])


def _place(worker: WorkerState) -> tuple[str, str]:
    pool, _, rest = str(worker.name).partition("/")
    return pool, rest.partition("/")[0]
