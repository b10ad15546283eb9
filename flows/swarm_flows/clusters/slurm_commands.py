"""Run SLURM's commands, free of the variables that would change what they do."""

import os
import subprocess

from swarm_core.errors import SwarmError

_COMMAND_SECONDS = 60
# A job's own variables would shape the jobs that it submits, and the user's filters hide them.
_DROPPED = ("SLURM_", "SLURMD_", "SRUN_", "SQUEUE_", "SCANCEL_", "SINFO_")
_KEPT = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTERS")
# These would hold sbatch up, multiply or signal a job, or divert its log. Others, such as
# SBATCH_ACCOUNT, are the user's defaults.
_HARMFUL = {
    f"SBATCH_{name}" for name in ("WAIT", "ARRAY_INX", "SIGNAL", "INPUT", "OUTPUT", "ERROR")
}
_LOST_ANSWER = ("timed out", "Zero Bytes were transmitted")


class Unanswered(SwarmError):
    """The command may or may not have had its effect."""


def environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name in _KEPT or not (name.startswith(_DROPPED) or name in _HARMFUL)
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
        raise Unanswered(f"{command[0]} gave no answer in {_COMMAND_SECONDS} s") from None
    if done.returncode:
        # A site's wrapper may complain on standard output.
        said = (done.stderr.strip() or done.stdout.strip()).decode(errors="replace")
        complaint = "; ".join(said.splitlines())
        error = Unanswered if any(sign in complaint for sign in _LOST_ANSWER) else SwarmError
        raise error(complaint or f"{command[0]} failed with exit code {done.returncode}")
    return done.stdout.decode(errors="replace")
