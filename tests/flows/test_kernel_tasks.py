import time
from contextlib import contextmanager

import psutil
import pytest
import xarray as xr
from distributed import Client, LocalCluster, as_completed, get_task_stream

from map_tools import assert_matches_dense, gaussian, model_states
from swarm_core.diffusion_map.settings import MapSettings
from swarm_core.diffusion_map.solver import solve
from swarm_core.errors import InputError
from swarm_flows import kernel_tasks
from swarm_flows.kernel_tasks import solve_on_cluster

SETTINGS = MapSettings(sigma=0.4)


@contextmanager
def cluster_of(workers, processes=False):
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=processes,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def replace_all_workers(client):
    count = len(client.cluster.workers)
    addresses = list(client.nthreads())
    for address in addresses:  # unlike scaling down, this hands no results on
        client.sync(client.cluster.scheduler.remove_worker, address, stimulus_id="test")
    client.cluster.scale(0)
    while client.cluster.workers:
        time.sleep(0.01)
    client.cluster.scale(count)


@pytest.fixture(scope="module")
def points():
    return model_states(7_000)[0]


@pytest.fixture(scope="module")
def threaded(points):
    return solve(points, SETTINGS)


@pytest.fixture(scope="module")
def client():
    with cluster_of(2) as client:
        yield client


def test_a_distributed_fit_matches_dense_float64(client):
    points = model_states(1_200)[0]
    assert_matches_dense(solve_on_cluster(points, SETTINGS, client), points)


def test_workers_run_the_blocks_and_give_the_bits_that_threads_do(points, threaded, client):
    with get_task_stream(client) as stream:
        xr.testing.assert_identical(solve_on_cluster(points, SETTINGS, client), threaded)
    blocks = [task for task in stream.data if "kernel_block" in str(task["key"])]
    assert len(blocks) == 6 * threaded.attrs["passes"]


def test_the_order_of_completion_changes_no_bit(points, threaded, client):
    def last_first(futures):
        list(as_completed(futures, loop=client.loop))
        return reversed(futures)

    result = solve_on_cluster(points, SETTINGS, client, gather=last_first)
    xr.testing.assert_identical(result, threaded)


def test_the_low_rank_method_runs_on_workers(client):
    points, settings, steps = model_states(20_000)[0], MapSettings(sigma=0.5, method="low_rank"), []
    result = solve_on_cluster(points, settings, client, on_progress=steps.append)
    assert steps[0] == "rank-256 kernel"
    xr.testing.assert_identical(result, solve(points, settings))


def test_workers_that_live_shorter_than_a_pass(points, threaded):
    with cluster_of(2) as client:

        def replacing(futures):
            for count, future in enumerate(as_completed(futures, loop=client.loop)):
                yield future
                if count == 1:
                    replace_all_workers(client)

        result = solve_on_cluster(points, SETTINGS, client, gather=replacing)
    xr.testing.assert_identical(result, threaded)


def test_a_result_lost_before_it_is_fetched_is_awaited_through_gather(
    points, threaded, monkeypatch
):
    monkeypatch.setattr(kernel_tasks, "FETCH_SECONDS", 0.5)
    with cluster_of(1) as client:
        rounds = []

        def losing(futures):
            rounds.append(len(futures))
            client.cluster.scale(1)
            for future in as_completed(futures, loop=client.loop):
                if len(rounds) == 1:
                    client.cluster.scale(0)
                    while client.cluster.workers:
                        time.sleep(0.01)
                yield future

        result = solve_on_cluster(points, SETTINGS, client, gather=losing)
    assert len(rounds) > threaded.attrs["passes"]
    xr.testing.assert_identical(result, threaded)


@pytest.mark.slow
def test_killing_a_worker_process_changes_no_bit(points, threaded):
    with cluster_of(2, processes=True) as client:
        doomed = [psutil.Process(next(iter(client.cluster.workers.values())).pid)]

        def killing(futures):
            for future in as_completed(futures, loop=client.loop):
                yield future
                if doomed:
                    doomed.pop().kill()

        result = solve_on_cluster(points, SETTINGS, client, gather=killing)
    xr.testing.assert_identical(result, threaded)


def test_a_stopped_fit_resumes_and_redoes_only_what_is_damaged(points, threaded, client, tmp_path):
    def stop_at_the_second(text):
        if text == "pass 2":
            raise KeyboardInterrupt

    def computed():
        steps = []
        result = solve_on_cluster(
            points, SETTINGS, client, checkpoint=tmp_path, on_progress=steps.append
        )
        xr.testing.assert_identical(result, threaded)
        return [step for step in steps if "stored" not in step]

    with pytest.raises(KeyboardInterrupt):
        solve_on_cluster(
            points, SETTINGS, client, checkpoint=tmp_path, on_progress=stop_at_the_second
        )
    (first,) = tmp_path.iterdir()
    assert computed() == [f"pass {k + 1}" for k in range(1, threaded.attrs["passes"])]
    assert computed() == []
    content = bytearray(first.read_bytes())
    content[len(content) // 2] ^= 1
    for damaged in (content, b""):
        first.write_bytes(damaged)
        assert computed() == ["pass 1"]


def test_a_checkpoint_of_other_points_is_not_used(client, tmp_path):
    settings = MapSettings(sigma=1.5)
    for points in (gaussian(300), gaussian(300, seed=2)):
        result = solve_on_cluster(points, settings, client, checkpoint=tmp_path)
        xr.testing.assert_identical(result, solve(points, settings))


def test_bad_points_are_refused_before_any_task(client):
    steps = []
    with pytest.raises(InputError, match="disconnected"):
        solve_on_cluster(gaussian(300), MapSettings(sigma=0.01), client, on_progress=steps.append)
    assert steps == []
