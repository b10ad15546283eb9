"""A cluster of SLURM jobs around a scheduler in the driver."""

import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from distributed import Client
from distributed.utils import get_ip_interface

from swarm_core.errors import InputError
from swarm_flows.clusters import dask_setup
from swarm_flows.clusters.jobqueue import JobCluster
from swarm_flows.clusters.keeper import Keeper
from swarm_flows.clusters.profiles import SlurmProfile
from swarm_flows.clusters.sbatch import RunFolder, worker_job
from swarm_flows.clusters.session import Session
from swarm_flows.clusters.sweeping import sweep_dead_runs, swept, write_ticket
from swarm_flows.clusters.ticket import Credentials, Ticket


def start_slurm(
    stack: ExitStack, profile: SlurmProfile, *, logs: Path, notify: Callable[[str], None]
) -> Session:
    """Submit the jobs without waiting for them, and leave on `stack` whatever ends them."""
    options = dask_setup.scheduler_options(profile.dashboard) | {"host": _host(profile.interface)}
    stack.enter_context(dask_setup.configured(dashboard=profile.dashboard))
    run = RunFolder(logs.absolute())
    sweep_dead_runs(run.logs)
    credentials = Credentials.generate()
    cluster = JobCluster(
        name="job",
        protocol="tls",
        security=credentials.security(),
        silence_logs=False,
        scheduler_options=options,
        describe=partial(worker_job, profile, run),
    )
    stack.callback(cluster.close)
    client = Client(cluster, set_as_default=False)
    stack.callback(client.close)
    if profile.dashboard:
        dask_setup.announce_dashboard(cluster.scheduler, notify)
    stack.enter_context(swept(run))
    ticket = Ticket(cluster.scheduler_address, credentials, profile.cores, profile.working_seconds)
    write_ticket(run, ticket)
    keeper = Keeper(cluster, client, profile, run, notify)
    stack.enter_context(keeper.running())
    return Session(client, keeper.check)


def _host(interface: str | None) -> str:
    """The address to listen on. Left to itself, Dask would choose the way to the internet."""
    try:
        if interface:
            return str(get_ip_interface(interface))
        return socket.gethostbyname(socket.gethostname())
    except ValueError as error:
        raise InputError(f"interface: {error}") from None
    except OSError:
        raise InputError("this host's name has no address; set the profile's interface") from None
