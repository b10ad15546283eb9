"""The bins in which results are given, and the finer, wider set of cells that is tallied.

The inference uses the cells alone, so the user's choice of range and bins biases nothing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.partition import Partition
from swarm_core.limits import MOST_GROUPS

Span = tuple[float, float]
MOST_LEVELS = 512


@dataclass(frozen=True)
class Binning:
    """Every cell lies wholly in one bin, or outside them all."""

    bins: Partition
    cells: Partition
    most_groups: int = MOST_GROUPS
    spilled: tuple[float, ...] = ()  # points just past the cells, where there is more probability

    @cached_property
    def bin_of_cell(self) -> Array:
        """Counted among the bounded bins, and -1 outside them."""
        rank = np.full(self.bins.size + 1, -1)
        rank[self.bins.bounded] = np.arange(len(self.bins.bounded))
        rank[self.bins.locate(np.array(self.spilled))] = -1  # only part of such a bin is known
        centres, low = self.cells.centres, self.bins.axis.edges[0]
        if period := self.cells.axis.period:
            centres = centres - period * np.floor((centres - low) / period)
        return np.asarray(rank[self.bins.locate(centres)])

    @property
    def nested(self) -> bool:
        """Whether no bin's edge cuts a cell."""
        own, edges = np.array(self.cells.axis.edges), np.array(self.bins.axis.edges)
        if period := self.cells.axis.period:
            edges = (edges - own[0]) % period + own[0]
        inside = edges[(edges > own[0]) & (edges < own[-1])]
        apart = np.abs(inside - own[np.searchsorted((own[1:] + own[:-1]) / 2, inside)])
        return bool(self.cells.axis.levels or (apart <= 0.05 * np.diff(own).max()).all())

    def onto(self, bins: Partition, held: Array) -> "Binning":
        """The same cells in other bins. `held` is the weight in each cell."""
        edges = np.array(self.cells.axis.edges)
        beyond = edges[[0, -1]] + 1e-3 * np.diff(edges).min() * np.array([-1, 1])
        spilled = beyond[(held[[0, -1]] > 0) & (not self.cells.axis.periodic)]
        return replace(self, bins=bins, spilled=tuple(spilled.tolist()))

    @cached_property
    def groups(self) -> Array:
        """Runs of cells between which transitions are counted. An open-ended cell is its own."""
        begins = np.ones(self.cells.size, dtype=bool)
        bounded = self.cells.bounded
        begins[bounded] = np.arange(len(bounded)) % math.ceil(len(bounded) / self.most_groups) == 0
        return np.asarray(begins.cumsum() - 1)

    @property
    def q(self) -> Array:
        """The centres of the bounded bins."""
        return np.asarray(self.bins.centres[self.bins.bounded])

    def by_bin(self, by_cell: Array) -> Array:
        """Sums over the last axis."""
        total = np.zeros((len(self.bins.bounded) + 1, *by_cell.shape[-2::-1]))
        np.add.at(total, self.bin_of_cell, by_cell.T)
        return total[:-1].T

    def by_group(self, by_cell: Array) -> Array:
        """Sums over the last axis."""
        return np.add.reduceat(by_cell, np.flatnonzero(np.diff(self.groups, prepend=-1)), axis=-1)


def choose_bins(
    span: Span,
    *,
    exact: bool = False,
    bins: int | None = None,
    levels: Array | None = None,
    width: float | None = None,
    least: int = 60,
    most: int = MOST_LEVELS,
) -> Partition:
    """That many `bins`; or one for each of a discrete q's `levels`, up to `most`; or `least` or
    more of a round `width`. Unless it is `exact`, the span widens to multiples of that."""
    low, high = span
    if bins:
        return Partition.along(np.linspace(low, high, bins + 1))
    if levels is not None:
        slack = 1e-6 * np.diff(levels).min()
        inside = np.flatnonzero((levels >= low - slack) & (levels <= high + slack))
        if 0 < len(inside) <= most:
            return Partition.along(
                edges_around(levels)[inside[0] : inside[-1] + 2], False, levels[inside]
            )
        if len(inside):
            stride = math.ceil(len(inside) / most)
            edges = edges_around(levels)[inside[0] : inside[-1] + 2]
            return Partition.along(np.append(edges[:-1:stride], edges[-1]))
    width = width or round_width((high - low) / least)
    if exact:
        return Partition.along(np.linspace(low, high, round((high - low) / width) + 1))
    first, last = math.floor(low / width + 1e-6), math.ceil(high / width - 1e-6)
    return Partition.along(np.linspace(first * width, last * width, last - first + 1))


def choose_cells(
    bins: Partition,
    extent: Span,
    needed: Callable[[Array], Array],
    levels: Array | None = None,
    periodic: bool = False,
) -> Partition:
    """Cells over the bins and the `extent`: one for each level, or else the bins cut finer.

    `needed` is a rising function of q, which gains 1 over the widest cell that will do there.
    A `periodic` extent is one period.
    """
    if levels is not None:
        period = extent[1] - extent[0] if periodic else None
        return Partition.along(edges_around(levels, period), periodic, levels)
    edges = np.array(bins.axis.edges)
    sliver = 1e-6 * np.diff(edges).min()
    if periodic:
        edges = edges[(edges > extent[0] + sliver) & (edges < extent[1] - sliver)]
    ends = [
        end for end in extent if not (np.abs(edges - end) <= 1e4 * sliver * (not periodic)).any()
    ]
    cuts = np.sort([*edges, *ends])
    finer = [cuts[0]]
    for low, high in pairwise(cuts):
        parts = math.ceil(np.ptp(needed(np.array([low, high]))) - 0.25)
        if parts > 1:
            q = np.linspace(low, high, 16 * parts)
            gain = needed(q)
            finer += list(np.interp(np.linspace(gain[0], gain[-1], parts + 1)[1:-1], gain, q))
        finer.append(high)
    return Partition.along(np.array(finer), periodic)


def round_width(most: float) -> float:
    """The largest 1, 2 or 5 times a power of ten that is no more than `most`."""
    power = 10.0 ** math.floor(math.log10(most) + 1e-9)
    return max(digit * power for digit in (1, 2, 5) if digit * power <= most * (1 + 1e-8))


def edges_around(levels: Array, period: float | None = None) -> Array:
    """Edges halfway between the levels."""
    extended = np.pad(levels, 1, "reflect", reflect_type="odd")
    if period:
        extended[[0, -1]] = levels[-1] - period, levels[0] + period
    return np.asarray((extended[1:] + extended[:-1]) / 2)
