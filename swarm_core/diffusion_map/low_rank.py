"""The walk on a low-rank kernel FFᵀ, in time linear in n. F is made in pieces and never kept."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.linalg import eigh

from swarm_core.arrays import Array
from swarm_core.diffusion_map import landmarks
from swarm_core.diffusion_map.modes import (
    THINNEST,
    Modes,
    check_mixing,
    missed_modes,
    wanted_residuals,
)
from swarm_core.diffusion_map.points import draw
from swarm_core.diffusion_map.settings import MapSettings
from swarm_core.diffusion_map.sweeps import (
    Arrays,
    Operator,
    Sweep,
    Threads,
    groups,
    one_blas_thread,
)
from swarm_core.diffusion_map.tiles import Tiles, matrix, multiply
from swarm_core.errors import SwarmError

RANKS = (256, 512, 1024, 2048)
CHECKED_ROWS = 1024
PIECE = 1024
SMALLEST_EIGENVALUE = 1e-6  # below this, rounding in F swamps the vectors
WORTH_SENDING = 1e9  # multiplications


def solve(points: Array, settings: MapSettings, operator: Operator, rough: Modes | None) -> Modes:
    """Raise the rank until the residuals on sampled exact rows are within the tolerance.

    The result is not `converged` if float32 rounding stands in the way. `rough` is such a result.
    """
    count, tolerance = settings.n_components, settings.tolerance_for(len(points))
    walk = LowRankWalk(points, settings, operator)
    for rank in (rank for rank in RANKS if rank > max(2 * count, rough.rank if rough else 0)):
        modes, lacking = walk.modes(count + 1, rank)
        wanted = wanted_residuals(modes.values, tolerance)[:count]
        modes, complete = walk.check(modes.first(count), lacking, tolerance)
        exhausted, single = modes.rank < rank, points.dtype == np.float32
        if complete and (modes.residuals <= wanted).all():
            check_mixing(modes.values)
            return replace(modes, converged=len(modes.values) == count or not single)
        if exhausted and single:
            return modes
        if exhausted:
            break
    worst = (modes.residuals / wanted).argmax()
    state = f"a residual is {modes.residuals[worst]:.1e} where {wanted[worst]:.1e} is needed"
    raise SwarmError(
        f"the low-rank method did not converge: at rank {modes.rank} "
        f"{state if complete else 'it misses a mode'}; raise sigma or tolerance, or use "
        'method="exact"'
    )


class LowRankWalk:
    def __init__(self, points: Array, settings: MapSettings, operator: Operator) -> None:
        self.points, self.alpha, self.operator = points, settings.alpha, operator
        self.rng = np.random.default_rng(settings.seed)
        self.tiles = Tiles.of(points)
        self.least_degrees, self.degrees = landmarks.rough_degrees(points, self.tiles)

    def modes(self, count: int, rank: int) -> tuple[Modes, Array]:
        """Up to `count` unchecked pairs, and the part of K's diagonal that FFᵀ lacks."""
        chosen, inverse = landmarks.choose(self.points, self.degrees, rank, self.rng)
        tiles = Tiles.of(chosen)

        def factor_t_times(vector: Array) -> Array:
            product: Array = inverse @ multiply(tiles, self.tiles, vector[:, None])
            return product

        def factor_times(vectors: Array) -> Array:
            return multiply(self.tiles, tiles, inverse.T @ vectors)

        weights = np.ones(len(self.points))
        if self.alpha:
            degrees = factor_times(factor_t_times(weights))[:, 0]
            weights = np.maximum(degrees, self.least_degrees) ** -self.alpha
        totals = factor_t_times(weights)[:, 0]
        gram, row_sums, lacking = self._gram(chosen, inverse, totals, weights)
        self.degrees = row_sums / weights  # better than the rough ones, for the next rank
        volume = weights @ row_sums
        # The trivial pair goes to −1: at 0, its rounding would leak into small eigenvalues.
        gram = gram - np.outer(totals, 2 * totals / volume)
        values, directions = eigh(gram, subset_by_index=(max(len(gram) - count, 0), len(gram) - 1))
        leading = np.flatnonzero(values > SMALLEST_EIGENVALUE)[::-1]
        values = values[leading]
        vectors = factor_times(directions[:, leading] * np.sqrt(volume / values))
        vectors /= row_sums[:, None]
        vectors -= weights * row_sums @ vectors / volume
        unknown = np.full(len(values), np.inf)
        return Modes(
            values,
            vectors,
            vectors,
            unknown,
            weights,
            row_sums,
            chosen.dtype.name,
            rank=len(chosen),
        ), lacking

    def _gram(self, chosen: Array, inverse: Array, totals: Array, weights: Array) -> Arrays:
        parts = groups(len(self.points))
        least_sums = weights + (self.least_degrees - 1) * weights.min()
        inputs: list[Arrays] = [(self.points[p], weights[p], least_sums[p]) for p in parts]
        inputs.append((chosen, inverse.astype(chosen.dtype), totals.astype(chosen.dtype)))
        tasks: list[tuple[int, ...]] = [(i, len(parts)) for i in range(len(parts))]
        large = len(self.points) * len(chosen) ** 2 > WORTH_SENDING
        operator = self.operator if large else Threads(1)
        return operator(Sweep(f"rank-{len(chosen)} kernel", gram_block, inputs, tasks, _add_grams))

    def check(self, modes: Modes, lacking: Array, tolerance: float) -> tuple[Modes, bool]:
        """Estimate the residuals from exact rows, drawn more often where FFᵀ is poor."""
        weights, stationary = modes.weights, modes.stationary
        doubt = lacking * weights / modes.row_sums + 1e-30
        rows, chance = draw(doubt / doubt.sum() + stationary, CHECKED_ROWS, self.rng)
        worst = np.argsort(doubt)[-THINNEST // 2 :]
        others = ~np.isin(rows, worst)
        rows, chance = np.r_[worst, rows[others]], np.r_[np.ones(len(worst)), chance[others]]

        vectors = np.column_stack([np.ones(len(weights)), weights, modes.vectors])
        vectors[:, 2:] *= weights[:, None]
        exact = multiply(Tiles.of(self.points[rows]), self.tiles, vectors)
        degrees, row_sums, stepped = exact[:, 0], exact[:, 1], exact[:, 2:] / exact[:, 1:2]
        mass = stationary[rows] * row_sums / modes.row_sums[rows]
        errors = (stepped - modes.values * modes.vectors[rows]) ** 2
        # With alpha > 0 the weights are approximate too, which the rows above take on trust.
        errors += (weights[rows] * degrees**self.alpha - 1)[:, None] ** 2
        residuals = np.sqrt(mass / chance @ errors)

        first = slice(len(worst))
        unit = np.c_[np.ones(len(worst)), modes.vectors[worst]] * np.sqrt(mass[first, None])
        scale = np.sqrt(weights[worst] / row_sums[first])
        missed = missed_modes(self.points[worst], scale, np.r_[1, modes.values], unit, tolerance)
        return replace(modes, residuals=residuals), missed.size == 0


def gram_block(part: Arrays, shared: Arrays) -> Arrays:
    """For some points: their share of Fᵀs²F, their row sums, and what FFᵀ lacks of K's diagonal."""
    (points, weights, least_sums), (chosen, inverse, totals) = part, shared
    tiles, columns, rank = Tiles.of(points), Tiles.of(chosen), len(chosen)
    gram, row_sums, lacking = np.zeros((rank, rank)), np.empty(len(points)), np.empty(len(points))
    edges = [*range(0, rank, 128), rank]
    with one_blas_thread():
        for start in range(0, len(points), PIECE):
            rows = slice(start, start + PIECE)
            factor = matrix(columns, tiles[rows])
            for low, high in reversed([*pairwise(edges)]):  # the inverse is triangular
                factor[low:high] = inverse[low:high, :high] @ factor[:high]
            lacking[rows] = np.maximum(1 - np.einsum("ij,ij->j", factor, factor), 0)
            sums = totals @ factor + lacking[rows] * weights[rows]
            row_sums[rows] = np.maximum(sums, least_sums[rows])
            factor *= np.sqrt(weights[rows] / row_sums[rows]).astype(factor.dtype)
            gram += factor @ factor.T
    return gram.astype(points.dtype), row_sums, lacking


def _add_grams(results: Iterable[Arrays]) -> Arrays:
    total, row_sums, lacking = np.zeros(()), [], []
    for gram, sums, lack in results:
        total = total + gram
        row_sums.append(sums)
        lacking.append(lack)
    return total, np.concatenate(row_sums), np.concatenate(lacking)
