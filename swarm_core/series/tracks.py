"""Whatever the user passes as a series, as tracks laid end to end with a gap between them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from swarm_core.errors import InputError
from swarm_core.limits import MOST_SAMPLES
from swarm_core.model import Array

BLOCKS, LEAST_BLOCKS = 16, 8
SUBSAMPLE = 32_768
STRAY_SPANS = 25  # times the span of the central 96% of the values: 100 sigma, if they are normal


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
        tracks = (
            [_numbers(track) for track in series] if nested else np.atleast_2d(_numbers(series))
        )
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
    """A tracker's lost fix, or a code such as -9999, would swamp every squared increment."""
    low, high = np.quantile(sample, [0.02, 0.98]) if len(sample) else (0, 0)
    margin = STRAY_SPANS * (high - low) or np.inf
    if not (
        np.fmin.reduce(values, initial=low) < low - margin
        or np.fmax.reduce(values, initial=high) > high + margin
    ):
        return np.arange(0)
    far = np.flatnonzero((values < low - margin) | (values > high + margin))
    return far[np.isfinite(values[far])]


def _numbers(values: Any) -> Array:
    try:
        if np.iscomplexobj(values):
            raise TypeError
        return np.asarray(np.ma.filled(np.ma.asarray(values, dtype=float), np.nan))
    except (TypeError, ValueError):
        raise InputError("a series must hold real numbers, with NaN at its gaps") from None
