"""Where a rule's agents live, and the grid of cells on which large groups find their neighbours."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from swarm_core.arguments import number
from swarm_core.errors import InputError
from swarm_core.models.rules.views import AXES

FEWEST_FOR_CELLS = 64  # agents
AGENTS_A_ROW = 32  # of cells along x, at the least, so that a row fills its vectors


@dataclass(frozen=True)
class Space:
    """`sides` has each axis of the position, with the box's side or, if it is open, infinity."""

    sides: dict[str, float]
    radius: float

    @classmethod
    def of(cls, rule: Any, fields: Collection[str]) -> Self:
        name, axes = type(rule).__name__, [axis for axis in AXES if axis in fields]
        given = getattr(rule, "box", None)
        box = list(given) if np.iterable(given) else [given] * len(axes)
        if len(box) != len(axes):
            raise InputError(f"{name}.box has {len(box)} sides, for the axes {', '.join(axes)}")
        sides = {axis: _length(f"{name}.box", side) for axis, side in zip(axes, box, strict=True)}
        radius = _length(f"{name}.radius", getattr(rule, "radius", None))
        if not axes and (radius < math.inf or given is not None):
            raise InputError(f"{name} has a radius or a box, but no position: no field x, y or z")
        return cls(sides, radius)

    def grid(self, agents: int) -> list[tuple[int, float]]:
        """For each axis, the number of cells and the length that they cover before repeating.

        Open space is wrapped onto the grid too: far agents that share a cell only cost time.
        """
        sides, grid, left = list(self.sides.values()), [], 2.0 * agents
        if agents < FEWEST_FOR_CELLS or self.radius == math.inf:
            return [(1, math.inf)] * len(sides)
        for side in sides[1:]:
            most = min(agents ** (1 / len(sides)), (agents / AGENTS_A_ROW) ** (1 / len(sides[1:])))
            count = int(min(side / self.radius, most))
            count = count if count > 3 else 1
            grid.append((count, side if side < math.inf else count * self.radius))
            left /= count
        count = max(int(min(4 * sides[0] / self.radius, left)), 1)
        return [(count, sides[0] if sides[0] < math.inf else count * self.radius / 2), *grid]


def _length(name: str, given: Any) -> float:
    return math.inf if given is None or given == math.inf else number(name, given, 1e-15, 1e15)
