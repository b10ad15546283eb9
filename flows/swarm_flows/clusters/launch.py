"""Open the cluster that a profile describes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from swarm_flows.clusters.dask_setup import quiet
from swarm_flows.clusters.local import start_local
from swarm_flows.clusters.profiles import LocalProfile, Profile, SchedulerProfile
from swarm_flows.clusters.remote import connect
from swarm_flows.clusters.session import Session
from swarm_flows.clusters.signals import Signals

__all__ = ["Session", "open_cluster"]


@contextmanager
def open_cluster(
    profile: Profile, *, logs: Path, holds_gil: bool, notify: Callable[[str], None]
) -> Iterator[Session]:
    """A session whose jobs, processes and keys are gone when the block ends, however it ends.

    `logs` is a folder that worker jobs can read and write; a local run creates it only if its
    worker processes print. `holds_gil` gives local workers their own processes unless the profile
    says otherwise. `notify` receives lines for the user, possibly from another thread. In the main
    thread, Ctrl-C, SIGTERM and SIGHUP raise `signals.Interrupted`, a KeyboardInterrupt.
    """
    signals = Signals()
    with signals.held(), quiet(), ExitStack() as stack:
        if isinstance(profile, LocalProfile):
            session = start_local(stack, profile, logs=logs, holds_gil=holds_gil, notify=notify)
        elif isinstance(profile, SchedulerProfile):
            session = connect(stack, profile, notify)
        else:
            from swarm_flows.clusters.slurm import start_slurm

            session = start_slurm(stack, profile, logs=logs, notify=notify)
        with signals.raised():
            yield Session(session.client, signals.check, session.check)
