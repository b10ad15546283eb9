"""Neither the keys nor the jobs of a run outlive it, even if its driver is killed."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from swarm_core.errors import SwarmError
from swarm_flows.clusters.named_jobs import NamedJobs
from swarm_flows.clusters.sbatch import RunFolder
from swarm_flows.clusters.slurm_commands import environment
from swarm_flows.clusters.ticket import Ticket

# Waits for the driver's end of a pipe to close, which even SIGKILL does. It cancels twice
# after a kill, since an sbatch may have been under way.
_SWEEPER = """
trap '' HUP INT TERM
folder=$1 memo=$2; shift 2
read -r orderly
clusters=$(cat -- "$memo")
cancel() {
    printf '%s\\n' "$clusters" | {
        while read -r cluster; do scancel ${cluster:+"--clusters=$cluster"} "$@" || failed=1; done
        [ -z "$failed" ]
    }
}
failed=
cancel "$@" && rm -rf -- "$folder"
[ "$orderly" ] || { sleep 2; cancel "$@"; }
"""
_SWEEP_SECONDS = 30
_ENDING_SECONDS = 3


@contextmanager
def swept(run: RunFolder, jobs: NamedJobs) -> Iterator[None]:
    """Create the folder. At the end, however it comes, cancel the run's jobs and remove it."""
    sweeper = subprocess.Popen(
        ["/bin/sh", "-c", _SWEEPER, "sweeper", run.path, jobs.memo, *jobs.selection],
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
        _let_jobs_end(jobs)


def _let_jobs_end(jobs: NamedJobs) -> None:
    """Cancelled jobs stay listed while they stop. A site's epilogue is not worth waiting for."""
    deadline = time.monotonic() + _ENDING_SECONDS
    with suppress(SwarmError):
        while jobs.unfinished() and time.monotonic() < deadline:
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
                run.jobs().cancel_all()
            shutil.rmtree(run.path, ignore_errors=True)
