"""The base class of models that say what one agent does."""

import inspect
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.base import rising_steps
from swarm_core.models.protocol import Records, State, advance_stepwise, replicas, take

if TYPE_CHECKING:
    from swarm_core.models.rules.compiled import CompiledRule

MOST_AGENTS = 4_000_000  # single precision must number them, and their cells, exactly


class AgentRule:
    """A model that says in scalar Python what one agent does. It is compiled onto vector lanes.

    A subclass has ``dt``, ``initial(n, rng)`` and ``observe(state)`` in NumPy, as any model does,
    with each field of the state over (replica, agent). The fields ``x``, ``y`` and ``z`` are the
    position. In place of ``step`` it has two methods:

    - ``pair(me, other, gap)`` returns the numbers that an agent takes from one neighbour.
      ``gap.x``, ``gap.y``, ``gap.z`` and the distance ``gap.r`` lead to the other.
    - ``update(me, sums, rng)`` gets their sums, and returns a dict of the changed fields.

    Attributes:
        radius: Others nearer than this are neighbours. By default all are.
        box: The side of periodic space, or one for each axis, with None for an open one.
        compiled: Set it to False to run the methods as plain Python.
    """

    compiled: bool = True
    initial: Callable[..., State]
    observe: Callable[..., Records]

    def step(self, state: State, rng: np.random.Generator) -> State:
        """The `state` one step later, drawn from `rng`. The given one is left as it is."""
        return self.advance(take(state, np.arange(replicas(state))), np.array([1]), (), rng)[0]

    def advance(
        self, state: State, at: Array, record: Sequence[str], rng: np.random.Generator
    ) -> tuple[State, Records]:
        """Take ``at[-1]`` steps from `state`, which may be overwritten, drawing from `rng`.

        Returns the new state, and a (len(at), replica) array for each observable in `record`,
        taken after each of the rising step counts in `at`.
        """
        at = rising_steps(at)
        if self.compiled:
            return self._compiled_for(state).advance(state, at, record, rng)
        from swarm_core.models.rules.uncompiled import plain_step

        self._layout(state)
        self._check_methods()
        return advance_stepwise(
            lambda state: plain_step(self, state, rng), self.observe, state, at, record
        )

    def rehearse(self) -> list[str]:
        """Trace the rule afresh, and raise an InputError unless it runs as plain Python does.

        Returns the observables that are compiled with it. NumPy computes the others.
        """
        from swarm_core.models.rules.comparison import compare_with_plain

        vars(self).pop("_ready", None)
        if not self.compiled:
            return []
        compiled = self._compiled_for(state := self.initial(3, np.random.default_rng(0)))
        compare_with_plain(compiled, state)
        return list(compiled.program.observables)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_ready"}

    def _compiled_for(self, state: State) -> "CompiledRule":
        """It is traced again once the state's layout, or an attribute, has changed."""
        from swarm_core.models.rules.compiled import CompiledRule

        layout, attributes = self._layout(state), list(self.__getstate__().values())
        key = layout, list(map(id, attributes))
        if (ready := vars(self).get("_ready")) is None or ready[0] != key:
            self._check_methods()
            # Holding the attributes keeps their ids from being used again.
            ready = vars(self)["_ready"] = key, attributes, CompiledRule(self, state)
        found: CompiledRule = ready[2]
        return found

    def _check_methods(self) -> None:
        if not hasattr(self, "pair") and (alike := get_close_matches("pair", dir(self), 1, 0.85)):
            raise InputError(f"{type(self).__name__} has {alike[0]} and no pair; rename it")
        forms = {"update": "me, sums, rng", "observe": "state"}
        for name, form in (
            forms | {"pair": "me, other, gap"} if hasattr(self, "pair") else forms
        ).items():
            try:
                inspect.signature(getattr(self, name)).bind(*form.split())
            except (AttributeError, TypeError):
                raise InputError(
                    f"{type(self).__name__} needs a method {name}(self, {form})"
                ) from None

    def _layout(self, state: State) -> Any:
        name, shape = type(self).__name__, next(iter(state.values())).shape
        for key, values in state.items():
            if values.ndim != 2 or values.shape != shape or values.dtype.kind not in "biuf":
                raise InputError(
                    f"{name}'s field {key!r} is {values.dtype} of shape {values.shape}. Each must "
                    "hold one real number for every agent, over (replica, agent)"
                )
        if not 0 < shape[1] <= MOST_AGENTS:
            raise InputError(f"{name} has {shape[1]:,} agents; a rule takes 1 to {MOST_AGENTS:,}")
        return shape[1], [(key, values.dtype) for key, values in state.items()]
