"""What sampling and counting hand to the inference: sums, kept apart by independent block."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import Self

import numpy as np
from scipy.sparse import csr_array, vstack

from swarm_core.arrays import Array
from swarm_core.kernels.jit import kernel

# On a circle the sine and the chord stand in for the displacement, which has no mean there.
MOMENTS = ("count", "displacement", "squared_displacement", "sine", "squared_chord")
_PARTS = ("data", "indices", "indptr")


class Tallies(Mapping[str, Array]):
    """Named, weighted sums whose first axis is the block: a population, or a part of a recording.

    They are held sparse, since most pairs of cells are never seen, and read as dense arrays.
    More work on the same blocks is added with `+`.
    """

    def __init__(self, sums: Mapping[str, tuple[tuple[int, ...], csr_array]]) -> None:
        self._sums = dict(sums)

    @classmethod
    def of(cls, arrays: Mapping[str, Array]) -> Self:
        """From dense arrays over (block, ...)."""
        return cls({name: (values.shape, _sparse(values)) for name, values in arrays.items()})

    @classmethod
    def stack(cls, parts: Sequence["Tallies"]) -> Self:
        """Their blocks, one after another."""
        parts = [part for part in parts if part]
        blocks = sum(part.blocks for part in parts)
        return cls(
            {
                name: ((blocks, *shape[1:]), vstack([part._sums[name][1] for part in parts], "csr"))
                for name, (shape, _) in parts[0]._sums.items()
            }
        )

    @classmethod
    def restored(cls, saved: Mapping[str, Array]) -> Self:
        sums = {}
        for name in (key.removesuffix(".shape") for key in saved if key.endswith(".shape")):
            shape = tuple(saved[f"{name}.shape"].tolist())
            parts = tuple(saved[f"{name}.{part}"] for part in _PARTS)
            sums[name] = shape, csr_array(parts, (shape[0], math.prod(shape[1:])))
        return cls(sums)

    def saved(self) -> dict[str, Array]:
        """As plain arrays, still sparse."""
        arrays = {}
        for name, (shape, sums) in self._sums.items():
            arrays[f"{name}.shape"] = np.array(shape)
            arrays |= {f"{name}.{part}": getattr(sums, part) for part in _PARTS}
        return arrays

    @property
    def blocks(self) -> int:
        return next((shape[0] for shape, _ in self._sums.values()), 0)

    def between(self, first: int, stop: int) -> "Tallies":
        """Those blocks alone."""
        return Tallies(
            {
                name: ((stop - first, *shape[1:]), sums[first:stop])
                for name, (shape, sums) in self._sums.items()
            }
        )

    def total(self) -> dict[str, Array]:
        """Over the blocks, which are added in their order."""
        return {
            name: np.bincount(sums.indices, sums.data, sums.shape[1])
            .astype(float)
            .reshape(shape[1:])
            for name, (shape, sums) in self._sums.items()
        }

    def __add__(self, other: "Tallies") -> "Tallies":
        sums = self._sums | other._sums
        for name in self._sums.keys() & other._sums.keys():
            (shape, mine), (other_shape, theirs) = self._sums[name], other._sums[name]
            if shape != other_shape:
                raise ValueError(f"{name} has the shapes {shape} and {other_shape}")
            sums[name] = shape, mine + theirs
        return Tallies(sums)

    def __getitem__(self, name: str) -> Array:
        shape, sums = self._sums[name]
        return np.asarray(sums.toarray().reshape(shape))

    def __contains__(self, name: object) -> bool:
        return name in self._sums

    def __iter__(self) -> Iterator[str]:
        return iter(self._sums)

    def __len__(self) -> int:
        return len(self._sums)


def _sparse(values: Array) -> csr_array:
    width = math.prod(values.shape[1:])
    filled = np.flatnonzero(values != 0)
    rows = np.searchsorted(filled, width * np.arange(len(values) + 1))
    columns = filled - np.repeat(width * np.arange(len(values)), np.diff(rows))
    index = np.int32 if max(width, len(filled)) < 2**31 else np.int64
    parts = values.reshape(-1)[filled], columns.astype(index), rows.astype(index)
    return csr_array(parts, (len(values), width))


def moment_names(period: float | None) -> tuple[str, ...]:
    return MOMENTS if period else MOMENTS[:3]


def lag_ladder(longest: float) -> list[int]:
    """1, 2, 4, 10, 20, 50, 100, ...: even after the first, since agents often vibrate."""
    rungs = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return [4 if lag == 5 else lag for lag in takewhile(lambda lag: lag <= longest, rungs)]


@kernel()
def tally_pairs(
    start: Array,
    end: Array,
    row: Array,
    end_cell: Array,
    stride: int,
    period: float,
    groups: Array,
    moments: Array,
    transitions: Array,
) -> None:
    """Add every `stride`-th pair to its row of `moments` (row, moment) and `transitions`.

    A pair whose row or end cell is negative is skipped. An open axis has a `period` of 0.
    """
    turn = 2 * np.pi / period
    for k in range((len(row) + stride - 1) // stride):
        i = np.uint64(k * stride)
        if row[i] >= 0 and end_cell[i] >= 0:
            here, change = np.uint32(row[i]), end[i] - start[i]
            if period:
                change -= period * np.rint(change / period)
                moments[here, 3] += np.sin(turn * change) / turn
                moments[here, 4] += (2 * np.sin(turn * change / 2) / turn) ** 2
            moments[here, 0] += 1.0
            moments[here, 1] += change
            moments[here, 2] += change * change
            transitions[here, np.uint32(groups[np.uint32(end_cell[i])])] += 1.0
