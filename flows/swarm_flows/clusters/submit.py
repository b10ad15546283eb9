"""Send the driver itself to SLURM, so that nothing has to keep running on the login node."""

import hashlib
import os
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from swarm_core.errors import InputError, SwarmError
from swarm_flows.clusters.named_jobs import Job, NamedJobs
from swarm_flows.clusters.nodes import fitted
from swarm_flows.clusters.profiles import Profile, SlurmProfile
from swarm_flows.clusters.refusals import not_submitted
from swarm_flows.clusters.sbatch import BatchJob, RunFolder, batch_job, worker_job
from swarm_flows.clusters.slurm_commands import Unanswered, slurm

# SLURM gives a new job one of these reasons until its scheduler has looked at it.
_UNDECIDED = ("None", "PartitionConfig")
_LOOKS, _SECONDS_BETWEEN_LOOKS = 6, 1.0


@dataclass(frozen=True)
class Submitted:
    job_id: str
    log: Path
    cancel: str

    @property
    def follow(self) -> str:
        """The shell command that follows the log, once the job has started."""
        return shlex.join(["tail", "-F", str(self.log)])


def submit(profile: Profile, arguments: Sequence[str], logs: Path) -> Submitted:
    """Run `swarm-flows ARGUMENTS` as a batch job, from the current folder."""
    profile = _on_slurm(profile)
    resources = fitted(_driver_resources(profile))
    batch = _driver_job(resources, arguments, logs)
    name, memo = _driver_name(logs), logs / "driver-cluster"
    earlier: dict[str, Job] = {}
    with suppress(SwarmError):  # the store's lock still stands between two drivers
        earlier = NamedJobs(name, memo).listed()
    _refuse_second([job for job in earlier.values() if not job.ended])
    _try_worker_job(fitted(profile), logs)

    memo.unlink(missing_ok=True)
    drivers = NamedJobs(name, memo)
    try:
        job = batch.send(drivers)
    except Unanswered as error:
        made = [job for job in drivers.listed().values() if job.id not in earlier]
        if not made:
            raise SwarmError(f"{error}; no job has appeared, so submit again") from None
        job = made[0]
    try:
        listed = _once_considered(job, drivers)
        # Of two that were submitted at the same moment, the first stays.
        _refuse_second([one for one in listed if not one.ended and int(one.id) < int(job.id)])
        _refuse_if_stuck(listed, "the driver's job", "the profile's [driver]")
    except InputError:
        slurm(*job.cancel_command)
        raise
    return Submitted(job.id, batch.log(job.id), shlex.join(job.cancel_command))


def job_scripts(profile: Profile, arguments: Sequence[str] | None, logs: Path) -> dict[str, str]:
    """The scripts that would be sent, by title: with `arguments`, the driver's too."""
    scripts = {}
    if arguments is not None:
        resources = _driver_resources(_on_slurm(profile))
        scripts["Driver job"] = _driver_job(resources, arguments, logs).script
    if isinstance(profile, SlurmProfile):
        worker = worker_job(profile, RunFolder(logs, "RUN"))
        scripts[f"Worker job ({profile.jobs} at a time)"] = worker.script
    return scripts


def _try_worker_job(profile: SlurmProfile, logs: Path) -> None:
    """Queue an empty job like the workers': `sbatch --test-only` passes jobs over their limits."""
    run = RunFolder(logs)
    with TemporaryDirectory(prefix="swarm-flows-") as scratch:
        trials = NamedJobs(run.job_name, Path(scratch, "clusters"))
        options = ["--output=/dev/null", *worker_job(profile, run).options, "--mail-type=NONE"]
        try:
            listed = _once_considered(trials.submit(options, "#!/bin/sh\n"), trials)
        except Unanswered:
            return
        except SwarmError as error:
            raise not_submitted(error) from None
        finally:
            with suppress(SwarmError):
                trials.cancel_all()
    _refuse_if_stuck(listed, "the worker jobs", "the profile")


def _once_considered(job: Job, jobs: NamedJobs) -> list[Job]:
    """All of the jobs, once SLURM has looked at this one or a few seconds have passed."""
    listed: dict[str, Job] = {}
    with suppress(SwarmError):
        for look in range(_LOOKS):
            time.sleep(_SECONDS_BETWEEN_LOOKS if look else 0)
            listed = jobs.listed()
            job = listed.get(job.id, job)
            if job.state != "PENDING" or job.reason not in _UNDECIDED:
                break
    return list(listed.values())


def _refuse_if_stuck(jobs: list[Job], what: str, where: str) -> None:
    for job in jobs:
        if job.never_starts:
            raise InputError(
                f"SLURM will never start {what} ({job.reason}); "
                f"ask for less in {where}, or choose another queue"
            )


def _refuse_second(others: list[Job]) -> None:
    for job in others:
        if job.state != "COMPLETING":
            raise InputError(
                f"job {job.id} is already {job.state.lower()} for this store; "
                f"wait for it, or run: {shlex.join(job.cancel_command)}"
            )


def _on_slurm(profile: Profile) -> SlurmProfile:
    if not isinstance(profile, SlurmProfile):
        raise InputError(f'submit needs a profile with kind = "slurm", not "{profile.kind}"')
    return profile


def _driver_name(logs: Path) -> str:
    """The same for every job of one store, by which the queue shows a second one."""
    return f"swarm-flows-driver-{hashlib.sha256(os.fsencode(logs.resolve())).hexdigest()[:12]}"


def _driver_resources(profile: SlurmProfile) -> SlurmProfile:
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
    return profile.model_copy(update=resources)


def _driver_job(resources: SlurmProfile, arguments: Sequence[str], logs: Path) -> BatchJob:
    # -P: a file in the working folder must not shadow a library.
    command = [sys.executable, "-P", "-m", "swarm_flows", *arguments]
    return batch_job(resources, role="driver", name=_driver_name(logs), command=command, logs=logs)
