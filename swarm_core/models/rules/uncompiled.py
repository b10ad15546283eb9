"""Run a rule as the plain Python that it is, one agent at a time."""

import math
from typing import Any

import numpy as np

from swarm_core.errors import InputError
from swarm_core.models.protocol import State, replicas
from swarm_core.models.rules.space import Space
from swarm_core.models.rules.views import (
    Draws,
    Fields,
    checked_changes,
    flattened,
    shaped_like,
    stored_as,
)


def plain_step(rule: Any, state: State, rng: np.random.Generator) -> State:
    """The state one step later. The given one is left as it is."""
    after = {name: values.astype(float) for name, values in state.items()}
    draws = Draws(lambda: rng.random() or 2.0**-54, rng.standard_normal)
    for replica in range(replicas(state)):
        group = PlainGroup(rule, state, replica)
        for agent in range(group.size):
            for name, value in group.changes(agent, draws).items():
                after[name][replica, agent] = value
    return {name: stored_as(after[name], by.dtype, name, rule) for name, by in state.items()}


class PlainGroup:
    """One replica of a state."""

    def __init__(self, rule: Any, state: State, replica: int) -> None:
        self._rule, self._space = rule, Space.of(rule, state)
        self._fields = {name: values[replica] for name, values in state.items()}
        self.size = len(next(iter(self._fields.values())))
        self._agents: dict[int, Fields] = {}

    def changes(self, agent: int, draws: Draws, rounding: float = 0.0) -> dict[str, Any]:
        """One agent's new fields. Each fraction that is summed errs by the share `rounding`."""
        sums = self._sums(agent, rounding) if hasattr(self._rule, "pair") else ()
        given = self._rule.update(self._agent(agent), sums, draws)
        changes = dict(checked_changes(given, self._fields, self._rule))
        for axis, side in self._space.sides.items():
            if axis in changes and side < math.inf:
                changes[axis] = changes[axis] % side % side  # once can round up to the side
        return changes

    def _agent(self, index: int) -> Fields:
        if index not in self._agents:
            own = {name: values[index].item() for name, values in self._fields.items()}
            self._agents[index] = Fields({"index": index} | own)
        return self._agents[index]

    def _sums(self, agent: int, rounding: float) -> Any:
        gaps, near = {}, np.arange(self.size) != agent
        for axis, side in self._space.sides.items():
            gap = self._fields[axis].astype(float) - self._fields[axis][agent]
            gaps[axis] = gap - side * np.rint(gap / side) if side < math.inf else gap
        if gaps:
            gaps["r"] = np.sqrt(sum(gap**2 for gap in gaps.values()))
            near &= gaps["r"] < self._space.radius
        me = self._agent(agent)
        given = [
            self._rule.pair(me, self._agent(j), Fields({k: by[j].item() for k, by in gaps.items()}))
            for j in np.flatnonzero(near).tolist()
        ]
        example = given[0] if given else self._example(agent)
        terms = [flattened(one) for one in given]
        if len(set(map(len, terms))) > 1:
            raise InputError(f"{type(self._rule).__name__}.pair must always return equally many")
        table = np.array(terms, float).reshape(len(terms), len(flattened(example)))
        inexact = np.abs(table) * (table != np.rint(table))
        return shaped_like(example, iter((table + rounding * inexact).sum(axis=0).tolist()))

    def _example(self, agent: int) -> Any:
        """What `pair` returns, for an agent that has no neighbour to show it."""
        gap = dict.fromkeys(self._space.sides, min(self._space.radius, 1) / 2)
        other = self._agent((agent + 1) % self.size)
        return self._rule.pair(
            self._agent(agent), other, Fields(gap | {"r": math.hypot(*gap.values())})
        )
