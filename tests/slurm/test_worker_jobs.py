import os
import signal
import stat
import time
from contextlib import suppress

import psutil
import pytest
from dask import delayed
from distributed import Client

from flows.clusters import cluster_tools as tools
from flows.clusters.cluster_tools import eventually, opened
from slurm.slurm_tools import cancel, jobs, keys_in, profile
from swarm_core.errors import SwarmError
from swarm_flows.clusters.losses import WorkersDied

pytestmark = pytest.mark.slurm

ONE_TASK = [delayed(abs)(-1)]


def test_every_core_works_privately_from_an_awkward_folder(tmp_path, monkeypatch, capfd):
    folder = tmp_path / 'it\'s 100%j "$(touch made)"'
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SLURM_LEAKED", "from the driver's job")
    monkeypatch.setenv("SBATCH_PARTITION", "elsewhere")
    monkeypatch.setenv("SQUEUE_PARTITION", "debug")
    logs = folder / "logs"
    settings = profile(cores=2, queue="debug", prologue="export X=1", options=["--comment=a; b #c"])
    with opened(settings, logs) as session:
        futures = [session.client.submit(tools.held, ".", pure=False) for _ in range(4)]
        eventually(lambda: len(tools.holders(folder)) == 4)
        (folder / "go").touch()
        assert len(list(session.completed(futures))) == 4

        asked = delayed(tuple)([delayed(os.getenv)(name) for name in ("X", "SLURM_LEAKED")])
        assert list(tools.results(session, [asked])) == [("1", None)]
        assert list(tools.results(session, [delayed(tools.blas_threads)()])) == [{1}]
        (keys,) = keys_in(logs)
        modes = [stat.S_IMODE(path.stat().st_mode) for path in (keys, *keys.iterdir())]
        assert modes == [0o700, 0o600]
        ports = session.client.run(lambda: len(tools.listeners([os.getpid()])))
        assert list(ports.values()) == [1] * 4  # TLS, and no HTTP
        with pytest.raises(OSError):
            Client(
                session.client.scheduler.address.replace("tls", "tcp"),
                timeout=1,
                set_as_default=False,
            )
        assert len(jobs()) == 2
    assert not keys_in(logs)
    assert len(list(logs.glob("worker-*.log"))) == 2
    assert not list(tmp_path.rglob("made"))
    assert capfd.readouterr() == ("", "")


def test_a_task_outlives_many_cancelled_jobs(tmp_path):
    with opened(profile(jobs=1), tmp_path / "logs") as session:
        future = session.client.submit(tools.held, str(tmp_path))
        for attempt in range(1, 6):  # Dask itself gives up at the fourth
            eventually(lambda attempt=attempt: len(tools.holders(tmp_path)) == attempt)
            if attempt < 5:
                cancel(*(["--signal=KILL"] if attempt % 2 else []), *jobs())
        (tmp_path / "go").touch()
        assert [done.result() for done in session.completed([future])] == ["done"]


def test_jobs_that_retire_finish_their_task_and_are_replaced(tmp_path):
    with opened(profile(jobs=1, cores=2, lifetime="1s"), tmp_path / "logs") as session:
        assert sorted(tools.results(session, tools.squares(tmp_path, 4, seconds=2))) == [0, 1, 4, 9]
    assert len(list(tmp_path.glob("logs/worker-*.log"))) >= 2


def test_a_refused_job_gives_sbatchs_message(tmp_path):
    with (
        pytest.raises(SwarmError, match=r"sbatch: error: invalid partition .*no; touch made"),
        opened(profile(queue="no; touch made"), tmp_path),
    ):
        pass
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"prologue": "echo no such module; exit 1"}, r"ended \(FAILED\).*no such module"),
        ({"prologue": "echo stuck; sleep 600", "startup_timeout": "2s"}, "not connected.*stuck"),
        # A node with no route to the driver: a network of its own, with only loopback.
        (
            {"prologue": '[ "$CUT" ] || CUT=1 exec unshare --net bash "$0"'},
            "cannot connect to the scheduler at tls://10.77.0.10",
        ),
    ],
)
def test_jobs_that_never_connect_give_their_log(tmp_path, keys, cause):
    with (
        pytest.raises(SwarmError, match=f"(?s){cause}"),
        opened(profile(jobs=1, **keys), tmp_path) as session,
    ):
        session.client.submit(abs, -1).result()  # even a wait outside the session ends


