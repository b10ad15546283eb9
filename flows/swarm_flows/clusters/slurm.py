"""A cluster of SLURM jobs around a scheduler in the driver."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from distributed import Client

from swarm_flows.clusters import dask_setup
from swarm_flows.clusters.jobqueue import JobCluster
from swarm_flows.clusters.keeper import Keeper
from swarm_flows.clusters.nodes import driver_address, fitted
from swarm_flows.clusters.open_files import allow_open_files
from swarm_flows.clusters.profiles import SlurmProfile
from swarm_flows.clusters.sbatch import RunFolder, worker_job
from swarm_flows.clusters.session import Session
from swarm_flows.clusters.sweeping import sweep_dead_runs, swept, write_ticket
from swarm_flows.clusters.ticket import Credentials, Ticket


def start_slurm(
    stack: ExitStack, profile: SlurmProfile, *, logs: Path, notify: Callable[[str], None]
) -> Session:
    """Submit the jobs without waiting for them, and leave on `stack` whatever ends them."""
    allow_open_files(profile.slots)
    options = dask_setup.scheduler_options(profile.dashboard) | {"host": driver_address(profile)}
    stack.enter_context(dask_setup.configured(dashboard=profile.dashboard))
    run = RunFolder(logs.absolute())
    batch, jobs = worker_job(fitted(profile), run), run.jobs()
    sweep_dead_runs(run.logs)
    credentials = Credentials.generate()
    cluster = JobCluster(
        name="job",
        protocol="tls",
        security=credentials.security(),
        silence_logs=False,
        scheduler_options=options,
        send=partial(batch.send, jobs),
    )
    stack.callback(cluster.close)
    client = Client(cluster, set_as_default=False)
    stack.callback(client.close)
    if profile.dashboard:
        dask_setup.announce_dashboard(cluster.scheduler, notify)
    stack.enter_context(swept(run, jobs))
    ticket = Ticket(cluster.scheduler_address, credentials, profile.cores, profile.working_seconds)
    write_ticket(run, ticket)
    keeper = Keeper(cluster, client, profile, jobs, batch.log, notify)
    stack.enter_context(keeper.running())
    return Session(client, keeper.check)
