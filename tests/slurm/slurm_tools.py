"""Look at the sandbox's queue, and act on it as a user would."""

import subprocess

from swarm_flows.clusters.profiles import SlurmProfile


def profile(**keys):
    return SlurmProfile(**{"jobs": 2, "memory": "1GB", "interface": "lo"} | keys)


def jobs(state=None):
    """The ids of the jobs that have not ended."""
    states = [f"--states={state}"] if state else []
    return subprocess.check_output(["squeue", "-h", "-o", "%i", *states], text=True).split()


def cancel(*arguments):
    subprocess.run(["scancel", *arguments], check=True)


def keys_in(logs):
    return list(logs.glob("keys-*"))
