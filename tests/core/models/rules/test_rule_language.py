"""What a rule may say, judged by running the same rule as plain Python."""

import functools
import linecache
import math
import random
from math import sin
from typing import NamedTuple

import numba
import numpy as np
import pytest
from scipy import special, stats

from still_rule import Still, with_update
from swarm_core import simulate
from swarm_core.models.protocol import take
from swarm_core.models.rules.compiled import CompiledRule


def plain_and_compiled(rule, replicas=20):
    rng = np.random.default_rng(0)
    state = rule.initial(replicas, rng)
    compiled = rule.step(state, rng)
    rule.compiled = False
    return rule.step(state, rng), compiled


def assert_runs_as_python(rule, replicas=20):
    plain, compiled = plain_and_compiled(rule, replicas)
    for name, values in plain.items():
        assert compiled[name].dtype == values.dtype
        np.testing.assert_allclose(compiled[name], values, 1e-5, 1e-5, err_msg=name)


class Pair(NamedTuple):
    low: float
    high: float


@numba.njit
def jitted(x):
    return x if x > 0 else -2 * x


def ordered(a, b, *, margin=0.0):
    if a > b + margin:
        a, b = b, a
    return Pair(a, b)


def push(values, value):
    if value < 0:
        return
    values[0] += value


def early_returns(self, me, sums, rng):
    if me.a > 1:
        return {"a": 0}
    if me.a < -1:
        if me.bold:
            return None
        return {"b": me.a}
    return {"c": 1, "bold": not me.bold}


def logic(self, me, sums, rng):
    inside = -0.5 < me.a <= me.b or (me.kind in (0, 2) and not me.c > 0)
    return {"a": inside * 3 + (me.kind or me.b), "bold": inside, "c": me.bold is True and me.c}


def loops(self, me, sums, rng):
    total, turns = 0, 0
    for k, value in enumerate([me.a, me.b, me.c, 7]):
        if k == 3:
            break
        if value < 0:
            continue
        total += k * value
    while turns < 3:
        turns += 1
        total **= 0.5
    return {"a": total, "b": max(abs(x) for x in (me.a, me.b)), "c": sum(map(sin, (me.a, me.b)))}


def containers(self, me, sums, rng):
    changes, values = {}, [me.a, me.b]
    if me.c > 0:
        changes["c"] = 2
        values[1] = 5
    push(values, me.b)
    changes["a"], changes["b"] = values
    return changes


class Steps:
    def __init__(self, first):
        self.taken = [first]

    def __abs__(self):
        return sum(step**2 for step in self.taken) % 3


def objects(self, me, sums, rng):
    steps = Steps(me.a)
    if me.b > 0:
        steps.taken[0] = me.c
    return {"a": abs(steps)}


def helpers(self, me, sums, rng):
    def shifted(x):
        if x > scale:
            return x - scale
        return x

    scale, twice = me.c, lambda x: 2 * x if x < 0 else math.cos(x)
    pair = functools.partial(ordered, margin=0.1)(me.a, me.b)
    return {"a": shifted(pair.low), "b": twice(pair.high), "c": jitted(me.c)}


def tables(self, me, sums, rng):
    speeds, reach = np.array([[1, 2, 3], [4, 5, 6], [7, 8, 9.5]]), {0: 0.1, 1: 0.2, 2: 0.7}
    kind = (me.kind + me.index) % 3
    return {"a": speeds[me.kind, kind], "b": reach[kind], "c": (4, 5, 6)[-1 - kind], "kind": kind}


def arithmetic(self, me, sums, rng):
    whole = round(me.a) + int(me.b) + me.c // 0.5 + np.float64(2) * me.bold
    return {"a": whole, "b": me.a % -0.7 + me.b**3 + 2**me.c, "c": (me.a - 9) ** -2}


@pytest.mark.parametrize(
    "update", [early_returns, logic, loops, containers, objects, helpers, tables, arithmetic]
)
def test_python_means_what_it_says(update):
    assert_runs_as_python(with_update(update))


def test_a_rule_may_build_on_another():
    class Base(Still):
        def update(self, me, sums, rng):
            return {"a": self.pull(me.a)}

        @staticmethod
        def pull(x):
            return math.tanh(x) if x > 0 else x

    class Derived(Base):
        def update(self, me, sums, rng):
            return super().update(me, sums, rng) | {"b": me.a}

    assert_runs_as_python(Derived())


