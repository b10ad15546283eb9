"""Keep a run's worker jobs at strength, and find out why when that cannot be done."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dask.utils import key_split
from distributed import Client

from swarm_core.errors import SwarmError
from swarm_flows.clusters.losses import Losses
from swarm_flows.clusters.named_jobs import ENDED_BY_OTHERS, Job, NamedJobs
from swarm_flows.clusters.profiles import SlurmProfile
from swarm_flows.clusters.refusals import Refusals, not_submitted
from swarm_flows.clusters.slurm_commands import Unanswered, slurm
from swarm_flows.clusters.worker_logs import last_words

# SLURM's controller is shared: ask often only just after something has changed.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0
_SILENT_CONTROLLER_SECONDS = 600
_ATTEMPTS = 3
_FEWEST_WASTED_JOBS = 10


class Keeper:
    """Works in a thread of its own, so jobs are replaced whatever the driver is doing.

    A job's id is also the name of its pool of workers.
    """

    def __init__(
        self,
        cluster: Any,
        client: Client,
        profile: SlurmProfile,
        jobs: NamedJobs,
        log_of: Callable[[str], Path],
        notify: Callable[[str], None],
    ) -> None:
        self._cluster, self._client, self._profile = cluster, client, profile
        self._jobs, self._log_of, self._notify = jobs, log_of, notify
        self._changed, self._stopping = threading.Event(), threading.Event()
        self._losses = Losses(self._changed.set)
        self._refusals = Refusals(notify)
        self._failure: Exception | None = None
        self._live: list[str] = []
        self._known: set[str] = set()
        self._running_since: dict[str, float] = {}
        self._false_starts = self._wasted = 0
        self._pools_joined = 0
        self._last_answer = time.monotonic()
        self._last_status = ""
        self._last_obstacle: str | None = None
        self._cluster.scheduler.add_plugin(self._losses)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            self._add(self._cluster.submit())
        except Unanswered as error:
            self._refusals.record(error, 0)
        except SwarmError as error:  # a bad profile is refused here, and only once
            raise not_submitted(error) from None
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
            self._fill()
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
        """One round. True if jobs were submitted."""
        if (listed := self._ask_slurm()) is None:
            return False
        if len(self._losses.joined) > self._pools_joined:
            self._pools_joined = len(self._losses.joined)
            self._false_starts = self._wasted = 0
        for job in listed.values():
            if job.id not in self._known:
                self._adopt(job)
        connected = self._losses.connected()
        waiting = []
        for job in [listed.get(one, Job(one, state="GONE")) for one in self._live]:
            if job.ended and job.id not in connected:
                self._live.remove(job.id)
                self._refusals.retry_now()
                self._examine(job)
            elif job.state == "PENDING":
                waiting.append(job)
            elif job.state == "RUNNING" and job.id not in self._losses.joined:
                self._limit_startup(job)
        if culprit := self._losses.culprit:
            raise culprit.error(last_words(self._log_of(culprit.pool)))
        self._refuse_endless_wait(waiting)
        self._report(len(connected), waiting)
        return self._fill()

    def _ask_slurm(self) -> dict[str, Job] | None:
        """None while the controller is away."""
        try:
            listed = self._jobs.listed()
        except SwarmError:
            if time.monotonic() - self._last_answer > _SILENT_CONTROLLER_SECONDS:
                raise
            return None
        self._last_answer = time.monotonic()
        return listed

    def _fill(self) -> bool:
        """Submit what is missing, up to the first refusal. True if any job was accepted."""
        before = len(self._live)
        while len(self._live) < self._profile.jobs and self._refusals.due:
            if self._stopping.is_set():
                break
            try:
                self._add(self._cluster.submit())
            except SwarmError as error:
                self._refusals.record(error, len(self._live))
                break
        return len(self._live) > before

    def _add(self, job: Job) -> None:
        self._known.add(job.id)
        self._live.append(job.id)
        self._refusals.retry_now()

    def _adopt(self, job: Job) -> None:
        """An sbatch that gave no answer has made a job after all."""
        if len(self._live) < self._profile.jobs:
            self._add(job)
        else:
            with suppress(SwarmError):
                slurm(*job.cancel_command)
                self._known.add(job.id)

    def _examine(self, job: Job) -> None:
        """Decide whether a job's end is just a loss or the sign of a fault."""
        losses = self._losses.take(job.id)
        if job.id not in self._losses.joined and job.state in ENDED_BY_OTHERS:
            self._waste(job)
        elif job.id not in self._losses.joined:
            self._false_start(job, f"ended ({job.state}) before its workers connected")
        elif job.state == "TIMEOUT":
            for loss in losses:
                if overrun := self._losses.overrun(loss, self._profile.walltime):
                    raise SwarmError(
                        f"task {key_split(overrun)} cannot finish within a job's walltime of "
                        f"{self._profile.walltime} s; raise walltime in the profile"
                    )
        elif job.state in ("FAILED", "OUT_OF_MEMORY"):
            for loss in losses:
                self._losses.blame(job.id, loss, f"job {job.state}")
        if job.state != "COMPLETED":
            self._notify(f"Worker job {job.id} ended ({job.state}); replacing it")

    def _limit_startup(self, job: Job) -> None:
        limit = self._profile.startup_timeout
        if time.monotonic() - self._running_since.setdefault(job.id, time.monotonic()) > limit:
            self._false_start(job, f"has not connected after {limit} s (startup_timeout)")
            del self._running_since[job.id]
            with suppress(SwarmError):
                slurm(*job.cancel_command)

    def _false_start(self, job: Job, what: str) -> None:
        # One bad node should not end a run whose other jobs work.
        self._false_starts += 1
        allowed = _ATTEMPTS if self._losses.joined else min(_ATTEMPTS, self._profile.jobs)
        if self._false_starts >= allowed:
            raise SwarmError(
                f"worker job {job.id} {what}; check the profile's prologue and interface. "
                + last_words(self._log_of(job.id))
            )

    def _waste(self, job: Job) -> None:
        # One scancel may take every waiting job, but a site that ends them all will go on so.
        self._wasted += 1
        if self._wasted >= max(_ATTEMPTS * self._profile.jobs, _FEWEST_WASTED_JOBS):
            raise SwarmError(
                f"{self._wasted} worker jobs in a row were ended before they connected; "
                f"the last was job {job.id} ({job.state})"
            )

    def _refuse_endless_wait(self, waiting: list[Job]) -> None:
        stuck = [job.reason for job in waiting if job.never_starts]
        obstacle = stuck[0] if stuck and len(stuck) == len(self._live) else None
        # SLURM's first reason is often a vague one, so it must be given twice.
        if obstacle and obstacle == self._last_obstacle:
            raise SwarmError(
                f"SLURM will never start the worker jobs ({obstacle}); "
                "ask for less in the profile, or choose another queue"
            )
        self._last_obstacle = obstacle

    def _report(self, working: int, waiting: list[Job]) -> None:
        status = f"{working} of {self._profile.jobs} worker jobs connected"
        if waiting:
            why = ", ".join(sorted({job.reason for job in waiting} - {"None"})) or "just submitted"
            status += f"; {len(waiting)} waiting in the queue ({why})"
        if status != self._last_status:
            self._last_status = status
            self._notify(status)
