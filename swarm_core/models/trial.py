"""A quick trial of a model, to catch its mistakes before any cluster starts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from swarm_core.arguments import number
from swarm_core.errors import InputError
from swarm_core.models.protocol import Model, Records, State, advance, features, take

# Odd counts, which no number of agents is likely to equal twice over.
TRIAL_SIZES = (7, 11)
TRIAL_STEPS, TRIAL_COPIES = 20, 64


def check_model(model: Model) -> None:
    name = type(model).__name__
    for method in ("initial", "step", "observe"):
        if not callable(getattr(model, method, None)):
            raise InputError(f"{name} needs a method named {method}")
    number(f"{name}.dt", getattr(model, "dt", None), 1e-30, 1e30)
    _trial(model, TRIAL_SIZES[0], seed=0)
    once, again, other = (_trial(model, TRIAL_SIZES[1], seed) for seed in (1, 1, 2))
    if not _same(once, again):
        raise InputError(
            f"{name} gave two results from one seed: draw every random number from the rng that "
            "it is given (not np.random), and keep all that changes in the state"
        )
    if _same(once, other):
        raise InputError(
            f"{name} gave one result from two seeds: draw from the rng that it is given"
        )
    first, at = np.zeros(TRIAL_COPIES, dtype=int), np.array([TRIAL_STEPS])
    one, two = (
        advance(model, take(once, first), at, [], np.random.default_rng(s))[0] for s in (3, 4)
    )
    if _same(one, take(one, first)) and not _same(one, two):
        raise InputError(
            f"{name}.step gives every replica the same random numbers; draw one for each, as in "
            "rng.normal(size=n)"
        )


def observables(model: Model) -> list[str]:
    return list(model.observe(model.initial(TRIAL_SIZES[0], np.random.default_rng(0))))


def feature_count(model: Model) -> int:
    return int(features(model, model.initial(TRIAL_SIZES[0], np.random.default_rng(0))).shape[1])


def state_layout(model: Model) -> np.dtype[Any]:
    """One replica's state as a record, after a step, which may widen a type."""
    rng = np.random.default_rng(0)
    state = model.initial(TRIAL_SIZES[0], rng)
    if not hasattr(model, "advance"):
        state = model.step(model.step(state, rng), rng)
    return np.dtype([(name, values.dtype, values.shape[1:]) for name, values in state.items()])


def _trial(model: Model, n: int, seed: int) -> State:
    name, rng = type(model).__name__, np.random.default_rng(seed)
    state = _checked(model.initial(n, rng), n, f"{name}.initial")
    shapes = {key: values.shape for key, values in state.items()}
    fused = hasattr(model, "advance")
    for _ in range(TRIAL_STEPS):
        _observed(model, state, n)
        source = f"{name}.{'advance' if fused else 'step'}"
        state = _checked(advance(model, state, np.array([1]), [], rng)[0], n, source)
        if (now := {key: values.shape for key, values in state.items()}) != shapes:
            raise InputError(f"{source} must keep the state's shapes, {shapes}, but gave {now}")
    whole, part = _observed(model, state, n), _observed(model, take(state, np.arange(3)), 3)
    for key in whole:
        if not np.allclose(
            whole[key][:3], part[key], rtol=1e-4, atol=1e-6 * np.abs(whole[key]).max()
        ):
            raise InputError(
                f"{name}.observe mixes replicas in {key!r}; reduce over other axes only"
            )
    if hasattr(model, "features"):
        table = _checked({"features": features(model, state)}, n, f"{name}.features")["features"]
        if table.ndim != 2:
            raise InputError(f"{name}.features must give (replica, feature), not {table.shape}")
    if lift := getattr(model, "lift", None):
        lifted = _checked(lift(float(next(iter(whole.values()))[0]), n, rng), n, f"{name}.lift")
        if {key: values.shape for key, values in lifted.items()} != shapes:
            raise InputError(f"{name}.lift must give a state with the shapes {shapes}")
    return state


def _observed(model: Model, state: State, n: int) -> Records:
    source = f"{type(model).__name__}.observe"
    observed = _checked(model.observe(state), n, source)
    for key, values in observed.items():
        if values.ndim != 1:
            raise InputError(f"{source} gave {key!r} the shape {values.shape}, not ({n},)")
    return observed


def _checked(arrays: Any, n: int, source: str) -> State:
    if not isinstance(arrays, Mapping) or not arrays or not all(isinstance(k, str) for k in arrays):
        raise InputError(
            f"{source} must return a dict of named arrays, not {type(arrays).__name__}"
        )
    for key, values in arrays.items():
        if not isinstance(values, np.ndarray | np.generic) or values.dtype.kind not in "biufc":
            raise InputError(
                f"{source} gave {key!r} as {type(values).__name__}, not a numeric array"
            )
        if values.shape[:1] != (n,):
            raise InputError(
                f"{source} gave {key!r} the shape {values.shape} for {n} replicas, which come first"
            )
        if not np.isfinite(values).all():
            raise InputError(f"{source} gave NaN or infinity in {key!r}")
    return dict(arrays)


def _same(one: State, other: State) -> bool:
    return all(np.array_equal(one[key], other[key]) for key in one)
