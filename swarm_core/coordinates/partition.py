"""Cells on one or two axes, each open or periodic."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import kernel

# Of the narrowest cell. It puts a discrete value that lies on an edge always on the same side.
NUDGE = 1e-9
SLOTS_PER_CELL = 16


@dataclass(frozen=True)
class Axis:
    """Cells between rising `edges`. An open axis has one more beyond each end, first and last.

    A `periodic` axis closes on itself. On a discrete one, `levels` holds each cell's one value.
    """

    edges: tuple[float, ...]
    periodic: bool = False
    levels: tuple[float, ...] | None = None

    @property
    def size(self) -> int:
        return len(self.edges) + (-1 if self.periodic else 1)

    @property
    def period(self) -> float | None:
        return self.edges[-1] - self.edges[0] if self.periodic else None

    @cached_property
    def centres(self) -> Array:
        """Of every cell; infinite for the open-ended ones."""
        edges = np.array(self.edges)
        middles = np.array(self.levels) if self.levels else (edges[:-1] + edges[1:]) / 2
        # Rounded so that users can select q=0.21 and not q=0.21000000000000008.
        middles = np.round(middles, 9 - math.floor(math.log10(np.diff(edges).min())))
        return middles if self.periodic else np.concatenate([[-np.inf], middles, [np.inf]])

    def locate(self, q: Array) -> Array:
        flat = np.ascontiguousarray(q, dtype=float).reshape(-1)
        return _locate(flat, *self._lookup, self.period or 0.0).reshape(np.shape(q))

    def displacement(self, start: Array, end: Array) -> Array:
        change = end - start
        return change - self.period * np.rint(change / self.period) if self.period else change

    @cached_property
    def _lookup(self) -> tuple[Array, Array]:
        """The nudged edges, and how many of them lie below each of many equal slots."""
        edges = np.array(self.edges, dtype=float)
        nudge = max(NUDGE * np.diff(edges).min(), 2 * np.spacing(np.abs(edges).max()))
        edges[:-1] -= nudge
        edges[-1] += -nudge if self.periodic else nudge
        slots = np.linspace(edges[0], edges[-1], SLOTS_PER_CELL * len(edges) + 1)
        return edges, np.searchsorted(edges, slots[:-1] - nudge, "right").astype(np.int32)


@dataclass(frozen=True)
class Partition:
    """The product of its axes' cells, numbered with the last axis varying fastest.

    Points have the shape (..., axis). With one axis, that last dimension is left out.
    """

    axes: tuple[Axis, ...]

    @classmethod
    def along(cls, edges: Array, periodic: bool = False, levels: Array | None = None) -> Self:
        """The partition of one axis."""
        values = None if levels is None else tuple(map(float, levels))
        return cls((Axis(tuple(map(float, edges)), periodic, values),))

    @property
    def axis(self) -> Axis:
        """The only one."""
        (only,) = self.axes
        return only

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    @property
    def size(self) -> int:
        """The number of cells, with the open-ended ones."""
        return math.prod(self.shape)

    @cached_property
    def centres(self) -> Array:
        """The point that stands for each cell; infinite along an axis where it is open-ended."""
        grids = np.meshgrid(*(axis.centres for axis in self.axes), indexing="ij")
        return self._points([grid.ravel() for grid in grids])

    @cached_property
    def bounded(self) -> Array:
        """The numbers of the cells that are not open-ended."""
        return np.flatnonzero(np.isfinite(self.centres).reshape(self.size, -1).all(axis=1))

    def locate(self, points: Array) -> Array:
        """The cell of each point, or -1 where it is not finite."""
        cell, *others = map(Axis.locate, self.axes, self._components(points))
        for axis, along in zip(self.axes[1:], others, strict=True):
            cell = np.where((cell < 0) | (along < 0), np.int32(-1), cell * axis.size + along)
        return cell

    def displacement(self, start: Array, end: Array) -> Array:
        """From `start` to `end`, the short way round on a periodic axis."""
        ends = self._components(start), self._components(end)
        return self._points(list(map(Axis.displacement, self.axes, *ends)))

    def _components(self, points: Array) -> list[Array]:
        return [points] if len(self.axes) == 1 else list(np.moveaxis(points, -1, 0))

    def _points(self, components: list[Array]) -> Array:
        return components[0] if len(self.axes) == 1 else np.stack(components, axis=-1)


@kernel()
def _locate(q: Array, edges: Array, below: Array, period: float) -> Array:
    found = np.empty(len(q), np.int32)
    low, high, last = edges[0], edges[-1], len(edges) - 1
    scale = len(below) / (high - low)
    for i in range(len(q)):
        value = q[i] - period * np.floor((q[i] - low) / period) if period else q[i]
        if low <= value < high:
            cell = below[min(np.uint32((value - low) * scale), np.uint32(len(below) - 1))]
            while edges[np.uint32(cell)] <= value:
                cell += 1
        else:
            cell = 0 if value < low else last + 1
        if period:
            cell = min(max(cell, 1), last) - 1
        found[i] = cell if np.isfinite(q[i]) else -1
    return found