def random_rule(seed):
    """Nested choices and early returns, in one to three dimensions, with some axes periodic."""
    draw = random.Random(seed)
    axes = "xyz"[: draw.randint(1, 3)]

    def number(names, depth=2):
        if not depth or draw.random() < 0.2:
            return draw.choice([*names, repr(round(draw.uniform(-2, 2), 2)), "0"])
        a, b = number(names, depth - 1), number(names, depth - 1)
        forms = "({} + {})|({} - {})|({} * {})|-min({}, {})|math.sin({} + {})|math.hypot({}, {})"
        choice = f"({a} if {test(names)} else {b})"
        return draw.choice([*(form.format(a, b) for form in forms.split("|")), choice])

    def test(names):
        return f"{draw.choice(names)} {draw.choice('<>')} {draw.uniform(-1, 1):.3f}"

    def block(names, result, indent, depth=2):
        lines = []
        for _ in range(draw.randint(1, 3)):
            if depth and draw.random() < 0.5:
                lines += [f"if {test(names)}:", *block(names, result, "    ", depth - 1)]
                lines += draw.choice([[], ["else:", *block(names, result, "    ", depth - 1)]])
            else:
                lines.append(f"{draw.choice('pq')} {draw.choice(['=', '+='])} {number(names)}")
        lines += [result] * (draw.random() < 0.3)
        return [indent + line for line in lines]

    seen = ["me.a", "other.a", "other.b", "p", "q"]
    seen += ["gap.r", *(f"gap.{axis}" for axis in axes)] * draw.randint(0, 1)
    own = ["me.a", "me.b", "sums[0]", "sums[1]", "p", "q"]
    changes = "return {'a': p, 'b': me.b + q, 'x': me.x + 5 * math.sin(p)}"
    lines = [
        "def pair(self, me, other, gap):\n    p, q = other.a, 0",
        *block(seen, "return q, 1", "    "),
        "    return p, q\ndef update(self, me, sums, rng):\n    p, q = sums",
        *block(own, "return {'a': q}", "    "),
        f"    {changes}\n",
    ]
    file, text, members = f"<rule {seed}>", "\n".join(lines), {"math": math}
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    exec(compile(text, file, "exec"), members)
    n_agents = draw.choice([2, 9, 30, 100, 500])
    sides = [draw.uniform(0.6, 1.6) * n_agents ** (1 / len(axes)) for _ in axes]

    def initial(self, n, rng):
        shape = n, n_agents
        position = {axis: rng.uniform(0, by, shape) for axis, by in zip(axes, sides, strict=True)}
        return position | {name: rng.normal(size=shape) for name in "ab"}

    periodic = draw.choice([0, 0.5, 1])
    box = [side if draw.random() < periodic else None for side in sides]
    rule = with_update(
        members["update"], pair=members["pair"], initial=initial, box=box, radius=1.3
    )
    return rule, draw.choice([1, 17]) if n_agents < 100 else 1


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 100), marks=pytest.mark.slow)], ids=str
)
def test_random_rules_run_as_python(seeds):
    for seed in seeds:
        rule, replicas = random_rule(seed)
        plain, compiled = plain_and_compiled(rule, replicas)
        for name, values in plain.items():
            error, side = compiled[name] - values, name == "x" and rule.box[0]
            error -= side * np.rint(error / side) if side else 0
            assert (abs(error) < 2e-4 * (1 + abs(plain["a"]) + abs(values))).all(), (seed, name)


WIDE, UNIT, POSITIVE = (
    np.linspace(-30, 30, 4001),
    np.linspace(-1, 1, 4001),
    np.logspace(-30, 30, 4001),
)
SMALL = np.logspace(-20, -1, 4001)
FUNCTIONS = {
    **dict.fromkeys(["sin", "cos", "atan", "tanh", "erf", "erfc"], (WIDE, 5e-7, 0)),
    **dict.fromkeys(["exp", "sinh", "cosh", "cbrt"], (WIDE, 0, 1e-6)),
    **dict.fromkeys(["floor", "ceil", "trunc", "fabs"], (WIDE, 0, 0)),
    **dict.fromkeys(["asin", "acos", "tan"], (UNIT, 5e-7, 0)),
    **dict.fromkeys(["log", "log2", "log10", "sqrt"], (POSITIVE, 2e-7, 3e-7)),
    **dict.fromkeys(["expm1", "log1p", "atanh"], (SMALL, 0, 5e-7)),
}


