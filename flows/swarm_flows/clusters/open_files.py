"""Make room for a cluster's connections under the limit on open files."""

import resource
from contextlib import suppress

from swarm_core.errors import InputError

_FOR_A_PROCESS, _FOR_A_THREAD = 3, 8  # a thread's connections have both ends here
_FOR_THE_REST = 64
_HEADROOM = 4


def allow_open_files(workers: int, *, threads: bool = False) -> None:
    """Raise the soft limit, which is often 1,024, or refuse if the hard one is too low."""
    each = _FOR_A_THREAD if threads else _FOR_A_PROCESS
    needed = each * workers + _FOR_THE_REST
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return
    wanted = _HEADROOM * needed
    wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft < wanted:
        with suppress(ValueError, OSError):  # macOS has a ceiling below its hard limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            soft = wanted
    if soft < needed:
        raise InputError(
            f"{workers} workers need {needed} open files, and the limit (ulimit -Hn) is {soft}; "
            f"ask for at most {max(soft - _FOR_THE_REST, 0) // each} workers in the profile"
        )
