"""Whatever a Python user passes as a series, as a Recording."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from swarm_core.arguments import number
from swarm_core.arrays import Array
from swarm_core.coordinates.coordinate import Quantity
from swarm_core.errors import InputError
from swarm_core.recordings.interval import Interval, common_interval, interval_of
from swarm_core.recordings.labelled import from_pandas, from_xarray
from swarm_core.recordings.names import split_units
from swarm_core.recordings.recording import Recording

SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600}
ONE_TRACK_A_ROW = "a series must be 1-D, or a list or 2-D array with one track a row"


def as_recording(
    series: Any,
    dt: Any = None,
    *,
    name: str | None = None,
    units: str | None = None,
    time_units: str | None = None,
    period: float | None = None,
) -> Recording:
    """The tracks in `series`, on a regular clock.

    Args:
        series: A 1-D array, a 2-D array with one track a row, a pandas Series, a DataArray, a list
            of tracks, or a Recording. An index or coordinate gives the gaps and, if it is a time,
            `dt`. NaN, inf and masked values are gaps too.
        dt: The time of one frame, as a number or a timedelta.
        name: The quantity's name, in place of the series' own.
        units: Its units, likewise.
        time_units: The units of `dt` and of the results.
        period: The period of an angle.

    >>> as_recording([[1, 2, np.inf], [4, 5]], dt=0.5).tracks
    [array([ 1.,  2., nan]), array([4., 5.])]
    """
    if isinstance(dt, timedelta | np.timedelta64):
        time_units = time_units or "s"
        dt = _in_units(dt, time_units)
    dt = None if dt is None else number("dt", dt, 1e-30, 1e30)
    if isinstance(series, Recording):
        recording = _retimed(series, dt)
    else:
        recording = _gather(series, dt, time_units)
    first, *others = recording.quantities
    first = Quantity(
        name or first.name,
        name or first.long_name,
        units or first.units,
        first.period if period is None else number("period", period, 1e-30, 1e30),
    )
    return replace(
        recording, quantities=(first, *others), time_units=time_units or recording.time_units
    )


def _in_units(duration: Any, units: str) -> float:
    if units not in SECONDS:
        raise InputError(f"with a timedelta as dt, time_units must be one of {', '.join(SECONDS)}")
    try:
        second = timedelta(seconds=1) if isinstance(duration, timedelta) else np.timedelta64(1, "s")
        return float(duration / second / SECONDS[units])
    except TypeError:
        raise InputError(f"dt must be a fixed length of time, not {duration!r}") from None


def _retimed(recording: Recording, dt: float | None) -> Recording:
    if dt is None:
        return recording
    if recording.time_units == "frames":
        return replace(recording, dt=dt * recording.dt, time_units="time")
    if not Interval(recording.dt, recording.time_units, "").agrees(dt):
        raise InputError(f"dt is {dt:g} but the recording's is {recording.dt:g}; drop dt")
    return replace(recording, dt=dt)


def _gather(series: Any, dt: float | None, time_units: str | None) -> Recording:
    nested = isinstance(series, list | tuple) and len(series) > 0 and np.iterable(series[0])
    tracks: list[Array] = []
    intervals: dict[str, Interval] = {}
    name = units = ""
    for k, part in enumerate(series if nested else [series]):
        stamps, heading = None, ""
        if hasattr(part, "iloc"):
            rows, stamps, heading = from_pandas(part)
        elif hasattr(part, "data_vars"):
            raise InputError("pass one variable of a Dataset, such as dataset['x']")
        elif hasattr(part, "dims"):
            rows, stamps, heading = from_xarray(part)
        else:
            rows = _rows(_numbers(part), single=nested)
        rows = _numbers(rows)
        if stamps is None:
            tracks += list(rows)
            if rows.shape[1] > 1:
                intervals[f"series {k}"] = interval_of(None, "", "", dt, "dt")
        else:
            if stamps.role == "time" and stamps.units in SECONDS and time_units in SECONDS:
                times = stamps.times * (SECONDS[stamps.units] / SECONDS[time_units])
                stamps = replace(stamps, times=times, units=time_units)
            if (np.diff(stamps.times) < 0).all():
                rows, stamps = rows[:, ::-1], replace(stamps, times=stamps.times[::-1], frames=None)
            clock = stamps.clock()
            tracks += [piece for row in rows for piece in clock.place(row)]
            intervals[f"series {k}"] = interval_of(clock, stamps.label, stamps.units, dt, "dt")
        own_name, own_units = split_units(heading)
        own_units = str(getattr(part, "attrs", {}).get("units") or own_units)
        if units and own_units and units != own_units:
            raise InputError(f"series {k} is in {own_units} but another in {units}; convert one")
        name, units = name or own_name, units or own_units

    if not intervals:
        raise InputError("too short: no track has two values")
    interval = common_interval(intervals, "dt")
    quantity = Quantity(name or "q", name or "q", units or "1")
    notes = [f"dt = {interval}, {interval.source}"]
    recording = Recording.of(tracks, (quantity,), interval.value, interval.units, notes)
    if not recording.values.size:
        raise InputError("too short: every value is missing")
    return recording


def _rows(array: Array, *, single: bool) -> Array:
    """A plain array over (track, frame)."""
    if array.ndim == 1 or array.shape[1:] == (1,):
        return array.reshape(1, len(array))
    if array.ndim != 2 or (single and len(array) > 1):
        raise InputError(ONE_TRACK_A_ROW)
    if 1 < array.shape[1] < len(array) and (
        array.shape[1] <= 3 < len(array) or _smoother_down(array)
    ):
        raise InputError(
            f"the shape {array.shape} looks like columns; pass one, or one track a row (array.T)"
        )
    return array


def _smoother_down(array: Array) -> bool:
    """Whether values are nearer to those below than to those beside them, beyond all chance."""
    corner = array[: 2 + 100_000 // array.shape[1]]
    with np.errstate(invalid="ignore"):
        down = np.abs(corner[1:, :-1] - corner[:-1, :-1])
        across = np.abs(corner[:-1, 1:] - corner[:-1, :-1])
    for_columns, for_rows = np.count_nonzero(down < across), np.count_nonzero(across < down)
    return bool(for_columns - for_rows > 6 * np.sqrt(for_columns + for_rows))


def _numbers(values: Any) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError):
        raise InputError("a series must hold real numbers, with NaN at its gaps") from None
    return np.where(np.ma.getmaskarray(values), np.nan, array) if np.ma.is_masked(values) else array
