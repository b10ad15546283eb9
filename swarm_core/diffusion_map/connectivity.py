"""Whether every point can be reached from every other, found by flooding the kernel's graph."""

import numpy as np
from scipy.spatial import KDTree

from swarm_core.arrays import Array
from swarm_core.diffusion_map.modes import SMALLEST_GAP, DisconnectedError
from swarm_core.diffusion_map.points import Cloud, name_rows
from swarm_core.diffusion_map.tiles import Tiles, multiply

SCOUTS = 128
MOST_ASKED = 2_000  # points whose nearest neighbour is sought, to word a refusal


def flood(
    points: Array, least_weight: float, reached: Array | None = None, effort: float = np.inf
) -> Array:
    """Which points are linked to those `reached`, or else to the one nearest the origin.

    A few points of each new front lead the way, and the others are asked only when those find
    nothing. So no point left out has a link of `least_weight` to one reached, unless asking would
    take more than `effort` kernel entries: then a sample is asked, and may end the search.
    """
    if reached is None:
        reached = (
            np.arange(len(points)) == np.einsum("ij,ij->i", points, points, dtype=float).argmin()
        )
    reached, unasked = reached.copy(), reached.copy()
    front = waiting = np.flatnonzero(reached)[:0]
    while left := len(points) - np.count_nonzero(reached):
        stuck = len(front) == 0
        asked = np.flatnonzero(unasked) if stuck else front
        asked = asked[:: 1 + int(len(asked) / (max(effort / left, SCOUTS) if stuck else SCOUTS))]
        if len(asked) == 0:
            break
        if not left <= len(waiting) < 1.5 * left:
            waiting = np.flatnonzero(~reached)
            tiles = Tiles.of(points[waiting])
        links = multiply(tiles, Tiles.of(points[asked]), np.ones((len(asked), 1)))[:, 0]
        front = waiting[(links >= least_weight) & ~reached[waiting]]
        if stuck and len(front) == 0:
            break
        unasked[asked] = False
        reached[front] = unasked[front] = True
    return reached


def check_connected(cloud: Cloud, sigma: float) -> None:
    precision = np.float32 if cloud.reach < 1e4 * sigma else np.float64
    points, rows = cloud.scaled(sigma, precision), cloud.rows
    reached = flood(points, SMALLEST_GAP)
    if reached.all():
        return
    some = np.arange(0, len(points), 1 + len(points) // MOST_ASKED)
    alone = _isolated(points, some)
    if alone.all() or (alone.sum() > 1 and alone.mean() > 0.01):
        count = f"{alone.sum():,} of " + ("" if len(some) == len(rows) else "a sample of ")
        found = f"{count}{len(some):,} points ({name_rows(rows[some[alone]])}) are each isolated"
    else:
        apart = rows[reached if 2 * reached.sum() < len(rows) else ~reached]
        found = (
            f"{len(apart):,} of {len(rows):,} points ({name_rows(apart)}) have no link to the rest"
        )
    raise DisconnectedError(
        f"the graph is disconnected at sigma = {sigma:g}: {found}; raise sigma, leave it out, "
        "or map the groups separately"
    )


def _isolated(points: Array, asked: Array) -> Array:
    """Whether each of the points `asked` has no link to any other."""
    other = KDTree(points).query(points[asked], [2])[0][:, 0]
    alone: Array = np.exp2(-(other**2)) < SMALLEST_GAP
    return alone
