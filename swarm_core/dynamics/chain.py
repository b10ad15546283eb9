"""A diffusion on one axis, as the birth–death chain on which everything about it is computed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.sparse import diags_array
from scipy.sparse.linalg import eigs
from scipy.special import exprel

from swarm_core.arrays import Array
from swarm_core.dynamics.propagator import propagate

FIRST_STEPS, LATER_STEPS = 4, 3  # time steps up to the first lag, and between lags
MOST_STEPS = 40
LEAST_SHARE = 1e-3  # of q's variance; a slower mode that carries less is a rare trap, or noise
MODES = 4


@dataclass(frozen=True)
class Chain:
    """Several versions of one diffusion, such as its replicates. Times are in steps.

    `rise` and `diffusion` are over (version, link): the gain in free energy from each node to the
    next, and D between them. With a `period` the last node links to the first, and the rises
    need not sum to zero. Without one, both ends reflect.
    """

    nodes: Array
    rise: Array
    diffusion: Array
    period: float | None = None
    discrete: bool = False  # q takes the nodes' values alone

    def version(self, index: int) -> Self:
        """One of the versions alone."""
        return replace(self, rise=self.rise[[index]], diffusion=self.diffusion[[index]])

    @cached_property
    def gaps(self) -> Array:
        """The length of each link."""
        ring = [self.nodes[0] + self.period] if self.period else []
        return np.diff(np.append(self.nodes, ring))

    @cached_property
    def widths(self) -> Array:
        """The stretch of the axis that each node stands for."""
        before = np.append(self.gaps[-1 if self.period else 0], self.gaps)[: len(self.nodes)]
        return np.asarray((before + np.append(self.gaps, self.gaps[-1])[: len(self.nodes)]) / 2)

    @cached_property
    def rates(self) -> tuple[Array, Array]:
        """Up and down, over (version, node), after Scharfetter and Gummel."""
        closed = [(0, 0), (0, 0 if self.period else 1)]
        forward, backward = (
            np.pad(self.diffusion / (self.gaps * exprel(way * self.rise)), closed)
            for way in (1, -1)
        )
        return forward / self.widths, np.roll(backward, 1, axis=1) / self.widths

    @cached_property
    def probability(self) -> Array:
        """The stationary probability of each node."""
        energy = np.pad(self.rise.cumsum(axis=1), [(0, 0), (1, 0)])[:, : len(self.nodes)]
        weight = np.log(self.widths) - energy
        if self.period:
            # A steady current piles up behind whatever resists it on the way round.
            resistance = energy - np.log(self.rates[0] * self.widths)
            ahead = np.logaddexp.accumulate(resistance[:, ::-1], axis=1)[:, ::-1]
            behind = np.logaddexp.accumulate(resistance, axis=1) + self.rise.sum(1, keepdims=True)
            ahead[:, 1:] = np.logaddexp(ahead[:, 1:], behind[:, :-1])
            weight += ahead
        weight = np.exp(weight - weight.max(axis=1, keepdims=True))
        return np.asarray(weight / weight.sum(axis=1, keepdims=True))

    def coefficients(self, stepped: bool) -> tuple[Array, Array]:
        """Drift and diffusion over (version, node); those of one step if `stepped`."""
        if stepped and not self.period:
            x = self.nodes - self.nodes.mean()
            mean, square = self.expect(np.array([x, x**2])[:, None], np.array([1]))[0]
            return mean - x, (square - mean**2) / 2
        if stepped and self.period:
            turn = 2 * np.pi / self.period
            waves = np.array([np.cos(turn * self.nodes), np.sin(turn * self.nodes)])
            cosine, sine = self.expect(waves[:, None], np.array([1]))[0]
            logarithm = np.log((cosine + 1j * sine) * np.exp(-1j * turn * self.nodes))
            return logarithm.imag / turn, -logarithm.real / turn**2
        if self.discrete:
            (up, down), above = self.rates, np.resize(self.gaps, len(self.nodes))
            below = np.roll(above, 1)
            return up * above - down * below, (up * above**2 + down * below**2) / 2
        middles = self.nodes[: len(self.gaps)] + self.gaps / 2
        force, diffusion = (
            np.array([np.interp(self.nodes, middles, row, period=self.period) for row in by])
            for by in (-self.diffusion * self.rise / self.gaps, self.diffusion)
        )
        if self.period:
            return force + (self.diffusion - np.roll(self.diffusion, 1, 1)) / self.widths, diffusion
        slope = np.diff(self.diffusion) / self.widths[1:-1]
        return force + np.pad(slope, [(0, 0), (1, 1)], "edge"), diffusion

    def expect(self, functions: Array, lags: Array) -> Array:
        """Of (function, version, node) after each lag, as (lag, function, version, node)."""
        up, down = self.rates
        steps = np.where(np.arange(len(lags)), LATER_STEPS, FIRST_STEPS)
        if self.period:
            current = self.probability[0, 0] * up[0, 0] - self.probability[0, 1] * down[0, 1]
            radians = np.nan_to_num(2 * np.pi * abs(current) * np.diff(lags, prepend=0))
            steps += (3 * radians).clip(max=MOST_STEPS).astype(int)
        whole = np.broadcast_to(functions, (len(functions), *up.shape))
        up, down, whole = (np.array(by.swapaxes(-1, -2), order="C") for by in (up, down, whole))
        return propagate(up, down, whole, lags.astype(float), steps).swapaxes(-1, -2)

    def between(self, first: int, last: int) -> "Chain":
        """With walls at these nodes."""
        links = slice(first, last)
        rise, diffusion = self.rise[:, links], self.diffusion[:, links]
        return Chain(self.nodes[first : last + 1], rise, diffusion, None, self.discrete)

    def relaxation_time(self) -> Array:
        """Of the slowest mode that shows in q. The other versions follow the first one's mode."""
        if self.period:
            return np.array([_ring_time(*by) for by in zip(*self.rates, strict=True)])
        times: list[float] = []
        followed = self.nodes
        for up, down, probability in zip(*self.rates, self.probability, strict=True):
            modes = _line_modes(up, down, probability)
            squares, target = modes**2 @ probability, followed - followed @ probability
            share = (modes @ (probability * target)) ** 2 / (squares * (target**2 @ probability))
            chosen = share.argmax() if times else (share >= LEAST_SHARE).argmax()
            followed = followed if times else modes[chosen]
            times.append(squares[chosen])
        return np.array(times)


