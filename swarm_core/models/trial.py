"""A quick trial of a model, to catch its mistakes before any cluster starts."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from swarm_core.arguments import number
from swarm_core.errors import InputError
from swarm_core.models.protocol import (
    Model,
    Records,
    State,
    advance,
    features,
    rehearse,
    replicas,
    take,
)

# Odd counts, which no number of agents is likely to equal twice over.
TRIAL_SIZES = (7, 11)
TRIAL_STEPS, TRIAL_COPIES, PATIENT_STEPS = 20, 64, 1_000


def check_model(model: Model) -> None:
    """Raise an InputError that names the mistake, if the model breaks the protocol."""
    name = type(model).__name__
    for method in ("initial", "step", "observe"):
        if not callable(getattr(model, method, None)):
            raise InputError(f"{name} needs a method named {method}")
    number(f"{name}.dt", getattr(model, "dt", None), 1e-30, 1e30)
    _trial(model, TRIAL_SIZES[0], seed=0)
    rehearse(model)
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
    _check_periods(model, model.observe(once))
    _check_copies_part(model, once)
    if hasattr(model, "advance"):
        _check_advance(model, once)


def check_observing(model: Model, state: State) -> None:
    """Raise an InputError unless each observable is one number for each replica, and its own."""
    source, few = f"{type(model).__name__}.observe", np.arange(min(replicas(state), 3))
    whole, part = model.observe(state), model.observe(take(state, few))
    for key, values in whole.items():
        values = np.asarray(values)
        if (shape := values.shape) != (replicas(state),):
            raise InputError(f"{source} gave {key!r} the shape {shape}, not ({replicas(state)},)")
        scale = np.abs(values[np.isfinite(values)].astype(float)).max(initial=0)
        if not np.allclose(values[few], part[key], 1e-4, 1e-6 * scale, equal_nan=True):
            raise InputError(f"{source} mixes replicas in {key!r}; reduce over other axes only")


def _check_periods(model: Model, observed: Records) -> None:
    name, periods = type(model).__name__, getattr(model, "periods", {})
    if not isinstance(periods, Mapping):
        raise InputError(f'{name}.periods must be a dict such as {{"heading": 2 * pi}}')
    for key, period in periods.items():
        if key not in observed:
            raise InputError(f"{name}.periods names {key!r}, but it observes {', '.join(observed)}")
        number(f"{name}.periods[{key!r}]", period, 1e-30, 1e30)


def _check_copies_part(model: Model, state: State) -> None:
    """The weighted ensemble splits walkers, which gains nothing unless their copies then differ."""
    name, first = type(model).__name__, np.zeros(TRIAL_COPIES, dtype=int)
    rngs = [np.random.default_rng(seed) for seed in (3, 4)]
    unused = rngs[0].bit_generator.state
    at = np.array([TRIAL_STEPS])
    one, two = (advance(model, take(state, first), at, [], rng)[0] for rng in rngs)
    if _same(one, take(one, first)) and not _same(one, two):
        raise InputError(
            f"{name}.step gives every replica the same random numbers; draw one for each, as in "
            "rng.normal(size=n)"
        )
    if _same(one, two) and rngs[0].bit_generator.state == unused:
        # A model may draw only now and then, as when it keeps the time of its next event.
        advance(model, one, np.array([PATIENT_STEPS]), [], rngs[0])
        if rngs[0].bit_generator.state == unused:
            raise InputError(
                f"{name}.step never draws from the rng that it is given, so copies of a replica "
                "never part. Draw from it, not from a seed kept in the state. A deterministic "
                "model, even a chaotic one, has the same trouble: add a little noise"
            )


def _check_advance(model: Model, state: State) -> None:
    """From one seed, runs that were asked for different steps must not come out the same."""
    name, keys = type(model).__name__, list(model.observe(state))
    rows = np.arange(4 * TRIAL_COPIES) % replicas(state)

    def run(*at: int) -> tuple[State, Records]:
        return advance(model, take(state, rows), np.array(at), keys, np.random.default_rng(5))

    end, records = run(1, 2, 3)
    contract = "it must take at[-1] steps in all, and record after each of the step counts in at"
    for key, last in model.observe(end).items():
        if (shape := np.shape(records.get(key, ()))) != (3, len(rows)):
            raise InputError(
                f"{name}.advance gave {key!r} the shape {shape}, not {(3, len(rows))}: {contract}"
            )
        if not np.allclose(records[key][-1], last, rtol=1e-4, atol=1e-4 * np.abs(last).max()):
            raise InputError(f"{name}.advance did not record {key!r} at its last step: {contract}")
    # A model that seldom moves could come out the same by chance.
    if max(np.count_nonzero(by[-1] != by[-2]) for by in records.values()) < TRIAL_COPIES / 2:
        return
    longer, records = run(1, 2, 9)
    if _same(end, longer) or _same(end, run(1 + 2 + 3)[0]) or _same(records, run(7, 8, 9)[1]):
        raise InputError(f"{name}.advance ignores at: {contract}")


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
    whole = _observed(model, state, n)
    check_observing(model, state)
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
