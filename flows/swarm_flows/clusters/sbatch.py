"""Write batch jobs. No shell sees any text of the user's but the prologue."""

import secrets
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Self

from swarm_core.errors import InputError
from swarm_flows.bundled import bundled
from swarm_flows.clusters.named_jobs import Job, NamedJobs
from swarm_flows.clusters.pool_command import POOL_ENVIRONMENT, pool_command
from swarm_flows.clusters.profiles import SlurmProfile


@dataclass(frozen=True)
class RunFolder:
    """Where one run keeps its keys. The same token names its worker jobs."""

    logs: Path
    token: str = field(default_factory=lambda: secrets.token_hex(6))

    @classmethod
    def all_in(cls, logs: Path) -> list[Self]:
        found = logs.glob("keys-" + "[0-9a-f]" * 12)
        return [cls(logs, path.name.removeprefix("keys-")) for path in found]

    @property
    def path(self) -> Path:
        return self.logs.absolute() / f"keys-{self.token}"

    @property
    def ticket(self) -> Path:
        return self.path / "ticket.json"

    @property
    def job_name(self) -> str:
        return f"swarm-flows-{self.token}"

    def jobs(self) -> NamedJobs:
        return NamedJobs(self.job_name, self.path / "clusters")


@dataclass(frozen=True)
class BatchJob:
    role: str
    logs: Path
    options: list[str]
    script: str

    def log(self, job_id: str) -> Path:
        return self.logs / f"{self.role}-{job_id}.log"

    def send(self, jobs: NamedJobs) -> Job:
        self.logs.mkdir(parents=True, exist_ok=True)
        output = f"--output={str(self.logs).replace('%', '%%')}/{self.role}-%j.log"
        # The options are repeated here because SBATCH_* variables outrank a script's own.
        return jobs.submit([output, *self.options], self.script)


def batch_job(
    profile: SlurmProfile, *, role: str, name: str, command: Sequence[str], logs: Path
) -> BatchJob:
    """A job with the profile's resources that runs `command` in the current folder."""
    if "\\" in str(logs.absolute()):
        raise InputError(f"{logs}: SLURM cannot write logs to a path with a backslash")
    minutes, seconds = divmod(profile.walltime, 60)
    by_job = profile.memory and not any(one.startswith("--mem-per-") for one in profile.options)
    values = {
        "job-name": name,
        "partition": profile.queue,
        "account": profile.account,
        "nodes": 1,
        "ntasks": 1,
        "cpus-per-task": profile.cores,
        "mem": f"{-(-profile.memory // 2**20)}M" if by_job else None,
        "time": f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}",
    }
    options = [f"--{key}={value}" for key, value in values.items() if value] + [*profile.options]
    script = Template((bundled("cluster") / "job.sbatch").read_text()).substitute(
        directives="\n".join(f"#SBATCH {shlex.quote(option)}" for option in options),
        folder=shlex.quote(str(Path.cwd())),
        prologue="\n".join(profile.prologue),
        command=shlex.join(command),
    )
    return BatchJob(role, logs.absolute(), options, script)


def worker_job(profile: SlurmProfile, run: RunFolder) -> BatchJob:
    variables = [f"{key}={value}" for key, value in POOL_ENVIRONMENT.items()]
    command = ["env", *variables, *pool_command(str(run.ticket))]
    # The driver replaces lost jobs itself.
    once = profile.model_copy(update={"options": ("--no-requeue", *profile.options)})
    return batch_job(once, role="worker", name=run.job_name, command=command, logs=run.logs)
