import json
import os
import random
import resource
import signal
import subprocess
import time

import pytest
import xarray as xr

from commands import COMMAND, assert_same_arrays, swarm_flows
from swarm_flows.store.receipts import Receipts
from swarm_flows.store.status import status

RUN = ("run", "small.toml", "--no-report", "--out", "b.zarr")


def start(folder):
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([*COMMAND, *RUN], cwd=folder, **silent)


def signed(store):
    """When each task was done. One that is done again gets a new time."""
    receipts = Receipts(store)
    return {key: (receipts.folder / key).stat().st_mtime_ns for key in receipts.signed()}


def wait_for(driver, store, tasks):
    while driver.poll() is None and not (
        (store / "zarr.json").exists() and len(signed(store)) >= tasks
    ):
        time.sleep(0.002)


@pytest.mark.parametrize(
    "seed", [0, 1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 20))]
)
def test_a_killed_driver_resumes_without_redoing_stored_work(finished, seed):
    chance, store = random.Random(seed), finished / "b.zarr"
    with start(finished) as driver:
        wait_for(driver, store, chance.randrange(len(signed(finished / "small.zarr"))))
        time.sleep(chance.uniform(0, 0.05))
        driver.kill()
    before = signed(store)
    if not status(store)["complete"]:
        with xr.open_datatree(store, engine="zarr") as partial:
            assert partial.attrs["complete"] is False
        assert "is partial" in swarm_flows("report", "b.zarr", cwd=finished, check=False).stderr
    swarm_flows(*RUN, cwd=finished)
    assert before.items() <= signed(store).items()
    assert_same_arrays(finished / "small.zarr", store)


def test_damage_is_found_and_only_it_is_recomputed(finished):
    store = finished / "b.zarr"
    subprocess.run(["cp", "-a", finished / "small.zarr", store], check=True)
    before = signed(store)
    chunk = store / "populations/state/c/0/3/0/0/0"
    content = bytearray(chunk.read_bytes())
    content[100] ^= 1
    chunk.write_bytes(content)
    (store / "bursts/count/c/0/0/0/0").unlink()
    (store / "coarse/free_energy/c/0").write_bytes(b"")
    (store / ".run/receipts/reduce-0").write_text("{")
    with pytest.raises(ValueError, match="checksum"):
        xr.open_datatree(store, engine="zarr")["populations/state"].load()
    damaged = ["bursts-0-0", "gather", "reduce-0", "sample-0-3"]
    assert (status(store)["state"], status(store)["damaged"]) == ("damaged", damaged)
    swarm_flows(*RUN, cwd=finished)
    assert [key for key, when in signed(store).items() if when != before[key]] == damaged
    assert_same_arrays(finished / "small.zarr", store)


def test_a_changed_config_is_refused_by_name(finished):
    before = signed(finished / "small.zarr")
    done = swarm_flows("run", "small.toml", "--set=model.p_inf=0.3", cwd=finished, check=False)
    assert "model.p_inf 0.2, not 0.3" in done.stderr
    assert "--out" in done.stderr
    assert signed(finished / "small.zarr") == before


def test_a_live_driver_shows_in_inspect_and_keeps_a_second_one_out(finished):
    with start(finished) as driver:
        wait_for(driver, finished / "b.zarr", 3)
        os.kill(driver.pid, signal.SIGSTOP)
        try:
            found = json.loads(swarm_flows("inspect", "b.zarr", "--json", cwd=finished).stdout)
            refusal = swarm_flows(*RUN, cwd=finished, check=False).stderr
        finally:
            driver.kill()
    assert (found["state"], found["summary"]) == ("running", None)
    assert found["stages"]["survey"] == {"done": 1, "total": 1}
    assert f"in use by process {driver.pid}" in refusal


def test_a_failed_write_ends_the_run_with_its_cause_and_loses_nothing(finished):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = subprocess.run(
        [*COMMAND, *RUN], cwd=finished, preexec_fn=limit_files, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "File too large" in done.stderr.splitlines()[-1]
    swarm_flows(*RUN, cwd=finished)
    assert_same_arrays(finished / "small.zarr", finished / "b.zarr")


def test_a_later_format_is_refused(finished):
    root = finished / "small.zarr" / "zarr.json"
    root.write_text(root.read_text().replace('"format_version": 2', '"format_version": 99'))
    assert "upgrade" in swarm_flows("inspect", "small.zarr", cwd=finished, check=False).stderr
