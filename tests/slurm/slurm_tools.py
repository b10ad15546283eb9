"""Look at the sandbox's queue, and act on it as a user would."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from flows.clusters.cluster_tools import eventually
from swarm_flows.clusters.profiles import SlurmProfile

# Found before any test puts a wrapper in their way.
REAL = {name: shutil.which(name) for name in ("sbatch", "squeue", "scancel")}


def profile(**keys):
    return SlurmProfile(**{"jobs": 2, "memory": "1GB"} | keys)


def jobs(state=None):
    """The ids of the jobs that have not ended."""
    states = [f"--states={state}"] if state else []
    return subprocess.check_output([REAL["squeue"], "-h", "-o", "%i", *states], text=True).split()


def cancel(*arguments):
    subprocess.run([REAL["scancel"], *arguments], check=True)


def sandbox():
    return Path(os.environ["SLURM_CONF"]).parent


@contextmanager
def cut_off(node):
    """Pull the node's cable. It still sees the files."""
    cable = [sandbox() / "on", "switch", "ip", "link", "set", f"{node}-eth0"]
    subprocess.run([*cable, "down"], check=True)
    try:
        yield
    finally:
        subprocess.run([*cable, "up"], check=True)
        state = ["sinfo", "-h", "-p", "debug", "-n", node, "-o", "%T"]
        eventually(lambda: subprocess.check_output(state) == b"idle\n")


def keys_in(logs):
    return list(logs.glob("keys-*"))
