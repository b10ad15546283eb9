import numpy as np
import pytest

import swarm_core
from support import OrnsteinUhlenbeck
from swarm_core.errors import InputError
from swarm_core.models.trial import check_model


def broken(**members):
    return type("Broken", (OrnsteinUhlenbeck,), members)()


def fused(steps):
    """An `advance` that takes `steps(at)` steps before each record."""

    def advance(self, state, at, record, rng):
        rows = []
        for count in steps(at):
            for _ in range(count):
                state = self.step(state, rng)
            rows.append(state["x"])
        return state, {name: np.array(rows) for name in record}

    return {"advance": advance}


def own_seeds(self, state, rng):
    kicks = [np.random.default_rng(seed).normal() for seed in state["seed"]]
    return {"x": 0.9 * state["x"] + kicks, "seed": state["seed"] + 1}


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"step": None}, "needs a method named step"),
        ({"initial": lambda self, n, rng: np.zeros(n)}, "must return a dict"),
        ({"initial": lambda self, n, rng: {"x": np.zeros((3, n))}}, r"shape \(3, 7\)"),
        ({"initial": lambda self, n, rng: {"x": [0.0] * n}}, "not a numeric array"),
        ({"step": lambda self, state, rng: None}, "step must return a dict"),
        ({"step": lambda self, state, rng: {"y": state["x"]}}, "keep the state's shapes"),
        ({"step": lambda self, state, rng: {"x": state["x"] + np.nan}}, "NaN"),
        ({"step": lambda self, state, rng: state}, "one result from two seeds"),
        ({"observe": lambda self, state: {"x": state["x"].mean()}}, r"observe gave 'x' the shape"),
        ({"observe": lambda self, s: {"x": s["x"] - s["x"].mean()}}, "mixes replicas"),
        ({"features": lambda self, state: state["x"]}, r"\(replica, feature\)"),
        ({"lift": lambda self, q, n, rng: {"x": np.zeros((n, 2))}}, "lift must give"),
        (
            {"step": lambda self, s, rng: {"x": np.random.default_rng().random(len(s["x"]))}},
            "two results from one seed",
        ),
        (
            {"step": lambda self, state, rng: {"x": state["x"] + rng.normal()}},
            "same random numbers",
        ),
        (fused(np.ones_like), "advance ignores at"),
        (fused(lambda at: [10] * len(at)), "advance ignores at"),
        (fused(lambda at: [at[-1]]), r"the shape \(1, 256\), not \(3, 256\)"),
        (fused(lambda at: [1] * (len(at) - 1) + [at[-1] - len(at) + 1]), "advance ignores at"),
        (fused(lambda at: at), "advance ignores at"),
        (
            {
                "initial": lambda self, n, rng: {"x": np.zeros(n), "seed": rng.integers(0, 1e9, n)},
                "step": own_seeds,
            },
            "never draws from the rng",
        ),
        (
            {
                "initial": lambda self, n, rng: {"x": rng.random(n)},
                "step": lambda self, state, rng: {"x": 3.9 * state["x"] * (1 - state["x"])},
            },
            "even a chaotic one",
        ),
        ({"periods": 6.28}, "must be a dict"),
        ({"periods": {"heading": 6.28}}, "names 'heading', but it observes x"),
        ({"periods": {"x": -1}}, r"periods\['x'\]"),
    ],
)
def test_a_mistake_is_named(members, message):
    with pytest.raises(InputError, match=message):
        check_model(broken(**members))


def test_a_sound_advance_passes():
    assert (
        check_model(broken(periods={"x": 360}, **fused(lambda at: np.diff(at, prepend=0)))) is None
    )


@pytest.mark.parametrize("name", ["StickSlip", "DoubleWell", "TwoChoice", "InformedLeaders"])
def test_the_built_in_models_keep_to_the_same_interface(name):
    assert check_model(getattr(swarm_core, name)()) is None
