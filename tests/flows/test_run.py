import json

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from scipy.stats import spearmanr

import swarm_flows as flows
from commands import assert_same_arrays, swarm_flows
from support import CASES, reference_error
from swarm_core import CoarseSDE, StickSlip, analyse
from swarm_flows.study import load_study


def test_the_paper(tmp_path):
    tree = flows.run("paper", out=tmp_path / "paper.zarr", report=False)
    coarse, reference, mapped = (tree[name].ds for name in ("coarse", "reference", "diffusion_map"))
    assert reference_error(coarse.free_energy, 0.2) < 0.05
    assert reference_error(coarse.free_energy_transitions, 0.2) < 0.08
    assert reference_error(coarse.free_energy_fokker_planck, 0.2) < 0.35
    assert reference_error(reference.free_energy, 0.2) < 0.08

    known = CASES[0.2]["lag_20_steps"]
    at_20 = coarse.sel(lag=20, q=known["R"])
    assert np.sqrt(((at_20.diffusion_by_lag / known["diffusion"] - 1) ** 2).mean()) < 0.05
    misses = (at_20.drift_by_lag - known["drift"]) ** 2
    assert np.sqrt(misses.mean() / (at_20.drift_by_lag_stderr**2).mean()) < 1.3

    speed = CASES[0.2]["statistics"]["centroid_speed"]["value"]
    assert abs(reference.mean_speed - speed) < 4 * reference.mean_speed_stderr
    assert spearmanr(mapped.embedding[:, 0], mapped.R)[0] > 0.99
    assert spearmanr(reference.machine, reference.R.sel(case="p_inf = 0.2"))[0] > 0.99


def test_every_variable_is_described(finished):
    tree = xr.open_datatree(finished / "small.zarr", engine="zarr")
    assert {"reference", "bursts", "coarse", "diffusion_map"} <= set(tree.children)
    assert tree.attrs["format_version"] == 2
    assert tree.attrs["config"]["model"]["p_flip"] == 0.001
    for node in tree.subtree:
        for name, variable in node.variables.items():
            assert {"long_name", "units"} <= set(variable.attrs), (node.path, name)


def test_the_graph_gives_what_one_process_gives(finished):
    stored = xr.open_datatree(finished / "small.zarr", engine="zarr")
    settings = load_study(stored.attrs["config"]).config.coarse.effort()
    plain = analyse(StickSlip(), **vars(settings))
    for name, values in plain.data_vars.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(stored["coarse"][name], values, 1e-9, 1e-12, err_msg=name)
    assert stored["coarse"].verdict.item() == plain.verdict.item()
    assert CoarseSDE.from_dataset(stored["coarse"]).relaxation_time() == pytest.approx(56, rel=0.15)


def test_one_worker_process_gives_the_same_arrays_as_two_threads(finished):
    (finished / "one.toml").write_text('kind = "local"\nworkers = 1\nprocesses = true\n')
    swarm_flows(
        "run", "small.toml", "--cluster=one.toml", "--out=b.zarr", "--no-report", cwd=finished
    )
    assert_same_arrays(finished / "small.zarr", finished / "b.zarr")


def test_a_sweep_on_the_users_own_client_survives_a_point_that_escapes(tmp_path):
    config = {
        "model": {"name": "stick_slip"},
        "coarse": {"bins": 20, "range": [-0.6, 0.9], "walkers": 256, "bursts": 512},
        "sweep": {"model.p_inf": [0.2, 0.8], "model.n_agents": [6, 8]},
    }
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=1, processes=False, worker_dashboard_address="127.0.0.1:0", **loopback
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        coarse = flows.run(config, tmp_path / "sweep.zarr", client, report=False)["coarse"].ds
        assert client.status == "running"
    assert coarse.free_energy.dims == ("p_inf", "n_agents", "q")
    assert (coarse.free_energy.sel(p_inf=0.2).count("q") > 12).all()
    assert coarse.free_energy.sel(p_inf=0.8).isnull().all()
    assert coarse.escape_time.sel(p_inf=0.8).notnull().all()
    assert "escapes for good" in coarse.verdict.sel(p_inf=0.8, n_agents=6).item()