def _line_modes(up: Array, down: Array, probability: Array) -> Array:
    """The slowest modes, each scaled so that its variance is its relaxation time."""
    # The same problem posed on the links has no stationary mode to mix with a very slow one.
    root = np.sqrt(probability[:-1] * up[:-1])
    diagonal, beside = up[:-1] + down[1:], -np.sqrt(up[1:-1] * down[1:-1])
    if not (np.isfinite(beside).all() and np.isfinite(diagonal).all() and root.all()):
        return np.full((1, len(up)), np.nan)
    wanted = 0, min(MODES, len(diagonal)) - 1
    slopes = eigh_tridiagonal(diagonal, beside, select="i", select_range=wanted)[1].T / root
    likeliest = probability.argmax()
    left = -slopes[:, :likeliest][:, ::-1].cumsum(axis=1)[:, ::-1]
    modes = np.hstack([left, np.zeros((len(slopes), 1)), slopes[:, likeliest:].cumsum(axis=1)])
    return np.asarray(modes - (modes @ probability)[:, None])


def _ring_time(up: Array, down: Array) -> float:
    size = len(up)
    if not np.isfinite(up + down).all():
        return np.nan
    generator = diags_array(
        [up[-1:], down[1:], -up - down, up[:-1], down[:1]], offsets=[1 - size, -1, 0, 1, size - 1]
    )
    if size <= 4 * MODES:
        rates = np.linalg.eigvals(generator.toarray())
    else:
        start, shift = np.random.default_rng(0).random(size), 1e-6 * np.minimum(up, down).mean()
        try:
            rates = eigs(
                generator.tocsc(), MODES + 1, sigma=shift, v0=start, maxiter=30, tol=1e-10,
                return_eigenvectors=False,
            )  # fmt: skip
        except RuntimeError:  # a fit that has gone astray
            return np.nan
    return float(1 / np.sort(-rates.real)[1])
