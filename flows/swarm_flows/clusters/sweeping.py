"""Neither the keys nor the jobs of a run outlive it, even if its driver is killed."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from swarm_core.errors import SwarmError
from swarm_flows.clusters.sbatch import RunFolder, environment, slurm
from swarm_flows.clusters.ticket import Ticket

# Waits for the driver's end of a pipe to close, which even SIGKILL does. It cancels twice
# after a kill, since an sbatch may have been under way.
_SWEEPER = """
trap '' HUP INT TERM
read -r orderly
scancel --user="$1" --name="$2" && rm -rf -- "$3"
[ "$orderly" ] || { sleep 2; scancel --user="$1" --name="$2"; }
"""
_SWEEP_SECONDS = 30


@contextmanager
def swept(run: RunFolder) -> Iterator[None]:
    """Create the folder. At the end, however it comes, cancel the run's jobs and remove it."""
    sweeper = subprocess.Popen(
        ["/bin/sh", "-c", _SWEEPER, "sweeper", str(os.getuid()), run.job_name, run.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment(),
        start_new_session=True,
    )
    try:
        run.path.mkdir(mode=0o700, parents=True)
        yield
    finally:
        with suppress(subprocess.TimeoutExpired):  # it carries on alone
            sweeper.communicate(b"orderly\n", timeout=_SWEEP_SECONDS)
        shutil.rmtree(run.path, ignore_errors=True)


def write_ticket(run: RunFolder, ticket: Ticket) -> None:
    run.ticket.touch(mode=0o600, exist_ok=False)
    run.ticket.write_text(ticket.to_json())


def sweep_dead_runs(logs: Path) -> None:
    """Clear up after drivers that died together with their sweepers, as when a node fails."""
    for run in RunFolder.all_in(logs):
        try:
            Ticket.from_json(run.ticket.read_text()).reach(timeout=2)
        except PermissionError:
            continue  # another user's
        except (OSError, ValueError):
            with suppress(SwarmError):
                slurm("scancel", f"--user={os.getuid()}", f"--name={run.job_name}")
            shutil.rmtree(run.path, ignore_errors=True)
