"""A rule's precision, observables and compiled code."""

import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from swarm_core import AgentRule, InputError, Vicsek, Zonal, simulate
from swarm_core.models.rules import phases


class Counter(AgentRule):
    """Each agent counts its neighbours, and perhaps measures how far off they are."""

    dt = 1.0

    def __init__(self, radius, box=None, measuring=False):
        self.radius, self.box, self.measuring = radius, box, measuring

    def pair(self, me, other, gap):
        return gap.r if self.measuring else 1

    def update(self, me, sums, rng):
        return {"total": sums}

    def observe(self, state):
        return {"total": state["total"].sum(axis=1)}

    def totals(self, points):
        state = dict(zip("xyz", np.moveaxis(points, -1, 0), strict=False))
        state["total"] = np.zeros(points.shape[:2])
        return self.step(state, np.random.default_rng(0))["total"]


@pytest.mark.parametrize("dimensions", [1, 2, 3])
@pytest.mark.parametrize("periodic", [False, True])
def test_cells_find_every_neighbour_of_clusters_however_far_apart(dimensions, periodic):
    rng, side = np.random.default_rng(dimensions), 1e6
    centres = rng.uniform(0, side, (8, dimensions)) * (np.arange(8) > 0)[:, None]
    points = centres[rng.integers(8, size=4000)] + rng.normal(0, 8 / dimensions, (4000, dimensions))
    points = points % side if periodic else points
    tree = KDTree(points, boxsize=side if periodic else None)
    expected = tree.sparse_distance_matrix(tree, 1.0).tocsr().sum(axis=1)
    found = Counter(1.0, side if periodic else None, measuring=True).totals(points[None])
    np.testing.assert_allclose(found[0], np.ravel(expected), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("measuring", [False, True])
@pytest.mark.parametrize("shape", [(7,), (7, 5), (30, 30), (9, 10, 11)])
def test_on_a_lattice_a_neighbour_at_the_radius_is_outside(shape, measuring):
    sites = np.indices(shape).reshape(len(shape), -1).T
    sites = np.tile(sites, (17, 1, 1))
    assert not Counter(1, shape, measuring).totals(sites).any()
    np.testing.assert_allclose(Counter(1.01, shape, measuring).totals(sites), 2 * len(shape))


def test_a_lost_agent_harms_no_memory_and_no_other_replica():
    model, rng = Vicsek(n_agents=400), np.random.default_rng(0)
    state = model.initial(3, rng)
    state["x"][1, :3] = np.nan, np.inf, 1e300
    after, _ = model.advance(state, [5], [], rng)
    assert np.isnan(after["x"][1, 0]) and np.isfinite(after["x"][[0, 2]]).all()


class Clock(AgentRule):
    dt, tick = 1.0, 1e-3

    def initial(self, n, rng):
        zeros = np.zeros((n, 3))
        return {"phase": zeros + 1e6, "sine": zeros, "x": zeros, "trait": zeros + 0.1}

    def update(self, me, sums, rng):
        return {"phase": me.phase + self.tick, "sine": np.sin(me.phase - 0.1), "x": me.x + 0.1}

    def observe(self, state):
        return {name: values[:, 0] for name, values in state.items()}


def test_what_is_added_to_keeps_double_precision():
    rng = np.random.default_rng(0)
    state, _ = Clock().advance(Clock().initial(2, rng), [100_000], [], rng)
    np.testing.assert_allclose(state["phase"], 1e6 + 100, rtol=1e-11)
    np.testing.assert_allclose(state["sine"], np.sin(state["phase"] - 1e-3 - 0.1), atol=1e-6)
    np.testing.assert_allclose(state["x"], 1e4, rtol=1e-11)
    assert (state["trait"] == 0.1).all()


class Homing(Clock):
    def initial(self, n, rng):
        return {name: np.full((n, 3), 5e6 + 0.123) for name in ("x", "home", "phase", "stamp")}

    def update(self, me, sums, rng):
        stamp = me.phase if rng.random() < 2 else me.stamp
        return {"x": me.x + 0.5 * (me.home - me.x), "phase": me.phase + 0.01, "stamp": stamp}


def test_so_does_what_is_copied_from_a_double_or_set_against_one():
    run = simulate(Homing(), 1, 3).isel(time=-1)
    assert run.x == 5e6 + 0.123 and abs(run.phase - run.stamp - 0.01) < 1e-8


def test_a_changed_number_is_never_stale(monkeypatch):
    def ticked(rule):
        return simulate(rule, 1, 1).phase.item() - 1e6

    rule = Clock()
    assert ticked(rule) == pytest.approx(1e-3)
    monkeypatch.setattr(Clock, "tick", 2.0)
    assert ticked(rule) == 2
    twin, rng = copy.copy(rule), np.random.default_rng(0)
    rule.tick = 3.0
    assert rule.step(rule.initial(1, rng), rng)["phase"][0, 0] == 1e6 + 3
    assert ticked(twin) == 2


def test_a_sweep_compiles_once():
    simulate(Vicsek(), 1, 1)
    before = set(phases._compiled)
    for changes in {"noise": 0}, {"noise": 1}, {"n_agents": 5000}, {"density": 0.5, "radius": 2}:
        simulate(replace(Vicsek(), **changes), 1, 1)
    assert set(phases._compiled) == before


def test_threads_may_share_a_rule():
    model = Zonal(n_agents=10)

    def run(seed):
        rng = np.random.default_rng(seed)
        return model.advance(model.initial(64, rng), [200], [], rng)[0]

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(run, range(16))), list(map(run, range(16))))


