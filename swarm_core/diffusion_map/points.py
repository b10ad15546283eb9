"""Checking the user's points, and putting them in the solver's order and units."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from swarm_core.errors import InputError
from swarm_core.model import Array

from .tiles import TILE, UNIT

MAX_POINTS = {"exact": 5_000_000, "low_rank": 50_000_000}
MAX_VALUES = 1_000_000_000


def check_size(shape: tuple[int, ...], method: str) -> None:
    """Refuse an input by its shape alone, before it is read."""
    if len(shape) != 2 or shape[1] == 0:
        raise InputError(f"points must have the shape (sample, feature), not {shape}")
    if shape[0] < 2:
        raise InputError(f"a diffusion map needs at least 2 points, not {shape[0]}")
    if shape[0] > MAX_POINTS[method]:
        other = ', or method="low_rank"' if method == "exact" else ""
        raise InputError(
            f"the {method} method takes at most {MAX_POINTS[method]:,} points, not {shape[0]:,}: "
            f"use a subsample and transform the rest{other}"
        )
    if shape[0] * shape[1] > MAX_VALUES:
        raise InputError(
            f"{shape[0]:,} points of {shape[1]:,} features are more than {MAX_VALUES:,} values: "
            "use fewer points, or reduce the features first"
        )


def as_floats(points: Any) -> Array:
    values = np.asarray(points)
    if values.dtype.kind not in "biuf":
        raise InputError(f"points must be real numbers, not {values.dtype}")
    if np.ma.is_masked(points):
        return np.where(points.mask, np.nan, values)
    return values.astype(np.float64, copy=False)


def check_finite(points: Array) -> None:
    if not np.isfinite(points).all():
        rows = np.flatnonzero(~np.isfinite(points).all(axis=1))
        raise InputError(
            f"NaN or inf in {len(rows):,} of {len(points):,} rows ({name_rows(rows)}): "
            "drop or fill them"
        )


def check_values(points: Array) -> None:
    check_finite(points)
    if (points == points[0]).all():
        raise InputError(f"all {len(points):,} points are the same: there is nothing to map")


def name_rows(rows: Array) -> str:
    listed = ", ".join(map(str, np.sort(rows)[:3]))
    return f"row {listed}" if len(rows) == 1 else f"rows {listed}{', …' * (len(rows) > 3)}"


def middle(points: Array) -> Array:
    """A point near the bulk of the data."""
    centre: Array = np.median(points[:: 1 + len(points) // 1000], axis=0)
    return centre


def in_kernel_units(points: Array, centre: Array, sigma: float, dtype: DTypeLike) -> Array:
    """Centring and scaling come before rounding, so that origin and units cost no accuracy."""
    with np.errstate(over="ignore"):
        return np.multiply(points - centre, UNIT / sigma, out=np.empty(points.shape, dtype))


def canonical_order(points: Array) -> Array:
    """An order in which each tile is compact, and which the order of the given rows cannot change.

    Everything after it is deterministic, so shuffling the input changes no bit of the result.
    """
    order = np.argsort(_fingerprints(points))
    spans = [(0, len(points))]
    while spans:
        start, stop = spans.pop()
        if stop - start > TILE:
            rows = order[start:stop]
            some = points[rows[:: 1 + len(rows) // 64]]
            widest = (some.max(axis=0) - some.min(axis=0)).argmax()
            half = TILE * -(-len(rows) // (2 * TILE))
            order[start:stop] = rows[points[rows, widest].argpartition(half)]
            spans += [(start, start + half), (start + half, stop)]
    return order


def _fingerprints(points: Array) -> Array:
    mixed = np.zeros(len(points), np.uint64)
    for column in points.view(np.uint64).T:
        mixed += column
        for _ in range(2):
            mixed ^= mixed >> np.uint64(32)
            mixed *= np.uint64(0x9E3779B97F4A7C15)
    return mixed


def draw(importance: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """About `count` distinct rows, spread evenly along the order, and the chance that each had."""
    chance = np.ones(len(importance))
    if count < len(importance):
        chance = importance * (count / importance.sum())
        for _ in range(3):  # hand on what the certain rows cannot use
            chance = np.minimum(chance * (count / np.minimum(chance, 1).sum()), 1)
    start = rng.random()
    rows = np.flatnonzero(np.diff(np.floor(start + np.cumsum(chance)), prepend=0))
    return rows, chance[rows]
