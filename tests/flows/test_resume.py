import json
import os
import random
import re
import resource
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import xarray as xr

from commands import COMMAND, assert_same_arrays, swarm_flows
from swarm_core import InputError
from swarm_core.machine import processor
from swarm_flows.store.lock import locked
from swarm_flows.store.root import read_root, update_root
from swarm_flows.store.shelf import Shelf
from swarm_flows.store.status import status

RUN = ("run", "small.toml", "--no-report", "--out", "b.zarr")


def start(folder):
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([*COMMAND, *RUN], cwd=folder, **silent)


def stored_work(store):
    """When each lasting file of work was written. One that is done again gets a new time."""
    names = ("plan", "creep", "lift", "bursts", "states", "direct", "diffusion_map")
    found = [*store.glob(".run/work/**/*"), *store.glob(".run/receipts/*")]
    paths = [path for path in found if path.name.startswith(names)]
    return {path.name: path.stat().st_mtime_ns for path in paths}


def wait_for(driver, store, files):
    while driver.poll() is None and not (
        (store / "zarr.json").exists() and len(stored_work(store)) >= files
    ):
        time.sleep(0.002)


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))]
)
def test_a_killed_driver_resumes_without_redoing_stored_work(finished, seed):
    chance, store = random.Random(seed), finished / "b.zarr"
    with start(finished) as driver:
        wait_for(driver, store, chance.randrange(len(stored_work(finished / "small.zarr")) + 1))
        time.sleep(chance.uniform(0, 0.5 if seed % 2 else 0.05))
        driver.kill()
    saved = {path.name.split("-")[1] for path in store.rglob("population-*.npz")}
    # A population's states and its walkers are two files, of which a kill may leave the first.
    before = {
        name: when
        for name, when in stored_work(store).items()
        if not name.startswith("lift") or name.split("-")[1] in saved
    }
    if not status(store)["complete"]:
        with xr.open_datatree(store, engine="zarr") as partial:
            assert partial.attrs["complete"] is False
        assert "is partial" in swarm_flows("report", "b.zarr", cwd=finished, check=False).stderr
    swarm_flows(*RUN, cwd=finished)
    assert before.items() <= stored_work(store).items()
    assert_same_arrays(finished / "small.zarr", store)


def test_damage_is_found_and_only_it_is_recomputed(finished):
    store = finished / "b.zarr"
    subprocess.run(["cp", "-a", finished / "small.zarr", store], check=True)
    before = stored_work(store)
    (bursts, *_), (lift,) = store.rglob("bursts-5-*"), store.rglob("lift-3-*")
    for file in (store / "populations/flux/c/0/0/0/0/0", bursts, lift):
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
    (store / "bursts/count/c/0/0/0/0").unlink()
    (store / "coarse/free_energy/c/0").write_bytes(b"")
    (store / ".run/receipts/reduce-0").write_text("{")
    with pytest.raises(ValueError, match="checksum"):
        xr.open_datatree(store, engine="zarr")["populations/flux"].load()
    found = json.loads(swarm_flows("inspect", store, "--json", cwd=finished, check=False).stdout)
    assert found["state"] == "damaged" and len(found["damaged"]) == 3
    swarm_flows(*RUN, cwd=finished)
    redone = {name for name, when in stored_work(store).items() if when != before.get(name)}
    assert redone == {bursts.name, lift.name}
    assert_same_arrays(finished / "small.zarr", store)


def test_a_copy_without_its_hidden_folder_is_checked_too(finished):
    subprocess.run(
        "mkdir b.zarr && cp -r small.zarr/* b.zarr", shell=True, cwd=finished, check=True
    )
    assert "is complete" in swarm_flows("inspect", "b.zarr", cwd=finished).stdout
    (finished / "b.zarr/coarse/drift/c/0").unlink()
    shown = swarm_flows("inspect", "b.zarr", cwd=finished, check=False).stdout
    assert "is damaged (coarse/drift/c/0)" in shown
    swarm_flows(*RUN, cwd=finished)
    assert_same_arrays(finished / "small.zarr", finished / "b.zarr")
    (finished / "b.zarr/checksums.json").unlink()
    assert status(finished / "b.zarr")["damaged"] == ["checksums.json"]


def test_a_complete_store_is_not_written_to(finished):
    """So it may be read-only, which permissions could not show to root."""

    def times():
        return {path: path.stat().st_mtime_ns for path in (finished / "small.zarr").rglob("*")}

    (finished / "small.zarr/.run/lock").unlink()
    before = times()
    assert "relaxation" in swarm_flows("run", "small.toml", "--no-report", cwd=finished).stdout
    assert times() == before


def test_work_on_another_type_of_processor_is_recorded_and_said(finished):
    store = finished / "small.zarr"
    assert read_root(store)["processors"] == [processor()]
    update_root(store, processors=["abacus"])
    more = "run", "small.toml", "--no-report", "--set=coarse.bursts=20000"
    said = f"several types did the work (abacus, {processor()})"
    assert said in swarm_flows(*more, cwd=finished).stderr
    assert said in swarm_flows("inspect", store, cwd=finished).stdout


def test_the_lock_is_a_posix_one_which_looking_at_it_does_not_release(finished):
    """Those reach other nodes on NFS, Lustre and GPFS alike."""
    store = finished / "small.zarr"
    probe = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    command = [sys.executable, "-c", probe, store / ".run/lock"]
    with locked(store):
        assert status(store)["state"] == "running"
        with pytest.raises(InputError, match="in use by process"), locked(store):
            pass
        assert subprocess.run(command, capture_output=True).returncode
    subprocess.run(command, check=True)


def test_a_file_that_another_node_reported_is_waited_for(tmp_path):
    shelf = Shelf(tmp_path)
    threading.Timer(0.3, shelf.put, ["late", {}, {"x": np.arange(3)}]).start()
    with shelf.opened("late") as arrays:
        assert list(arrays["x"]) == [0, 1, 2]


def test_a_changed_config_is_refused_by_name(finished):
    before = stored_work(finished / "small.zarr")
    done = swarm_flows("run", "small.toml", "--set=model.p_inf=0.3", cwd=finished, check=False)
    assert "model.p_inf 0.2, not 0.3" in done.stderr
    assert "--out" in done.stderr
    assert stored_work(finished / "small.zarr") == before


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
    assert found["stages"]["survey"]["total"] == 1
    assert f"in use by process {driver.pid}" in refusal


def test_a_failed_write_ends_the_run_with_its_cause_and_loses_nothing(finished):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = subprocess.run(
        [*COMMAND, *RUN], cwd=finished, preexec_fn=limit_files, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert re.search(r"File too large: .*b\.zarr/", done.stderr.splitlines()[-1])
    swarm_flows(*RUN, cwd=finished)
    assert_same_arrays(finished / "small.zarr", finished / "b.zarr")


def test_a_later_format_is_refused(finished):
    root = finished / "small.zarr" / "zarr.json"
    root.write_text(root.read_text().replace('"format_version": 2', '"format_version": 99'))
    assert "upgrade" in swarm_flows("inspect", "small.zarr", cwd=finished, check=False).stderr
