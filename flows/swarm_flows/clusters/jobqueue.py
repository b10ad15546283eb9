"""dask-jobqueue's SLURM cluster, sending the scripts of sbatch.py instead of its unquoted own."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from distributed.deploy.spec import ProcessInterface

from swarm_core.errors import SwarmError
from swarm_flows.clusters.sbatch import BatchJob

# Importing it would make Ctrl-C exit with status 0, and fails outside the main thread.
with patch("signal.signal"):
    from dask_jobqueue.slurm import SLURMCluster, SLURMJob


class WorkerJob(SLURMJob):
    """After it has been awaited, it has a `job_id` or a `refusal`."""

    def __init__(
        self,
        scheduler: str,
        name: str,
        describe: Callable[[str], BatchJob],
        stopping: threading.Event,
        **_: Any,
    ) -> None:
        # Not SLURMJob's: that would build a script from the user's own jobqueue settings.
        ProcessInterface.__init__(self)
        self.name = name
        self.batch = describe(name)
        self._stopping = stopping
        self.job_id: str | None = None
        self.refusal: str | None = None
        self.worker_processes = 1  # dask-jobqueue loses count of jobs that hold several

    async def start(self) -> None:
        await asyncio.to_thread(self._send)
        await ProcessInterface.start(self)

    def _send(self) -> None:
        try:
            self.job_id = None if self._stopping.is_set() else self.batch.send()
        except (SwarmError, OSError) as error:  # dask-jobqueue would only log it
            self.refusal = str(error)

    async def close(self) -> None:
        # One scancel by name ends all of a run's jobs: see sweeping.py.
        await ProcessInterface.close(self)


class JobCluster(SLURMCluster):
    """Once `stopping` is set, it submits no more jobs."""

    job_cls: Any = WorkerJob

    def __init__(self, **options: Any) -> None:
        self.stopping = threading.Event()
        super().__init__(stopping=self.stopping, **options)

    def _get_worker_security(self, security: Any) -> None:
        """The keys travel in the ticket, not in files that outlive a killed driver."""

    async def replace(self, ended: list[str], jobs: int) -> dict[str, WorkerJob]:
        """Forget the jobs of those names, submit as many as are missing, and give them all."""
        await self.scale_down(ended)  # type: ignore[no-untyped-call]
        self.scale(jobs)  # type: ignore[no-untyped-call]
        await self
        return dict(self.workers)
