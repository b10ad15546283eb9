"""Neither the keys nor the jobs of a run outlive it, even if its driver is killed."""

import shutil
import subprocess
import time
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
scancel "$1" "$2" && rm -rf -- "$3"
[ "$orderly" ] || { sleep 2; scancel "$1" "$2"; }
"""
_SWEEP_SECONDS = 30
_ENDING_SECONDS = 3


@contextmanager
def swept(run: RunFolder) -> Iterator[None]:
    """Create the folder. At the end, however it comes, cancel the run's jobs and remove it."""
    sweeper = subprocess.Popen(
        ["/bin/sh", "-c", _SWEEPER, "sweeper", *run.selection, run.path],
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
        _let_jobs_end(run)


def _let_jobs_end(run: RunFolder) -> None:
    """Cancelled jobs stay listed while they stop. A site's epilogue is not worth waiting for."""
    deadline = time.monotonic() + _ENDING_SECONDS
    with suppress(SwarmError):
        while slurm("squeue", "--noheader", *run.selection) and time.monotonic() < deadline:
            time.sleep(0.25)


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
                slurm("scancel", *run.selection)
            shutil.rmtree(run.path, ignore_errors=True)
