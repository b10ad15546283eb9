"""A store takes more effort, sweep values and tables, and ends as a fresh run would."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import swarm_flows
from commands import COMMAND, assert_same_arrays
from commands import swarm_flows as command
from flows.clusters.cluster_tools import eventually
from support import Counted
from swarm_core import InputError, analyse
from swarm_flows.config import with_overrides
from swarm_flows.forecast import forecast
from swarm_flows.sizing import Size
from swarm_flows.stages.segments import SHORTEST_SEGMENT
from swarm_flows.store.root import update_root
from swarm_flows.store.shelf import Shelf
from swarm_flows.store.status import status
from swarm_flows.study import load_study

slow = pytest.mark.slow
SMALL = {"walkers": 128, "bursts": 256, "depth": 8}


class Study:
    """Runs of one config on threads, each of which gives the model steps that it took."""

    def __init__(self, folder, **tables):
        self.folder, self.ledger = folder, folder / "ledger"
        model = {"name": "support:Counted", "ledger": str(self.ledger)}
        self.config = {"model": model, "coarse": SMALL, **tables}
        (folder / "threads.toml").write_text('kind = "local"\nworkers = 2\nprocesses = false')

    def run(self, name, changes=None, report=False):
        config, profile = with_overrides(self.config, changes or {}), self.folder / "threads.toml"
        self.ledger.write_text("")
        tree = swarm_flows.run(config, self.folder / name, cluster=profile, report=report)
        self.coarse = tree["coarse"].to_dataset().load()
        return np.loadtxt(self.ledger).sum()

    def check_growth(self, before, after):
        first, more = self.run("grown", before), self.run("grown", after)
        fresh = self.run("fresh", after)
        print(f"{first:.3g} + {more:.3g} steps, against {fresh:.3g}")
        assert_same_arrays(self.folder / "fresh", self.folder / "grown")
        assert first < fresh and first + more < 1.1 * fresh


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param({}, {"coarse.steps": 5000}, marks=slow),
        pytest.param({}, {"coarse.bursts": 4000}, marks=slow),
        pytest.param({}, {"coarse.populations": 12}, marks=slow),
        pytest.param({}, {"reference": {"replicas": 8, "steps": 2000}}, marks=slow),
        pytest.param({}, {"sweep.model.width": [1.0, 0.4]}, marks=slow),
        pytest.param({}, {"coarse.precision": 0.02}, marks=slow),
        ({"coarse.precision": 0.05}, {"coarse.precision": 0.025}),
        # The new point is wider, comes first and needs coarser bins than the old ones.
        ({"sweep.model.width": [0.3, 0.4]}, {"sweep.model.width": [1.0, 0.3, 0.4]}),
    ],
    ids=lambda changes: " ".join(changes) or "default",
)
def test_growing_costs_only_what_is_new(tmp_path, before, after):
    Study(tmp_path).check_growth(before, after)


@slow
def test_a_point_of_a_sweep_is_right_on_the_shared_bins(tmp_path):
    study = Study(tmp_path, sweep={"model.width": [0.25, 1.0]})
    study.run("s", {"model.tilt": 1.0}, report=True)
    for width in (0.25, 1.0):
        point = study.coarse.sel(width=width).dropna("q", subset=["free_energy"])
        half, model = (point.q[1] - point.q[0]).item() / 2, Counted(width=width, tilt=1.0)
        within = point.q.values[:, None] + half * np.linspace(-0.95, 0.95, 20)
        exact = -np.log(np.exp(-model.potential(within)).mean(axis=1))
        miss = (point.free_energy - exact).values
        assert np.abs(miss - np.median(miss)).max() < 0.6
        assert point.mean_diffusion == pytest.approx(width**2, rel=0.06)


def test_what_would_discard_results_is_refused_and_changes_nothing(tmp_path):
    study = Study(tmp_path, sweep={"model.tilt": [0.0, 0.5]})
    study.run("s", usual := {"coarse.precision": 0.1, "coarse.populations": 9}, report=True)
    for change, complaint in {
        ("coarse.steps", 500): "coarse.steps 2000, and less effort",
        ("coarse.bursts", 128): "coarse.bursts 256, and less effort",
        ("coarse.populations", 8): "coarse.populations 9",
        ("coarse.precision", 0.2): "coarse.precision 0.1",
        ("coarse.walkers", 256): "coarse.walkers 128, not 256",
        ("coarse.bins", 20): "coarse.bins not set, not 20",
        ("sweep.model.tilt", (0.0, 1.0)): "model.tilt 0.5, which would be dropped",
        ("seed", 2): "seed 1, not 2",
    }.items():
        with pytest.raises(InputError, match=complaint):
            study.run("s", usual | json.loads(json.dumps(dict([change]))))
    assert status(tmp_path / "s")["state"] == "complete"
    study.run("s", usual | {"coarse.bursts": 512}, report=True)
    assert (tmp_path / "s-report-2/index.html").exists()


@slow
def test_a_run_that_grows_gives_what_one_process_gives(tmp_path):
    study = Study(tmp_path)
    study.run("s", {"coarse.precision": 0.012})
    plain = analyse(Counted(), precision=0.012, **SMALL)
    assert "for a precision of 0.012 kT" in plain.verdict.item()
    for name in ("free_energy", "drift_by_lag", "verdict"):
        np.testing.assert_array_equal(study.coarse[name], plain[name])


@pytest.mark.parametrize("seeds", [2, pytest.param(24, marks=slow)])
def test_the_precision_is_met_against_theory(seeds):
    misses = []
    for seed in range(seeds):
        energy = analyse(
            Counted(), seed, precision=0.015, walkers=128, bursts=16, depth=6
        ).free_energy
        misses.append(np.std((energy - energy.q**2 / 2).values[energy < 4]))
    print(np.sqrt(np.mean(np.square(misses))))
    # A free energy's error is smooth, and so has few degrees of freedom: about 3 for each seed.
    assert 0.007 < np.sqrt(np.mean(np.square(misses))) < 0.015 * (1 + 2 / np.sqrt(6 * seeds))


def test_a_run_that_has_not_converged_goes_on_for_a_bounded_while():
    verdict = analyse(Counted(), walkers=64, steps=100, bursts=16, interval=100).verdict.item()
    assert 1.5 < float(re.search(r"\(([\d.]+) times the first effort\), for want", verdict)[1]) <= 4


def test_a_budget_stops_the_run_and_says_what_was_reached(tmp_path):
    study = Study(tmp_path)
    settings = {"model.sleep": 2e-7, "coarse.precision": 0.001, "coarse.budget": "4s"}
    steps = study.run("s", settings)
    assert steps * 2e-7 < 4
    assert re.search(
        r"The budget stopped the sampling at .* error of 0\.0\d+ kT\. Reaching 0\.001 kT needs",
        study.coarse.verdict.item(),
    )
    assert study.coarse.free_energy.notnull().any()
    with pytest.raises(InputError, match="budget is too small: the least useful run takes"):
        analyse(Counted(sleep=2e-7), budget="1s", steps=10**6, **SMALL)


SLEEPER = (
    "[model]\nname = 'support:Counted'\nledger = 'ledger'\n[coarse]\nwalkers = 64\nbursts = 16\n"
)


@slow
def test_a_kill_loses_one_segment_a_worker_and_leaves_the_earlier_results(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":".join(sys.path))
    (tmp_path / "s.toml").write_text(SLEEPER + "depth = 4")
    (tmp_path / "two.toml").write_text('kind = "local"\nworkers = 2')
    run = "run", "s.toml", "--cluster=two.toml", "--no-report", "--set=model.sleep=2e-6"
    longer, ledger = [*run, "--set=coarse.steps=25000"], tmp_path / "ledger"
    command(*run, cwd=tmp_path)
    earlier = xr.load_dataset(tmp_path / "s.zarr", group="coarse", engine="zarr")
    first = np.loadtxt(ledger).sum()
    with subprocess.Popen(
        [*COMMAND, *longer], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as driver:
        while not re.search("steps so far, about .* left", line := driver.stderr.readline()):
            assert line
        eventually(lambda: np.loadtxt(ledger).sum() > first + 7e6)
        driver.kill()
    assert "these results stand" in command("inspect", "s.zarr", cwd=tmp_path).stdout
    xr.testing.assert_equal(
        xr.load_dataset(tmp_path / "s.zarr", group="coarse", engine="zarr"), earlier
    )
    command(*longer, cwd=tmp_path)
    broken = np.loadtxt(ledger).sum()
    ledger.unlink()
    command(*longer, "--out=fresh.zarr", cwd=tmp_path)
    assert_same_arrays(tmp_path / "fresh.zarr", tmp_path / "s.zarr")
    assert broken - np.loadtxt(ledger).sum() < 2 * SHORTEST_SEGMENT / 2e-6


@slow
def test_a_survey_and_direct_runs_go_on_from_their_last_segment(tmp_path, monkeypatch):
    study = Study(tmp_path, reference={"replicas": 256, "steps": 20_000})
    study.config["model"]["sleep"] = 2e-7
    study.run("whole")
    monkeypatch.setattr("swarm_flows.stages.segments.LONGEST_SEGMENT", 0.05)
    monkeypatch.setattr("swarm_flows.stages.segments.SAVED_BYTES_A_SECOND", 1e12)
    put, names, work = Shelf.put, [], tmp_path / "broken" / ".run"

    def put_or_fail_once(shelf, name, *contents):
        names.append(name)
        if re.fullmatch(r"paused-plan-\d+-3", name) and names.count(name) == 1:
            raise InputError("the job has ended")
        return put(shelf, name, *contents)

    monkeypatch.setattr(Shelf, "put", put_or_fail_once)
    with pytest.raises(InputError, match="job has ended"):
        study.run("broken")
    study.run("broken")
    segments = [name.rpartition("-")[2] for name in names if name.startswith("paused-plan")]
    assert segments[:4] == ["1", "2", "3", "3"]
    assert any(name.startswith("paused-direct") for name in names)
    assert not list(work.rglob("paused*"))
    assert_same_arrays(tmp_path / "whole", tmp_path / "broken")


@slow
def test_a_dry_run_brackets_the_steps_and_then_counts_them(tmp_path):
    study = Study(tmp_path)

    def foreseen(changes):
        planned = load_study(study.config, changes)
        return forecast(planned, tmp_path / "s", Size.of(planned))

    ahead, taken = foreseen({}), study.run("s")
    assert ahead.unsurveyed and ahead.steps[0] < taken < ahead.steps[1]
    assert ahead.files == pytest.approx(
        sum(by.is_file() for by in (tmp_path / "s").rglob("*")), rel=0.3
    )
    ahead = foreseen(more := {"coarse.steps": 20_000, "coarse.bursts": 2048})
    np.testing.assert_allclose(ahead.steps, study.run("s", more), rtol=0.2)


@slow
def test_a_state_of_a_megabyte_runs(tmp_path):
    study = Study(tmp_path)
    study.config["coarse"] = {"depth": 3, "steps": 300, "bursts": 16, "interval": 50}
    study.run("s", {"model.ballast": 1_000_000})
    assert abs(study.coarse.q_mean) < 0.3


@slow
def test_a_sweep_of_ten_points_makes_few_files(tmp_path):
    values = [round(0.1 + 0.02 * k, 2) for k in range(10)]
    swarm_flows.run("quick", tmp_path / "s", overrides={"sweep.model.p_inf": values}, report=False)
    print(files := sum(path.is_file() for path in (tmp_path / "s").rglob("*")))
    assert files < 1000


@slow
def test_a_table_that_fails_leaves_the_results_and_can_be_changed_or_dropped(tmp_path):
    study = Study(tmp_path)
    study.config["model"]["name"] = "support:Featureless"
    study.run("s")
    with pytest.raises(InputError, match="are the same"):
        study.run(
            "s", {"diffusion_map": {"samples": 50}, "reference": {"steps": 2000, "replicas": 8}}
        )
    assert status(tmp_path / "s")["complete"]
    for name in ("s", "fresh"):
        study.run(name, {"reference": {"steps": 3000, "replicas": 8}})
    assert_same_arrays(tmp_path / "fresh", tmp_path / "s")
    with pytest.raises(InputError, match=r"reference\.replicas 8, now left out"):
        study.run("s")


@slow
def test_more_steps_than_were_asked_but_fewer_than_were_taken_are_refused(tmp_path):
    study = Study(tmp_path)
    study.run("s", {"coarse.precision": 0.03, "coarse.steps": 500})
    before = study.coarse
    # As if it had gone on for want of convergence.
    update_root(tmp_path / "s", config=load_study(study.config, {"coarse.steps": 500}).resolved())
    with pytest.raises(InputError, match=r"already gone on further .* set coarse\.steps to"):
        study.run("s", {"coarse.steps": 1000})
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "s", group="coarse", engine="zarr"), before)
