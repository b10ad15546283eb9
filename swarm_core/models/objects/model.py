"""A model made from a Python object that is one replica."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from swarm_core.arguments import whole_number
from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.meter import current_listener
from swarm_core.models.objects.codec import collector_paused, decode, encode
from swarm_core.models.objects.graph import ROOT, Graph
from swarm_core.models.objects.rehearsal import Rehearsed, rehearse, release
from swarm_core.models.objects.seeding import (
    borrowed_globals,
    draw_seeds,
    generators,
    positions,
    reseed,
)
from swarm_core.models.protocol import Records, State


class ObjectModel:
    """Derive from this to run an object that is one replica, such as a Mesa model.

    Write `create` and `measure`. Each replica is kept as a row of plain data, never as a pickle,
    and all its generators of random numbers are reseeded whenever it is run, so that copies part.

    A class may add `features_one(obj)`, a vector for the diffusion map, and any model's `labels`
    and `periods`.

    Attributes:
        dt: The model time of one step.
        max_bytes: The room for one object. By default, two to four times what a young one needs.
        may_hold: Functions, and libraries' classes, that an object comes to hold only late.

    >>> import random
    >>> class Walker:
    ...     x = 0.0
    ...     def step(self):
    ...         self.x = 0.9 * self.x + random.gauss(0, 1)
    >>> class Walk(ObjectModel):
    ...     def create(self, seed):
    ...         return Walker()
    ...     def measure(self, obj):
    ...         return {"x": obj.x}
    >>> from swarm_core import simulate
    >>> simulate(Walk(), replicas=4, steps=10, seed=1).x.shape
    (4, 10)
    """

    dt: float = 1.0
    max_bytes: int | None = None
    may_hold: Sequence[Any] = ()

    def create(self, seed: int) -> Any:
        """A new object.

        Args:
            seed: Below 2**32, for all that is random in its start. The global `random` and
                `np.random` have been seeded already.
        """
        raise InputError(f"{type(self).__name__} needs a method create(self, seed)")

    def step_one(self, obj: Any) -> object:
        """Take one step, in place. By default, `obj.step()`.

        Args:
            obj: An object from `create`, or a copy of one.
        """
        if not hasattr(obj, "step"):
            raise InputError(
                f"{type(obj).__name__} has no step(), so {type(self).__name__} needs a method "
                "step_one(self, obj)"
            )
        return obj.step()

    def measure(self, obj: Any) -> Mapping[str, float]:
        """The observables, by name. The first is the default coarse variable.

        Args:
            obj: The object, which must be left as it is.
        """
        raise InputError(f"{type(self).__name__} needs a method measure(self, obj)")

    def initial(self, n: int, rng: np.random.Generator) -> State:
        """The state of `n` new objects, seeded from `rng`."""
        state = self._blank(n)
        with borrowed_globals():
            for replica, seed in enumerate(draw_seeds(rng, n)):
                reseed([], seed)
                self._keep(self.create(seed % 2**32), state, replica)
                current_listener()(0)
        return state

    def step(self, state: State, rng: np.random.Generator) -> State:
        """The `state` after one step, with random numbers from `rng`."""
        return self.advance(state, np.array([1]), (), rng)[0]

    def observe(self, state: State) -> Records:
        """What `measure` gave for each replica of the `state`."""
        return dict(zip(self._rehearsed.observables, state["measured"].T.copy(), strict=True))

    def advance(
        self, state: State, at: Array, record: Sequence[str], rng: np.random.Generator
    ) -> tuple[State, Records]:
        """Run each object in turn, copying it in and out only once.

        Args:
            state: Where the replicas start.
            at: Rising step counts, after each of which they are measured.
            record: The observables to return, each as (len(at), replica).
            rng: Seeds every generator of every object.
        """
        rows, strides = state["object"], np.diff(at, prepend=0).tolist()
        columns = [self._rehearsed.observables.index(name) for name in record]
        after, records = self._blank(len(rows)), np.empty((len(record), len(at), len(rows)))
        untouched, drew = rng.bit_generator.state, False
        step_one, alive = self.step_one, current_listener()
        with borrowed_globals():
            for replica, seed in enumerate(draw_seeds(rng, len(rows))):
                obj, held = self._revive(rows[replica], seed)
                before = None if drew else positions(held)
                for look, steps in enumerate(strides):
                    for _ in range(steps):
                        step_one(obj)
                        alive(0)  # the caller counts the steps
                    if record and look < len(at) - 1:
                        values = self._values(obj)
                        records[:, look, replica] = [values[column] for column in columns]
                drew = drew or positions(held) != before
                self._keep(obj, after, replica)
        records[:, -1] = after["measured"].T[columns]
        if not drew:
            rng.bit_generator.state = untouched  # so the trial sees that copies cannot part
        return after, dict(zip(record, records, strict=True))

    @property
    def features(self) -> Callable[[State], Array]:
        """Gives a state's (replica, feature) array. Absent unless there is a `features_one`."""
        features_one = self.features_one  # type: ignore[attr-defined]
        catalogue = self._rehearsed.catalogue

        def of_row(row: Array) -> Array:
            obj, members = decode(row.tobytes(), catalogue)
            vector = np.array(features_one(obj), dtype=float)
            release(members, catalogue)
            return vector

        def of_state(state: State) -> Array:
            vectors = [of_row(row) for row in state["object"]]
            if len({vector.shape for vector in vectors}) > 1:
                raise InputError(
                    f"{type(self).__name__}.features_one must always give as many numbers"
                )
            return np.array(vectors)

        return of_state

    def __getstate__(self) -> dict[str, Any]:
        """What was rehearsed goes by addresses, so a copy of the model rehearses again."""
        return {name: value for name, value in vars(self).items() if name != "_rehearsed"}

    @cached_property
    def _rehearsed(self) -> Rehearsed:
        with borrowed_globals():
            return rehearse(self, self._measured)

    def _blank(self, n: int) -> State:
        room = self._rehearsed.row_bytes
        if self.max_bytes is not None:
            room = whole_number(f"{type(self).__name__}.max_bytes", self.max_bytes, 1, 2**30)
        return {
            "object": np.zeros((n, room), np.uint8),
            "measured": np.empty((n, len(self._rehearsed.observables))),
        }

    def _revive(self, row: Array, seed: int) -> tuple[Any, list[Any]]:
        """The object and its generators, but none of its other values: some must be free to die."""
        obj, members = decode(row.tobytes(), self._rehearsed.catalogue)
        reseed(held := generators(members), seed)
        return obj, held

    def _keep(self, obj: Any, state: State, replica: int) -> None:
        """Write the object into the state, and let go of it."""
        catalogue, row = self._rehearsed.catalogue, state["object"][replica]
        state["measured"][replica] = self._values(obj)
        with collector_paused():
            data = encode(graph := Graph(obj, catalogue), catalogue)
        release(graph.members, catalogue)
        if len(data) > len(row):
            where = "" if (path := graph.bulkiest()) == ROOT else f", mostly in {path}"
            raise InputError(
                f"{type(self).__name__}'s object has grown to {len(data):,} bytes{where}, and has "
                f"room for {len(row):,}. Drop any history that grows with time, or else give the "
                f"class a larger max_bytes, such as {4 * len(data):_}"
            )
        row[: len(data)] = np.frombuffer(data, np.uint8)

    def _values(self, obj: Any) -> list[float]:
        measured, names = self._measured(obj), self._rehearsed.observables
        if measured.keys() != set(names):
            raise InputError(
                f"{type(self).__name__}.measure gave {', '.join(measured)}, after "
                f"{', '.join(names)}; it must always give the same names"
            )
        return [measured[name] for name in names]

    def _measured(self, obj: Any) -> dict[str, float]:
        measured = self.measure(obj)
        if not isinstance(measured, Mapping) or not measured:
            raise InputError(
                f"{type(self).__name__}.measure must return a dict of numbers, not {measured!r:.60}"
            )
        for name, value in measured.items():
            if not (isinstance(name, str) and isinstance(value, float | int | Real | np.bool_)):
                raise InputError(
                    f"{type(self).__name__}.measure gave {name!r} as {type(value).__name__}, not "
                    "one named number"
                )
        return {name: float(value) for name, value in measured.items()}
