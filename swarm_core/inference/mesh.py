"""The nodes on which an equation is solved."""

from typing import NamedTuple

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import edges_around
from swarm_core.inference.increments import Increments

FEWEST_NODES, MOST_NODES = 96, 384
USUAL_RISE, STEEPEST_RISE = 0.12, 0.6  # kT from one node to the next
WIDEST_STRIDE_RATIO, STRIDE_REACH = 30, 0.06
MARGIN, TAIL_DECAYS = 0.2, 6  # the mesh goes on for so many decays, or this share of its length
TAIL_CELLS = 4
COARSE_LEVELS = 24  # rounding to more is as good as white noise
FINE = 512


class Tail(NamedTuple):
    """What lies past one end of the cells, taken to fall off exponentially.

    The mesh goes on there, since its end would act as a wall.
    """

    cells: slice
    edge: float
    decay: float  # the length in which it falls by e; negative at the lower end


class Mesh:
    """Nodes lie equal numbers of q's own local steps apart, or on the levels of a discrete q.

    `density` is a rough probability for each cell. With `on_levels`, cells must have levels.
    """

    def __init__(self, increments: Increments, density: Array, on_levels: bool) -> None:
        cells, self.period = increments.cells, increments.period
        edges, held = np.array(cells.axis.edges), increments.weight[0, 0] * density > 0
        seen = np.flatnonzero(held[cells.bounded])
        if on_levels:  # the other points of a sweep may have other levels
            levels = cells.centres[cells.bounded[seen]]
            edges = edges_around(levels, self.period)
        elif self.period:
            seen = np.arange(cells.size)
        else:
            seen, edges = np.arange(seen[0], seen[-1] + 1), edges[seen[0] : seen[-1] + 2]
        self.members = cells.bounded[seen]
        self.centres, self.cell_widths = cells.centres[self.members], np.diff(edges)
        self.discrete, self.on_levels = cells.axis.levels is not None, on_levels
        coarse = self.discrete and len(seen) <= COARSE_LEVELS and not (on_levels or self.period)
        self.edges, self.rounded_to = edges, self.centres if coarse else None
        self.tails = (
            [] if self.period or coarse else _tails(increments.probability[0], self.members, edges)
        )
        self._q, self._place = self._stretch(increments)
        self.low, self.length = self._q[0], self._q[-1] - self._q[0]

        mass = density[self.members]
        # Cells that hold next to nothing tell little of the slope.
        pairs = increments.count[0, 0, self.members]
        energy = -np.log(np.where(mass > 0, mass, mass[mass > 0].min()) / self.cell_widths)
        fine = self.place(self._q)
        within = fine.clip(*self.place(edges[[0, -1]]))
        self._energy = self._smooth(energy, pairs.clip(max=100), within, 0.012)
        for tail in self.tails:
            self._energy += ((self._q - tail.edge) / tail.decay).clip(min=0)
        if on_levels:
            self.nodes = self.centres
        else:
            steepness = np.abs(np.gradient(self._energy, fine))
            weight = np.exp(self._energy.min() - self._energy) * np.gradient(self._q)
            usual = np.sqrt(steepness**2 @ weight / weight.sum())
            sampled = np.interp(self._q, self.centres, pairs) >= min(100, pairs.max())
            wanted = max(
                usual / USUAL_RISE, steepness.max(where=sampled, initial=0) / STEEPEST_RISE
            )
            count = int(np.clip(wanted, FEWEST_NODES, MOST_NODES))
            self.nodes = self.point((np.arange(count) + 0.5) / count)

    def energy(self, q: Array) -> Array:
        """The rough free energy, which is zero at its lowest."""
        return np.asarray(np.interp(q, self._q, self._energy) - self._energy.min())

    def place(self, q: Array) -> Array:
        """How far along the mesh, from 0 to 1."""
        return np.asarray(np.interp(q, self._q, self._place))

    def point(self, place: Array) -> Array:
        return np.asarray(np.interp(place, self._place, self._q))

    def stretch(self, q: Array) -> Array:
        """The length that the whole mesh would have if it were everywhere as it is at q."""
        return np.asarray(np.interp(q, self._q, np.gradient(self._q, self._place)))

    def _stretch(self, increments: Increments) -> tuple[Array, Array]:
        """Many points of q, and how many local steps along each lies, from 0 to 1."""
        k = min(1, len(increments.lags) - 1)
        step = (increments.second - increments.first**2)[0, k, self.members]
        pairs = increments.count[0, k, self.members] * (step > 0)
        edges = self.edges
        q = np.interp(np.linspace(0, len(edges) - 1, FINE), np.arange(len(edges)), edges)
        self._q, self._place = q, np.linspace(0, 1, FINE)
        logarithm = np.log(step, where=pairs > 0, out=np.zeros(len(step))) / 2
        # Where rounding leaves few levels, each one's steps show its flicker more than q's motion.
        reach = STRIDE_REACH if self.on_levels else max(STRIDE_REACH, 3 / len(step))
        stride = self._smooth(logarithm, (pairs - 1).clip(0, 100), self._place, reach)
        stride = (stride - np.median(stride)).clip(*np.log(WIDEST_STRIDE_RATIO) * np.array([-1, 1]))
        place = np.append(0, (np.diff(q) * np.exp(-(stride[1:] + stride[:-1]) / 2)).cumsum())
        for tail in self.tails:
            end, inner = (0, 1) if tail.decay < 0 else (-1, -2)
            if not self.on_levels:
                times = TAIL_DECAYS * tail.decay / (q[end] - q[inner]) * np.linspace(0, 1, 33)[1:]
                q, place = (
                    np.sort(np.append(by, by[end] + times * (by[end] - by[inner])))
                    for by in (q, place)
                )
        return q, (place - place[0]) / np.ptp(place)

    def _smooth(self, by_cell: Array, weight: Array, places: Array, reach: float) -> Array:
        apart = np.abs(places[:, None] - self.place(self.centres))
        apart = np.minimum(apart, 1 - apart) if self.period else apart
        # Heavy tails carry the values across cells that were never seen.
        near = (weight + 1e-9) * (1 + (apart / max(reach, 0.5 / len(by_cell))) ** 2 / 8) ** -4
        return np.asarray(near @ by_cell / near.sum(axis=1))


def _tails(probability: Array, members: Array, edges: Array) -> list[Tail]:
    tails, last = [], min(TAIL_CELLS, len(members))
    for cells, inner, edge, inward in (
        (slice(members[0]), members[:last], edges[0], edges[last]),
        (slice(members[-1] + 1, None), members[-last:], edges[-1], edges[-1 - last]),
    ):
        if beyond := probability[cells].sum():
            decay = (edge - inward) / np.log1p(probability[inner].sum() / beyond)
            longest = MARGIN * np.ptp(edges) / TAIL_DECAYS
            tails.append(Tail(cells, edge, float(np.clip(decay, -longest, longest))))
    return tails
