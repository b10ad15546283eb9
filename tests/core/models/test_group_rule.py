import copy
import doctest
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numba
import numpy as np
import pytest
from scipy import stats

from commands import swarm_flows
from swarm_core import GroupRule, InputError, SwarmError, analyse, simulate
from swarm_core.models.groups import kernel, rule
from swarm_core.models.trial import check_model

PAGE = (Path(__file__).parents[3] / "docs" / "group-rules.md").read_text()
TEMPLATE = """import numpy as np
from swarm_core import GroupRule
class Toy(GroupRule):
    dt, weights, table = 1.0, np.ones(3), {{}}
    def initial(self, n, rng):
        return {{"x": np.zeros((n, 3))}}
    def observe(self, state):
        return {{"x": state["x"][:, 0]}}
    def update(self, group, rng):
        {}
{}
"""


def executed(text, **names):
    """As in a notebook or on a worker, there is no file to read and no module to import."""
    names["__name__"] = "nowhere"
    exec(compile(text, "cell.py", "exec"), names)
    return names


def toy(body, rest="", **names):
    return executed(TEMPLATE.format(body, rest), **names)["Toy"]()


def first_step(model):
    return simulate(model, 1, 1, seed=0).x.item()


def plain(model):
    model = copy.copy(model)
    model.compiled = False
    return model


Flock = executed(re.search(r"# flock.py\n(.*?)```", PAGE, re.S)[1])["Flock"]


class FlockInNumpy:
    def __init__(self, flock):
        self.flock, self.dt = flock, flock.dt
        self.initial, self.observe = flock.initial, flock.observe

    def step(self, state, rng):
        flock, position = self.flock, np.stack([state["x"], state["y"]])
        gaps = (position[..., None] - position[:, :, None] + flock.box / 2) % flock.box
        nearest = np.argsort(np.hypot(*(gaps - flock.box / 2)), axis=2)[..., : flock.k + 1]
        headings = np.take_along_axis((state["u"] + 1j * state["v"])[:, None], nearest, axis=2)
        angle = np.angle(headings.sum(axis=2)) + rng.normal(0, flock.noise, state["x"].shape)
        heading = np.stack([np.cos(angle), np.sin(angle)])
        x, y = (position + flock.speed * heading) % flock.box
        return {"x": x, "y": y, "u": heading[0], "v": heading[1]}


class Arrivals(GroupRule):
    """Agents arrive at a steady rate, and each leaves at its own. From none, counts are Poisson."""

    dt, leaving = 0.25, 1.0

    def __init__(self, mean=8.0):
        self.mean = mean

    @property
    def arriving(self):
        return self.mean * self.leaving

    def initial(self, n, rng):
        return {"count": np.zeros(n, int)}

    def update(self, group, rng):
        time = 0.0
        while True:
            rate = self.arriving + self.leaving * group.count
            time += rng.exponential(1 / rate)
            if time > self.dt:
                return
            group.count += 1 if rng.random() * rate < self.arriving else -1

    def observe(self, state):
        return {"count": state["count"]}


class Draws(GroupRule):
    dt, spans = 1.0, np.array([1, 7, 2**31 + 5, 2**32, 2**40])

    def initial(self, n, rng):
        return {"draws": np.zeros((n, 7)), "whole": np.zeros((n, len(self.spans)), int)}

    def update(self, group, rng):
        out = group.draws
        out[0], out[1], out[2] = rng.random(), rng.uniform(-1, 3), rng.normal(2, scale=3.0)
        out[3], out[4], out[5] = rng.exponential(0.5), rng.normal(), rng.integers(6)
        for k, span in enumerate(self.spans):
            group.whole[k] = rng.integers(-3, span - 3)

    def observe(self, state):
        return {str(k): column for k, column in enumerate(np.hstack([*state.values()]).T)}


@pytest.mark.parametrize(("n_agents", "k"), [(20, 4), (7, 6), (33, 1)])
def test_the_flock_steps_as_in_numpy(n_agents, k):
    flock, rng = Flock(n_agents, k, noise=0.0), np.random.default_rng(1)
    state = flock.initial(5, rng)
    for _ in range(20):
        after, expected = flock.step(state, rng), FlockInNumpy(flock).step(state, rng)
        for name in state:
            np.testing.assert_allclose(after[name], expected[name], atol=1e-11)
        state = after


def test_the_noisy_flock_has_the_statistics_of_numpy():
    ours, theirs = (
        simulate(model, 200, 60, seed=2).polarisation.mean("time")
        for model in (Flock(12), FlockInNumpy(Flock(12)))
    )
    assert stats.ttest_ind(ours, theirs).pvalue > 1e-3
    assert stats.ks_2samp(ours, theirs).pvalue > 1e-3


