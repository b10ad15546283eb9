"""What the compute nodes mean for a profile: whether to ask for memory, and where to listen."""

import os
import socket
from contextlib import suppress
from ipaddress import ip_address

from swarm_core.errors import InputError, SwarmError
from swarm_flows.clusters.named_jobs import asked_clusters
from swarm_flows.clusters.profiles import SlurmProfile
from swarm_flows.clusters.slurm_commands import slurm

_NODES_TRIED = 5


def fitted(profile: SlurmProfile) -> SlurmProfile:
    """Nodes with no memory configured count as 1 MB, and any request for more is refused."""
    if set(_ask(profile, "%m")) != {"1"}:
        return profile
    return profile.model_copy(update={"memory": 0})


def driver_address(profile: SlurmProfile) -> str:
    """The address to listen on. Left to itself, Dask would choose the way to the internet."""
    if profile.interface:
        from distributed.utils import get_ip_interface

        try:
            return str(get_ip_interface(profile.interface))
        except ValueError as error:
            raise InputError(f"interface: {error}") from None
    with suppress(OSError):
        if not ip_address(own := socket.gethostbyname(socket.gethostname())).is_loopback:
            return own
    # Debian and Ubuntu give the host's own name a loopback address, which no other node reaches.
    nodes = _ask(profile, "%o")[:_NODES_TRIED]
    ways = [way for node in nodes if (way := _address_towards(node))]
    for way in ways:
        if not ip_address(way).is_loopback:
            return way
    if ways and len(ways) == len(nodes):  # this host is the only node
        return ways[0]
    raise InputError(
        "this host's name has no address that the nodes can reach; set the profile's interface"
    )


def _address_towards(node: str) -> str | None:
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.connect((node, 1))  # this only looks up the route
        return str(link.getsockname()[0])
    return None


def _ask(profile: SlurmProfile, field: str) -> list[str]:
    """The values that one of sinfo's fields has in the profile's queue, if sinfo tells."""
    queue = profile.queue or os.environ.get("SBATCH_PARTITION")
    options = [f"--partition={queue}"] if queue else []
    if clusters := asked_clusters(profile.options):
        options.append(f"--clusters={','.join(clusters)}")
    try:
        listing = slurm("sinfo", "--noheader", "--exact", f"--format=%P|{field}", *options)
    except SwarmError:
        return []
    rows = [line.split("|") for line in listing.splitlines() if line.count("|") == 1]
    # A star marks the default partition.
    chosen = [row for row in rows if queue or row[0].endswith("*")] or rows
    return list(dict.fromkeys(value.strip() for _, value in chosen))
