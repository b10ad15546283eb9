import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from dask import delayed

from flows.clusters import cluster_tools as tools
from flows.clusters.cluster_tools import eventually, opened
from swarm_core.errors import InputError, SwarmError
from swarm_flows.clusters.losses import WorkersDied
from swarm_flows.clusters.profiles import LocalProfile, SlurmProfile

TWO = LocalProfile(workers=2)
ONE_PROCESS = LocalProfile(workers=1, processes=True)


def test_threads_run_a_graph_with_one_blas_thread_each(tmp_path):
    before = tools.blas_threads()
    with opened(TWO, tmp_path / "logs") as session:
        squares = tools.squares(tmp_path, 20)
        results = tools.results(session, [*squares, delayed(sum)(squares)])
        assert sorted(results) == [number**2 for number in range(20)] + [2470]
        assert list(tools.results(session, [delayed(os.getpid)()])) == [os.getpid()]
        assert list(tools.results(session, [delayed(tools.blas_threads)()])) == [{1}]
        assert list(tools.results(session, [])) == []
    assert tools.blas_threads() == before
    assert not (tmp_path / "logs").exists()


def test_results_come_as_they_finish_and_leaving_does_not_wait_for_tasks(tmp_path):
    with opened(TWO, tmp_path) as session:
        slow = session.client.submit(tools.held, str(tmp_path))
        eventually(lambda: tools.holders(tmp_path))
        quick = session.client.submit(abs, -1)
        assert next(session.completed([slow, quick])) is quick
    (tmp_path / "go").touch()


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left on device"), InputError("no"), KeyError("k")]
)
def test_a_failing_task_raises_its_own_error_and_cancels_the_rest(tmp_path, capfd, error):
    with opened(LocalProfile(workers=1), tmp_path) as session:
        failing = delayed(tools.fail)(error, dask_key_name="same")
        with pytest.raises(type(error)) as raised:
            list(tools.results(session, [failing, *(delayed(max)(failing, n) for n in range(5))]))
        assert raised.value.args == error.args
        eventually(lambda: not session.client.cluster.scheduler.tasks)
        assert list(tools.results(session, [delayed(abs)(-1, dask_key_name="same")])) == [1]
    assert capfd.readouterr() == ("", "")


def test_a_failure_does_not_wait_for_other_tasks(tmp_path):
    with opened(TWO, tmp_path) as session, pytest.raises(SwarmError, match="broken"):
        list(
            tools.results(
                session,
                [delayed(tools.held)(str(tmp_path)), delayed(tools.fail)(SwarmError("broken"))],
            )
        )
    (tmp_path / "go").touch()


def test_processes_survive_a_lost_worker_but_not_a_task_that_kills_them(tmp_path, capfd):
    children = set(psutil.Process().children(recursive=True))
    with opened(LocalProfile(workers=1), tmp_path, holds_gil=True) as session:
        assert list(tools.results(session, [delayed(tools.blas_threads)()])) == [{1}]
        future = session.client.submit(tools.held, str(tmp_path))
        (first,) = eventually(lambda: tools.holders(tmp_path))
        assert first != os.getpid()
        os.kill(first, signal.SIGKILL)
        eventually(lambda: len(tools.holders(tmp_path)) == 2)
        (tmp_path / "go").touch()
        assert [done.result() for done in session.completed([future])] == ["done"]
        future.release()
        with pytest.raises(SwarmError, match=r"(?s)died 3 times \(Killed\) .* task crash"):
            list(tools.results(session, [delayed(tools.crash)()]))
    assert set(psutil.Process().children(recursive=True)) <= children
    assert capfd.readouterr() == ("", "")


def test_a_crash_is_named_in_the_first_sentence(tmp_path):
    with pytest.raises(WorkersDied) as raised, opened(ONE_PROCESS, tmp_path) as session:
        list(tools.results(session, [delayed(tools.segfault)()]))
    first, _, rest = str(raised.value).partition(". ")
    assert first == "workers died 3 times (Segmentation fault) while running task segfault"
    assert "in string_at" in rest


def test_a_killed_pool_names_its_signal(tmp_path):
    with (
        pytest.raises(WorkersDied, match=r"^[^.]*Killed"),
        opened(ONE_PROCESS, tmp_path) as session,
    ):
        (pool,) = tools.results(session, [delayed(os.getppid)()])
        os.kill(pool, signal.SIGKILL)
        list(tools.results(session, [delayed(time.sleep)(600)]))


