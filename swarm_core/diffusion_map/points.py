"""Checking the user's points, and putting them in the solver's order and units."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from swarm_core.arrays import Array
from swarm_core.diffusion_map.settings import MapSettings
from swarm_core.diffusion_map.tiles import TILE, UNIT
from swarm_core.errors import InputError

MAX_POINTS = {"exact": 5_000_000, "low_rank": 50_000_000}  # at 10 components or fewer
MAX_VALUES = 1_000_000_000


@dataclass(frozen=True)
class Cloud:
    """The points in the solver's order."""

    points: Array
    rows: Array  # where each stood in the input
    centre: Array  # near the bulk of the data
    reach: float  # the furthest that any coordinate lies from the centre

    @classmethod
    def of(cls, features: Array) -> "Cloud":
        rows = canonical_order(features)
        points = features.take(rows, axis=0)
        centre = np.median(points[:: 1 + len(points) // 1000], axis=0)
        reach = max(np.abs(points[part] - centre).max() for part in pieces(points))
        return cls(points, rows, centre, float(reach))

    def scaled(self, sigma: float, dtype: DTypeLike) -> Array:
        return in_kernel_units(self.points, self.centre, sigma, dtype)


def check_size(shape: tuple[int, ...], settings: MapSettings) -> None:
    """Refuse an input by its shape alone, before it is read."""
    if len(shape) != 2 or shape[1] == 0:
        raise InputError(f"points must have the shape (sample, feature), not {shape}")
    if shape[0] < 2:
        raise InputError(f"a diffusion map needs at least 2 points, not {shape[0]}")
    method = settings.method_for(shape[0])
    if shape[0] > (most := MAX_POINTS[method] * 10 // max(settings.n_components, 10)):
        other = ', or method="low_rank"' if method == "exact" else ""
        raise InputError(
            f"for {settings.n_components} components the {method} method takes at most {most:,} "
            f"points, not {shape[0]:,}: use a subsample and transform the rest{other}"
        )
    if shape[0] * shape[1] > MAX_VALUES:
        raise InputError(
            f"{shape[0]:,} points of {shape[1]:,} features are more than {MAX_VALUES:,} values: "
            "use fewer points, or reduce the features first"
        )


def check_not_dates(points: Any) -> None:
    """Refuse dates and durations among the `points`, naming a table's column."""
    if hasattr(points, "columns") and hasattr(points, "iloc"):
        types = {f"column {name!r}": kind for name, kind in points.dtypes.items()}
    else:
        types = {"the array": getattr(points, "dtype", None)}
    for label, kind in types.items():
        if getattr(kind, "kind", "") in ("m", "M"):
            raise InputError(f"{label} holds dates or durations: drop it, or convert it to numbers")


def as_floats(points: Any) -> Array:
    check_not_dates(points)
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
    if max(points.max(), -points.min()) > 1e290:
        raise InputError("some features are beyond 1e290: rescale them, or drop those rows")
    if (points == points[0]).all():
        raise InputError(f"all {len(points):,} points are the same: there is nothing to map")


def name_rows(rows: Array) -> str:
    listed = ", ".join(map(str, np.sort(rows)[:3]))
    return f"row {listed}" if len(rows) == 1 else f"rows {listed}{', …' * (len(rows) > 3)}"


def in_kernel_units(points: Array, centre: Array, sigma: float, dtype: DTypeLike) -> Array:
    """Centring and scaling come before rounding, so that origin and units cost no accuracy."""
    scaled = np.empty(points.shape, dtype)
    with np.errstate(over="ignore"):
        for part in pieces(points):
            np.multiply(points[part] - centre, UNIT / sigma, out=scaled[part])
    return scaled


def pieces(points: Array) -> list[slice]:
    """Runs of rows that fit in the cache."""
    step = 1 + 50_000 // points.shape[1]
    return [slice(start, start + step) for start in range(0, len(points), step)]


def canonical_order(points: Array) -> Array:
    """An order in which each tile is compact, and which the order of the given rows cannot change.

    Everything after it is deterministic, so shuffling the input changes no bit of the result.
    """
    order = np.argsort(np.concatenate([_fingerprints(points[part]) for part in pieces(points)]))
    spans = [(0, len(points))]
    while spans:
        start, stop = spans.pop()
        if stop - start > TILE:
            rows = order[start:stop]
            some = np.ascontiguousarray(points.take(rows[:: 1 + len(rows) // 32], axis=0).T)
            widest = (some.max(axis=1) - some.min(axis=1)).argmax()
            half = TILE * -(-len(rows) // (2 * TILE))
            order[start:stop] = rows[points[:, widest][rows].argpartition(half)]
            spans += [(start, start + half), (start + half, stop)]
    return order


def _fingerprints(points: Array) -> Array:
    """A hash of each row."""
    odd = np.uint64(0x9E3779B97F4A7C15)
    mixed = points.view(np.uint64) + odd * np.arange(points.shape[1], dtype=np.uint64)
    for _ in range(3):
        mixed ^= mixed >> np.uint64(32)
        mixed *= odd
    fingerprints: Array = np.einsum("ij->i", mixed)
    return fingerprints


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
