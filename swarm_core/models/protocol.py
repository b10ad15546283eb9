"""What a model must offer, and the one way that everything else runs it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Protocol

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.meter import current_listener

State = dict[str, Array]
Records = dict[str, Array]


class Model(Protocol):
    """A class whose keyword arguments are its parameters. Every array has the replica first.

    A model may add:

    - ``labels``: ``{observable: (long name, units)}``.
    - ``periods``: ``{observable: period}`` for those that are angles.
    - ``features(state)``: a (replica, feature) array for the diffusion map.
    - ``lift(q, n, rng)``: n states near q, to seed a bin directly.
    - ``agents(state)``: ``position`` and ``heading`` (replica, agent, axis) and ``informed``
      (replica, agent), for drawing sample configurations.
    - ``advance(state, at, record, rng)``: many steps fused, with the contract of `advance`.
    """

    @property
    def dt(self) -> float: ...

    def initial(self, n: int, rng: np.random.Generator) -> State: ...

    def step(self, state: State, rng: np.random.Generator) -> State: ...

    def observe(self, state: State) -> Records: ...


def advance(
    model: Model, state: State, at: Array, record: Sequence[str], rng: np.random.Generator
) -> tuple[State, Records]:
    """Take ``at[-1]`` steps, and observe after each of the rising step counts in ``at`` (all > 0).

    Returns the final state and a float64 (len(at), replica) array for each name in ``record``.
    The arrays of the given state may be overwritten.
    """
    count, stepped = replicas(state), current_listener()
    if fused := getattr(model, "advance", None):
        result: tuple[State, Records] = fused(state, at, record, rng)
        stepped(count * int(at[-1]))
        return result

    def step(state: State) -> State:
        state = model.step(state, rng)
        stepped(count)
        return state

    return advance_stepwise(step, model.observe, state, at, record)


def require_observables(names: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first of `names` that is not among the `known` observables."""
    for name in names:
        if name not in known:
            raise InputError(f"no observable {name!r}; choose from {', '.join(known)}")


def advance_stepwise(
    step: Callable[[State], State],
    observe: Callable[[State], Records],
    state: State,
    at: Array,
    record: Sequence[str],
) -> tuple[State, Records]:
    """As `advance`, from the functions for one step and one look."""
    records = {name: np.empty((len(at), replicas(state))) for name in record}
    for row, steps in enumerate(np.diff(at, prepend=0)):
        for _ in range(steps):
            state = step(state)
        observed = observe(state) if record else {}
        require_observables(record, observed)
        for name in record:
            records[name][row] = observed[name]
    return state, records


def rehearse(model: Model) -> None:
    """Before a run, for a model that checks its own compiled form."""
    getattr(model, "rehearse", lambda: None)()


def replicas(state: State) -> int:
    return len(next(iter(state.values())))


def take(state: State, rows: Array) -> State:
    """Copies of the chosen replicas."""
    return {name: values.take(rows, axis=0) for name, values in state.items()}


def join(states: Sequence[State]) -> State:
    return {name: np.concatenate([state[name] for state in states]) for name in states[0]}


def label(model: Model, observable: str) -> tuple[str, str]:
    """The long name and units of an observable."""
    labels: dict[str, tuple[str, str]] = getattr(model, "labels", {})
    return labels.get(observable, (observable, "1"))


def period(model: Model, observable: str) -> float | None:
    """The period of an observable that the model declares to be an angle."""
    periods: dict[str, float] = getattr(model, "periods", {})
    return float(periods[observable]) if observable in periods else None


def features(model: Model, state: State) -> Array:
    return np.asarray(model.features(state))  # type: ignore[attr-defined]