def test_workers_output_reaches_a_log_as_it_comes(tmp_path, capfd):
    notes, log = [], tmp_path / "logs" / "workers.log"
    with opened(ONE_PROCESS, log.parent, notes) as session:
        for count in (1, 2):
            list(tools.results(session, [delayed(tools.chatter)()]))
            eventually(
                lambda count=count: (
                    notes and log.read_text().count("UserWarning: a model's warning") == count
                )
            )
    assert log.read_text().count("a model's print") == 2
    assert notes == [f"The workers' output is in {log}"]
    assert capfd.readouterr() == ("", "")


def test_silent_workers_leave_no_log_even_if_a_task_fails(tmp_path):
    notes = []
    with pytest.raises(KeyError), opened(ONE_PROCESS, tmp_path / "logs", notes) as session:
        list(tools.results(session, [delayed(tools.fail)(KeyError())]))
    assert not notes
    assert not list(tmp_path.iterdir())


def test_a_log_that_cannot_be_written_does_not_hold_up_the_workers(tmp_path):
    notes = []
    (tmp_path / "logs").touch()
    with opened(ONE_PROCESS, tmp_path / "logs", notes) as session:
        list(tools.results(session, [delayed(print)("more than a pipe holds" * 50_000)]))
    (note,) = notes
    assert "cannot be written" in note


MANY_WORKERS = """
import resource, sys
from pathlib import Path
from swarm_flows.clusters.launch import open_cluster
from swarm_flows.clusters.profiles import LocalProfile

resource.setrlimit(resource.RLIMIT_NOFILE, (64, int(sys.argv[1])))
with open_cluster(LocalProfile(workers=24), logs=Path(), holds_gil=False, notify=print) as session:
    print(len(session.client.run(int)), "workers answered")
"""


@pytest.mark.parametrize(
    ("hard", "said"), [(256, "24 workers answered"), (128, "is 128; ask for at most 8 workers")]
)
def test_the_limit_on_open_files_is_raised_or_named(tmp_path, hard, said):
    command = [sys.executable, "-c", MANY_WORKERS, str(hard)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=180)
    assert said in done.stdout + done.stderr


def test_workers_that_cannot_start_give_their_error(tmp_path, monkeypatch):
    (tmp_path / "distributed.py").write_text("raise ImportError('a broken environment')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with (
        pytest.raises(SwarmError, match="a broken environment"),
        opened(LocalProfile(processes=True), tmp_path) as session,
    ):
        list(tools.results(session, [delayed(abs)(1)]))


def test_a_cluster_opens_outside_the_main_thread(tmp_path):
    def work():
        with opened(TWO, tmp_path) as session:
            return list(tools.results(session, [delayed(abs)(-2)]))

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(work).result() == [2]


def test_a_signal_that_lands_in_a_finaliser_still_ends_the_run(tmp_path):
    class Signalling:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(KeyboardInterrupt, match="SIGTERM"), opened(TWO, tmp_path) as session:
        Signalling()
        list(tools.results(session, [delayed(time.sleep)(600)]))
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert session.client.status == "closed"


@pytest.mark.parametrize(
    ("processes", "stop"),
    [("false", signal.SIGTERM), ("true", signal.SIGINT), ("true", signal.SIGKILL)],
)
def test_a_stopped_script_leaves_nothing_behind(tmp_path, processes, stop):
    scratch = tmp_path / "tmp"
    scratch.mkdir()
    profile = f'kind = "local"\nworkers = 2\nprocesses = {processes}'
    with tools.start_script(tmp_path, profile, TMPDIR=str(scratch)) as driver:
        try:
            eventually(lambda: len(tools.holders(tmp_path)) == (2 if processes == "true" else 1))
            family = driver.children(recursive=True)
        finally:
            os.killpg(driver.pid, stop)
        output, _ = driver.communicate(timeout=60)
    eventually(lambda: not any(map(tools.alive, family)))
    if stop == signal.SIGKILL:
        assert not [path for path in scratch.rglob("*") if path.is_file() and path.stat().st_size]
    else:
        assert (driver.returncode, output) == (128 + stop, "started\n")
        assert not list(scratch.iterdir())
    left = {path.name for path in tmp_path.iterdir() if not path.name.startswith("pid-")}
    assert left == {"tmp", "profile.toml", "script.py"}


def test_slurm_without_slurm_says_so_and_leaves_no_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    handler = signal.getsignal(signal.SIGINT)
    with (
        pytest.raises(SwarmError, match="sbatch was not found"),
        opened(SlurmProfile(interface="lo" if sys.platform == "linux" else "lo0"), tmp_path),
    ):
        pass
    assert not list(tmp_path.iterdir())
    assert signal.getsignal(signal.SIGINT) == handler  # importing dask-jobqueue replaces it


def test_an_unknown_interface_is_named(tmp_path):
    with (
        pytest.raises(InputError, match=r"interface: .*ib9"),
        opened(SlurmProfile(interface="ib9"), tmp_path),
    ):
        pass
