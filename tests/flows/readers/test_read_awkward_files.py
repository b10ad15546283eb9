"""Other encodings, compression, empty files, and frame columns that help or mislead."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_equal

from commands import swarm_flows
from swarm_core.errors import InputError
from swarm_flows.readers import decoding
from swarm_flows.readers.series import read_series

TABLE = "id,time,x (µm)\n" + "".join(f"Zoë,{t / 2},{t}.5\n" for t in range(200))
RNG = np.random.default_rng(0)
X = RNG.integers(-999, 999, 3000) / 8


@pytest.mark.parametrize("head", [64, 66, 68, 70, 72, 74, decoding.HEAD])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16-le", "utf-16-be"])
def test_encodings(read, monkeypatch, encoding, head):
    monkeypatch.setattr(decoding, "HEAD", head)
    recording = read(("\ufeff" * ("16" in encoding) + TABLE).encode(encoding))
    assert_equal((recording.tracks, recording.units), ([np.arange(200) + 0.5], "µm"))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compression(save, suffix, module):
    packed = module.compress(TABLE.encode("cp1252"))
    assert read_series([save(packed, f"a.csv.{suffix}")]).units == "µm"
    for damaged in (packed[:-20], TABLE):
        with pytest.raises(InputError, match=r"b\.csv"):
            read_series([save(damaged, f"b.csv.{suffix}")])


@pytest.mark.parametrize("empty", ["", "id,time,x\n", "id,time,x1\n", "id,time,x\n1,0,\n1,1,\n"])
def test_a_file_with_no_values_is_left_out(save, empty):
    recording = read_series([save(empty, "none.csv"), save(TABLE)])
    assert (len(recording.tracks), recording.dt) == (1, 0.5)
    assert "none.csv: left out, as it holds no values" in recording.notes


@pytest.mark.parametrize(("rate", "digits"), [(90, 2), (60, 2), (240, 2), (30, 0), (29.97, 2)])
@pytest.mark.parametrize("lost", [0, 0.1])
def test_frames_and_rounded_times_give_the_rate(read, rate, digits, lost):
    frame = np.tile(np.arange(1500), 2)
    x = np.where((RNG.random(3000) < lost) & (frame % 1499 > 0), np.nan, X)
    table = pd.DataFrame({"id": np.repeat([1, 2], 1500), "frame": frame, "x": x})
    table = table.assign(time=(frame / rate).round(digits)).dropna().sample(frac=1, random_state=0)
    recording = read(table.to_csv(index=False))
    assert_equal(recording.tracks, np.split(x, 2))
    assert recording.dt == pytest.approx(1 / rate, rel=2e-3)
    assert read(table.to_csv(index=False), dt=1 / rate).dt == 1 / rate


def test_rounded_times_alone_are_refused(read):
    table = pd.DataFrame({"time": (np.arange(3000) / 90).round(2), "x": X})
    with pytest.raises(InputError, match="rounded too coarsely"):
        read(table.to_csv(index=False))


@pytest.mark.parametrize("lost", [0.001, 0.01, 0.1])
def test_frames_that_only_count_rows_hide_no_gaps(read, lost):
    x = np.where((RNG.random(3000) < lost) & (np.arange(3000) % 2999 > 0), np.nan, X)
    table = pd.DataFrame({"time": np.arange(3000) / 100, "x": x}).dropna().reset_index(drop=True)
    recording = read(table.to_csv(index_label="frame"))
    assert_equal((recording.tracks, recording.dt), ([x], 0.01))


@pytest.mark.parametrize(
    "step", [RNG.gamma(2, size=3000), RNG.poisson(5, 3000), RNG.permutation(10**6)[:3000], 0.01]
)
def test_a_step_may_be_a_length(read, step):
    table = pd.DataFrame({"ID": np.repeat([1, 2], 1500), "step": step, "angle": X})
    assert_equal(read(table.to_csv(index=False), column="angle").tracks, np.split(X, 2))
    with pytest.raises(InputError, match="'step', 2 'angle'; choose"):
        read(table.to_csv(index=False))


def test_a_step_that_counts_is_a_frame(read):
    table = pd.DataFrame({"ID": np.repeat([1, 2], 1500), "step": np.arange(3000) % 1500, "x": X})
    assert_equal(read(table.sample(frac=1).to_csv(index=False)).tracks, np.split(X, 2))
    for rows in (table, table.sort_values("step")):
        with pytest.raises(InputError, match="repeats or restarts"):
            read(rows[["step", "x"]].to_csv(index=False))


def test_one_column_at_a_time(tmp_path):
    done = swarm_flows("estimate", "a.csv", "--column=x", "--column=y", cwd=tmp_path, check=False)
    assert "one column at a time" in done.stderr
