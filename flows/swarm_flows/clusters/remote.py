"""A scheduler that somebody else started, and that is left running."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack

from distributed import Client, Security
from distributed.versions import VersionMismatchWarning

from swarm_core.errors import SwarmError
from swarm_flows.clusters.profiles import SchedulerProfile
from swarm_flows.clusters.session import Session

_CONNECT_SECONDS = 5


def connect(stack: ExitStack, profile: SchedulerProfile, notify: Callable[[str], None]) -> Session:
    """Connect, and leave on `stack` whatever disconnects."""
    files = {
        "tls_ca_file": profile.tls_ca_file,
        "tls_client_cert": profile.tls_cert,
        "tls_client_key": profile.tls_key,
    }
    security = Security(**{name: str(path) for name, path in files.items() if path})
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", VersionMismatchWarning)
            client = Client(
                profile.address, security=security, timeout=_CONNECT_SECONDS, set_as_default=False
            )
    except OSError as error:
        raise SwarmError(
            f"cannot connect to the scheduler at {profile.address}: {error.__cause__ or error}; "
            "check the address and the TLS files"
        ) from None
    stack.callback(client.close)
    if any(warning.category is VersionMismatchWarning for warning in caught):
        notify("The cluster's library versions differ from this environment's")
    if not client.nthreads():
        notify(f"Waiting for workers to join {profile.address}")
    return Session(client)
