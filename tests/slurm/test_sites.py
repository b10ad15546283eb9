"""What sites do differently, imitated by wrappers around the real commands."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from dask import delayed

from flows.clusters import cluster_tools as tools
from flows.clusters.cluster_tools import eventually, opened
from slurm.slurm_tools import REAL, cancel, jobs, keys_in, profile, sandbox
from swarm_core.errors import InputError, SwarmError
from swarm_flows.clusters import refusals, slurm_commands
from swarm_flows.clusters.submit import submit

pytestmark = pytest.mark.slurm

ONE_TASK = [delayed(abs)(-1)]
HELD = profile(options=["--hold"])
ONE_AT_A_TIME = f"""
echo >>calls
if [ -e closed ] || {{ [ ! -e open ] && [ "$({REAL["squeue"]} -h)" ]; }}; then
    echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1
fi
exec $real "$@"
"""
LOST_ANSWER = """$real "$@" >/dev/null
echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2
exit 1"""


def test_a_limit_on_jobs_is_mentioned_once_and_the_run_goes_on(tmp_path, wrap, monkeypatch):
    monkeypatch.setattr(refusals, "_PAUSES_WITH_JOBS", [3600])
    site, notes = wrap("sbatch", ONE_AT_A_TIME), []
    with opened(profile(jobs=3), tmp_path, notes) as session:
        eventually(lambda: "1 of 3 worker jobs connected" in notes)
        assert list(tools.results(session, ONE_TASK)) == [1]
        assert (site / "calls").read_text() == "\n" * 2
        cancel(*jobs())
        eventually(lambda: len((site / "calls").read_text()) >= 4)
        assert list(tools.results(session, [delayed(abs)(-2)])) == [2]
    assert (site / "calls").read_text() == "\n" * 4
    assert sum("QOSMaxSubmitJobPerUserLimit" in note for note in notes) == 1


def test_refused_jobs_are_tried_later_and_only_having_none_ends_the_run(
    tmp_path, wrap, monkeypatch
):
    monkeypatch.setattr(refusals, "_PAUSES_WITH_JOBS", [0])
    monkeypatch.setattr(refusals, "_PAUSES_WITH_NONE", [0, 0])
    site = wrap("sbatch", ONE_AT_A_TIME)
    with (
        pytest.raises(SwarmError, match=r"could not submit a worker job: .*QOSMaxSubmit"),
        opened(HELD, tmp_path) as session,
    ):
        eventually(lambda: len((site / "calls").read_text()) > 4)
        session.check()
        (site / "open").touch()
        eventually(lambda: len(jobs()) == 2)
        (site / "closed").touch()
        cancel(*jobs())
        list(tools.results(session, ONE_TASK))


@pytest.mark.parametrize(
    "script", [LOST_ANSWER, '$real "$@" >/dev/null; exec sleep 600'], ids=["says so", "hangs"]
)
def test_jobs_whose_sbatch_timed_out_are_adopted(tmp_path, wrap, monkeypatch, script):
    monkeypatch.setattr(slurm_commands, "_COMMAND_SECONDS", 3)
    wrap("sbatch", script)
    notes = []
    with opened(profile(), tmp_path, notes) as session:
        eventually(lambda: session.check() or "2 of 2 worker jobs connected" in notes)
        assert len(jobs()) == 2
    assert sum("Could not submit" in note for note in notes) == 1


def test_a_job_that_appears_after_its_replacement_is_cancelled(tmp_path, wrap, monkeypatch):
    monkeypatch.setattr(refusals, "_PAUSES_WITH_NONE", [0])
    late = """
    mkdir first 2>/dev/null || exec $real "$@"
    cat >script; printf '%q ' $real "$@" script >late
    echo "Socket timed out" >&2; exit 1
    """
    site = wrap("sbatch", late)
    with opened(profile(jobs=1, options=["--hold"]), tmp_path):
        replacement = eventually(jobs)
        subprocess.run(["bash", "late"], cwd=site, check=True)
        eventually(lambda: jobs() == replacement)


@pytest.fixture
def far_cluster(wrap):
    """A talkative sbatch sends jobs to a cluster that the other commands must be told of."""
    wrap("sbatch", 'echo "Welcome"; echo "$($real "$@");far"; echo "12 hours left"')
    told = '[ "$1" = --clusters=far ] || exit 0; shift; echo "CLUSTER: far"; exec $real "$@"'
    wrap("squeue", told)
    wrap("scancel", told)


@pytest.mark.usefixtures("far_cluster")
def test_jobs_on_another_cluster_are_followed_and_cancelled(tmp_path):
    notes = []
    with opened(profile(jobs=1), tmp_path, notes) as session:
        assert list(tools.results(session, ONE_TASK)) == [1]
        (first,) = jobs()
        cancel(first)
        eventually(lambda: f"Worker job {first} ended (CANCELLED); replacing it" in notes)
    with opened(HELD, tmp_path):
        eventually(lambda: len(jobs("PENDING")) == 2)
    assert not jobs("PENDING")


@pytest.mark.usefixtures("far_cluster")
@pytest.mark.parametrize("with_sweeper", [False, True])
def test_a_killed_drivers_jobs_on_another_cluster_are_swept(tmp_path, with_sweeper):
    with tools.start_script(tmp_path, 'kind = "slurm"\noptions = ["--hold"]') as driver:
        try:
            eventually(lambda: len(jobs()) == 2)
        finally:
            for process in driver.children() if with_sweeper else []:
                process.kill()
            os.killpg(driver.pid, signal.SIGKILL)
    if with_sweeper:
        with opened(HELD, tmp_path / "logs"):
            pass
    eventually(lambda: not jobs() and not keys_in(tmp_path / "logs"))


@pytest.mark.parametrize("site", ["plain", "far", "lost answer"])
def test_submit_refuses_a_second_job_for_a_store(tmp_path, wrap, request, monkeypatch, site):
    if site == "far":
        request.getfixturevalue("far_cluster")
    elif site == "lost answer":
        wrap("sbatch", LOST_ANSWER)
    monkeypatch.chdir(tmp_path)
    first = submit(HELD, ["--help"], Path("logs"))
    with pytest.raises(InputError, match=f"job {first.job_id} is already pending for this store"):
        submit(HELD, ["--help"], tmp_path / "logs")
    other = submit(HELD, ["--help"], Path("other-logs"))
    assert set(jobs()) == {first.job_id, other.job_id}
    subprocess.run(shlex.split(first.cancel), check=True)
    again = submit(HELD, ["--help"], Path("logs"))
    assert set(jobs()) == {other.job_id, again.job_id}
    cancel(*jobs())


def test_of_two_jobs_submitted_at_once_the_first_stays(tmp_path, wrap):
    rival = '[[ $* == *driver* ]] && $real "$@" --wrap=true >rival; exec $real "$@"'
    site = wrap("sbatch", rival)
    with pytest.raises(InputError, match="already pending"):
        submit(HELD, ["--help"], tmp_path)
    assert jobs() == (site / "rival").read_text().split()
    cancel(*jobs())


def test_the_users_sbatch_variables_do_not_change_the_jobs(tmp_path, monkeypatch):
    monkeypatch.setenv("SBATCH_WAIT", "1")
    monkeypatch.setenv("SBATCH_ARRAY_INX", "1-3")
    monkeypatch.setenv("SBATCH_ERROR", str(tmp_path / "elsewhere"))
    with opened(profile(jobs=1, prologue="echo oh >&2; unset ${!SLURM_@}"), tmp_path) as session:
        assert list(tools.results(session, ONE_TASK)) == [1]
        (job,) = jobs()
    assert (tmp_path / f"worker-{job}.log").read_text().startswith("oh\n")


@pytest.mark.parametrize(("interface", "address"), [(None, "10.77.0.10"), ("ib0", "10.78.0.10")])
def test_nodes_reach_a_driver_whose_name_is_loopback(tmp_path, interface, address):
    hosts = sandbox() / "login" / "hosts"
    usual = hosts.read_text()
    hosts.write_text(usual.replace("10.77.0.10", "127.0.1.1"))
    try:
        with opened(profile(jobs=1, interface=interface), tmp_path) as session:
            assert session.client.scheduler.address.startswith(f"tls://{address}:")
            assert list(tools.results(session, ONE_TASK)) == [1]
    finally:
        hosts.write_text(usual)


def test_a_site_with_no_memory_configured_is_not_asked_for_any(tmp_path):
    script = Path(__file__).parents[2] / ".ci" / "slurm-multinode.sh"
    (tmp_path / "bare.toml").write_text('kind = "slurm"\njobs = 1\n[driver]\ncores = 1')
    command = [sys.executable, "-m", "swarm_flows", "submit", "quick", "--cluster=bare.toml"]
    with tempfile.TemporaryDirectory(prefix="slurm.", dir="/tmp") as bare:
        Path(bare).chmod(0o755)
        sizes = {"SANDBOX_NODES": "1", "SANDBOX_MEMORY": "1"}
        subprocess.run([script, "start", bare], env=os.environ | sizes, check=True)
        try:
            subprocess.run([f"{bare}/run", *command], cwd=tmp_path, check=True)
            eventually(lambda: list(tmp_path.glob("quick-logs/worker-*.log")))
        finally:
            subprocess.run([script, "stop", bare], check=True)
