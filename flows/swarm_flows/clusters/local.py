"""A cluster on this machine: TLS, loopback only, one thread for each worker."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from distributed import Client, LocalCluster, Status
from threadpoolctl import threadpool_limits

from swarm_core.errors import SwarmError
from swarm_flows.clusters import dask_setup
from swarm_flows.clusters.losses import Losses, WorkersDied, cause_of_exit
from swarm_flows.clusters.open_files import allow_open_files
from swarm_flows.clusters.pool_command import POOL_ENVIRONMENT, pool_command
from swarm_flows.clusters.profiles import LocalProfile
from swarm_flows.clusters.session import Session
from swarm_flows.clusters.ticket import Credentials, Ticket
from swarm_flows.clusters.worker_logs import LocalLog


def start_local(
    stack: ExitStack,
    profile: LocalProfile,
    *,
    logs: Path,
    holds_gil: bool,
    notify: Callable[[str], None],
) -> Session:
    """Start the cluster, and leave on `stack` whatever stops it.

    Worker processes join a moment later: they load their libraries while the driver goes on.
    """
    processes = holds_gil if profile.processes is None else profile.processes
    allow_open_files(profile.workers, threads=not processes)
    options = dask_setup.scheduler_options(profile.dashboard)
    stack.enter_context(dask_setup.configured(dashboard=profile.dashboard))
    credentials = Credentials.generate()
    cluster: Any = LocalCluster(
        n_workers=0 if processes else profile.workers,
        threads_per_worker=1,
        processes=False,
        worker_class=dask_setup.PromptWorker,
        host=dask_setup.LOOPBACK,
        security=credentials.security(),
        silence_logs=False,
        scheduler_kwargs=options,
        **dask_setup.WORKER_OPTIONS,
    )
    stack.callback(cluster.close)
    if processes:
        ticket = Ticket(cluster.scheduler_address, credentials, profile.workers)
        log = LocalLog(logs.absolute() / "workers.log", notify)
        check = stack.enter_context(_worker_processes(cluster, ticket, log))
    else:
        check = stack.enter_context(_worker_threads(cluster))
    client = Client(cluster, set_as_default=False)
    stack.callback(client.close)
    if profile.dashboard:
        dask_setup.announce_dashboard(cluster.scheduler, notify)
    return Session(client, check)


@contextmanager
def _worker_threads(cluster: Any) -> Iterator[Callable[[], None]]:
    workers = list(cluster.workers.values())

    def check() -> None:
        if all(worker.status in (Status.closed, Status.failed) for worker in workers):
            raise SwarmError("the local workers have stopped; run the same command again")

    import_module("scipy.linalg")  # SciPy has its own BLAS, and only a loaded one can be limited
    with threadpool_limits(1, user_api="blas"):
        yield check


@contextmanager
def _worker_processes(cluster: Any, ticket: Ticket, log: LocalLog) -> Iterator[Callable[[], None]]:
    losses = Losses()
    cluster.scheduler.add_plugin(losses)
    with subprocess.Popen(
        pool_command("-"),
        stdin=subprocess.PIPE,  # closes however the driver ends, which ends the pool
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        bufsize=0,
        env=os.environ | POOL_ENVIRONMENT,
        start_new_session=True,  # Ctrl-C is for the driver
    ) as pool:
        assert pool.stdin and pool.stdout
        log.follow(pool.stdout)

        def check() -> None:
            if losses.culprit:
                raise losses.culprit.error(log.last_words())
            if (code := pool.poll()) is not None:
                log.finish()
                raise (WorkersDied if code < 0 else SwarmError)(
                    f"the local workers have stopped ({cause_of_exit(code)}). {log.last_words()}"
                )

        try:
            with suppress(BrokenPipeError):  # `check` gives the cause
                pool.stdin.write(f"{ticket.to_json()}\n".encode())
            yield check
        finally:
            pool.stdin.close()
            pool.terminate()  # in case it is still starting
            pool.wait()
            log.finish()
