"""What this process may use of the machine, inside a container or a batch job too."""

import os
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    cores = len(allowed) or os.cpu_count() or 1
    quota = _limit("cpu.max") or _limit("cpu/cpu.cfs_quota_us") + _limit("cpu/cpu.cfs_period_us")
    if len(quota) == 2 and quota[0].isdigit():
        return min(cores, -(-int(quota[0]) // int(quota[1])))
    return cores


def usable_memory() -> int:
    limits = _limit("memory.max") + _limit("memory/memory.limit_in_bytes")
    return min([int(psutil.virtual_memory().total), *map(int, filter(str.isdigit, limits))])


def _limit(name: str) -> list[str]:
    try:
        return (_CGROUPS / name).read_text().split()
    except OSError:
        return []
