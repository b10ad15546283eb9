"""Arrays, Series and DataArrays give the Recording that a file of the same data would."""

import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy import nan
from numpy.testing import assert_equal

from recorded_series import relaxing
from swarm_core import InputError
from swarm_core.recordings.objects import as_recording

X = relaxing(np.random.default_rng(0), (8, 2000), 50)
TIME = 0.04 * np.arange(2000)
DATES = pd.date_range("2024-03-01", periods=2000, freq="40ms", tz="Europe/Paris")


def test_tracks_lie_end_to_end_with_nan_at_gaps():
    masked = np.ma.array([4, 5, 6], mask=[0, 1, 0])
    recording = as_recording([[1, np.inf, 3], [], [nan, nan], masked], name="v", period=7)
    assert_equal(recording.values, [[1, nan, 3, 4, nan, 6]])
    assert_equal(recording.starts, [0, 3, 6])
    assert (recording.dt, recording.time_units, recording.units) == (1, "frames", "")
    assert (recording.name, recording.quantities[0].period) == ("v", 7)


def test_a_plain_track_is_not_copied_and_needs_no_pandas():
    assert np.shares_memory(as_recording(X[0]).values, X)
    code = "from swarm_core.recordings.objects import as_recording as r; r([1, 2]); import sys; "
    subprocess.run([sys.executable, "-c", code + "assert 'pandas' not in sys.modules"], check=True)


@pytest.mark.parametrize(
    ("series", "dt", "units"),
    [
        (X, 0.04, "time"),
        (X, np.timedelta64(40, "ms"), "s"),
        (X, timedelta(milliseconds=40), "s"),
        (X, pd.Timedelta("40ms"), "s"),
        ([x[:, None] for x in X], 0.04, "time"),
        ([pd.Series(x, TIME) for x in X], None, "time"),
        ([pd.Series(x, TIME)[::-1] for x in X], None, "time"),
        ([pd.Series(x, DATES).to_frame() for x in X], None, "s"),
        ([pd.Series(x, dtype="Float64") for x in X], 0.04, "time"),
        (xr.DataArray(X), 0.04, "time"),
        (xr.DataArray(X.T, dims=("step", "replica")), 0.04, "time"),
        (xr.DataArray(X.T, dims=("moment", "animals")), 0.04, "time"),
        (xr.DataArray(X.T, {"timestamp": DATES, "fish": list("abcdefgh")}), None, "s"),
        (xr.DataArray(X, {"t": ("frame", TIME, {"units": "h"})}, ("id", "frame")), None, "h"),
        (xr.DataArray(X.T[:, None], {"time": TIME}, ("time", "space", "cell")), None, "time"),
    ],
)
def test_forms_of_the_same_tracks(series, dt, units):
    recording = as_recording(series, dt)
    assert_equal(recording.tracks, list(X))
    assert (recording.dt, recording.time_units) == (pytest.approx(0.04), units)


def test_every_fifth_frame():
    frames = pd.RangeIndex(2000, name="frame")
    recording = as_recording(pd.Series(X[0], frames).iloc[::5], dt=0.04)
    assert_equal((recording.tracks, recording.dt), ([X[0, ::5]], 0.2))


def test_missing_rows_are_gaps():
    holed = np.where(np.isin(np.arange(2000), [7, 8, 500]), nan, X[0])
    for series in (pd.Series(holed), pd.Series(holed, TIME), pd.Series(holed, DATES)):
        assert_equal(as_recording(series.dropna()).tracks, [holed])
    assert_equal(as_recording(xr.DataArray(holed, {"time": TIME}).dropna("time")).tracks, [holed])
    assert_equal(as_recording(pd.Series([1, None, 3], dtype="Int64")).tracks, [[1, nan, 3]])


def test_frames_beside_rounded_times():
    frames = np.arange(2000)
    array = xr.DataArray(
        X[0], {"frame": frames, "time": ("frame", (frames / 90).round(2))}, "frame"
    )
    assert_equal((as_recording(array).tracks, as_recording(array).dt), ([X[0]], 1 / 90))


def test_names_and_units():
    series = pd.Series(X[0], pd.Index(40 * np.arange(2000), name="time_ms"), name="x (cm)")
    own, asked = as_recording(series), as_recording(series, time_units="s", units="mm")
    assert (own.name, own.units, own.dt, own.time_units) == ("x", "cm", 40, "ms")
    assert (asked.units, asked.dt, asked.time_units) == ("mm", 0.04, "s")


def test_a_recording_passes_through():
    recording = as_recording(X, name="x")
    timed = as_recording(recording, 0.5, period=3)
    assert timed.values is recording.values
    assert (timed.dt, timed.name, as_recording(timed).quantities[0].period) == (0.5, "x", 3)
    with pytest.raises(InputError, match="drop dt"):
        as_recording(timed, 2)


def test_many_short_tracks_are_not_taken_for_columns():
    assert len(as_recording(X.reshape(-1, 8)).tracks) == 2000
    assert len(as_recording(np.random.default_rng(1).random((2000, 8))).tracks) == 2000


@pytest.mark.parametrize(
    ("series", "dt", "message"),
    [
        (X.T, None, "looks like columns"),
        ([pd.Series(X[0], TIME), pd.Series(X[1], 2 * TIME)], None, "0.04 in series 0 but 0.08"),
        ([pd.Series(X[0], TIME), X[1]], None, "only one of"),
        (pd.Series(X[0], TIME), 1, "dt is 1 but the index steps by 0.04"),
        (pd.Series(X[0], np.cumsum(X[1] ** 2)), None, "not evenly spaced"),
        (pd.Series(X[0], np.arange(2000) % 1000), None, "repeats or restarts"),
        (pd.Series(X[0], np.cumsum(7 + (X[1] > 1))), None, "other tracks too"),
        (pd.Series([1, 2], ["a", "b"]), None, "indexed by time or frame"),
        (pd.DataFrame(X.T), None, "one column"),
        (xr.DataArray(X.T.reshape(-1, 2, 4), dims=("time", "space", "individuals")), 1, "'space'"),
        (xr.DataArray(X, dims=("a", "b")), None, "is time"),
        (xr.Dataset({"x": ("time", X[0])}), None, "one variable"),
        (np.zeros((2, 3, 400)), None, "1-D"),
        (3.0, None, "1-D"),
        (["a", "b"], None, "real numbers"),
        ("tracks.csv", None, "real numbers"),
        (X[0] + 1j, None, "real numbers"),
        (DATES.tz_convert(None).to_numpy(), None, "real numbers"),
        ([], None, "too short"),
        (np.full(1000, nan), None, "too short"),
        (X, -1, "dt must be"),
        (X, np.timedelta64(1, "M"), "dt must be"),
    ],
)
def test_refusals(series, dt, message):
    with pytest.raises(InputError, match=message):
        as_recording(series, dt)
