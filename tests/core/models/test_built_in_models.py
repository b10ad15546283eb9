"""What every built-in model promises."""

import dataclasses
import pickle
import subprocess
import sys
from pkgutil import resolve_name

import numpy as np
import pytest

from swarm_core import (
    AgentRule,
    DoubleWell,
    InformedLeaders,
    InputError,
    Kolpas,
    Locusts,
    StickSlip,
    TwoChoice,
    Vicsek,
    Zonal,
)
from swarm_core.models import BUILT_IN
from swarm_core.models.protocol import advance, take

MODELS = {
    "stick-slip": StickSlip(),
    "large stick-slip": StickSlip(n_agents=60),
    "double well": DoubleWell(),
    "two-choice": TwoChoice(),
    "large two-choice": TwoChoice(n_agents=600),
    "leaders": InformedLeaders(n_agents=7, informed_share=0.3),
    "vicsek": Vicsek(n_agents=21),
    "large vicsek": Vicsek(n_agents=333),
    "locusts": Locusts(),
    "zonal": Zonal(n_agents=9, dimensions=3),
    "kolpas": Kolpas(n_agents=12, p_flip=0.3),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def run(model, at, record, replicas=11, seed=0):
    rng = np.random.default_rng(seed)
    return advance(model, model.initial(replicas, rng), np.array(at), record, rng)


@every_model
@pytest.mark.parametrize("replicas", [1, 8, 523])
def test_records_are_what_observe_sees(model, replicas):
    state, records = run(model, [3, 70], list(model.labels), replicas)
    observed = model.observe(state)
    assert list(observed) == list(model.labels)
    for name, values in records.items():
        assert (values.shape, values.dtype) == ((2, replicas), np.float64)
        # A rule's angles are in single precision.
        rtol, atol = (1e-5, 1e-6) if isinstance(model, AgentRule) else (1e-9, 1e-12)
        np.testing.assert_allclose(values[-1], observed[name], rtol, atol)
    if hasattr(model, "features"):
        features = model.features(state)
        assert features.ndim == 2 and len(features) == replicas and np.isfinite(features).all()


@every_model
def test_the_trajectory_depends_on_the_seed_and_not_on_what_is_recorded(model):
    name = next(iter(model.labels))
    full_state, full = run(model, np.arange(1, 101), list(model.labels)[::-1])
    sparse_state, sparse = run(model, [7, 32, 33, 100], [name])
    np.testing.assert_array_equal(sparse[name], full[name][[6, 31, 32, 99]])
    np.testing.assert_equal(sparse_state, full_state)
    np.testing.assert_equal(run(model, [100], [])[0], full_state)
    assert (run(model, [7, 32, 33, 100], [name], seed=1)[1][name] != sparse[name]).any()


@every_model
def test_copies_of_one_state_part_ways(model):
    rng, name = np.random.default_rng(0), next(iter(model.labels))
    copies = take(model.initial(1, rng), np.zeros(600, int))
    paths = advance(model, copies, np.arange(1, 31), [name], rng)[1][name]
    assert np.unique(paths, axis=1).shape[1] == 600


@every_model
def test_step_is_one_step_of_advance_and_keeps_its_input(model):
    state = model.initial(5, np.random.default_rng(0))
    kept = take(state, np.arange(5))
    stepped = model.step(state, np.random.default_rng(1))
    np.testing.assert_equal(state, kept)
    np.testing.assert_equal(stepped, model.advance(kept, [1], [], np.random.default_rng(1))[0])


@every_model
def test_states_may_be_read_only_strided_or_empty(model):
    state = model.initial(6, np.random.default_rng(0))
    for values in state.values():
        values.flags.writeable = False
    for rows in slice(None), slice(None, None, 2), slice(0):
        view = {name: values[rows] for name, values in state.items()}
        expected = model.step(view, np.random.default_rng(1))
        np.testing.assert_equal(model.advance(view, [1], [], np.random.default_rng(1))[0], expected)


@every_model
def test_bad_calls_are_refused(model):
    for at in [], [0], [2, 2], [3, 1]:
        with pytest.raises(InputError, match="rising"):
            run(model, at, [])
    with pytest.raises(InputError, match="no observable 'nothing'"):
        run(model, [1], ["nothing"])
    rng = np.random.default_rng(0)
    misshapen = {name: values[:, None] for name, values in model.initial(3, rng).items()}
    with pytest.raises(InputError, match="shape"):
        model.step(misshapen, rng)


@every_model
def test_a_used_model_travels_to_workers(model):
    expected = run(model, [5], [])[0]
    copy = pickle.loads(pickle.dumps(model))
    assert copy == model
    np.testing.assert_equal(run(copy, [5], [])[0], expected)


@pytest.mark.parametrize("address", BUILT_IN.values())
@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e6, 10**400, True, "1", None, [1], 1j])
def test_every_parameter_refuses_nonsense_by_name(address, bad):
    kind = resolve_name(address)
    for field in dataclasses.fields(kind):
        with pytest.raises(InputError, match=f"^{field.name} must"):
            kind(**{field.name: bad})


@pytest.mark.parametrize(
    ("kind", "parameters", "cause"),
    [
        (StickSlip, {"n_agents": 10.5}, "n_agents"),
        (StickSlip, {"n_agents": 1}, "n_agents"),
        (StickSlip, {"p_inf": 1.01}, "p_inf"),
        (StickSlip, {"dt": 0}, "dt"),
        (DoubleWell, {"dt": 0.01}, "dt = 0.01"),
        (TwoChoice, {"r1": 0}, "r1"),
        (TwoChoice, {"dt": 1e8}, "switches"),
        (InformedLeaders, {"rho": 0.5}, "rho"),
        (Zonal, {"r_orientation": 0.5}, "must not decrease"),
    ],
)
def test_impossible_values_are_refused(kind, parameters, cause):
    with pytest.raises(InputError, match=cause):
        kind(**parameters)


def test_numpy_numbers_and_whole_lengths_are_accepted():
    model = StickSlip(n_agents=np.int16(5), l_zoa=4, p_inf=np.float32(0.5))
    assert repr(model) == repr(StickSlip(n_agents=5, p_inf=0.5))


def test_making_a_model_imports_nothing_heavy():
    script = (
        "import sys, pkgutil; from swarm_core.models import BUILT_IN;"
        "[pkgutil.resolve_name(address)() for address in BUILT_IN.values()];"
        "print(*{'numba', 'scipy', 'xarray'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()
