"""The tallies that populations and bursts give, from blocks of recorded tracks."""

from itertools import pairwise

import numpy as np

from swarm_core.arrays import Array
from swarm_core.grid import Grid
from swarm_core.increments import MOMENTS, tally
from swarm_core.recordings.recording import Recording
from swarm_core.recordings.trace import Trace
from swarm_core.sampling.effort import Passage

CHUNK = 65_536  # samples at a time, to stay in cache


class Tracks:
    """A recording with a gap after each track."""

    def __init__(self, recording: Recording) -> None:
        self.values = np.insert(recording.values[0], recording.starts[1:], np.nan)
        self.starts = recording.starts + np.arange(len(recording.starts))
        self.present = Trace(self.values, self.starts, None).frames

    def __len__(self) -> int:
        return len(self.starts) - 1

    def blocks(self) -> tuple[Array, bool]:
        """The cuts between blocks of about equal data, and whether blocks are whole tracks."""
        even = self.present[np.arange(1, 16) * len(self.present) // 16]
        nearest = np.round(np.interp(even, self.starts, np.arange(len(self.starts)))).astype(int)
        whole = np.unique(self.starts[[0, *nearest, -1]])
        return (whole, True) if len(whole) > 8 else (np.array([0, *even, len(self.values)]), False)


def tally_blocks(
    tracks: Tracks, cuts: Array, grid: Grid, lags: Array, passage: Passage | None
) -> dict[str, Array]:
    """An increment belongs to the block in which it starts, and never spans a gap."""
    blocks, groups = len(cuts) - 1, grid.groups
    moments = np.zeros((blocks, len(lags), grid.bins + 2, len(MOMENTS)))
    transitions = np.zeros((blocks, len(lags), grid.bins + 2, groups[-1] + 1))
    occupancy = np.zeros((blocks, 2, 1, grid.bins + 2))
    middles = (tracks.starts[:-1] + tracks.starts[1:]) // 2
    halves = np.diff(np.sort([*tracks.starts, *middles]))
    late = np.repeat(np.arange(len(halves)) % 2 == 1, halves)
    chunk = max(CHUNK, 4 * int(lags[-1]))
    for block, (first, last) in enumerate(pairwise(cuts)):
        for start in range(first, last, chunk):
            own = min(chunk, last - start)
            q = tracks.values[start : start + own + lags[-1]]
            bins = grid.locate(q)
            _occupy(bins[:own], late[start : start + own], occupancy[block, :, 0])
            gaps = np.cumsum(bins < 0, dtype=np.int32) if bins.min() < 0 else None
            for k, lag in enumerate(lags):
                pairs = max(min(own, len(q) - lag), 0)
                row = bins[:pairs]
                if gaps is not None:
                    row = np.where(gaps[lag : lag + pairs] == gaps[:pairs], row, np.int32(-1))
                tally(q, q[lag:], row, bins[lag:], groups, moments[block, k], transitions[block, k])

    # A recording is a population with a single cell, whose weight never leaves it.
    held = occupancy.sum(axis=-1)
    dwell, arrivals = np.zeros((2, blocks, 2, 1, 2))
    if passage:
        dwell[:, 0, 0], arrivals[:, 0, 0] = _passages(tracks, cuts, passage)
    return {name: moments[..., k] for k, name in enumerate(MOMENTS)} | {
        "transitions": transitions,
        "occupancy": occupancy,
        "flux": held[..., None],
        "escape_flux": np.zeros_like(held),
        "dwell": dwell,
        "arrivals": arrivals,
    }


def _occupy(bins: Array, late: Array, occupancy: Array) -> None:
    size = occupancy.shape[1] + 1  # gaps fall in one more bin, which is dropped
    place = bins + 1 + late * np.int32(size)
    occupancy += np.bincount(place, minlength=2 * size).reshape(2, size)[:, 1:]


def _passages(tracks: Tracks, cuts: Array, passage: Passage) -> tuple[Array, Array]:
    """Steps under each label and changes of label, over (block, label), outside the gaps."""
    q, present = tracks.values, np.isfinite(tracks.values)
    unknown = 2
    visit = np.full(len(q), -1, dtype=np.int8)
    visit[tracks.starts[:-1]] = unknown
    for label, (low, high) in enumerate(passage):
        visit[present & (q >= low) & (q <= high)] = label
    visits = np.flatnonzero(visit >= 0)
    labels = np.repeat(visit[visits], np.diff(visits, append=len(q)))
    before = np.where(present[:-1] & present[1:], labels[:-1], np.int8(unknown))
    changed = np.where(labels[1:] != before, before, np.int8(unknown))
    dwell, arrivals = (
        np.array([np.bincount(steps[a:b], minlength=3)[:2] for a, b in pairwise(cuts)])
        for steps in (before, changed)
    )
    return dwell, arrivals
