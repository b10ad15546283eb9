"""The tallies that populations and bursts give, from blocks of a recording."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import Binning
from swarm_core.inference.tallies import Tallies, moment_names, tally_pairs
from swarm_core.kernels.jit import kernel
from swarm_core.recordings.recording import Recording

BLOCKS, LEAST_BLOCKS = 16, 8
SUBSAMPLE = 32_768
CHUNK = 32_768  # frames at a time, to stay in cache


@dataclass(frozen=True)
class Blocks:
    """A recording of one quantity, cut into parts that hold about equally many values."""

    values: Array
    starts: Array  # of the tracks, and lastly the end
    cuts: Array  # between blocks, with both ends
    whole_tracks: bool
    drawn: Array  # the frames, in order, of a sample of the values

    @classmethod
    def of(cls, recording: Recording) -> Self:
        (values,), starts = recording.values, recording.starts
        drawn = np.arange(0)
        if len(values) > SUBSAMPLE:
            drawn = np.sort(np.random.default_rng(0).integers(len(values), size=SUBSAMPLE))
            drawn = drawn[np.isfinite(values[drawn])]
        if len(drawn) < SUBSAMPLE // 8:
            drawn = np.flatnonzero(np.isfinite(values))
        even = drawn[np.arange(1, BLOCKS) * len(drawn) // BLOCKS] if len(drawn) else drawn
        nearest = np.round(np.interp(even, starts, np.arange(len(starts)))).astype(int)
        whole = np.unique(starts[[0, *nearest, -1]])
        if len(whole) > LEAST_BLOCKS:
            return cls(values, starts, whole, True, drawn)
        return cls(values, starts, np.array([0, *even, len(values)]), False, drawn)

    def __len__(self) -> int:
        return len(self.cuts) - 1

    @property
    def sample(self) -> Array:
        return np.asarray(self.values[self.drawn])

    def steps(self, lag: int, period: float | None) -> Array:
        """A sample of the changes over a lag, the short way round if there is a `period`."""
        start = self.drawn[self.room > lag]
        change = self.values[start + lag] - self.values[start]
        change = change[np.isfinite(change)]
        return np.asarray(change - period * np.rint(change / period) if period else change)

    @cached_property
    def room(self) -> Array:
        """The frames from each of the sample to the end of its track."""
        return np.asarray(self.track_ends(self.drawn) - self.drawn)

    def track_ends(self, frames: Array) -> Array:
        """Where the track of each frame ends."""
        return np.asarray(self.starts[np.searchsorted(self.starts, frames, "right")])


def count_pairs(blocks: Blocks, binning: Binning, lags: Array, strides: Array) -> Tallies:
    """A pair needs both its ends, in one track, and belongs to the block in which it starts.

    At each lag, only one start in that lag's stride is used.
    """
    cells, groups = binning.cells, binning.groups
    names = moment_names(period := cells.axis.period)
    moments = np.zeros((len(blocks), len(lags), cells.size, len(names)))
    transitions = np.zeros((len(blocks), len(lags), cells.size, groups[-1] + 1))
    occupancy = np.zeros((len(blocks), 2, 1, cells.size))
    middles = (blocks.starts[:-1] + blocks.starts[1:]) // 2
    chunks = np.arange(0, len(blocks.values), CHUNK)
    bounds = np.unique(np.concatenate([blocks.starts, middles, blocks.cuts, chunks]))
    first = bounds[:-1]
    block = np.searchsorted(blocks.cuts, first, "right") - 1
    half = first >= middles[np.searchsorted(blocks.starts, first, "right") - 1]
    pieces = np.column_stack([first, bounds[1:], blocks.track_ends(first), block, half])
    located = cells.locate(blocks.values)
    _count(
        blocks.values, located, pieces, lags, strides, period or 0.0, groups,
        occupancy, moments, transitions,
    )  # fmt: skip

    # A recording is a population with a single cell, whose weight never leaves it.
    held = occupancy.sum(axis=-1)
    no_passage = np.zeros((len(blocks), 2, 1, 2))
    return Tallies.of(
        {name: moments[..., k] for k, name in enumerate(names)}
        | {
            "transitions": transitions,
            "occupancy": occupancy,
            "flux": held[..., None],
            "escape_flux": np.zeros_like(held),
            "dwell": no_passage,
            "arrivals": no_passage,
        }
    )


@kernel()
def _count(
    values: Array,
    located: Array,
    pieces: Array,
    lags: Array,
    strides: Array,
    period: float,
    groups: Array,
    occupancy: Array,
    moments: Array,
    transitions: Array,
) -> None:
    for p in range(len(pieces)):
        first, stop, track_end = pieces[p, 0], pieces[p, 1], pieces[p, 2]
        block, half = pieces[p, 3], pieces[p, 4]
        held = occupancy[block, half, 0]
        for cell in located[first:stop]:
            if cell >= 0:
                held[np.uint32(cell)] += 1.0
        for k in range(len(lags)):
            last, end = min(stop, track_end - lags[k]), first + lags[k]
            if first < last:
                tally_pairs(
                    values[first:], values[end:], located[first:last], located[end:], strides[k],
                    period, groups, moments[block, k], transitions[block, k],
                )  # fmt: skip