FOLLOWED = {
    "spread": lambda x, u, on: x.std(axis=1) + np.var(u, axis=-1) + np.ptp(x, axis=1),
    "lead": lambda x, u, on: x[:, 0] - x[:, 1:].mean(axis=1) + x[..., -1] * u.min(axis=1),
    "order": lambda x, u, on: abs(np.exp(1j * u).mean(axis=1)),
    "angle": lambda x, u, on: np.angle((x + 1j * u).sum(axis=1) / (2 + 1j)),
    "share": lambda x, u, on: (on & (u > 0)).sum(axis=1) / x.shape[1] + on.any(axis=1),
    "chosen": lambda x, u, on: (
        np.where(~on, x**2, 0.1).sum(axis=1) / (on + on).sum(axis=1).clip(1, None)
    ),
    "cohesion": lambda x, u, on: np.abs(x - x.mean(axis=1)[:, None]).max(axis=1),
    "moment": lambda x, u, on: (u * (x - x[:, :1])).mean(axis=1, keepdims=True)[:, 0],
}
LEFT_TO_NUMPY = {
    "large": lambda x, u, on: np.log(np.exp(u + 100).mean(axis=1)),
    "median": lambda x, u, on: np.median(x, axis=1),
    "gap": lambda x, u, on: np.diff(np.sort(x, axis=1), axis=1).max(axis=1),
    "kinks": lambda x, u, on: (u[:, 1:] * u[:, :-1]).mean(axis=1),
    "weighted": lambda x, u, on: x @ np.arange(x.shape[1]),
    "nearest": lambda x, u, on: abs(x[:, :1, None] - x[:, None, 1:]).min(axis=(1, 2)),
}


class Observed(AgentRule):
    dt, radius = 1.0, 1.0

    def __init__(self, n_agents, observables):
        self.n_agents, self.observables = n_agents, observables

    def initial(self, n, rng):
        x, u = rng.normal(0, 20, (2, n, self.n_agents))
        return {"x": x, "u": u, "on": u > 0}

    def pair(self, me, other, gap):
        return 1

    def update(self, me, sums, rng):
        return {"x": me.x + rng.normal(), "u": sums + rng.normal(), "on": rng.random() < 0.5}

    def observe(self, state):
        return {name: of(*state.values()) for name, of in self.observables.items()}


@pytest.mark.parametrize(("n_agents", "replicas"), [(3, 5), (11, 37), (45, 1), (401, 2)])
def test_observables_are_numpys_whoever_computes_them(n_agents, replicas):
    rule = Observed(n_agents, FOLLOWED | LEFT_TO_NUMPY)
    assert rule.rehearse() == list(FOLLOWED)
    compiled = simulate(rule, replicas, 9, every=3, seed=1, record=list(FOLLOWED))
    by_numpy = simulate(rule, replicas, 9, every=3, seed=1)
    for name in FOLLOWED:
        atol = 1e-6 if name in ("order", "angle") else 1e-9
        np.testing.assert_allclose(compiled[name], by_numpy[name], 1e-12, atol, err_msg=name)
    np.testing.assert_array_equal(compiled.share, by_numpy.share)


def test_an_observe_that_cannot_be_followed_at_all_still_runs():
    rule = Observed(5, {"mean": lambda x, u, on: np.array([row.mean() for row in x])})
    assert rule.rehearse() == []
    assert np.isfinite(simulate(rule, 3, 4, seed=1)["mean"]).all()


RULE = """
import numpy as np
from swarm_core import AgentRule, simulate

class Walk(AgentRule):
    dt, radius, box = 1.0, 1.0, 9.0
    def initial(self, n, rng): return {"x": np.zeros((n, 30))}
    def pair(self, me, other, gap): return 1
    def update(self, me, sums, rng): return {"x": me.x + sums / 29 + 0.125}
    def observe(self, state): return {"x": state["x"].mean(axis=1)}
"""


def test_a_file_that_was_edited_after_its_import_is_refused(tmp_path):
    (file := tmp_path / "walk.py").write_text(RULE)
    exec(compile(RULE, file, "exec"), names := {"__name__": "walk"})
    file.write_text(RULE.replace("0.125", "0.12501"))
    with pytest.raises(InputError, match="has changed since it was imported"):
        simulate(names["Walk"](), 1, 1)


@pytest.mark.slow
def test_a_second_process_finds_the_code_in_the_cache(tmp_path):
    (file := tmp_path / "walk.py").write_text(RULE + "print(simulate(Walk(), 1, 1).x.item())")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DEBUG_CACHE": "1"}
    first, second = (
        subprocess.check_output([sys.executable, file], env=environment, text=True) for _ in "12"
    )
    assert "data saved" in first and "data saved" not in second
    assert second.splitlines()[-1] == "1.125"


@pytest.mark.slow
def test_rules_run_on_a_processor_with_no_wide_vectors(tmp_path):
    plain = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    chosen = "lattice or whoever or double_precision or every_neighbour"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        chosen,
    ]
    subprocess.run(command, env=os.environ | plain, check=True)
