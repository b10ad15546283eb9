import doctest
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swarm_core import InputError, StickSlip, simulate
from swarm_core.sampling import simulation


@dataclass
class Walk:
    """A user's model in plain NumPy, with nothing optional."""

    dt: float = 0.5

    def initial(self, n, rng):
        return {"x": np.zeros(n), "steps": np.zeros(n, int)}

    def step(self, state, rng):
        return {"x": state["x"] + rng.standard_normal(len(state["x"])), "steps": state["steps"] + 1}

    def observe(self, state):
        return dict(state)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(steps=st.integers(1, 200), burn_in=st.integers(0, 140), data=st.data())
def test_the_right_steps_are_recorded(steps, burn_in, data):
    every = data.draw(st.integers(1, steps))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulation, "WORK_A_CALL", 1)  # so that these short runs take several calls
        run = simulate(Walk(), 2, steps, burn_in, every, seed=0)
    taken = np.arange(every, steps + 1, every)
    np.testing.assert_array_equal(run.steps, [burn_in + taken] * 2)
    np.testing.assert_array_equal(run.time, taken * 0.5)


@pytest.mark.parametrize("model", [Walk(), StickSlip()])
def test_one_seed_gives_one_trajectory_whatever_is_recorded(model):
    full = simulate(model, 3000, 200, burn_in=30, seed=1)
    name = next(iter(full))
    sparse = simulate(model, 3000, 200, burn_in=30, every=7, seed=1, record=name)
    assert list(sparse) == [name]
    assert sparse[name].identical(full[name][:, 6::7])
    assert not full.equals(simulate(model, 3000, 200, burn_in=30, seed=2))


@pytest.mark.parametrize("model", [Walk(), StickSlip()])
def test_everything_is_labelled(model):
    run = simulate(model, replicas=2, steps=3)
    assert all(values.dims == ("replica", "time") for values in run.values())
    assert all(set(values.attrs) == {"long_name", "units"} for values in run.variables.values())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": StickSlip}, "model"),
        ({"model": "stick_slip"}, "model"),
        ({"replicas": 0}, "replicas"),
        ({"steps": 2.5}, "steps"),
        ({"burn_in": -1}, "burn_in"),
        ({"every": 11}, "every"),
        ({"seed": -1}, "seed"),
        ({"seed": "one"}, "seed"),
        ({"record": ["R", "r"]}, "record must name some of R, centroid"),
        ({"record": []}, "record"),
        ({"record": 3}, "record"),
        ({"replicas": 10**6, "steps": 10**9}, "memory"),
        ({"model": StickSlip(n_agents=10**5), "replicas": 10**9}, "memory"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**{"model": StickSlip(), "replicas": 2, "steps": 10} | arguments)


def test_the_docstring_runs():
    assert doctest.testmod(simulation) == (0, 2)