def test_the_diffusion_map_coordinate_relaxes_as_r_does(tmp_path):
    config = {
        "model": {"name": "stick_slip"},
        "coarse": {"variable": "diffusion_map", "bins": 30, "walkers": 512, "bursts": 3000},
        "diffusion_map": {"samples": 2000, "sigma": 0.5},
    }
    coarse = flows.run(config, tmp_path / "map.zarr", report=False)["coarse"].ds
    in_r = CASES[0.2]["statistics"]["relaxation_time"]["value"]
    assert coarse.relaxation_time == pytest.approx(in_r, rel=0.15)
    assert coarse.good_coordinate


@pytest.mark.slow
def test_analyse_finds_the_same_map_as_a_run(tmp_path):
    settings = {"variable": "diffusion_map", "bins": 20, "walkers": 128, "bursts": 128}
    config = {"model": {"name": "stick_slip"}, "coarse": settings}
    coarse = flows.run(config, tmp_path / "map.zarr", report=False)["coarse"].ds
    xr.testing.assert_allclose(coarse.free_energy, analyse(StickSlip(), **settings).free_energy)


def test_a_sweeps_points_are_fitted_from_one_lag(tmp_path):
    config = {
        "model": {"name": "support:Jittery"},
        "coarse": {"walkers": 256, "bursts": 1024},
        "sweep": {"model.jitter": [0.0, 0.3]},
    }
    coarse = flows.run(config, tmp_path / "s.zarr", report=False)["coarse"].ds
    assert coarse.good_coordinate.all()
    assert coarse.drift_lags[0, 0] == coarse.drift_lags[1, 0] > 1
    np.testing.assert_allclose(coarse.mean_diffusion, 0.49, rtol=0.06)
    sde = CoarseSDE.from_dataset(coarse.sel(jitter=0))
    assert sde.drift(1.0) == pytest.approx(-0.99, abs=0.05)


def test_an_empty_bin_is_nan(tmp_path):
    config = {
        "model": {"name": "two_choice"},
        "coarse": {"range": [-2, 2], "bins": 8, "walkers": 64},
    }
    coarse = flows.run(config, tmp_path / "s.zarr", report=False, overrides=["coarse.bursts=64"])[
        "coarse"
    ]
    for name in ("free_energy", "drift", "diffusion", "free_energy_stderr"):
        assert coarse[name][[0, 1, -1]].isnull().all()
        assert coarse[name][2:6].notnull().all()


def test_inspect_and_dry_run(finished):
    found = json.loads(swarm_flows("inspect", "small.zarr", "--json", cwd=finished).stdout)
    assert found["state"] == "complete"
    assert found["stages"]["sample"] == {"done": 8, "total": 8}
    assert "relaxation time" in swarm_flows("inspect", "small.zarr", cwd=finished).stdout
    planned = swarm_flows("run", "small.toml", "--dry-run", "--cluster=slurm", cwd=finished).stdout
    assert ["sample", "8", "8"] in [line.split() for line in planned.splitlines()]
    assert "#SBATCH" in planned


@pytest.mark.parametrize("out", ["notes.txt", "."])
def test_out_leaves_alone_what_is_there(tmp_path, out):
    (tmp_path / "notes.txt").write_text("mine")
    done = swarm_flows("run", "quick", "--out", out, cwd=tmp_path, check=False)
    assert "left as it is" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_submit_refuses_a_driver_that_is_too_small(tmp_path):
    (tmp_path / "p.toml").write_text('kind = "slurm"\n[driver]\nmemory = "1GB"')
    large = "--set=diffusion_map.samples=1000000"
    done = swarm_flows("submit", "paper", "--cluster=p.toml", large, cwd=tmp_path, check=False)
    assert "the driver needs about" in done.stderr and "raise driver.memory" in done.stderr
