"""Whatever the user passes as a series, as tracks laid end to end with a gap between them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.limits import MOST_SAMPLES

BLOCKS, LEAST_BLOCKS = 16, 8
SUBSAMPLE = 32_768
# In spans of the central 96% of the values, which is 4 sigma if they are normal.
STRAY_SPANS = 25
LONGEST_GLITCH = 10  # frames


@dataclass(frozen=True)
class Tracks:
    values: Array
    starts: Array  # where each track begins, and lastly where one more would
    present: Array  # the positions, in order, of a sample of the finite values
    strays: Array  # the positions of values so far from the rest that they count as gaps

    @classmethod
    def of(cls, series: Any) -> Self:
        if isinstance(series, xr.DataArray):
            series = series.transpose(..., time_dimension(series)).to_numpy()
            series = series.reshape(-1, series.shape[-1])
        nested = isinstance(series, list | tuple) and len(series) > 0 and np.ndim(series[0]) > 0
        tracks = [_track(track) for track in series] if nested else _rows(_numbers(series))
        if any(track.ndim != 1 for track in tracks):
            raise InputError("a series must be 1-D, or a list or 2-D array with one track a row")
        starts = np.cumsum([0, *(len(track) + 1 for track in tracks)])
        if starts[-1] > MOST_SAMPLES:
            raise InputError(f"{starts[-1]:,} samples is past the limit of {MOST_SAMPLES:,}")
        if len(tracks) == 1:
            values = np.ascontiguousarray(tracks[0])
        else:
            values = np.full(starts[-1], np.nan)
            for start, track in zip(starts[:-1], tracks, strict=True):
                values[start : start + len(track)] = track
        present = np.arange(0)
        if len(values) > SUBSAMPLE:
            drawn = np.sort(np.random.default_rng(0).integers(len(values), size=SUBSAMPLE))
            present = drawn[np.isfinite(values[drawn])]
        if len(present) < SUBSAMPLE // 8:
            present = np.flatnonzero(np.isfinite(values))
        strays = _strays(values, values[present])
        return cls(values, starts, present[~np.isin(present, strays)], strays)

    def strays_in(self, start: int, stop: int) -> Array:
        return self.strays[slice(*np.searchsorted(self.strays, [start, stop]))]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def blocks(self) -> tuple[Array, bool]:
        """The cuts between blocks of about equal data, and whether blocks are whole tracks."""
        even = self.present[np.arange(1, BLOCKS) * len(self.present) // BLOCKS]
        nearest = np.round(np.interp(even, self.starts, np.arange(len(self.starts)))).astype(int)
        whole = np.unique(self.starts[[0, *nearest, -1]].clip(max=len(self.values)))
        if len(whole) > LEAST_BLOCKS:
            return whole, True
        return np.array([0, *even, len(self.values)]), False


def time_dimension(series: xr.DataArray) -> str:
    if series.ndim == 0:
        raise InputError("a series must have a time dimension")
    named = [dim for dim in series.dims if str(dim).lower() in ("time", "t", "frame")]
    return str((named or series.dims)[-1])


def time_step(series: xr.DataArray) -> tuple[float, str] | None:
    """The spacing and units of the time coordinate, which must be even if it is there."""
    dimension = time_dimension(series)
    if dimension not in series.coords or series.sizes[dimension] < 2:
        return None
    time = series[dimension]
    steps, units = np.diff(time.to_numpy()), str(time.attrs.get("units", "time"))
    if steps.dtype.kind == "m":
        steps, units = steps / np.timedelta64(1, "s"), "s"
    if not np.ptp(steps) < 0.1 * steps.min():
        raise InputError(f"{dimension} is not evenly spaced; reindex it, with NaN at the gaps")
    return (float(steps.mean()), units) if dimension.lower() != "frame" else None


def _strays(values: Array, sample: Array) -> Array:
    """A tracker's glitch, or a code such as -9999, would swamp every squared increment."""
    low, high = np.quantile(sample, [0.02, 0.98]) if len(sample) else (0, 0)
    span = high - low or np.inf
    least, most = np.fmin.reduce(values, initial=low), np.fmax.reduce(values, initial=high)
    if least >= low - span and most <= high + span:
        return np.arange(0)
    far = np.flatnonzero((values < low - span) | (values > high + span))
    far = far[np.isfinite(values[far])]
    begins = np.diff(far, prepend=-2) > 1
    first, last = far[begins], far[np.roll(begins, -1)]
    with np.errstate(invalid="ignore"):
        jumps = [
            values[end] - values.take(end + way, mode="clip")
            for end, way in ((first, -1), (last, 1))
        ]
    gradual = (np.abs(jumps) < span).any(axis=0)
    glitch = (~gradual & (last - first < LONGEST_GLITCH))[begins.cumsum() - 1]
    return far.compress(glitch | (np.abs(values[far] - (low + high) / 2) > STRAY_SPANS * span))


def labelled(series: Any) -> Any:
    """A pandas object as a DataArray, so that its index tells the time or the missing rows."""
    if not hasattr(series, "iloc"):
        return series
    if series.ndim == 2:
        if series.shape[1] != 1:
            raise InputError("pass one column of a DataFrame, or a list with one for each track")
        series = series.iloc[:, 0]
    index = series.index
    if index.nlevels > 1 or index.dtype.kind not in "iufmM":
        raise InputError(
            "a Series must be indexed by time or frame; pass a list for several tracks"
        )
    dimension = "frame" if index.dtype.kind in "iu" else "time"
    values = _numbers(series.to_numpy(na_value=np.nan))
    return xr.DataArray(values, {dimension: index.values}, dimension, series.name)


def _track(track: Any) -> Array:
    if isinstance(track := labelled(track), xr.DataArray):
        time_step(track)  # refuses one with rows missing
    return _numbers(track)


def _rows(array: Array) -> Array:
    if array.ndim == 2 and 1 < array.shape[1] <= 3 < len(array):
        raise InputError(
            f"the shape {array.shape} looks like columns; pass one, or one track a row"
        )
    return array.T if array.shape[1:] == (1,) else np.atleast_2d(array)


def _numbers(values: Any) -> Array:
    try:
        if np.iscomplexobj(values):
            raise TypeError
        return np.asarray(np.ma.filled(np.ma.asarray(values, dtype=float), np.nan))
    except (TypeError, ValueError):
        raise InputError("a series must hold real numbers, with NaN at its gaps") from None
