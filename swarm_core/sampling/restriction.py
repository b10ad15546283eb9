"""Restriction: a model seen through one coarse variable, q."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.coordinate import FEATURES, Coordinate, Quantity
from swarm_core.errors import SwarmError
from swarm_core.models.protocol import Model, State, advance, features, label, period

MAP_COORDINATE = Quantity("diffusion_map", "diffusion-map coordinate Φ(2)")


@dataclass(frozen=True)
class Restriction:
    """q is NaN once a replica is lost: at an `absorbing` value, or outside a map's support."""

    model: Model
    coordinate: Coordinate
    absorbing: tuple[float, ...] = ()

    @classmethod
    def to_observable(cls, model: Model, name: str) -> Self:
        return cls(model, Coordinate((Quantity(name, *label(model, name), period(model, name)),)))

    @classmethod
    def to_map(cls, model: Model, extension: Callable[[Array], Array]) -> Self:
        return cls(model, Coordinate((MAP_COORDINATE,), extension))

    @property
    def quantity(self) -> Quantity:
        (only,) = self.coordinate.quantities
        return only

    @property
    def name(self) -> str:
        return self.quantity.name

    @property
    def leaving(self) -> str:
        """How to say that it escapes."""
        if self.coordinate.learned:
            return "The system leaves the region that the diffusion map covers (try a wider sigma)"
        return "The system escapes for good"

    def value(self, state: State) -> Array:
        if self.coordinate.learned:
            return self._read({FEATURES: features(self.model, state)})
        return self._read(self.model.observe(state))

    def trace(self, state: State, at: Array, rng: np.random.Generator) -> tuple[State, Array]:
        """Advance the state, and give q over (at, replica)."""
        if self.coordinate.learned:
            rows = []
            for steps in np.diff(at, prepend=0):
                state, _ = advance(self.model, state, np.array([steps]), [], rng)
                rows.append(self.value(state))
            return state, np.array(rows)
        state, records = advance(self.model, state, at, self.coordinate.inputs, rng)
        if not np.isfinite(records[self.name][-1]).all():
            raise SwarmError(
                f"the model's {self.name} became NaN or infinite: use a smaller dt or, if it "
                "runs away, cap its speed so that it cannot overflow"
            )
        return state, self._read(records)

    def _read(self, frames: dict[str, Array]) -> Array:
        q = np.ascontiguousarray(self.coordinate(frames)[..., 0])
        return np.where(np.isin(q, self.absorbing), np.nan, q) if self.absorbing else q
