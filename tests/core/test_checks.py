import numpy as np
import pytest

import swarm_core
from support import OrnsteinUhlenbeck
from swarm_core.errors import InputError
from swarm_core.models.trial import check_model


def broken(**members):
    return type("Broken", (OrnsteinUhlenbeck,), members)()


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
    ],
)
def test_a_mistake_is_named(members, message):
    with pytest.raises(InputError, match=message):
        check_model(broken(**members))


@pytest.mark.parametrize("name", ["StickSlip", "DoubleWell", "TwoChoice", "InformedLeaders"])
def test_the_built_in_models_keep_to_the_same_interface(name):
    assert check_model(getattr(swarm_core, name)()) is None
