"""Keep a run's worker jobs at strength, and find out why when that cannot be done."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from dask.utils import key_split
from distributed import Client

from swarm_core.errors import SwarmError
from swarm_flows.clusters.jobqueue import WorkerJob
from swarm_flows.clusters.losses import Losses, keeps_killing, tail
from swarm_flows.clusters.profiles import SlurmProfile
from swarm_flows.clusters.sbatch import RunFolder, slurm

# SLURM's controller is shared: ask often only just after something has changed.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
_SILENT_CONTROLLER_SECONDS = 600
_ATTEMPTS = 3

_ENDED_BY_OTHERS = {"CANCELLED", "PREEMPTED", "NODE_FAIL", "BOOT_FAIL"}
_ENDED = {"COMPLETED", "FAILED", "OUT_OF_MEMORY", "TIMEOUT", "DEADLINE", "GONE", *_ENDED_BY_OTHERS}
_NEVER_STARTS = re.compile("PartitionTimeLimit|PartitionNodeLimit|PerJob")


class Keeper:
    """Works in a thread of its own, so jobs are replaced whatever the driver is doing."""

    def __init__(
        self,
        cluster: Any,
        client: Client,
        profile: SlurmProfile,
        run: RunFolder,
        notify: Callable[[str], None],
    ) -> None:
        self._cluster = cluster
        self._client, self._profile = client, profile
        self._run, self._notify = run, notify
        self._changed = threading.Event()
        self._losses = Losses(self._changed.set)
        self._stopping: threading.Event = cluster.stopping
        self._failure: Exception | None = None
        self._jobs: dict[str, WorkerJob] = {}
        self._running_since: dict[str, float] = {}
        self._refused_rounds = 0
        self._false_starts = 0
        self._pools_joined = 0
        self._last_answer = time.monotonic()
        self._last_status = ""
        self._cluster.scheduler.add_plugin(self._losses)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._replace([], 1)  # a bad profile is refused here, and only once
        thread = threading.Thread(target=self._keep, name="slurm-keeper", daemon=True)
        thread.start()
        try:
            yield
        except Exception:
            self.check()  # the cause of whatever a closed client raised
            raise
        finally:
            self._stopping.set()
            self._changed.set()
            thread.join()

    def check(self) -> None:
        if self._failure:
            raise self._failure from None

    def _keep(self) -> None:
        pause = 0.0
        try:
            self._replace([], self._profile.jobs)
            while not self._stopping.wait(_SHORTEST_PAUSE):
                changed = self._changed.wait(pause)
                self._changed.clear()
                if not self._stopping.is_set():
                    changed |= self._tend()
                pause = 0 if changed else min(pause * 1.3 + 0.1, _LONGEST_PAUSE)
        except Exception as error:
            self._failure = error
            if not self._stopping.is_set():
                self._client.close()  # wakes a driver that is waiting on a future

    def _tend(self) -> bool:
        """One round. True if jobs were replaced."""
        if (listed := self._ask_slurm()) is None:
            return False
        if len(self._losses.joined) > self._pools_joined:
            self._pools_joined, self._false_starts = len(self._losses.joined), 0
        connected = self._losses.connected()
        ended, reasons = [], []
        for pool, job in self._jobs.items():
            state, reason = listed.get(job.job_id or "", ("GONE", ""))
            if state in _ENDED and pool not in connected:
                ended.append(pool)
                if job.job_id:
                    self._examine(job, state)
            elif state == "PENDING":
                reasons.append(reason)
            elif state == "RUNNING" and pool not in self._losses.joined:
                self._limit_startup(job)
        if culprit := self._losses.culprit:
            raise SwarmError(keeps_killing(culprit, _last_words(self._jobs[culprit.pool])))
        self._report(len(connected), reasons)
        if ended:
            self._replace(ended, self._profile.jobs)
        return bool(ended)

    def _ask_slurm(self) -> dict[str, tuple[str, str]] | None:
        """Each job's state and the reason for it, or None while the controller is away."""
        selection = ["--all", "--states=all", *self._run.selection]
        try:
            listing = slurm("squeue", "--noheader", "--format=%i|%T|%r", *selection)
        except SwarmError:
            if time.monotonic() - self._last_answer > _SILENT_CONTROLLER_SECONDS:
                raise
            return None
        self._last_answer = time.monotonic()
        rows = (line.split("|", 2) for line in listing.splitlines() if line.count("|") >= 2)
        return {job_id: (state, reason) for job_id, state, reason in rows}

    def _replace(self, ended: list[str], count: int) -> None:
        jobs = self._cluster.sync(self._cluster.replace, ended, count)
        refusals = [job.refusal for job in jobs.values() if job.refusal]
        self._refused_rounds = self._refused_rounds + 1 if refusals else 0
        # In mid-run a refusal may be a passing one.
        if self._refused_rounds >= (_ATTEMPTS if self._losses.joined else 1):
            raise SwarmError(f"could not submit a worker job: {refusals[0]}")
        self._jobs = jobs

    def _examine(self, job: WorkerJob, state: str) -> None:
        """Decide whether a job's end is just a loss or the sign of a fault."""
        losses = self._losses.take(job.name)
        if state not in _ENDED_BY_OTHERS and job.name not in self._losses.joined:
            self._false_start(job, f"ended ({state}) before its workers connected")
        elif state == "TIMEOUT":
            for loss in losses:
                if overrun := self._losses.overrun(loss, self._profile.walltime):
                    raise SwarmError(
                        f"task {key_split(overrun)} cannot finish within a job's walltime of "
                        f"{self._profile.walltime} s; raise walltime in the profile"
                    )
        elif state in ("FAILED", "OUT_OF_MEMORY"):
            for loss in losses:
                self._losses.blame(job.name, loss)
        if state != "COMPLETED":
            self._notify(f"Worker job {job.job_id} ended ({state}); replacing it")

    def _limit_startup(self, job: WorkerJob) -> None:
        limit = self._profile.startup_timeout
        if time.monotonic() - self._running_since.setdefault(job.name, time.monotonic()) > limit:
            self._false_start(job, f"has not connected after {limit} s (startup_timeout)")
            del self._running_since[job.name]
            with suppress(SwarmError):
                slurm("scancel", str(job.job_id))

    def _false_start(self, job: WorkerJob, what: str) -> None:
        # One bad node should not end a run whose other jobs work.
        self._false_starts += 1
        allowed = _ATTEMPTS if self._losses.joined else min(_ATTEMPTS, self._profile.jobs)
        if self._false_starts >= allowed:
            raise SwarmError(
                f"worker job {job.job_id} {what}; check the profile's prologue and interface. "
                + _last_words(job)
            )

    def _report(self, working: int, reasons: list[str]) -> None:
        hopeless = next(filter(_NEVER_STARTS.search, reasons), None)
        # With a list of partitions, the reason may hold for only one of them.
        if hopeless and "," not in (self._profile.queue or ""):
            raise SwarmError(
                f"SLURM will never start the worker jobs ({hopeless}); "
                "ask for less in the profile, or choose another queue"
            )
        status = f"{working} of {self._profile.jobs} worker jobs connected"
        if reasons:
            why = ", ".join(sorted(set(reasons) - {"None"})) or "just submitted"
            status += f"; {len(reasons)} waiting in the queue ({why})"
        if status != self._last_status:
            self._last_status = status
            self._notify(status)


def _last_words(job: WorkerJob) -> str:
    log = job.batch.log(str(job.job_id))
    try:
        text = log.read_text(errors="replace")
    except OSError:
        return f"It left no log: can the nodes write to {log.parent}?"
    return f"{log} ends:{tail(text)}" if text.strip() else f"{log} is empty."
