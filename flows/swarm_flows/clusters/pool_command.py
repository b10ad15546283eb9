"""How a pool of workers is started, on this machine or in a job."""

import sys

POOL_ENVIRONMENT = {
    # One core for each task.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    # Or glibc hands each large temporary array back to the kernel, and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    # Workers must hash keys alike; a model's prints must survive a killed worker.
    "PYTHONHASHSEED": "1",
    "PYTHONUNBUFFERED": "1",
}


def pool_command(ticket: str) -> list[str]:
    # -P: a file in the working folder must not shadow a library.
    return [sys.executable, "-P", "-m", "swarm_flows.clusters.pool", ticket]
