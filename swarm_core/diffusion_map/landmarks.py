"""Landmarks by randomly pivoted Cholesky (Chen, Epperly, Tropp and Webber), in blocks.

The pivots are drawn for the normalised kernel, whose diagonal is 1/degree. That favours the thin
regions, where a plain or uniform choice leaves the walk wrong.
"""

import numpy as np
from scipy.linalg.lapack import dtrtri

from swarm_core.arrays import Array
from swarm_core.diffusion_map.points import draw
from swarm_core.diffusion_map.tiles import Tiles, matrix, multiply

NEIGHBOURHOOD = 512
POOL_PER_LANDMARK = 8
PROPOSALS = 96
SMALLEST_PIVOT = {"float32": 8e-5, "float64": 1e-11}


def rough_degrees(points: Array, tiles: Tiles) -> tuple[Array, Array]:
    """A lower bound on each degree, from the neighbours in the order, and an estimate."""
    ones = np.ones((NEIGHBOURHOOD, 1))
    runs = (tiles[start : start + NEIGHBOURHOOD] for start in range(0, len(points), NEIGHBOURHOOD))
    near = np.concatenate([multiply(run, run, ones[: run.count])[:, 0] for run in runs])
    stride = 1 + len(points) // 256
    sample = Tiles.of(points[::stride])
    sampled = multiply(tiles, sample, ones[: sample.count])[:, 0]
    # One hit is taken off: alone, it may be the point itself or luck, and would hide an outlier.
    return near, np.maximum(near, stride * (sampled - 1))


def choose(
    points: Array, degrees: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Up to `count` landmarks, and the inverse of their kernel matrix's Cholesky factor."""
    rows, chance = draw(1 / degrees, POOL_PER_LANDMARK * count, rng)
    pool, importance = points[rows], 1 / (degrees[rows] * chance)
    tiles = Tiles.of(pool)
    noise = SMALLEST_PIVOT[points.dtype.name]
    factor = np.empty((count, len(pool)), points.dtype)
    unexplained = np.ones(len(pool))
    pivots: list[int] = []
    while (done := len(pivots)) < count and unexplained.max() > 2 * noise:
        odds = np.where(unexplained > noise, unexplained * importance, 0)
        proposed = rng.choice(len(pool), PROPOSALS, p=odds / odds.sum())
        known, some = factor[:done, proposed], Tiles.of(pool[proposed])
        block = (matrix(some, some) - known.T @ known).astype(np.float64)
        kept, lower = _accept(block, noise, count - done, rng)
        if kept:
            new, solve = slice(done, done + len(kept)), dtrtri(lower, lower=True)[0]
            known = known[:, kept].T
            left = matrix(Tiles.of(pool[proposed[kept]]), tiles) - known @ factor[:done]
            np.matmul(solve.astype(points.dtype), left, out=factor[new])
            unexplained -= np.einsum("ij,ij->j", factor[new], factor[new])
            pivots += list(proposed[kept])
        unexplained[proposed[kept or slice(None)]] = 0
    lower = np.tril(factor[: len(pivots), pivots].T).astype(np.float64)
    return pool[pivots], np.ascontiguousarray(dtrtri(lower, lower=True)[0])


def _accept(
    block: Array, noise: float, room: int, rng: np.random.Generator
) -> tuple[list[int], Array]:
    """Thin the proposals by rejection, to what drawing them one at a time would have given."""
    bars = np.maximum(rng.random(len(block)) * block.diagonal(), noise)
    left = block.diagonal().copy()
    columns = np.zeros_like(block)
    kept: list[int] = []
    for i, bar in enumerate(bars):
        if left[i] > bar and (k := len(kept)) < room:
            columns[k] = (block[i] - columns[:k, i] @ columns[:k]) / np.sqrt(left[i])
            left -= columns[k] ** 2
            kept.append(i)
    return kept, np.tril(columns[: len(kept), kept].T)
