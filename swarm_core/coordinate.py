"""Restriction: a model seen through one coarse variable, q."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from swarm_core.errors import SwarmError
from swarm_core.model import Array, Model, State, advance, label


@dataclass(frozen=True)
class Observable:
    """q is one of the model's own observables, and NaN at an `absorbing` value."""

    model: Model
    name: str
    absorbing: tuple[float, ...] = ()
    leaving = "The system escapes for good"

    @property
    def label(self) -> tuple[str, str]:
        return label(self.model, self.name)

    def value(self, state: State) -> Array:
        return self._unabsorbed(np.asarray(self.model.observe(state)[self.name], dtype=float))

    def trace(self, state: State, at: Array, rng: np.random.Generator) -> tuple[State, Array]:
        """Advance the state, and give q over (at, replica)."""
        state, records = advance(self.model, state, at, [self.name], rng)
        if not np.isfinite(records[self.name][-1]).all():
            raise SwarmError(
                f"the model's {self.name} became NaN or infinite: use a smaller dt or, if it "
                "runs away, cap its speed so that it cannot overflow"
            )
        return state, self._unabsorbed(records[self.name])

    def _unabsorbed(self, q: Array) -> Array:
        return np.where(np.isin(q, self.absorbing), np.nan, q) if self.absorbing else q


@dataclass(frozen=True)
class MapCoordinate:
    """q is the first coordinate of a diffusion map, and NaN outside the map's support."""

    model: Model
    extension: Callable[[Array], Array]
    name = "diffusion_map"
    leaving = "The system leaves the region that the diffusion map covers (a wider sigma may help)"
    label = ("diffusion-map coordinate Φ(2)", "1")

    def value(self, state: State) -> Array:
        return np.ascontiguousarray(self.extension(features(self.model, state))[:, 0], dtype=float)

    def trace(self, state: State, at: Array, rng: np.random.Generator) -> tuple[State, Array]:
        rows = []
        for steps in np.diff(at, prepend=0):
            state, _ = advance(self.model, state, np.array([steps]), [], rng)
            rows.append(self.value(state))
        return state, np.array(rows)


Coordinate = Observable | MapCoordinate


def absorbed_at(coordinate: Coordinate, values: tuple[float, ...]) -> Coordinate:
    return (
        replace(coordinate, absorbing=values) if isinstance(coordinate, Observable) else coordinate
    )


def features(model: Model, state: State) -> Array:
    return np.asarray(model.features(state))  # type: ignore[attr-defined]
