"""The splines that an equation's unknowns are made of, and how rough they are."""

from typing import NamedTuple

import numpy as np

from swarm_core.arrays import Array
from swarm_core.dynamics.chain import Chain
from swarm_core.inference.equation import Equation
from swarm_core.inference.mesh import Mesh

DRIFT_SPLINES, DIFFUSION_SPLINES, BLUR_SPLINES = 27, 12, 7
LEAST_STIFFNESS = 0.1
FIRST_HEAVINESS = 0.6  # at 0 the fit could not tell which way to go
GUESS_SMOOTHING = 1e-9


class Unknowns(NamedTuple):
    """Where each part of the parameter vector lies."""

    drift: slice
    diffusion: slice
    blur: slice  # a constant, and then what varies with q
    heaviness: slice  # of the noise's tails


class Splines:
    """Turns parameters into profiles on a mesh, and those into an equation.

    If q is `noisy`, as a recording is, its blur may have heavy tails.
    """

    def __init__(self, mesh: Mesh, noisy: bool) -> None:
        self.mesh, self._noisy = mesh, noisy
        gaps = Chain(mesh.nodes, np.empty(0), np.empty(0), mesh.period).gaps
        self._links = mesh.nodes[: len(gaps)] + gaps / 2
        drift, self._diffusion = (
            self._splines(self._links, min(count, max(len(gaps) // 2 + 2, min(len(gaps), 10))))
            for count in (DRIFT_SPLINES, DIFFUSION_SPLINES)
        )
        self._drift = drift * gaps[:, None] / mesh.length
        at_nodes = self._splines(mesh.nodes, self._diffusion.shape[1])
        self._gain = (np.roll(at_nodes, -1, axis=0) - at_nodes)[: len(gaps)]
        weight = gaps * np.exp(-mesh.energy(self._links))
        self._usual = weight @ self._diffusion / weight.sum()
        stretch = np.exp(weight @ np.log(mesh.stretch(self._links)) / weight.sum())
        self._narrowing = stretch / mesh.stretch(self._links)
        varying = self._splines(mesh.nodes, BLUR_SPLINES) * mesh.stretch(mesh.nodes)[:, None] ** 2
        self._blur = np.column_stack([np.full(len(mesh.nodes), mesh.length**2), varying])
        ends = np.cumsum([drift.shape[1], self._diffusion.shape[1], self._blur.shape[1], 1])
        self.unknowns = Unknowns(*map(slice, [0, *ends[:-1]], ends))

        # Mean squares of V″, (ln D)″ and (ln D)′, over a length of the local stretch.
        inner = (self._links >= mesh.edges[0]) & (self._links <= mesh.edges[-1]) | bool(mesh.period)
        links, diffusion = self._links[inner], self._diffusion[inner]
        local, place, turn = mesh.stretch(links), mesh.place(links), mesh.period and 1
        # Walls are steep, and so may bend more than the bulk.
        stiffness = np.sqrt(weight[inner] / weight.max()).clip(min=LEAST_STIFFNESS)
        self.roughness = (
            _mean_square(
                drift[inner], 2, links, mesh.period, local * stretch**2 / mesh.length * stiffness
            ),
            _mean_square(diffusion, 2, place, turn, np.ones(len(place))),
        )
        self.diffusion_slope = _mean_square(diffusion, 1, place, turn, np.ones(len(place)))
        self.taper = float(np.mean((2 * np.diff(np.log(local)) / np.diff(place)) ** 2))

    def profiles(self, parameters: Array) -> Array:
        """Each link's rise and ln D, each node's blur, and its heaviness, for each version."""
        drift, diffusion, blur, heaviness = (parameters[:, part] for part in self.unknowns)
        logarithm = (diffusion @ self._diffusion.T).clip(-60, 10)
        rise = diffusion @ self._gain.T - drift @ self._drift.T * self._drag(diffusion)
        for tail in self.mesh.tails:
            margin = (self._links - tail.edge) / tail.decay > 0
            rise[:, margin] = np.diff(self.mesh.nodes)[margin] / tail.decay
        return np.hstack([rise, logarithm, blur @ self._blur.T, heaviness])

    def equation(self, profiles: Array) -> Equation:
        links = len(self._links)
        rise, logarithm, blur, heaviness = np.split(profiles, [links, 2 * links, -1], axis=1)
        diffusion = self.mesh.length**2 * np.exp(logarithm.clip(-60, 10))
        chain = Chain(
            self.mesh.nodes, rise.clip(-30, 30), diffusion, self.mesh.period, self.mesh.on_levels
        )
        return Equation(chain, blur, self.mesh.rounded_to, heaviness if self._noisy else None)

    def guess(self, diffusion: Array, blur: float) -> Array:
        """The parameters nearest the rough density, with this diffusion in each cell."""
        logarithm = np.interp(
            self._links, self.mesh.centres, np.log(diffusion / self.mesh.length**2)
        )
        spline = np.linalg.lstsq(self._diffusion, logarithm)[0]
        ends = np.append(self.mesh.nodes, self.mesh.nodes[:1] if self.mesh.period else [])
        fall = self._gain @ spline - np.diff(self.mesh.energy(ends))
        design = self._drift * self._drag(spline[None]).T
        normal = design.T @ design + GUESS_SMOOTHING * self.roughness[0]
        drift, varying = np.linalg.lstsq(normal, design.T @ fall)[0], np.zeros(BLUR_SPLINES)
        return np.concatenate(
            [drift, spline, [blur / self.mesh.length**2], varying, [FIRST_HEAVINESS]]
        )

    def _drag(self, diffusion: Array) -> Array:
        """What turns the drift's spline into V/D, over (version, link), from D's parameters.

        It is the usual D over the local one: half as fitted, and half as the mesh's stretch shows.
        Smoothing V itself would favour a D that falls at walls, and smoothing V/D one that rises.
        """
        relative = diffusion @ (self._usual - self._diffusion).T
        return np.asarray(self._narrowing * np.exp(relative.clip(-60, 60) / 2))

    def _splines(self, q: Array, count: int) -> Array:
        """Cubic B-splines with knots evenly along the mesh, over (point, spline)."""
        count = max(count, 4)
        # Little is known of the margins, so the splines go on there as they end.
        low, high = self.mesh.place(self.mesh.edges[[0, -1]])
        place = (self.mesh.place(q) - low) / (high - low)
        if self.mesh.period:
            apart = (place[:, None] * count - np.arange(count) + 2) % count - 2
        else:
            apart = place.clip(0, 1)[:, None] * (count - 3) - np.arange(-1, count - 1)
        apart = np.abs(apart)
        return np.asarray(((2 - apart).clip(min=0) ** 3 - 4 * (1 - apart).clip(min=0) ** 3) / 6)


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
