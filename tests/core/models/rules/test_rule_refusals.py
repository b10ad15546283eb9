"""What a rule may not say, and how the refusal names the cause."""

import math
import random

import numpy as np
import pytest
from scipy import special, stats

from still_rule import with_update
from swarm_core import InputError, simulate
from swarm_core.models.trial import check_model


def varying_count(self, me, sums, rng):
    for _ in range(me.kind):  # here
        pass


def varying_while(self, me, sums, rng):
    a = me.a
    while a > 1:  # here
        a -= 1


def varying_exit(self, me, sums, rng):
    for limit in 1, 2:
        if me.a > limit:  # here
            break


def assignment(self, me, sums, rng):
    me.a += 1  # here


def foreign_draw(self, me, sums, rng):
    return {"a": me.a + random.random()}  # here


def array(self, me, sums, rng):
    return {"a": np.linalg.norm(np.array([me.a, me.b]))}  # here


def changed_array(self, me, sums, rng):
    push = np.zeros(2)
    if me.a > 5:  # here
        push[0] = 1


def two_names(self, me, sums, rng):
    early, late = [0], [0]
    bucket = late if me.a > 5 else early
    bucket[0] += 1  # here


def used_up(self, me, sums, rng):
    values = iter([1, 2])
    if me.a > 5:  # here
        next(values)


def scipy_draw(self, me, sums, rng):
    return {"a": stats.bernoulli.rvs(1e-3)}  # here


def keyed(self, me, sums, rng):
    return {"a": max(me.a, me.b, key=abs)}  # here


def gamma(x):
    return math.gamma(x)  # here


def unknown_function(self, me, sums, rng):
    return {"a": gamma(me.a)}


def unknown_ufunc(self, me, sums, rng):
    return {"a": special.expit(me.a)}  # here


def misspelt(self, me, sums, rng):
    return {
        "a": me.aa,  # here
    }


def sorting(self, me, sums, rng):
    return {"a": sorted([me.a, me.b])[0]}  # here


def uneven(self, me, sums, rng):
    a, *_ = (1, 2) if me.bold else (1, 2, 3)  # here
    return {"a": a}


@pytest.mark.parametrize(
    ("update", "advice"),
    [
        (varying_count, "fixed range"),
        (varying_while, "fixed range"),
        (varying_exit, "fixed range"),
        (assignment, "return its new value"),
        (foreign_draw, "from the rng"),
        (array, "Use a tuple"),
        (changed_array, "Use a list"),
        (two_names, "another name"),
        (used_up, "Make that a list"),
        (scipy_draw, "from the rng"),
        (keyed, "with if and arithmetic"),
        (unknown_function, "those of math"),
        (unknown_ufunc, "those of math"),
        (misspelt, "no 'aa', only index, a, b"),
        (sorting, "min or max"),
        (uneven, "2 values and the other 3"),
    ],
)
def test_what_cannot_be_traced_is_named_with_its_line(update, advice):
    with pytest.raises(InputError, match=rf"^{__file__}, line \d+, `.* # here`: .*{advice}"):
        check_model(with_update(update))


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"update": lambda self, me, sums, rng: (me.a, me.b)}, "must return a dict"),
        ({"update": lambda self, me, sums, rng: {"d": 1}}, "'d', but initial gave only a, b"),
        ({"update": lambda self, me, sums, rng: {"a": (1, 2)}}, "must give 'a' a number"),
        ({"update": lambda self, me, sums, rng: {"kind": me.a}}, "make it float"),
        ({"update": lambda self, me, sums, rng: None}, "returns no changed field"),
        ({"pairs": lambda self, me, other, gap: 1}, "has pairs and no pair"),
        ({"observe": lambda self, state: {"q": state["a"].mean()}}, r"shape \(\), not \(2,\)"),
        ({"update": None}, "needs a method update"),
        ({"update": lambda self, me, rng: {}}, r"update\(self, me, sums, rng\)"),
        ({"pair": lambda self, me, other, gap: None}, "pair must return a number"),
        ({"pair": lambda self, me, other: 1}, r"pair\(self, me, other, gap\)"),
        ({"radius": 1}, "no position"),
        ({"initial": lambda self, n, rng: {"x": np.ones((n, 4, 2))}}, r"\(replica, agent\)"),
        ({"initial": lambda self, n, rng: {"x": np.ones((n, 4))}, "box": (1, 2)}, "2 sides"),
        ({"initial": lambda self, n, rng: {"x": np.ones((n, 4))}, "radius": -1}, "radius must"),
    ],
)
def test_a_rule_of_the_wrong_form_is_refused(members, cause):
    members = {"update": lambda self, me, sums, rng: {"a": 1}} | members
    with pytest.raises(InputError, match=cause):
        simulate(with_update(**members), 2, 1)


def test_the_trial_finds_a_rule_that_python_runs_otherwise():
    calls = iter(range(10**6))

    def update(self, me, sums, rng):
        return {"a": rng.normal() + next(calls)}

    for run in check_model, lambda rule: simulate(rule, 2, 1):
        with pytest.raises(InputError, match="gives 'a' other values when compiled"):
            run(with_update(update))
