"""Whether every point can be reached from every other, found by flooding the kernel's graph."""

import numpy as np

from swarm_core.model import Array

from .modes import SMALLEST_GAP, DisconnectedError
from .points import name_rows
from .tiles import Tiles, multiply

SCOUTS = 128


def flood(points: Array, least_weight: float, reached: Array | None = None) -> Array:
    """Which points are linked to those `reached`, or else to the one nearest the origin.

    No point left out has a link of `least_weight` to any of them. A few points of each new front
    lead the way, and the others are asked only when those find nothing.
    """
    if reached is None:
        reached = np.arange(len(points)) == np.abs(points).max(axis=1).argmin()
    reached, unasked = reached.copy(), reached.copy()
    front = waiting = np.flatnonzero(reached)[:0]
    while left := len(points) - np.count_nonzero(reached):
        asked = front[:: 1 + len(front) // SCOUTS] if len(front) else np.flatnonzero(unasked)
        if len(asked) == 0:
            break
        if not left <= len(waiting) < 1.5 * left:
            waiting = np.flatnonzero(~reached)
            tiles = Tiles.of(points[waiting])
        links = multiply(tiles, Tiles.of(points[asked]), np.ones((len(asked), 1)))[:, 0]
        front = waiting[(links >= least_weight) & ~reached[waiting]]
        unasked[asked] = False
        reached[front] = unasked[front] = True
    return reached


def check_connected(points: Array, rows: Array, sigma: float) -> None:
    reached = flood(points, SMALLEST_GAP)
    if not reached.all():
        apart = rows[reached if 2 * reached.sum() < len(rows) else ~reached]
        raise DisconnectedError(
            f"the graph is disconnected at sigma = {sigma:g}: {len(apart):,} of {len(rows):,} "
            f"points ({name_rows(apart)}) have no link to the rest; raise sigma, leave it out, "
            "or map the groups separately"
        )
