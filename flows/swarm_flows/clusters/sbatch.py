"""Write batch jobs and talk to SLURM. No shell sees any text of the user's but the prologue."""

import os
import secrets
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Self

from swarm_core.errors import InputError, SwarmError
from swarm_flows.bundled import bundled
from swarm_flows.clusters.pool_command import POOL_ENVIRONMENT, pool_command
from swarm_flows.clusters.profiles import SlurmProfile

_COMMAND_SECONDS = 60
# A job's own variables would shape the jobs that it submits, and the user's filters hide them.
_DROPPED = ("SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_")
_KEPT = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT")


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

    @property
    def selection(self) -> list[str]:
        """The options with which squeue and scancel find the run's jobs."""
        return [f"--user={os.getuid()}", f"--name={self.job_name}"]


@dataclass(frozen=True)
class BatchJob:
    role: str
    logs: Path
    options: list[str]
    script: str

    def log(self, job_id: str) -> Path:
        return self.logs / f"{self.role}-{job_id}.log"

    def send(self) -> str:
        """Submit the job, and give its id."""
        self.logs.mkdir(parents=True, exist_ok=True)
        output = f"--output={str(self.logs).replace('%', '%%')}/{self.role}-%j.log"
        # The options are repeated here because SBATCH_* variables outrank a script's own.
        answer = slurm("sbatch", "--parsable", output, *self.options, script=self.script)
        return answer.strip().rpartition("\n")[2].partition(";")[0]


def batch_job(
    profile: SlurmProfile, *, role: str, name: str, command: Sequence[str], logs: Path
) -> BatchJob:
    """A job with the profile's resources that runs `command` in the current folder."""
    if "\\" in str(logs.absolute()):
        raise InputError(f"{logs}: SLURM cannot write logs to a path with a backslash")
    minutes, seconds = divmod(profile.walltime, 60)
    own_memory = any(option.startswith("--mem-per-") for option in profile.options)
    values = {
        "job-name": name,
        "partition": profile.queue,
        "account": profile.account,
        "nodes": 1,
        "ntasks": 1,
        "cpus-per-task": profile.cores,
        "mem": None if own_memory else f"{-(-profile.memory // 2**20)}M",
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


def worker_job(profile: SlurmProfile, run: RunFolder, pool: str) -> BatchJob:
    variables = [f"{key}={value}" for key, value in POOL_ENVIRONMENT.items()]
    command = ["env", *variables, *pool_command(pool, str(run.ticket))]
    # The driver replaces lost jobs itself.
    once = profile.model_copy(update={"options": ("--no-requeue", *profile.options)})
    return batch_job(once, role="worker", name=run.job_name, command=command, logs=run.logs)


def environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in _KEPT or not name.startswith(_DROPPED)
    }


def slurm(*command: str, script: str = "") -> str:
    """What a SLURM command prints, or SwarmError with its own complaint."""
    try:
        done = subprocess.run(
            command,
            input=os.fsencode(script),
            capture_output=True,
            env=environment(),
            timeout=_COMMAND_SECONDS,
        )
    except FileNotFoundError:
        raise SwarmError(
            f"{command[0]} was not found; run this on a SLURM login node, or use --cluster local"
        ) from None
    except subprocess.TimeoutExpired:
        raise SwarmError(f"{command[0]} gave no answer in {_COMMAND_SECONDS} s") from None
    if done.returncode:
        complaint = "; ".join(done.stderr.decode(errors="replace").strip().splitlines())
        raise SwarmError(complaint or f"{command[0]} failed with exit code {done.returncode}")
    return done.stdout.decode(errors="replace")
