"""Eigenpairs of the exact walk by block Krylov iteration: one pass over the kernel a block."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.diffusion_map.low_rank import LowRankWalk
from swarm_core.diffusion_map.modes import (
    THINNEST,
    Modes,
    check_mixing,
    missed_modes,
    wanted_residuals,
)
from swarm_core.diffusion_map.settings import MapSettings
from swarm_core.diffusion_map.sweeps import Operator, kernel_product
from swarm_core.diffusion_map.tiles import BLOCK
from swarm_core.errors import SwarmError

MOST_BLOCKS, KEPT_BLOCKS = 8, 3
# Rank by points. The start costs at most about one pass, and on smooth kernels leaves one to do.
START_RANKS = {2_000: 128, 20_000: 512, 100_000: 640, 1_000_000: 2048}
RESIDUAL_FLOOR = {"float32": 1e-6, "float64": 1e-14}


class Subspace:
    """Orthonormal rows, their images under S, and S projected on them. Row 0 is the trivial one."""

    def __init__(self, trivial: Array, capacity: int) -> None:
        self.basis, self.images = np.empty((2, capacity + 1, len(trivial)))
        self.basis[0] = self.images[0] = trivial
        self.projected = np.zeros((capacity + 1, capacity + 1))
        self.size = 1

    def new_directions(self, rows: Array) -> Array:
        """Orthonormal rows that span what `rows` add. Overwrites them."""
        basis = self.basis[: self.size]
        rows /= np.maximum(_lengths(rows), 1e-300)[:, None]
        for least in (1e-13, 0.25):  # the second round mends the first one's rounding
            rows -= (rows @ basis.T) @ basis
            rows = _whitener(rows @ rows.T, least) @ rows
        return rows

    def extend(self, rows: Array, images: Array) -> None:
        new = slice(self.size, self.size + len(rows))
        self.basis[new], self.images[new], self.size = rows, images, new.stop
        self.projected[new, : self.size] = images @ self.basis[: self.size].T

    def ritz(self, count: int) -> tuple[Array, Array, Array]:
        """The best `count` values, with their vectors and images as rows."""
        rest = slice(1, self.size)
        values, mixes = np.linalg.eigh(self.projected[rest, rest], UPLO="L")
        best = np.ascontiguousarray(mixes.T[::-1][:count])
        return values[::-1][:count], best @ self.basis[rest], best @ self.images[rest]

    def shrink(self, count: int) -> None:
        _, rows, images = self.ritz(count)
        self.size = 1
        self.extend(rows, images)


def _lengths(rows: Array) -> Array:
    lengths: Array = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return lengths


def _whitener(gram: Array, least: float) -> Array:
    values, mixes = np.linalg.eigh(gram)
    whitener: Array = (mixes[:, values > least] / np.sqrt(values[values > least])).T
    return whitener


def _start(
    points: Array, width: int, settings: MapSettings, operator: Operator, rough: Modes | None
) -> Array:
    """The constant, the best vectors known, and at least one of noise, which holds every mode."""
    n = len(points)
    if rough is None:
        rank = max(int(np.interp(n, list(START_RANKS), list(START_RANKS.values()))), 4 * width)
        rough, _ = LowRankWalk(points, settings, operator).modes(width - 2, rank)
    rng = np.random.default_rng([settings.seed, 1])
    noise = rng.standard_normal((n, width - 1 - len(rough.values)))
    return np.column_stack([np.ones(n), rough.vectors, noise])


def solve(points: Array, settings: MapSettings, operator: Operator, rough: Modes | None) -> Modes:
    """Not `converged` if float32 rounding stands in the way. `rough` is such a result."""
    n, count, alpha = len(points), settings.n_components, settings.alpha
    tolerance, passes = settings.tolerance_for(n), rough.passes if rough else 0
    width = BLOCK * -(-(count + 4 + count // 8) // BLOCK)  # spare vectors speed the last wanted

    def multiply(vectors: Array) -> Array:
        nonlocal passes
        passes += 1
        return kernel_product(operator, points, vectors, f"pass {passes}")

    weights = multiply(np.ones((n, 1)))[:, 0] ** -alpha if alpha else np.ones(n)
    # K(wφ) needs no row sums, so they ride along with the first block.
    first = _start(points, width, settings, operator, rough)
    first *= weights[:, None]
    products = multiply(first)
    row_sums = products[:, 0].copy()
    scale, trivial = np.sqrt(weights / row_sums), np.sqrt(weights * row_sums / (weights @ row_sums))
    space = Subspace(trivial, MOST_BLOCKS * width)
    space.extend(*_orthonormal(first.T[1:] / scale, products.T[1:] * scale, trivial))
    del first, products

    floor = RESIDUAL_FLOOR[points.dtype.name]
    thin = np.argsort(-scale)[: min(THINNEST, 64 + n // 16)]
    while True:
        values, rows, images = space.ritz(width)
        check_mixing(values)
        directions = images - values[:, None] * rows
        residuals = _lengths(directions[:count])
        wanted = wanted_residuals(values, tolerance)[:count]
        # Aim lower where this precision will not do anyway.
        bars = wanted if wanted.min(initial=1) >= floor else np.maximum(wanted, 10 * floor)
        if len(values) < count:
            directions = np.random.default_rng(passes).standard_normal((width, n))
        elif (residuals <= bars).all():
            found = np.c_[trivial[thin], rows[:count, thin].T]
            slack = max(tolerance / 10, 10 * floor)
            missed = missed_modes(points[thin], scale[thin], np.r_[1, values[:count]], found, slack)
            if missed.size == 0:
                break
            directions = np.zeros((min(missed.shape[1], width), n))
            directions[:, thin] = missed.T[:width]
        if space.size + width > len(space.basis):
            space.shrink(KEPT_BLOCKS * width)
        directions = space.new_directions(directions)
        if len(directions) == 0:  # nothing is left but rounding
            break
        if passes >= settings.max_passes:
            raise SwarmError(
                f"the diffusion map did not converge in {passes} passes (residual "
                f"{residuals.max():.1e}): raise sigma, tolerance or max_passes"
            )
        space.extend(directions, multiply((directions * scale).T).T * scale)

    values = values[:count]
    vectors = (rows[:count] / trivial).T
    stepped = (images[:count] / trivial).T / np.maximum(values, floor)
    converged = bool((np.maximum(residuals, floor) <= wanted).all())
    return Modes(
        values, vectors, stepped, residuals, weights, row_sums, points.dtype.name, passes,
        converged=converged,
    )  # fmt: skip


def _orthonormal(rows: Array, images: Array, trivial: Array) -> tuple[Array, Array]:
    """Rows whose images are known, made orthonormal to each other and to the trivial vector."""
    lengths = _lengths(rows)
    along = rows @ trivial
    gram = (rows @ rows.T - np.outer(along, along)) / np.outer(lengths, lengths)
    # A nearly dependent row would magnify the rounding in its image, so it is dropped.
    mix = _whitener(gram, 0.02) / lengths
    shift = np.outer(mix @ along, trivial)
    return mix @ rows - shift, mix @ images - shift