def test_functions_are_right_to_single_precision():
    def update(self, me, sums, rng):
        values = {name: getattr(math, name)(getattr(me, name)) for name in FUNCTIONS}
        return values | {"angle": math.atan2(me.sin, me.angle), "power": me.sqrt**me.asin}

    state = {name: by[0].astype(np.float32).astype(float) for name, by in FUNCTIONS.items()}
    state |= {"angle": np.random.default_rng(0).normal(0, 20, 4001), "power": UNIT}
    state = {name: values[:, None] for name, values in state.items()}
    after = with_update(update).step(state, np.random.default_rng(0))
    for name, (_, atol, rtol) in FUNCTIONS.items():
        expected = np.vectorize(getattr(math, name))(state[name])
        np.testing.assert_allclose(after[name], expected, rtol, atol, err_msg=name)
    np.testing.assert_allclose(after["angle"], np.arctan2(state["sin"], state["angle"]), atol=5e-7)
    np.testing.assert_allclose(after["power"], state["sqrt"] ** state["asin"], rtol=2e-5)


def test_each_draw_has_its_distribution_and_is_independent():
    def update(self, me, sums, rng):
        normal, whole = rng.normal(1, 2), rng.integers(2, 5)
        return {"a": rng.uniform(1, 3), "b": normal, "c": rng.exponential(2), "kind": whole} | {
            "bold": rng.random() < 1e-3
        }

    rule, rng = with_update(update), np.random.default_rng(0)
    first = rule.step(rule.initial(20_000, rng), rng)
    laws = {"a": stats.uniform(1, 2), "b": stats.norm(1, 2), "c": stats.expon(0, 2)}
    for name, law in laws.items():
        assert stats.kstest(first[name].ravel(), law.cdf).pvalue > 1e-3
    assert stats.chisquare(np.bincount(first["kind"].ravel())[2:]).pvalue > 1e-3
    assert stats.binomtest(first["bold"].sum(), first["bold"].size, 1e-3).pvalue > 1e-3
    # Across draws, agents, neighbouring lanes and blocks, and calls.
    table = np.hstack([first["a"], first["b"], first["c"], rule.step(first, rng)["b"]])
    table = np.hstack([np.roll(table, shift, axis=0) for shift in (0, 1, 8, 16)])
    correlation = np.corrcoef(table.T)[np.triu_indices(table.shape[1], 1)]
    assert abs(correlation).max() * 20_000**0.5 < -special.ndtri(1e-3 / len(correlation))


def test_a_rare_event_has_its_chance_however_it_is_written():
    def update(self, me, sums, rng):
        rate = 2e-8 * (me.kind < 9)
        return {
            "a": me.a + (rng.random() < 1 - math.exp(-rate)) + (rng.random() > math.exp(-rate)),
            "b": me.b + (rng.random() > 1 - rate) + (rng.random() > 1 - 2e-8),
            "c": me.c + (rng.exponential(1 / rate) < 1) + (1 - rng.random() < rate),
        }

    rule, rng = with_update(update), np.random.default_rng(0)
    start = rule.initial(16, rng)
    counts = []
    for bits in 41, 44, 2**31 - 42, 2**31 - 45:  # just within 2e-8 of each end, and just beyond
        compiled, state = CompiledRule(rule, start), take(start, np.arange(16))
        after, _ = compiled.advance(state, np.array([1]), [], rng, (bits, 0.0))
        counts.append([round((after[name] - start[name]).mean()) for name in "abc"])
    assert counts == [[1, 0, 0], [0, 0, 0], [1, 2, 2], [0, 0, 0]]


def test_sums_that_cancel_do_not_fail_the_trial():
    def initial(self, n, rng):
        x, y = np.repeat(np.indices((7, 7)).reshape(2, 1, -1) * 6 / 7, n, axis=1)
        return {"x": x, "y": y, "a": 0 * x}

    def pair(self, me, other, gap):
        return gap.x * (gap.r - 1.5)

    def update(self, me, force, rng):
        return {"a": force}

    rule = with_update(update, pair=pair, initial=initial, radius=1.5, box=6)
    assert abs(simulate(rule, 2, 2).a).max() < 1e-5
