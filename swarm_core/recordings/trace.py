"""One quantity of a recording, with the summaries by which cleaning judges what is usual."""

from functools import cached_property

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import kernel

SAMPLE_SIZE = 16_384
_LANES = 64


class Trace:
    """The `values` of tracks that begin at `starts`, and a sample of those that are present."""

    def __init__(self, values: Array, starts: Array, period: float | None) -> None:
        # Always read-only, which also spares the kernels a second compilation.
        self.values, self.starts, self.period = values.view(), starts, period
        self.values.flags.writeable = False
        self.frames = _sample_frames(values)
        self.sample = values[self.frames]

    def beside(self, frames: Array, offset: int | Array) -> Array:
        """The values `offset` frames after `frames`, or NaN beyond the end of the track."""
        track = np.searchsorted(self.starts, frames, "right") if len(self.starts) > 2 else 1
        other: Array = frames + offset
        inside = (other >= self.starts[track - 1]) & (other < self.starts[track])
        return np.where(inside, self.values.take(other, mode="clip"), np.nan)

    def size(self, change: Array) -> Array:
        """The size of each `change`, the short way round if there is a period."""
        if self.period:
            change = change - self.period * np.rint(change / self.period)
        size: Array = np.abs(change)
        return size

    @cached_property
    def before(self) -> Array:
        """The value before each of the sample."""
        return self.beside(self.frames, -1)

    @cached_property
    def after(self) -> Array:
        """The value after each of the sample."""
        return self.beside(self.frames, 1)

    @cached_property
    def steps(self) -> Array:
        """The sizes of the sample's steps, in rising order."""
        return ordered(self.size(self.after - self.sample))

    @cached_property
    def levels(self) -> tuple[Array, Array]:
        """The sample's distinct values, and how often each occurs."""
        levels, counts = np.unique(self.sample, return_counts=True)
        return levels, counts

    @cached_property
    def resolution(self) -> float:
        """The spacing of rounded values, or else a spacing too fine to matter."""
        levels = self.levels[0]
        sizes = np.sort(np.abs(levels))
        # Values written to so many significant digits are coarsest where they are largest.
        largest = levels[np.abs(levels) >= sizes[-min(len(sizes), max(20, len(sizes) // 10))]]
        spacings, noise = np.diff(largest), 1e-13 * sizes[-1]
        spacings = spacings[spacings > noise]
        return float(spacings.min() if len(spacings) else noise)

    @cached_property
    def extent(self) -> tuple[float, float, float]:
        """The least and greatest of all values, and the longest step, not wrapped round."""
        lanes = np.full((3, _LANES), [[np.inf], [-np.inf], [0.0]])
        _extent(self.values, self.starts, lanes[0], lanes[1], lanes[2])
        return float(lanes[0].min()), float(lanes[1].max()), float(lanes[2].max())


def ordered(values: Array) -> Array:
    """Those `values` that are not NaN, in rising order."""
    return np.sort(values[~np.isnan(values)])


def quantile(rising: Array, share: float) -> float:
    """The value above that `share` of the `rising` values."""
    return float(rising[min(int(share * len(rising)), len(rising) - 1)])


def frames_in(first: Array, stop: Array) -> Array:
    """Every frame of the runs from `first` up to `stop`."""
    lengths = stop - first
    frames: Array = np.arange(lengths.sum()) + np.repeat(stop - lengths.cumsum(), lengths)
    return frames


def runs_in(frames: Array, starts: Array) -> tuple[Array, Array]:
    """The first and last of each run of consecutive `frames`, cut at the `starts` of tracks."""
    begins = np.diff(frames, prepend=-2) > 1
    places = np.searchsorted(frames, starts)
    begins[places[places < len(frames)]] = True
    return frames[begins], frames[np.roll(begins, -1)]


def _sample_frames(values: Array) -> Array:
    if len(values) > SAMPLE_SIZE:
        frames = _spread(len(values))
        frames = frames[~np.isnan(values[frames])]
        if len(frames) > SAMPLE_SIZE // 4:
            return frames
    frames = np.flatnonzero(~np.isnan(values))
    return frames[_spread(len(frames))] if len(frames) > SAMPLE_SIZE else frames


def _spread(size: int) -> Array:
    """One frame from each of many equal stretches, at random so that no rhythm is missed."""
    edges = np.arange(SAMPLE_SIZE + 1) * size // SAMPLE_SIZE
    offsets = np.random.default_rng(0).random(SAMPLE_SIZE) * np.diff(edges)
    frames: Array = edges[:-1] + offsets.astype(np.int64)
    return frames


@kernel()
def _extent(values: Array, starts: Array, low: Array, high: Array, longest: Array) -> None:
    # Each lane keeps its own extremes, since a single minimum that skips NaN is not vectorised.
    for track in range(len(starts) - 1):
        first, stop = starts[track], starts[track + 1]
        if values[first] < low[0]:
            low[0] = values[first]
        if values[first] > high[0]:
            high[0] = values[first]
        for begin in range(first + 1, stop, _LANES):
            now, before = values[begin : min(begin + _LANES, stop)], values[begin - 1 :]
            for lane in range(len(now)):
                value = now[lane]
                step = abs(value - before[lane])
                low[lane] = value if value < low[lane] else low[lane]
                high[lane] = value if value > high[lane] else high[lane]
                longest[lane] = step if step > longest[lane] else longest[lane]