def test_events_follow_exact_theory():
    run = simulate(Arrivals(), 40_000, 12, every=4, seed=3)
    for time, counts in zip(run.time.values, run["count"].values.T, strict=True):
        exact = stats.poisson(8 * (1 - np.exp(-time)))
        expected = np.append(exact.pmf(np.arange(14)), exact.sf(13)) * len(counts)
        assert stats.chisquare(np.bincount(counts.clip(0, 14).astype(int)), expected).pvalue > 1e-3


def test_the_generator_has_the_right_distributions():
    run = simulate(Draws(), 500, 400, seed=4)
    laws = stats.uniform(), stats.uniform(-1, 4), stats.norm(2, 3), stats.expon(0, 0.5)
    for k, law in enumerate(laws):
        assert stats.kstest(run[str(k)].values.ravel(), law.cdf).pvalue > 1e-3
    assert stats.chisquare(np.bincount(run["5"].values.ravel().astype(int))).pvalue > 1e-3
    normal = run["4"].values
    for products in normal[1:] * normal[:-1], normal[:, 1:] * normal[:, :-1]:
        assert abs(products.mean()) < 4 / products.size**0.5


@pytest.mark.parametrize("model", [Draws(), Arrivals(), Flock(6, 2)], ids=type)
def test_plain_python_gives_the_same_run(model):
    """Its generator is NumPy's own."""
    compiled, expected = (simulate(each, 30, 15, seed=5) for each in (model, plain(model)))
    np.testing.assert_allclose(compiled.to_array(), expected.to_array(), rtol=1e-14, atol=1e-10)


@pytest.mark.parametrize("frame_bytes", [1, 8 * 7, 8 * 100])
def test_observing_changes_no_trajectory(frame_bytes, monkeypatch):
    whole = simulate(Arrivals(), 23, 60, burn_in=5, seed=6)["count"]
    monkeypatch.setattr(rule, "FRAME_BYTES", frame_bytes)
    for every in 1, 7, 60:
        sparse = simulate(Arrivals(), 23, 60, burn_in=5, every=every, seed=6)["count"]
        np.testing.assert_array_equal(sparse, whole[:, every - 1 :: every])
    state, at = Arrivals().initial(23, None), np.array([2, 9])
    ends = [Arrivals().advance(state, at, r, np.random.default_rng(1))[0] for r in ([], ["count"])]
    np.testing.assert_array_equal(ends[0]["count"], ends[1]["count"])


def test_a_rule_is_an_ordinary_model():
    check_model(Flock())
    check_model(model := Arrivals())
    run = simulate(model, 4, 9, seed=7)
    for twin in pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert simulate(twin, 4, 9, seed=7).equals(run)


def test_fields_of_any_shape_and_type():
    class Shapes(GroupRule):
        sides, mode = (2, 3), None

        def update(self, group, rng):
            group.on = not group.on
            group.grid[1, 2] += self.sides[1]
            group.a += 1.0
            if self.mode is None:
                group.b = group.a * 2

    shared = np.zeros((4, 2)).T
    state = {"on": np.zeros(2, bool), "grid": np.zeros((2, 2, 3), "f4"), "a": shared, "b": shared}
    for model in Shapes(), plain(Shapes()):
        end, _ = model.advance(state, np.array([3]), [], np.random.default_rng(0))
        assert [values.sum() for values in end.values()] == [2, 18, 24, 48]
        assert end["grid"].dtype == np.float32


def test_a_sweep_compiles_once_and_sees_each_change():
    model = Arrivals()
    simulate(model, 1, 1), simulate(Flock(), 1, 1)
    before = len(kernel._kernels)
    simulate(Flock(n_agents=9, k=2, noise=0.1), 3, 2)
    model.mean = 300.0
    assert simulate(model, 1, 40, seed=8)["count"][0, -1] == pytest.approx(300, abs=70)
    assert len(kernel._kernels) == before


def test_no_change_to_a_helper_or_a_global_goes_unseen():
    helpers, offsets = ModuleType("helpers"), np.zeros(1)
    exec("RATE = 2\ndef scaled(x): return RATE * x", vars(helpers))
    model = toy("group.x[0] = helpers.scaled(self.one()) + OFFSETS[0]", OFFSETS=offsets)
    model.update.__globals__["helpers"] = helpers

    def returning(value):
        return lambda: value

    model.one = returning(1)
    assert first_step(model) == 2
    helpers.RATE = 3
    assert first_step(model) == 3
    offsets += 10
    assert first_step(model) == 13
    model.one = returning(2)
    assert first_step(model) == 16
    exec("def scaled(x): return RATE - x", vars(helpers))
    assert first_step(model) == 11


