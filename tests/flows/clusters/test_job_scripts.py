import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from swarm_core.errors import InputError, SwarmError
from swarm_flows.clusters.named_jobs import Job, NamedJobs
from swarm_flows.clusters.profiles import LocalProfile, SlurmProfile
from swarm_flows.clusters.sbatch import batch_job
from swarm_flows.clusters.slurm_commands import Unanswered, environment
from swarm_flows.clusters.submit import job_scripts, submit

AWKWARD = ["a b", "it's", '"', "$HOME", "$(touch made)", "`touch made`", "x\ntouch made", "%j", "é"]


def directives(script):
    return [shlex.split(line)[1:] for line in script.splitlines() if line.startswith("#SBATCH")]


def test_a_dry_run_shows_both_jobs_and_writes_nothing(tmp_path):
    profile = SlurmProfile(
        cores=8,
        memory="1.5GB",
        walltime="1-2",
        queue="short",
        options=["--qos=low"],
        driver={"walltime": "30m", "queue": "long"},
    )
    driver, worker = job_scripts(profile, ["run", "quick"], tmp_path / "logs").values()
    for option in ("--cpus-per-task=8", "--mem=1536M", "--time=26:00:00", "--partition=short"):
        assert [option] in directives(worker)
    for option in ("--time=00:30:00", "--partition=long", "--qos=low", "--signal=B:TERM@60"):
        assert [option] in directives(driver)
    assert driver.endswith(" -P -m swarm_flows run quick\n")
    assert list(job_scripts(profile, None, tmp_path / "logs").values()) == [worker]
    assert job_scripts(LocalProfile(), None, tmp_path) == {}
    assert not list(tmp_path.iterdir())


def test_memory_by_the_core_replaces_memory_by_the_job(tmp_path):
    (script,) = job_scripts(SlurmProfile(options=["--mem-per-cpu=1G"]), None, tmp_path).values()
    assert "--mem=" not in script


def test_only_the_prologue_is_shell_code(tmp_path, monkeypatch):
    folder = tmp_path / " ".join(AWKWARD)
    folder.mkdir()
    monkeypatch.chdir(folder)
    show = "import json, os, sys; print(json.dumps([os.getcwd(), os.environ['X'], *sys.argv[1:]]))"
    profile = SlurmProfile(queue="a; touch made --hold", prologue="Y=2\nexport X=$((Y + 1))")
    job = batch_job(
        profile,
        role="test",
        name="test",
        command=[sys.executable, "-c", show, *AWKWARD],
        logs=folder,
    )
    shown = subprocess.check_output(["bash", "-c", job.script], cwd=tmp_path)
    assert json.loads(shown) == [str(folder), "3", *AWKWARD]
    assert ["--partition=a; touch made --hold"] in directives(job.script)
    assert not list(tmp_path.rglob("made"))


def test_a_jobs_own_variables_are_not_passed_on(monkeypatch):
    for name in ("SLURM_JOB_ID", "SLURM_MEM_PER_NODE", "SQUEUE_STATES", "SLURM_CONF"):
        monkeypatch.setenv(name, "1")
    assert {name for name in environment() if name.startswith(("SLURM", "SQUEUE"))} == {
        "SLURM_CONF"
    }


def test_the_users_defaults_are_passed_on(monkeypatch):
    for name in ("SBATCH_ACCOUNT", "SLURM_CLUSTERS"):
        monkeypatch.setenv(name, "mine")
        assert environment()[name] == "mine"


@pytest.mark.parametrize(
    ("answer", "job"),
    [
        ("12", Job("12")),
        ("Balance: 400 hours\n12\nSee you in 2027", Job("12")),
        ("Hours left:\n400\n12;far-2\n", Job("12", "far-2")),
        ("Submitted batch job 12 on cluster far", Job("12", "far")),
        ("Hours left:\n400\n12", None),
        ("12;$(touch made)", None),
        ("", None),
    ],
)
def test_the_job_is_found_in_a_wrappers_answer(tmp_path, monkeypatch, answer, job):
    (tmp_path / "sbatch").write_text(f"#!/bin/sh\nprintf %s {shlex.quote(answer)}")
    (tmp_path / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    jobs = NamedJobs("test", tmp_path / "clusters")
    if job:
        assert jobs.submit([], "") == job
    else:
        with pytest.raises(Unanswered):
            jobs.submit([], "")


def test_only_reasons_that_never_clear_are_given_up_on():
    never = "QOSMinCpuNotSatisfied QOSMaxCpuPerNode AssocMaxWallDurationPerJobLimit MaxMemPerLimit"
    passing = "Priority PartitionDown QOSMaxJobsPerUserLimit AssocGrpCpuLimit MaxJobsPerAccount"
    for reason in f"{never} {passing}".split():
        assert Job("1", reason=reason).never_starts == (reason in never)
        assert not Job("1", partitions="one,other", reason=reason).never_starts


def test_what_cannot_be_submitted_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match='kind = "slurm"'):
        submit(LocalProfile(), ["run"], tmp_path)
    with pytest.raises(InputError, match="backslash"):
        submit(SlurmProfile(), ["run"], Path("a\\b"))
    with pytest.raises(SwarmError, match="sbatch was not found"):
        submit(SlurmProfile(), ["run"], tmp_path)
