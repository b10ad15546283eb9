"""Open a cluster only once there is work for it, so that a finished store queues no job."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from distributed import Client

from swarm_flows.clusters.launch import Session, open_cluster
from swarm_flows.clusters.profiles import Profile
from swarm_flows.places import logs_folder
from swarm_flows.progress import Progress


@contextmanager
def on_demand(
    where: Profile | Client, store: Path, holds_gil: bool, progress: Progress
) -> Iterator[Callable[[], Session]]:
    with ExitStack() as stack:

        @cache
        def session() -> Session:
            if isinstance(where, Client):
                return Session(where)
            logs = logs_folder(store)
            opened = open_cluster(where, logs=logs, holds_gil=holds_gil, notify=progress.note)
            return stack.enter_context(opened)

        yield session