@pytest.mark.parametrize(
    ("body", "rest", "message"),
    [
        ("group.y[0] = 1", "", "line 10: .*Unknown attribute 'y' of type group"),
        ("rng.poisson(1)", "", "line 10: .*'poisson'"),
        ("self.table[1]", "", "line 10: .*'table' of type self, which offers"),
        ("self.weights[0] = 1", "", "line 10: .*readonly"),
        ("self.dt += 1", "", "line 10: self.dt cannot change"),
        ("group.x = 0", "", r"line 10: write group.x\[:\]"),
        ("group.x.flat[9] = 1", "", "line 10: use .ravel"),
        ("f(lambda: 1)", "def f(g): g()", "line 11: a function that is passed"),
        ("f(1)", "def f(x):\n    x += 1\n    open('f')", "line 13: .*'open'"),
        ("self.f(1)", "    def f(self, x):\n        return x.y", "line 12: .*'y'"),
        ("f(1)", "def f(x): return f(x)", "line 11: .*may not call itself"),
    ],
)
def test_what_cannot_be_compiled_gets_one_message_with_its_line(body, rest, message):
    with pytest.raises(InputError, match=f"^cell.py, {message}") as caught:
        first_step(toy(body, rest))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("group.x[3] = 1", IndexError),
        ("group.x[0] = self.weights[-4]", IndexError),
        ("put(group.x, 3)", IndexError),
        ("rng.integers(2, 2)", ValueError),
        ("rng.normal(0, -1)", ValueError),
        ("group.x = np.ones(4)", ValueError),
    ],
)
def test_a_mistake_at_run_time_raises(body, error):
    def put(values, k):
        values[k] = 1

    with pytest.raises(SwarmError, match=f"cell.py, in Toy.update: {error.__name__}"):
        first_step(toy(body, put=numba.njit(put)))
    with pytest.raises(error):
        first_step(plain(toy(body, put=put)))


def test_a_misused_rule_is_refused():
    rng = np.random.default_rng(0)
    for model in toy("return 1"), plain(toy("return 1")):
        with pytest.raises(InputError, match="return nothing"):
            first_step(model)
    with pytest.raises(InputError, match=r"needs a method update\(self, group, rng\)"):
        GroupRule().step({"x": np.zeros(2)}, rng)
    with pytest.raises(InputError, match="replicas come first"):
        Arrivals().step({"count": np.zeros(3, int), "other": np.zeros(2)}, rng)
    with pytest.raises(InputError, match="whose type is object"):
        Arrivals().step({"count": np.zeros(3, object)}, rng)
    with pytest.raises(InputError, match="choose from count"):
        Arrivals().advance({"count": np.zeros(3, int)}, np.array([1]), ["q"], rng)


def test_the_docstring_example():
    assert doctest.testmod(rule).failed == 0


@pytest.mark.slow
def test_processes_share_the_cache_until_a_helper_is_edited(tmp_path):
    report = """
from swarm_core import simulate
from swarm_core.models.groups.kernel import _kernels
import helper
print(simulate(Toy(), 1, 1).x.item(), sum(len(k.stats.cache_hits) for k in _kernels.values()))
"""
    command = [sys.executable, "-Bc", TEMPLATE.format("group.x[0] = helper.value()", report)]
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def values_and_hits(value, processes=1):
        (tmp_path / "helper.py").write_text(f"def value(): return {value}")
        started = [
            subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE)
            for _ in range(processes)
        ]
        return [tuple(map(float, process.communicate()[0].split())) for process in started]

    assert [value for value, _ in values_and_hits(1, processes=3)] == [1, 1, 1]
    assert values_and_hits(1) == [(1, 1)]
    assert values_and_hits(2) == [(2, 0)]


@pytest.mark.slow
def test_the_analysis_finds_the_exact_mean_and_relaxation_time():
    result = analyse(Arrivals(30.0), seed=1, walkers=64, steps=200, bursts=256)
    for name, exact in {"q_mean": 30, "relaxation_time": 1}.items():
        assert abs(result[name] - exact) < 4 * result[f"{name}_stderr"] < 0.15 * exact


@pytest.mark.slow
def test_the_command_line_names_the_line_that_cannot_be_compiled(tmp_path):
    (tmp_path / "toy.py").write_text(TEMPLATE.format("group.y += 1", ""))
    (tmp_path / "toy.toml").write_text('[model]\nname = "toy.py:Toy"\n')
    refusal = swarm_flows("run", "toy.toml", cwd=tmp_path, check=False).stderr
    assert "toy.py, line 10: numba cannot compile this: Unknown attribute 'y'" in refusal
    assert "Traceback" not in refusal
