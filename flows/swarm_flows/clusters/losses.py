"""Tell a task that ends its workers from one whose job was merely cancelled."""

import signal
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dask.typing import Key
from dask.utils import key_split
from distributed import Scheduler, SchedulerPlugin
from distributed.scheduler import WorkerState

from swarm_core.errors import SwarmError

_STRIKES = 3


class WorkersDied(SwarmError):
    """Worker processes crashed or were killed. The first sentence names the signal."""


@dataclass(frozen=True)
class Loss:
    """What a worker held when it vanished: its tasks, and for how long those running had run."""

    assigned: frozenset[Key]
    running: dict[Key, float]


@dataclass(frozen=True)
class Culprit:
    task: str
    pool: str
    causes: list[str]

    def error(self, log: str) -> WorkersDied:
        return WorkersDied(
            f"workers died {_STRIKES} times ({', '.join(self.causes)}) while running task "
            f"{self.task}. It crashes or needs more memory. {log}"
        )


class Losses(SchedulerPlugin):
    """Watches workers named by `worker_name` come and go.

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
        self._strikes: dict[Key, list[str]] = {}
        self._cut_off: Counter[Key] = Counter()

    def connected(self) -> set[str]:
        """The pools that have a worker now."""
        return {_place(worker)[0] for worker in list(self._workers.values())}

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self._workers[worker] = scheduler.workers[worker]
        pool, slot, last_exit = _place(self._workers[worker])
        self.joined.add(pool)
        if loss := self._lost.get(pool, {}).pop(slot, None):
            self.blame(pool, loss, cause_of_exit(int(last_exit)))
        self._on_change()

    def log_event(self, topic: str, msg: Any) -> None:
        # Unlike remove_worker, this is called before the worker's tasks are taken from it.
        if topic in self._workers and isinstance(msg, dict) and msg["action"] == "remove-worker":
            worker = self._workers.pop(topic)
            pool, slot, _ = _place(worker)
            if not msg["expected"]:
                running = {task.key: seconds for task, seconds in worker.executing.items()}
                loss = Loss(frozenset(msg["processing-tasks"]), running)
                self._lost.setdefault(pool, {})[slot] = loss
            self._on_change()

    def take(self, pool: str) -> list[Loss]:
        """The losses of a pool that has ended."""
        return list(self._lost.pop(pool, {}).values())

    def blame(self, pool: str, loss: Loss, cause: str) -> None:
        # Heartbeats say what is running, and a quick crash comes before the next one.
        for key in loss.running or loss.assigned:
            causes = self._strikes.setdefault(key, [])
            causes.append(cause)
            if len(causes) >= _STRIKES and not self.culprit:
                self.culprit = Culprit(key_split(key), pool, list(dict.fromkeys(causes)))

    def overrun(self, loss: Loss, walltime: float) -> Key | None:
        """The task that a walltime cut off, if it had most of that time or is cut off often."""
        for key, seconds in loss.running.items():
            self._cut_off[key] += 1
            if seconds > 0.8 * walltime or self._cut_off[key] >= _STRIKES:
                return key
        return None


def cause_of_exit(code: int) -> str:
    return (signal.strsignal(-code) or f"signal {-code}") if code < 0 else f"exit code {code}"


def worker_name(pool: str, slot: int, restarts: int, last_exit: int) -> str:
    """It tells how the slot's last worker ended, which a log may bury or deliver late."""
    return f"{pool}/{slot}/{restarts}/{last_exit}"


def _place(worker: WorkerState) -> tuple[str, str, str]:
    pool, slot, _, last_exit = str(worker.name).split("/")
    return pool, slot, last_exit
