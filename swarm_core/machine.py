"""What this process may use of the machine, inside a container or a batch job too."""

import os
import platform
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores() -> int:
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    limits = [len(allowed) or os.cpu_count() or 1]
    for group in _cgroups("cpu"):
        quota = _words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2 and quota[0].isdigit():
            limits.append(-(-int(quota[0]) // int(quota[1])))
    return min(limits)


def usable_memory() -> int:
    limits = [int(psutil.virtual_memory().total)]
    for group in _cgroups("memory"):
        limits += map(
            int, filter(str.isdigit, _words(group, "memory.max", "memory.limit_in_bytes"))
        )
    return min(limits)


@cache
def processor() -> str:
    """The type of processor that kernels are compiled for, such as "znver3-5f2c81d0".

    The digits stand for its instruction sets, which can differ under one name.
    """
    name, features = _target()
    return f"{name}-{zlib.crc32(f'{platform.machine()} {features}'.encode()):08x}"


def vector_lanes() -> int:
    """The numbers in single precision that its widest instructions take, and at least 8."""
    return 16 if "+avx512f" in _target()[1] else 8


def _target() -> tuple[str, str]:
    from llvmlite.binding import get_host_cpu_name
    from numba.core import codegen, config

    settings = vars(config)  # numba fills these in from NUMBA_CPU_NAME and NUMBA_CPU_FEATURES
    name, features = settings["CPU_NAME"] or get_host_cpu_name(), settings["CPU_FEATURES"]
    return name, codegen.get_host_cpu_features() if features is None else features


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it: SLURM limits the job, and runs it further down."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = _CGROUPS / controller if controllers else _CGROUPS  # version 1, or 2
            own = Path(path.lstrip("/"))
            yield from (root / group for group in (own, *own.parents))


def _words(folder: Path, *names: str) -> list[str]:
    return [word for name in names for word in _text(folder / name).split()]


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
