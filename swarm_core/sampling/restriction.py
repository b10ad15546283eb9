"""Restriction: a model seen through one coarse variable, q."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.coordinate import FEATURES, Coordinate, Quantity
from swarm_core.models.protocol import Model, State, advance, features, label, period

MAP_COORDINATE = Quantity("diffusion_map", "diffusion-map coordinate Φ(2)")
# A greater q has overflowed in all but name: its moments would.
NO_WALLS = (-1e60, 1e60)


@dataclass(frozen=True)
class Restriction:
    """q is NaN once a replica is lost.

    That is at an `absorbing` value, past the `walls`, outside a map's support, or on overflow.
    An angle with an `origin` is given within one period upward of that.
    """

    model: Model
    coordinate: Coordinate
    absorbing: tuple[float, ...] = ()
    walls: tuple[float, float] = NO_WALLS
    origin: float | None = None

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

    @property
    def unbounded(self) -> Self:
        """The same q, which goes on being read at absorbing values and past the walls."""
        return replace(self, absorbing=(), walls=NO_WALLS)

    def with_period(self, period: float | None) -> Self:
        """The same q, as an angle."""
        quantities = (replace(self.quantity, period=period),)
        return replace(self, coordinate=replace(self.coordinate, quantities=quantities))

    @np.errstate(all="ignore")  # a replica that overflows is lost, and the others go on
    def value(self, state: State) -> Array:
        """q of each replica."""
        if self.coordinate.learned:
            return self._read({FEATURES: features(self.model, state)})
        return self._read(self.model.observe(state))

    @np.errstate(all="ignore")
    def trace(self, state: State, at: Array, rng: np.random.Generator) -> tuple[State, Array]:
        """Advance the state, and give q over (at, replica). A lost replica stays NaN."""
        if self.coordinate.learned:
            rows = []
            for steps in np.diff(at, prepend=0):
                state, _ = advance(self.model, state, np.array([steps]), [], rng)
                rows.append(self.value(state))
            return state, _lost_for_good(np.array(rows))
        state, records = advance(self.model, state, at, self.coordinate.inputs, rng)
        return state, self._read(records)

    def lost(self, q: Array) -> Array:
        """Whether each value is that of a lost replica."""
        lost = ~((q >= self.walls[0]) & (q <= self.walls[1]))
        for value in self.absorbing:
            lost |= q == value
        return lost

    def until_lost(self, q: Array) -> Array:
        """Values, or a trace, with NaN from where each replica is lost."""
        q = np.where(self.lost(q), np.nan, q)
        return _lost_for_good(q) if q.ndim > 1 else q

    def overflowed(self, state: State) -> Array:
        """Whether the model's own numbers have become NaN or infinite, for each replica."""
        return np.isnan(self.unbounded.value(state)) & (not self.coordinate.learned)

    def displacement(self, start: Array | float, end: Array) -> Array:
        """From `start` to `end`, the short way round if q is an angle."""
        change, period = end - start, self.quantity.period
        return change - period * np.rint(change / period) if period else change

    def _read(self, frames: dict[str, Array]) -> Array:
        q = np.ascontiguousarray(self.coordinate(frames)[..., 0])
        if self.absorbing or not self.walls[0] <= q.min() <= q.max() <= self.walls[1]:
            q = self.until_lost(q)
        if self.origin is not None and (period := self.quantity.period):
            q = q - period * np.floor((q - self.origin) / period)
        return q


def _lost_for_good(trace: Array) -> Array:
    ever = np.flatnonzero(np.isnan(trace).any(axis=0))
    since = np.logical_or.accumulate(np.isnan(trace[:, ever]))
    trace[:, ever] = np.where(since, np.nan, trace[:, ever])
    return trace
