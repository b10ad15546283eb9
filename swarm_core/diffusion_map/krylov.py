"""Eigenpairs of the exact walk by block Krylov iteration: one pass over the kernel a block."""

import numpy as np

from swarm_core.errors import SwarmError
from swarm_core.model import Array

from .modes import THINNEST, Modes, check_mixing, missed_modes
from .sweeps import Operator, kernel_product
from .tiles import BLOCK

MOST_BLOCKS, KEPT_BLOCKS = 8, 3
RESIDUAL_FLOOR = {"float32": 5e-7, "float64": 1e-13}


def block_width(count: int) -> int:
    """The constant, the wanted vectors, and a few more that speed the last of those."""
    return BLOCK * -(-(count + 4 + count // 8) // BLOCK)


def wanted_residuals(values: Array, count: int, tolerance: float) -> Array:
    """The tolerance, tightened where eigenvalues crowd near 0 or 1: a vector errs by r/gap."""
    steps = -np.diff(values, prepend=1, append=0)
    gaps = np.maximum(np.minimum(steps[:-1], steps[1:]), 0.2 * np.minimum(values, 1 - values))
    wanted: Array = tolerance * np.minimum(1, 100 * gaps[:count])
    return wanted


class Subspace:
    """Orthonormal rows, their images under S, and S projected on them. Row 0 is the trivial one."""

    def __init__(self, trivial: Array, capacity: int) -> None:
        self.basis, self.images = np.empty((2, capacity + 1, len(trivial)))
        self.basis[0] = self.images[0] = trivial
        self.projected = np.zeros((capacity + 1, capacity + 1))
        self.size = 1

    def new_directions(self, rows: Array) -> Array:
        """Orthonormal rows that span what `rows` add."""
        basis = self.basis[: self.size]
        rows = rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-300)[:, None]
        for least in (1e-13, 0.25):  # the second round mends the first one's rounding
            rows -= (rows @ basis.T) @ basis
            rows = _whitener(rows, least) @ rows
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


def _whitener(rows: Array, least: float) -> Array:
    values, mixes = np.linalg.eigh(rows @ rows.T)
    whitener: Array = (mixes[:, values > least] / np.sqrt(values[values > least])).T
    return whitener


def refine(
    points: Array,
    start: Array,
    operator: Operator,
    *,
    count: int,
    alpha: float,
    tolerance: float,
    passes: int,
    max_passes: int,
) -> tuple[Modes, bool]:
    """Converge from the columns of `start`; also say if the points' precision was enough."""

    def multiply(vectors: Array) -> Array:
        nonlocal passes
        passes += 1
        return kernel_product(operator, points, vectors, f"pass {passes}")

    n, width = len(points), block_width(count)
    weights = multiply(np.ones((n, 1)))[:, 0] ** -alpha if alpha else np.ones(n)
    # K(wφ) needs no row sums, so they ride along with the first block.
    first = np.column_stack([np.ones(n), start]) * weights[:, None]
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
        check_mixing(values[0])
        directions = images - values[:, None] * rows
        residuals = np.sqrt(np.einsum("ij,ij->i", directions[:count], directions[:count]))
        wanted = wanted_residuals(values, count, tolerance)
        if (residuals <= np.maximum(wanted, floor)).all():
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
        if passes >= max_passes:
            raise SwarmError(
                f"the diffusion map did not converge in {passes} passes (residual "
                f"{residuals.max():.1e}): raise sigma, tolerance or max_passes"
            )
        space.extend(directions, multiply((directions * scale).T).T * scale)

    values = values[:count]
    vectors = (rows[:count] / trivial).T
    stepped = (images[:count] / trivial).T / np.maximum(values, floor)
    modes = Modes(values, vectors, stepped, residuals, weights, row_sums, passes, 0)
    return modes, bool((np.maximum(residuals, floor) <= wanted).all())


def _orthonormal(rows: Array, images: Array, trivial: Array) -> tuple[Array, Array]:
    """Rows whose images are known, made orthonormal to each other and to the trivial vector."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    along = np.outer(rows @ trivial, trivial)
    rows, images = rows - along, images - along
    # A nearly dependent row would magnify the rounding in its image, so it is dropped.
    mix = _whitener(rows / lengths[:, None], 1e-2) / lengths
    return mix @ rows, mix @ images
