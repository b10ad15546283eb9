"""dask-jobqueue's SLURM cluster, sending the scripts of sbatch.py instead of its unquoted own."""

import asyncio
from collections.abc import Callable
from typing import Any, cast
from unittest.mock import patch

from distributed.deploy.spec import ProcessInterface

from swarm_core.errors import SwarmError
from swarm_flows.clusters.named_jobs import Job

# Importing it would make Ctrl-C exit with status 0, and fails outside the main thread.
with patch("signal.signal"):
    from dask_jobqueue.slurm import SLURMCluster, SLURMJob


class WorkerJob(SLURMJob):
    """After it has been awaited, it has an `outcome`."""

    outcome: Job | SwarmError

    def __init__(self, scheduler: str, name: str, send: Callable[[], Job], **_: Any) -> None:
        # Not SLURMJob's: that would build a script from the user's own jobqueue settings.
        ProcessInterface.__init__(self)
        self.name = name
        self._send = send
        self.job_id = None  # or dask-jobqueue would cancel it, by id alone
        self.worker_processes = 1  # dask-jobqueue loses count of jobs that hold several

    async def start(self) -> None:
        try:
            self.outcome = await asyncio.to_thread(self._send)
        except SwarmError as error:  # dask-jobqueue would only log it
            self.outcome = error
        except OSError as error:
            self.outcome = SwarmError(error)
        await ProcessInterface.start(self)

    async def close(self) -> None:
        # One scancel by name ends all of a run's jobs: see sweeping.py.
        await ProcessInterface.close(self)


class JobCluster(SLURMCluster):
    """It submits jobs. Which of them are alive is SLURM's to say: see keeper.py."""

    job_cls: Any = WorkerJob

    def _get_worker_security(self, security: Any) -> None:
        """The keys travel in the ticket, not in files that outlive a killed driver."""

    def submit(self) -> Job:
        """One more job, or the SwarmError with which it was refused."""
        outcome: Job | SwarmError = self.sync(self._submit)  # type: ignore[no-untyped-call]
        if isinstance(outcome, SwarmError):
            raise outcome
        return outcome

    async def _submit(self) -> Job | SwarmError:
        self.scale(1)  # type: ignore[no-untyped-call]
        await self
        ((name, job),) = self.workers.items()
        await self.scale_down([name])  # type: ignore[no-untyped-call]
        return cast(WorkerJob, job).outcome
