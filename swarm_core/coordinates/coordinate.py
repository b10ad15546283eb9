"""A coarse variable: how to read it from named arrays, and what it is called."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array

FEATURES = "features"


@dataclass(frozen=True)
class Quantity:
    """One axis of a coordinate, or one column of a recording. An angle has a `period`."""

    name: str
    long_name: str
    units: str = "1"
    period: float | None = None


@dataclass(frozen=True)
class Coordinate:
    """Its quantities are read by name or, if it is `learned`, computed from the features."""

    quantities: tuple[Quantity, ...]
    learned: Callable[[Array], Array] | None = None

    @property
    def inputs(self) -> list[str]:
        """The names of the arrays that it reads."""
        return [FEATURES] if self.learned else [quantity.name for quantity in self.quantities]

    def __call__(self, frames: Mapping[str, Array]) -> Array:
        """The values over (..., axis), from a model's observables or a recording's columns."""
        if self.learned:
            return np.asarray(self.learned(frames[FEATURES]), float)[:, : len(self.quantities)]
        columns = [np.asarray(frames[name], float) for name in self.inputs]
        return columns[0][..., None] if len(columns) == 1 else np.stack(columns, axis=-1)
