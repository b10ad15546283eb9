"""The nodes on which an equation is solved, and the splines that its unknowns are made of."""

from typing import NamedTuple

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import edges_around
from swarm_core.dynamics.chain import Chain
from swarm_core.inference.equation import Equation
from swarm_core.inference.increments import Increments

FEWEST_NODES, MOST_NODES = 96, 384
USUAL_RISE, STEEPEST_RISE = 0.12, 0.6  # kT from one node to the next
DRIFT_SPLINES, DIFFUSION_SPLINES, BLUR_SPLINES = 27, 12, 7
WIDEST_STRIDE_RATIO, STRIDE_REACH = 30, 0.06
MARGIN, TAIL_DECAYS = 0.2, 6  # the mesh goes on for so many decays, or this share of its length
TAIL_CELLS = 4
LEAST_STIFFNESS = 0.1
GUESS_SMOOTHING = 1e-9
COARSE_LEVELS = 24  # rounding to more is as good as white noise
FINE = 512


class Unknowns(NamedTuple):
    """Where each part of the parameter vector lies."""

    drift: slice
    diffusion: slice
    blur: slice  # a constant, and then what varies with q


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
        self._lay_splines()

    def place(self, q: Array) -> Array:
        """How far along the mesh, from 0 to 1."""
        return np.asarray(np.interp(q, self._q, self._place))

    def point(self, place: Array) -> Array:
        return np.asarray(np.interp(place, self._place, self._q))

    def stretch(self, q: Array) -> Array:
        """The length that the whole mesh would have if it were everywhere as it is at q."""
        return np.asarray(np.interp(q, self._q, np.gradient(self._q, self._place)))

    def profiles(self, parameters: Array) -> Array:
        """Each link's rise, each link's ln D, and each node's blur, from (version, parameter)."""
        drift, diffusion, blur = (parameters[:, part] for part in self.unknowns)
        logarithm = (diffusion @ self._diffusion.T).clip(-60, 10)
        rise = diffusion @ self._gain.T - drift @ self._drift.T * self._drag(diffusion)
        for tail in self.tails:
            margin = (self._links - tail.edge) / tail.decay > 0
            rise[:, margin] = np.diff(self.nodes)[margin] / tail.decay
        return np.hstack([rise, logarithm, blur @ self._blur.T])

    def equation(self, profiles: Array) -> Equation:
        rise, logarithm, blur = np.split(profiles, len(self._links) * np.array([1, 2]), axis=1)
        diffusion = self.length**2 * np.exp(logarithm.clip(-60, 10))
        chain = Chain(self.nodes, rise.clip(-30, 30), diffusion, self.period, self.on_levels)
        return Equation(chain, blur, self.rounded_to)

    def guess(self, diffusion: Array, blur: float) -> Array:
        """The parameters nearest the rough density, with this diffusion in each cell."""
        logarithm = np.interp(self._links, self.centres, np.log(diffusion / self.length**2))
        spline = np.linalg.lstsq(self._diffusion, logarithm)[0]
        ends = np.append(self.nodes, self.nodes[:1] if self.period else [])
        fall = self._gain @ spline - np.diff(np.interp(ends, self._q, self._energy))
        design = self._drift * self._drag(spline[None]).T
        normal = design.T @ design + GUESS_SMOOTHING * self.roughness[0]
        drift, varying = np.linalg.lstsq(normal, design.T @ fall)[0], np.zeros(BLUR_SPLINES)
        return np.concatenate([drift, spline, [blur / self.length**2], varying])

    def _drag(self, diffusion: Array) -> Array:
        """What turns the drift's spline into V/D, over (version, link), from D's parameters.

        It is the usual D over the local one: half as fitted, and half as the mesh's stretch shows.
        Smoothing V itself would favour a D that falls at walls, and smoothing V/D one that rises.
        """
        relative = diffusion @ (self._usual - self._diffusion).T
        return np.asarray(self._narrowing * np.exp(relative.clip(-60, 60) / 2))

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

    def _lay_splines(self) -> None:
        gaps = Chain(self.nodes, np.empty(0), np.empty(0), self.period).gaps
        self._links = self.nodes[: len(gaps)] + gaps / 2
        drift, self._diffusion = (
            self._splines(self._links, min(count, max(len(gaps) // 2 + 2, min(len(gaps), 10))))
            for count in (DRIFT_SPLINES, DIFFUSION_SPLINES)
        )
        self._drift = drift * gaps[:, None] / self.length
        at_nodes = self._splines(self.nodes, self._diffusion.shape[1])
        self._gain = (np.roll(at_nodes, -1, axis=0) - at_nodes)[: len(gaps)]
        weight = gaps * np.exp(self._energy.min() - np.interp(self._links, self._q, self._energy))
        self._usual = weight @ self._diffusion / weight.sum()
        stretch = np.exp(weight @ np.log(self.stretch(self._links)) / weight.sum())
        self._narrowing = stretch / self.stretch(self._links)
        varying = self._splines(self.nodes, BLUR_SPLINES) * self.stretch(self.nodes)[:, None] ** 2
        self._blur = np.column_stack([np.full(len(self.nodes), self.length**2), varying])
        ends = np.cumsum([drift.shape[1], self._diffusion.shape[1], self._blur.shape[1]])
        self.unknowns = Unknowns(*map(slice, [0, *ends[:-1]], ends))

        # Mean squares of V″, (ln D)″ and (ln D)′, over a length of the local stretch.
        inner = (self._links >= self.edges[0]) & (self._links <= self.edges[-1]) | bool(self.period)
        links, diffusion = self._links[inner], self._diffusion[inner]
        local, place, turn = self.stretch(links), self.place(links), self.period and 1
        # Walls are steep, and so may bend more than the bulk.
        stiffness = np.sqrt(weight[inner] / weight.max()).clip(min=LEAST_STIFFNESS)
        self.roughness = (
            _mean_square(
                drift[inner], 2, links, self.period, local * stretch**2 / self.length * stiffness
            ),
            _mean_square(diffusion, 2, place, turn, np.ones(len(place))),
        )
        self.diffusion_slope = _mean_square(diffusion, 1, place, turn, np.ones(len(place)))
        self.taper = float(np.mean((2 * np.diff(np.log(local)) / np.diff(place)) ** 2))

    def _splines(self, q: Array, count: int) -> Array:
        """Cubic B-splines with knots evenly along the mesh, over (point, spline)."""
        count = max(count, 4)
        # Little is known of the margins, so the splines go on there as they end.
        low, high = self.place(self.edges[[0, -1]])
        place = (self.place(q) - low) / (high - low)
        if self.period:
            apart = (place[:, None] * count - np.arange(count) + 2) % count - 2
        else:
            apart = place.clip(0, 1)[:, None] * (count - 3) - np.arange(-1, count - 1)
        apart = np.abs(apart)
        return np.asarray(((2 - apart).clip(min=0) ** 3 - 4 * (1 - apart).clip(min=0) ** 3) / 6)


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


def _mean_square(
    basis: Array, order: int, along: Array, period: float | None, unit: Array
) -> Array:
    """The quadratic form that gives the mean square of a derivative, times a local `unit`."""
    if period:
        along = np.append(along, along[:order] + period)
        basis, unit = (np.concatenate([by, by[:order]]) for by in (basis, unit))
    for _ in range(order):
        basis = np.diff(basis, axis=0) / np.diff(along)[:, None]
        along, unit = (along[1:] + along[:-1]) / 2, (unit[1:] + unit[:-1]) / 2
    basis = basis * unit[:, None]
    return np.asarray(basis.T @ basis / max(len(basis), 1))
