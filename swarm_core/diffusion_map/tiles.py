"""Products with the Gaussian kernel, one cache-sized tile at a time.

Distances are sums of squared differences, which unlike ‖x‖² + ‖y‖² − 2x·y do not cancel. Sums run
in the points' precision within a tile, and in float64 across tiles.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from swarm_core.arrays import Array
from swarm_core.diffusion_map.exponential import DOUBLE_CUTOFF, SINGLE_CUTOFF, half_to_the
from swarm_core.kernels.jit import inlined, kernel
from swarm_core.kernels.lanes import Lanes, by_precision, convert, load, multiply_add, repeat, store

TILE = 64
BLOCK = 16  # mirrored products take this many vectors at a time
# Points are held in units of sigma/UNIT, in which the kernel is 2^−distance².
UNIT = float(np.sqrt(np.log2(np.e)))


@dataclass(frozen=True)
class Tiles:
    """Points in the layout that the kernels read."""

    coordinates: Array  # (tile, feature, TILE); the last point is repeated to fill its tile
    boxes: Array  # (tile, 2, feature): the lowest and highest coordinates
    count: int

    @classmethod
    def of(cls, points: Array) -> "Tiles":
        coordinates = _empty((-(-len(points) // TILE), points.shape[1], TILE), points.dtype)
        boxes = np.empty((len(coordinates), 2, points.shape[1]), points.dtype)
        _lay_out(np.require(points, requirements=("C", "A", "W")), coordinates, boxes)
        return cls(coordinates, boxes, len(points))

    def __getitem__(self, rows: slice) -> "Tiles":
        """A run of points that starts and stops on the tiles' edges."""
        tiles = slice(rows.start // TILE, rows.stop // TILE)
        return Tiles(
            self.coordinates[tiles], self.boxes[tiles], min(rows.stop, self.count) - rows.start
        )

    def pad(self, vectors: Array, width: int) -> Array:
        """One row a point, in the points' precision, with zeros for the filling."""
        padded = _empty((len(self.boxes) * TILE, width), self.boxes.dtype)
        padded[self.count :] = padded[:, vectors.shape[1] :] = 0
        padded[: self.count, : vectors.shape[1]] = vectors
        return padded


def multiply(targets: Tiles, sources: Tiles, vectors: Array) -> Array:
    """K(targets, sources) @ vectors. No bit of a row depends on the other targets."""
    padded = sources.pad(vectors, vectors.shape[1])
    return _products(targets, sources, padded, padded[:0], diagonal=False)[0]


def multiply_both_ways(
    rows: Tiles, row_vectors: Array, columns: Tiles, column_vectors: Array
) -> tuple[Array, Array]:
    """K @ column_vectors and Kᵀ @ row_vectors, from one evaluation of K(rows, columns)."""
    width = column_vectors.shape[1]
    mirror = rows.pad(row_vectors, -(-width // BLOCK) * BLOCK)
    return _products(rows, columns, columns.pad(column_vectors, width), mirror, diagonal=False)


def multiply_within(points: Tiles, vectors: Array) -> Array:
    """K(points, points) @ vectors, from one triangle."""
    width = vectors.shape[1]
    mirror = points.pad(vectors, -(-width // BLOCK) * BLOCK)
    lower, upper = _products(points, points, points.pad(vectors, width), mirror, diagonal=True)
    return lower + upper


def matrix(rows: Tiles, columns: Tiles) -> Array:
    """K(rows, columns) itself, in the points' precision."""
    out = _empty((len(rows.boxes) * TILE, len(columns.boxes) * TILE), rows.boxes.dtype)
    _fill_matrix(columns.coordinates, rows.coordinates, out)
    return out[: rows.count, : columns.count]


def _empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array that starts on a cache line: loads that straddle two cost double."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _products(
    rows: Tiles, columns: Tiles, vectors: Array, mirror: Array, diagonal: bool
) -> tuple[Array, Array]:
    width, dtype = vectors.shape[1], vectors.dtype
    out = _empty((len(rows.boxes), width, TILE), np.float64)
    mirror_out = _empty((len(vectors) if len(mirror) else 0, mirror.shape[1]), np.float64)
    out[:] = mirror_out[:] = 0
    cutoff = SINGLE_CUTOFF if dtype == np.float32 else DOUBLE_CUTOFF
    _add_products(
        rows.coordinates, rows.boxes, columns.coordinates, columns.boxes,
        vectors, out, mirror, mirror_out,
        diagonal, 1.001 * cutoff, _empty((TILE, TILE), dtype),
    )  # fmt: skip
    by_row = out.transpose(0, 2, 1).reshape(len(out) * TILE, width)
    return by_row[: rows.count], mirror_out[: columns.count, :width]


@kernel()
def _lay_out(points: Array, coordinates: Array, boxes: Array) -> None:
    for tile in range(len(coordinates)):
        for feature in range(points.shape[1]):
            low, high = np.inf, -np.inf
            for lane in range(TILE):
                value = points[min(tile * TILE + lane, len(points) - 1), feature]
                coordinates[tile, feature, lane] = value
                low = value if value < low else low  # a NaN leaves the box as it is
                high = value if value > high else high
            boxes[tile, 0, feature], boxes[tile, 1, feature] = low, high


@inlined
def _fill_tile(
    rows: Array, i: int, columns: Array, j: int, out: Array, top: int, left: int
) -> None:
    """Write tile (i, j), transposed, into `out` from the corner (top, left)."""
    # Four cache lines of sums fit in registers. In float32 they are one whole column; in float64
    # they come from four columns, which then share each load.
    line = by_precision(out, 16, 8)
    down, along = by_precision(out, 0, 1), by_precision(out, line, 0)
    for lane in range(0, TILE, line + 3 * along):
        for column in range(0, TILE, 1 + 3 * down):
            a = b = c = d = repeat(out.dtype.type(0), line)
            for k in range(rows.shape[1]):
                to_a = columns[j, k, column] - load(rows, (i, k, lane), line)
                a = multiply_add(to_a, to_a, a)
                to_b = columns[j, k, column + down] - load(rows, (i, k, lane + along), line)
                b = multiply_add(to_b, to_b, b)
                to_c = columns[j, k, column + 2 * down] - load(rows, (i, k, lane + 2 * along), line)
                c = multiply_add(to_c, to_c, c)
                to_d = columns[j, k, column + 3 * down] - load(rows, (i, k, lane + 3 * along), line)
                d = multiply_add(to_d, to_d, d)
            y, x = top + column, left + lane
            store(out, (y, x), a)
            store(out, (y + down, x + along), b)
            store(out, (y + 2 * down, x + 2 * along), c)
            store(out, (y + 3 * down, x + 3 * along), d)
    for column in range(TILE):
        for lane in range(0, TILE, 16):
            at = top + column, left + lane
            store(out, at, half_to_the(load(out, at, 16)))


@kernel()
def _fill_matrix(rows: Array, columns: Array, out: Array) -> None:
    for j in range(len(columns)):
        for i in range(len(rows)):
            _fill_tile(rows, i, columns, j, out, j * TILE, i * TILE)


@kernel()
def _add_products(
    rows: Array,
    row_boxes: Array,
    columns: Array,
    column_boxes: Array,
    vectors: Array,
    out: Array,
    mirror: Array,
    mirror_out: Array,
    diagonal: bool,
    cutoff: float,
    tile: Array,
) -> None:
    zero = tile.dtype.type(0)
    for i in range(len(rows)):
        for j in range(i + 1 if diagonal else len(columns)):
            separation = 0.0
            for feature in range(rows.shape[1]):
                below = column_boxes[j, 0, feature] - row_boxes[i, 1, feature]
                above = row_boxes[i, 0, feature] - column_boxes[j, 1, feature]
                gap = max(below, above, 0.0)
                separation += gap * gap
            if separation > cutoff:
                continue
            _fill_tile(rows, i, columns, j, tile, 0, 0)

            for vector in range(vectors.shape[1]):
                sums = repeat(zero, TILE)
                for column in range(TILE):
                    value = vectors[j * TILE + column, vector]
                    sums = multiply_add(load(tile, (column, 0), TILE), value, sums)
                total = (i, vector, 0)
                store(out, total, load(out, total, TILE) + convert(sums, np.float64))

            if len(mirror) == 0 or (diagonal and i == j):
                continue
            for first in range(0, mirror.shape[1], BLOCK):
                # Four columns at once give the FMA units enough independent sums.
                for column in range(0, TILE, 4):
                    a = b = c = d = repeat(zero, BLOCK)
                    for row in range(TILE):
                        values = load(mirror, (i * TILE + row, first), BLOCK)
                        a = multiply_add(tile[column, row], values, a)
                        b = multiply_add(tile[column + 1, row], values, b)
                        c = multiply_add(tile[column + 2, row], values, c)
                        d = multiply_add(tile[column + 3, row], values, d)
                    at = j * TILE + column
                    _add_block(mirror_out, (at, first), a)
                    _add_block(mirror_out, (at + 1, first), b)
                    _add_block(mirror_out, (at + 2, first), c)
                    _add_block(mirror_out, (at + 3, first), d)


@inlined
def _add_block(out: Array, at: tuple[int, int], sums: Lanes) -> None:
    store(out, at, load(out, at, BLOCK) + convert(sums, np.float64))
