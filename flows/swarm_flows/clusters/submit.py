"""Send the driver itself to SLURM, so that nothing has to keep running on the login node."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from swarm_core.errors import InputError
from swarm_flows.clusters.profiles import Profile, SlurmProfile
from swarm_flows.clusters.sbatch import BatchJob, RunFolder, batch_job, worker_job


@dataclass(frozen=True)
class Submitted:
    job_id: str
    log: Path

    @property
    def follow(self) -> str:
        """The shell command that follows the log, once the job has started."""
        return shlex.join(["tail", "-F", str(self.log)])


def submit(profile: Profile, arguments: Sequence[str], logs: Path) -> Submitted:
    """Run `swarm-flows ARGUMENTS` as a batch job, from the current folder."""
    job = _driver_job(profile, arguments, logs)
    job_id = job.send()
    return Submitted(job_id, job.log(job_id))


def job_scripts(profile: Profile, arguments: Sequence[str] | None, logs: Path) -> dict[str, str]:
    """The scripts that would be sent, by title: with `arguments`, the driver's too."""
    scripts = {}
    if arguments is not None:
        scripts["Driver job"] = _driver_job(profile, arguments, logs).script
    if isinstance(profile, SlurmProfile):
        worker = worker_job(profile, RunFolder(logs, "RUN"), "job-0")
        scripts[f"Worker job ({profile.jobs} at a time)"] = worker.script
    return scripts


def _driver_job(profile: Profile, arguments: Sequence[str], logs: Path) -> BatchJob:
    if not isinstance(profile, SlurmProfile):
        raise InputError(f'submit needs a profile with kind = "slurm", not "{profile.kind}"')
    driver = profile.driver
    walltime = driver.walltime or profile.walltime
    # An early SIGTERM leaves time to cancel the worker jobs. SLURM may send it a minute sooner
    # still, so a short job makes do with the one that comes at its limit.
    warning = ["--signal=B:TERM@60"] if walltime >= 20 * 60 else []
    resources = {
        "cores": driver.cores,
        "memory": driver.memory,
        "walltime": walltime,
        "queue": driver.queue or profile.queue,
        "options": (*warning, *(profile.options if driver.options is None else driver.options)),
    }
    return batch_job(
        profile.model_copy(update=resources),
        role="driver",
        name="swarm-flows",
        command=[sys.executable, "-m", "swarm_flows", *arguments],
        logs=logs,
    )
