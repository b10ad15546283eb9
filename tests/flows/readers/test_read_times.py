"""Time stamps give dt and gaps, and no track joins what was not recorded together."""

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_equal

from swarm_core.errors import InputError
from swarm_flows.readers.series import read_series


def timed(times, name="time"):
    return f"{name},x\n" + "".join(f"{t},{i}.5\n" for i, t in enumerate(times))


@pytest.mark.parametrize("seed", range(30))
def test_long_tables_round_trip(read, seed):
    rng = np.random.default_rng(seed)
    dt, digits = [(1 / 30, 3), (0.01, 2), (600.0, 0), (1 / 29.97, 6), (1 / 30, 2)][seed % 5]
    tracks, parts = [], []
    for label in range(rng.integers(1, 13)):
        values = rng.integers(-999, 999, rng.integers(100, 300)) / 8
        values[1:-1][rng.random(len(values) - 2) < rng.choice([0, 0.1, 0.5])] = nan
        frames = np.flatnonzero(~np.isnan(values))
        times = np.round((frames + rng.integers(1000)) * dt, digits)
        parts.append(pd.DataFrame({"particle": label, "t": times, "x": values[frames]}))
        tracks.append(values)
    table = pd.concat(parts)
    table = [table, table.sort_values("t"), table.sample(frac=1, random_state=seed)][seed % 3]
    recording = read(table.to_csv(index=seed % 2 == 0))
    assert_equal(recording.tracks, tracks)
    assert recording.dt == pytest.approx(dt, rel=1e-3)


@pytest.mark.parametrize(
    ("times", "dt"),
    [
        ([0, 0.033, 0.067, 0.1, 0.133, 0.167, 0.2], 1 / 30),
        (1.7e9 + 0.04 * np.arange(500), 0.04),
        (0.1 * np.arange(5000) + np.random.default_rng(0).normal(0, 0.003, 5000), 0.1),
        (np.arange(5000, dtype=np.float32) * np.float32(0.12), 0.12),
        ([f"2024-01-31 23:59:{s:05.2f}" for s in np.arange(0, 5, 0.25)], 0.25),
        ([f"00:{m:02d}:00" for m in range(20)], 60),
    ],
)
def test_rounded_and_jittered_stamps_are_regular(read, times, dt):
    recording = read(timed(times))
    assert recording.dt == pytest.approx(dt, rel=1e-12)
    assert_equal(recording.tracks, [np.arange(len(times)) + 0.5])


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([0, 1, 2, 2, 3], "line 5: time goes from 2 to 2"),
        ([0, 1, 2, 0, 1, 2], "line 5: time goes from 2 to 0.*--track"),
        ([3, 4, 5, 0, 1, 2], "line 5: time goes from 5 to 0"),
        (np.random.default_rng(0).exponential(size=200).cumsum(), "irregular"),
        (np.random.default_rng(0).uniform(0.5, 1.5, 200).cumsum(), "irregular"),
        (np.repeat([0.04, 0.05], 600).cumsum(), "each rate on its own"),
        (np.round(np.arange(300) / 60, 2), "rounded too coarsely"),
        (np.round(np.delete(np.arange(600), np.s_[::17]) / 60, 2), "rounded too coarsely"),
        (["01/02/2024 10:00", "01/02/2024 10:01"], "line 2: '01/02/2024 10:00' is not a time"),
    ],
)
def test_other_stamps_are_refused(read, times, message):
    with pytest.raises(InputError, match=message):
        read(timed(times))


def test_messages_count_the_lines_that_were_skipped(read):
    with pytest.raises(InputError, match="line 9: time goes from 1 to 1"):
        read("Title\nid,t,x\n1,0,5\n\n2,0,5\n# note\n1,1,5\n2,1,5\n1,1,6\n")


def test_pauses_cut_the_track_and_take_no_memory(read):
    recording = read(timed([0, 1, 2, 1e15, 1e15 + 1, 1e15 + 51.5, 1e15 + 52.5]))
    assert_equal(recording.tracks, [[0.5, 1.5, 2.5], [3.5, 4.5], [5.5, 6.5]])
    bursts = (900 * np.arange(3000)[:, None] + np.arange(3)).ravel()
    assert sum(map(len, read(timed(bursts)).tracks)) == len(bursts)


def test_frames_give_gaps_but_no_dt(read):
    recording = read(timed([7, 8, 11], "Frame"))
    assert_equal(recording.tracks, [[0.5, 1.5, nan, nan, 2.5]])
    assert (recording.dt, recording.time_units) == (1, "frames")
    assert read(timed([7, 8, 11], "Frame"), dt=0.2).dt == 0.2
    every_fifth = read(timed([0, 5, 15], "frame"), dt=0.2)
    assert_equal((every_fifth.tracks, every_fifth.dt), ([[0.5, 1.5, nan, 2.5]], 1))


def test_rows_without_a_time_are_gaps_and_newest_first_is_reversed(read):
    assert_equal(read(timed([0, 1, "", 3, 4])).tracks, [[0.5, 1.5, nan, 3.5, 4.5]])
    assert_equal(read(timed([2, 1, 0])).tracks, [[2.5, 1.5, 0.5]])


def test_dt_must_agree_with_the_file(read):
    assert read(timed([0, 0.033, 0.067, 0.1]), dt=0.0333).dt == 0.0333
    with pytest.raises(InputError, match=r"--dt is 1 but column 'time' steps by 0\.5"):
        read(timed([0, 0.5, 1]), dt=1)
    assert read(timed([0, 0.5, 0.7]), dt=1, time="none").dt == 1
    for dt in (0, -1, nan, np.inf):
        with pytest.raises(InputError, match="--dt must be"):
            read("1\n2\n", dt=dt)


def test_track_columns(read):
    table = "trial,fish,x\n1,1,0.5\n1,2,1.5\n1,1,2.5\n2,1,3.5\n2,1,4.5\n"
    assert_equal(read(table).tracks, [[0.5, 2.5], [1.5], [3.5, 4.5]])
    nameless = read("a,0,1.5\nb,0,2.5\na,2,3.5\nb,2,4.5\n", track="0", time="1")
    assert_equal((nameless.tracks, nameless.dt), ([[1.5, 3.5], [2.5, 4.5]], 2))


def test_several_files(save):
    a, b = save(timed([0, 1, 2]), "a.csv"), save(timed([3, 4]), "b.csv")
    assert_equal(read_series([a, b]).tracks, [[0.5, 1.5, 2.5], [0.5, 1.5]])
    bare = save("1.5\n2.5\n", "bare.csv")
    assert len(read_series([a, bare], dt=1).tracks) == 2
    for paths, message in [
        ([a, save(timed([0, 2, 4]), "c.csv")], "dt is 1 in .*a.csv but 2 in .*c.csv"),
        ([a, bare], "give --dt"),
        ([a, a], "named twice"),
        ([save("x (cm)\n1\n", "d.csv"), save("x (mm)\n1\n", "e.csv")], "in mm but .* in cm"),
    ]:
        with pytest.raises(InputError, match=message):
            read_series(paths)
