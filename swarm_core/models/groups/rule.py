"""The base class of models that step one group at a time."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError, SwarmError
from swarm_core.models.base import rising_steps
from swarm_core.models.groups.generator import new_streams, numpy_generator
from swarm_core.models.groups.kernel import RETURNED, compiled_steps
from swarm_core.models.protocol import Records, State, replicas, require_observables

# The frames that are observed at once, and what `observe` makes of them, should stay in cache.
FRAME_BYTES = 2**18
REHEARSED_STEPS = 20


class GroupRule:
    """A model whose step is written for one group, in the Python that numba compiles.

    A subclass has ``dt``, ``initial(n, rng)`` and ``observe(state)`` in NumPy, as any model does.
    In place of ``step`` it has ``update(self, group, rng)``, which returns nothing:

    - ``group`` has one replica's row of each field of the state, to change in place.
    - ``rng`` has ``random``, ``uniform``, ``normal``, ``exponential`` and ``integers``. They are
      NumPy's, one number at a time.
    - ``self`` is read-only. Its numbers and arrays are passed at run time, so that a sweep
      compiles once. Its methods, and plain functions, can be called.

    With ``compiled = False``, ``update`` runs as plain Python, on the same random numbers.

    >>> class Walk(GroupRule):
    ...     dt = 1.0
    ...     def initial(self, n, rng): return {"x": np.zeros(n)}
    ...     def update(self, group, rng): group.x += rng.normal()
    ...     def observe(self, state): return {"x": state["x"]}
    >>> from swarm_core import simulate
    >>> simulate(Walk(), replicas=4, steps=10, seed=1).x.shape
    (4, 10)
    """

    compiled: bool = True
    update: Callable[..., Any]
    initial: Callable[..., State]
    observe: Callable[..., Records]

    def step(self, state: State, rng: np.random.Generator) -> State:
        """The `state` one step later, drawn from `rng`. The given one is left as it is."""
        return self.advance(state, np.array([1]), (), rng)[0]

    def advance(
        self, state: State, at: Array, record: Sequence[str], rng: np.random.Generator
    ) -> tuple[State, Records]:
        """Take ``at[-1]`` steps from `state`, with generators that are seeded from `rng`.

        Returns the new state, and a (len(at), replica) array for each observable in `record`,
        taken after each of the rising step counts in `at`.
        """
        at, state = rising_steps(at), self._checked_copy(state)
        count = replicas(state)
        streams: Any = new_streams(count, rng)
        if self.compiled:
            run = self._compiled_steps(state)
        else:
            run, streams = self._plain_steps, [numpy_generator(stream) for stream in streams]
        records = {name: np.empty((len(at), count)) for name in record}
        if not records or not count:
            run(state, streams, at[-1:], {name: values[:0] for name, values in state.items()})
            return state, records

        held = max(1, FRAME_BYTES * count // sum(values.nbytes for values in state.values()))
        gaps, width = np.diff(at, prepend=0), min(count, held)
        for first in range(0, count, width):
            columns = slice(first, first + width)
            chunk = {name: values[columns] for name, values in state.items()}
            for start in range(0, len(at), held // width):
                rows = slice(start, start + held // width)
                shape = len(gaps[rows]), replicas(chunk)
                frames = {
                    name: np.empty((shape[0] * shape[1], *values.shape[1:]), values.dtype)
                    for name, values in chunk.items()
                }
                run(chunk, streams[columns], gaps[rows], frames)
                observed = self.observe(frames)
                require_observables(records, observed)
                for name, values in records.items():
                    values[rows, columns] = np.reshape(observed[name], shape)
        return state, records

    def rehearse(self) -> None:
        """Raise an InputError if one seed gives two results."""
        start, steps = self.initial(3, np.random.default_rng(0)), np.array([REHEARSED_STEPS])
        once, again = (self.advance(start, steps, (), np.random.default_rng(0))[0] for _ in "12")
        if not all(np.array_equal(once[name], again[name], equal_nan=True) for name in start):
            raise InputError(
                f"{type(self).__name__} gave two results from one seed: draw every random number "
                "from the rng that update is given"
            )

    def _checked_copy(self, state: State) -> State:
        """A copy also parts fields that `initial` gave as one array."""
        name, update = type(self).__name__, getattr(self, "update", None)
        if not inspect.ismethod(update) or update.__code__.co_argcount < 3:
            raise InputError(f"{name} needs a method update(self, group, rng)")
        state = {key: np.array(values, order="C") for key, values in state.items()}
        for key, values in state.items():
            if values.dtype.kind not in "biufc" or values.dtype == np.float16:
                raise InputError(f"{name} cannot step {key!r}, whose type is {values.dtype}")
            if not values.ndim or len(values) != replicas(state):
                raise InputError(
                    f"{name}'s state has {key!r} of shape {values.shape}; replicas come first"
                )
        return state

    def _compiled_steps(self, state: State) -> Callable[[State, Any, Array, State], None]:
        steps = compiled_steps(self, state)

        def run(chunk: State, streams: Array, gaps: Array, frames: State) -> None:
            try:
                steps(tuple(chunk.values()), streams, gaps, tuple(frames.values()))
            except SwarmError:
                raise
            except Exception as error:  # which compiled code raises without a line
                raise SwarmError(
                    f"{self.update.__code__.co_filename}, in {type(self).__name__}.update: "
                    f"{type(error).__name__}: {error} (set compiled = False to see the line)"
                ) from error

        return run

    def _plain_steps(self, chunk: State, rngs: Any, gaps: Array, frames: State) -> None:
        for replica, rng in enumerate(rngs):
            group = _PlainGroup(chunk, replica)
            for row, steps in enumerate(gaps):
                for _ in range(steps):
                    if self.update(group, rng) is not None:
                        raise InputError(RETURNED)
                for name, values in frames.items():
                    if len(values):
                        values[row * len(rngs) + replica] = chunk[name][replica]


class _PlainGroup:
    def __init__(self, state: State, replica: int) -> None:
        vars(self).update(_state=state, _replica=replica)

    def __getattr__(self, name: str) -> Any:
        if name not in self._state:
            raise AttributeError(f"the state has no field {name!r}")
        return self._state[name][self._replica]

    def __setattr__(self, name: str, value: Any) -> None:
        self._state[name][self._replica] = value