def test_one_bad_start_does_not_end_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notes = []
    with opened(profile(prologue="mkdir first && exit 1"), tmp_path, notes) as session:
        eventually(lambda: "2 of 2 worker jobs connected" in notes)
        assert list(tools.results(session, ONE_TASK)) == [1]
    assert sum("ended (FAILED); replacing it" in note for note in notes) == 1


def test_replacements_that_fail_are_not_sent_for_ever(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (
        pytest.raises(SwarmError, match=r"ended \(FAILED\) before its workers connected"),
        opened(profile(jobs=1, prologue="mkdir first || exit 1"), tmp_path) as session,
    ):
        list(tools.results(session, ONE_TASK))
        cancel(*jobs())
        eventually(lambda: session.check() or len(list(tmp_path.glob("worker-*.log"))) > 4)
    assert len(list(tmp_path.glob("worker-*.log"))) == 4


def test_jobs_that_are_always_cancelled_are_not_sent_for_ever(tmp_path):
    with (
        pytest.raises(SwarmError, match=r"10 worker jobs in a row .*CANCELLED"),
        opened(profile(jobs=3, prologue="scancel $SLURM_JOB_ID; sleep 600"), tmp_path) as session,
    ):
        list(tools.results(session, ONE_TASK))


def test_waiting_in_the_queue_is_reported_with_its_reason(tmp_path):
    notes = []
    with opened(profile(options=["--begin=now+1hour"]), tmp_path, notes):
        eventually(lambda: notes)
    assert notes == ["0 of 2 worker jobs connected; 2 waiting in the queue (BeginTime)"]


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"queue": "short", "walltime": "2h"}, "PartitionTimeLimit"),
        ({"cores": 64}, "PartitionConfig"),
    ],
)
def test_a_job_that_the_queue_can_never_start_ends_the_run(tmp_path, keys, reason):
    with (
        pytest.raises(SwarmError, match=f"never start .*{reason}"),
        opened(profile(**keys), tmp_path) as session,
    ):
        list(tools.results(session, ONE_TASK))


def test_a_task_that_crashes_its_workers_ends_the_run_with_the_signal(tmp_path):
    message = r"(?s)^workers died 3 times \(Segmentation fault\) .* task segfault.*worker-\d+.log"
    with pytest.raises(WorkersDied, match=message), opened(profile(jobs=1), tmp_path) as session:
        list(tools.results(session, [delayed(tools.segfault)()]))


def test_a_task_longer_than_the_walltime_ends_the_run(tmp_path):
    with (
        pytest.raises(SwarmError, match=r"task sleep cannot finish .* raise walltime"),
        opened(profile(jobs=1, walltime="1m"), tmp_path) as session,
    ):
        list(tools.results(session, [delayed(time.sleep)(3600)]))


# One of these jobs runs and one waits.
CROWDED = 'kind = "slurm"\njobs = 2\noptions = ["--nodelist=node1", "--exclusive"]'


def test_a_killed_drivers_jobs_and_keys_go_at_once(tmp_path):
    with tools.start_script(tmp_path, CROWDED) as driver:
        try:
            eventually(lambda: tools.holders(tmp_path))
            assert len(jobs("PENDING")) == 1
        finally:
            os.killpg(driver.pid, signal.SIGKILL)
    eventually(lambda: not jobs() and not keys_in(tmp_path / "logs"))


def test_the_next_run_clears_up_after_a_failed_node(tmp_path):
    logs = tmp_path / "logs"
    with tools.start_script(tmp_path, CROWDED.replace("exclusive", "hold")) as driver:
        try:
            eventually(lambda: len(jobs()) == 2)
            orphans, (stale,) = set(jobs()), keys_in(logs)
            with opened(profile(options=["--hold"]), logs):
                assert orphans < set(jobs())  # a live driver's are left alone
        finally:
            for process in [*driver.children(), driver]:
                process.kill()
    assert stale.exists()
    with opened(profile(options=["--hold"]), logs):
        assert not orphans & set(jobs())
        assert not stale.exists()


def test_running_jobs_end_by_themselves_when_the_driver_vanishes(tmp_path):
    with tools.start_script(tmp_path, CROWDED) as driver:
        try:
            eventually(lambda: tools.holders(tmp_path))
        finally:
            for process in [*driver.children(), driver]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
    eventually(lambda: not jobs())
