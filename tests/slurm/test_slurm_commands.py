"""The real command on a real SLURM, against the same command on this machine."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import xarray as xr

from flows.clusters.cluster_tools import eventually
from slurm.slurm_tools import cancel, cut_off, jobs, keys_in
from swarm_flows.store.status import status

pytestmark = pytest.mark.slurm

COMMAND = [sys.executable, "-P", "-m", "swarm_flows"]
# Every stage, with sampling tasks that are many and slow enough for a run to have a middle.
POPULATIONS = 12
SETTINGS = [
    f"coarse.populations={POPULATIONS}",
    "coarse.walkers=128",
    "coarse.interval=1",
    "coarse.steps=16000",
    "reference.replicas=16",
    "reference.steps=20000",
    "diffusion_map.samples=300",
]
STUDY = ["quick", *(f"--set={setting}" for setting in SETTINGS)]
STORE, LOGS = "my run.zarr", "my run-logs"
ON_SLURM = ["--cluster", "my cluster.toml", "--out", STORE]
RUN = ["run", *STUDY, *ON_SLURM, "--no-report"]


def swarm_flows(folder, *arguments):
    done = subprocess.run(
        [*COMMAND, *arguments], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def started(folder, arguments, inside=()):
    """The command, running as it would under an interactive shell."""
    with subprocess.Popen(
        [*inside, "env", "--default-signal=INT", *COMMAND, *arguments],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as driver:
        try:
            yield driver
        finally:
            with suppress(ProcessLookupError):
                os.killpg(driver.pid, signal.SIGKILL)


def write_profile(folder, *lines, count=2):
    common = ['kind = "slurm"', f"jobs = {count}", 'memory = "2GB"']
    (folder / "my cluster.toml").write_text("\n".join([*common, *lines]))


def stored(folder, stage="sample"):
    if not list((folder / LOGS).glob("worker-*.log")):
        return 0
    return status(folder / STORE)["stages"][stage]["done"]


def arrays(store):
    with xr.open_datatree(store, engine="zarr") as tree:
        return {node.path: node.to_dataset().load() for node in tree.subtree}


def assert_same_arrays(store, expected):
    found = arrays(store)
    assert found.keys() == expected.keys()
    assert found["/coarse"].free_energy.notnull().any()
    for group in expected:
        xr.testing.assert_equal(found[group], expected[group])


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    swarm_flows(folder, "run", *STUDY, "--no-report")
    return arrays(folder / "quick.zarr")


@pytest.fixture
def folder(tmp_path):
    """A working folder with a profile. Whatever a test does, no keys may be left in it."""
    folder = tmp_path / "Ann's 100% study"
    folder.mkdir()
    write_profile(folder)
    yield folder
    assert not keys_in(folder / LOGS)


def test_run_gives_the_local_arrays(folder, local):
    swarm_flows(folder, *RUN)
    assert not jobs()
    assert_same_arrays(folder / STORE, local)
    assert {path.name for path in folder.iterdir()} == {"my cluster.toml", STORE, LOGS}


def test_run_survives_one_job_cancelled_and_then_all(folder, local):
    with started(folder, RUN) as driver:
        eventually(lambda: stored(folder) >= 2)
        cancel(jobs("RUNNING")[0])
        eventually(lambda: stored(folder) >= 4 and len(list(folder.glob("*/worker-*"))) == 3)
        cancel(*jobs())
        assert not status(folder / STORE)["complete"]
        output, _ = driver.communicate(timeout=600)
    assert driver.returncode == 0, output
    assert output.count("ended (CANCELLED); replacing it") == 3
    assert_same_arrays(folder / STORE, local)


def test_run_survives_a_node_that_is_cut_off(folder, local):
    write_profile(folder, 'options = ["--exclusive"]')
    with started(folder, RUN) as driver:
        eventually(lambda: stored(folder) >= 2)
        nodes = subprocess.check_output(["squeue", "-h", "-t", "RUNNING", "-o", "%N"], text=True)
        with cut_off(nodes.split()[0]):
            assert not status(folder / STORE)["complete"]
            output, _ = driver.communicate(timeout=600)
    assert driver.returncode == 0, output
    assert_same_arrays(folder / STORE, local)


# NFS remembers "not found". So does this mount, which the workers' nodes do not share.
BEHIND_NFS = """
bindfs -f -o negative_timeout=30 "$PWD" "$PWD" & mount=$!
trap 'kill $mount' EXIT
until mountpoint -q "$PWD"; do kill -0 $mount || exit 77; sleep 0.1; done
cd "$PWD" && "$@"
"""


def test_run_gives_the_local_arrays_when_the_driver_sees_new_files_late(folder, local):
    assert shutil.which("bindfs"), "install bindfs, as .ci/run does"
    behind_nfs = ["unshare", "--mount", "bash", "-c", BEHIND_NFS, "-"]
    with started(folder, RUN, behind_nfs) as driver:
        output, _ = driver.communicate(timeout=600)
    if driver.returncode == 77:
        pytest.skip(f"FUSE cannot be used here: {output}")
    assert driver.returncode == 0, output
    assert_same_arrays(folder / STORE, local)


def test_populations_outlast_many_jobs(folder):
    """Each sleeps for 10 s, and a job takes tasks for 1 s."""
    write_profile(folder, 'lifetime = "1s"', "cores = 2", count=3)
    shutil.copy(Path(__file__).parents[1] / "support.py", folder)
    shutil.copy(Path(__file__).parents[1] / "stick_slip_reference.json", folder)
    (folder / "s.toml").write_text(
        '[model]\nname = "support.py:Counted"\n'
        "[coarse]\nwalkers = 64\ndepth = 4\nbursts = 16\nsteps = 50000"
    )
    swarm_flows(folder, "run", "s.toml", "--no-report")
    swarm_flows(folder, "run", "s.toml", "--no-report", "--set=model.sleep=2e-6", *ON_SLURM)
    assert len(list((folder / LOGS).glob("worker-*.log"))) >= 15
    assert_same_arrays(folder / STORE, arrays(folder / "s.zarr"))


def test_a_submitted_run_stops_cleanly_and_resumes_to_the_local_arrays(folder, local):
    # Leaked from the driver's job, its memory setting would clash with the workers'.
    write_profile(folder, "[driver]", 'options = ["--mem-per-cpu=1G"]')

    def submit():
        printed = swarm_flows(folder, "submit", *STUDY, *ON_SLURM)
        job = re.search(r"batch job (\d+)", printed)[1]
        log = folder / LOGS / f"driver-{job}.log"
        assert shlex.join(["tail", "-F", str(log)]) in printed
        return job, log

    (folder / "random.py").write_text("raise SystemExit('a file of the user was imported')")
    job, log = submit()
    eventually(lambda: stored(folder) >= 2)
    cancel("--batch", "--signal=TERM", job)  # as SLURM does near the job's walltime
    eventually(lambda: not jobs())
    assert json.loads(swarm_flows(folder, "inspect", STORE, "--json"))["state"] == "partial"
    assert not keys_in(folder / LOGS)
    assert "Traceback" not in log.read_text()

    job, log = submit()
    eventually(lambda: not jobs(), seconds=600)
    assert re.search(rf"sample: \d+ of {POPULATIONS} tasks already stored", log.read_text())
    assert_same_arrays(folder / STORE, local)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_jobs_or_keys(folder, stop):
    with started(folder, RUN) as driver:
        eventually(lambda: stored(folder, "survey"))
        os.killpg(driver.pid, stop)
        output, _ = driver.communicate(timeout=60)
    assert driver.returncode > 128
    assert not jobs()
    assert not re.search("Traceback|Warning|distributed", output)


@pytest.mark.parametrize("command", ["run", "submit"])
def test_a_bad_partition_gives_sbatchs_message(folder, command):
    write_profile(folder, 'queue = "nowhere"')
    with started(folder, [command, "quick", *ON_SLURM]) as driver:
        output, _ = driver.communicate(timeout=60)
    assert driver.returncode == 1
    assert re.fullmatch(r"error: .*sbatch: error: invalid partition specified: nowhere.*\n", output)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (['queue = "short"', "[driver]", 'walltime = "5m"'], "worker jobs (PartitionTimeLimit)"),
        (["[driver]", "cores = 64"], "driver's job (PartitionConfig)"),
        (["[driver]", 'queue = "short"'], "driver's job (PartitionTimeLimit)"),
        (['options = ["--constraint=none"]', "[driver]", "options = []"], "a worker job: sbatch"),
    ],
)
def test_submit_refuses_a_job_that_can_never_start(folder, lines, message):
    write_profile(folder, *lines)
    with started(folder, ["submit", "quick", *ON_SLURM]) as driver:
        output, _ = driver.communicate(timeout=120)
    assert driver.returncode == 1
    assert message in output
    assert not jobs()


def test_a_dry_run_sends_and_writes_nothing(folder):
    printed = swarm_flows(folder, "submit", "quick", *ON_SLURM, "--dry-run")
    assert printed.count("#!/bin/bash") == 2
    assert not jobs()
    assert [path.name for path in folder.iterdir()] == ["my cluster.toml"]


def test_a_model_beside_its_config_runs_without_being_installed(folder):
    (folder / "models").mkdir()
    swarm_flows(folder / "models", "init", "model")
    run = [
        "run",
        "models/my_model.toml",
        "--set=coarse.walkers=128",
        "--set=coarse.bursts=128",
        "--no-report",
    ]
    swarm_flows(folder, *run, *ON_SLURM)
    swarm_flows(folder, *run)
    assert_same_arrays(folder / STORE, arrays(folder / "my_model.zarr"))
