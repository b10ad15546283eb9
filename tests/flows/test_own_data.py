import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from scipy.signal import lfilter

import swarm_core
import swarm_flows as flows
from commands import swarm_flows

POINTS = np.random.default_rng(0).normal(size=(400, 3)) * [2, 1, 0.5]


def test_estimate_reads_a_long_table_and_keeps_its_store(tmp_path):
    tracks = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(3, 2000)))
    rows = [
        f"{k};{0.5 * t};{x!r}" for k, xs in enumerate(tracks.tolist()) for t, x in enumerate(xs)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["id;time;x", *rows]).replace(".", ","))
    arguments = ["estimate", "a.csv", "--out=a.zarr", "--no-report", "--passage", -1, 1]
    assert "from x ≤ -1 to x ≥ 1" in swarm_flows(*arguments, cwd=tmp_path).stdout
    direct = swarm_core.estimate(tracks, 0.5, passage=[[-np.inf, -1], [1, np.inf]])
    stored = xr.open_datatree(tmp_path / "a.zarr", engine="zarr")["coarse"]
    for name in ("drift", "free_energy_stderr", "passage_time"):
        np.testing.assert_allclose(stored[name], direct[name], rtol=1e-9)
    assert "made with lag" in swarm_flows(*arguments, "--lag=1", cwd=tmp_path, check=False).stderr


def test_a_refused_series_leaves_no_store(tmp_path):
    (tmp_path / "flat.txt").write_text("1.5\n" * 500)
    assert "constant" in swarm_flows("estimate", "flat.txt", cwd=tmp_path, check=False).stderr
    assert len(list(tmp_path.iterdir())) == 1


def test_embed_stores_a_map_that_transforms_new_points(tmp_path):
    np.save(tmp_path / "p.npy", POINTS)
    swarm_flows("embed", "p.npy", "--sigma=2", "--components=3", "--no-report", cwd=tmp_path)
    threaded = swarm_core.DiffusionMap(n_components=3, sigma=2.0).fit(POINTS)
    loaded = flows.load_map(tmp_path / "p-map.zarr")
    np.testing.assert_array_equal(loaded.transform(POINTS / 2), threaded.transform(POINTS / 2))
    np.save(tmp_path / "p.npy", POINTS + 1)
    done = swarm_flows("embed", "p.npy", "--sigma=2", "--components=3", cwd=tmp_path, check=False)
    assert "the data changed" in done.stderr


@pytest.mark.parametrize(
    "wrap", [np.asarray, lambda x: da.from_array(x, 100), lambda x: xr.DataArray(x).chunk(100)]
)
def test_embed_takes_numpy_dask_and_xarray(wrap):
    expected = swarm_core.DiffusionMap(n_components=3, sigma=2.0).fit(POINTS)
    found = flows.embed(wrap(POINTS), sigma=2.0, components=3)
    np.testing.assert_array_equal(found.embedding, expected.embedding_)


def test_a_stored_map_knows_its_columns_and_says_when_it_bridged_a_gap(tmp_path):
    table = pd.DataFrame(np.r_[POINTS, POINTS + 100], columns=["x", "y", "z"])
    assert "disconnected" in flows.embed(table, components=2, out=tmp_path / "m.zarr").note
    with pytest.raises(swarm_core.InputError, match="feature names"):
        flows.load_map(tmp_path / "m.zarr").transform(table[["y", "x", "z"]])


def test_control_characters_in_a_name_do_not_reach_the_terminal(tmp_path):
    name, x = "x\x1b[2J\x9b\x07", np.random.default_rng(0).normal(size=(2000, 2)).cumsum(axis=0)
    np.savetxt(tmp_path / "one.csv", x[:, 0], header=name, comments="", encoding="utf-8")
    np.savetxt(
        tmp_path / "two.csv", x, delimiter=",", header=f"{name},y", comments="", encoding="utf-8"
    )
    done = swarm_flows("estimate", "one.csv", "--no-report", cwd=tmp_path)
    shown = swarm_flows("inspect", "one-estimate.zarr", cwd=tmp_path)
    refused = swarm_flows("estimate", "two.csv", cwd=tmp_path, check=False)
    for text in (done.stdout, shown.stdout, refused.stderr):
        assert r"x\x1b[2J" in text and text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("command", "shape", "complaint"),
    [("estimate", (4 * 10**9,), "past the limit"), ("embed", (10**9, 4), "takes at most")],
)
def test_an_oversized_array_is_refused_before_it_is_loaded(tmp_path, command, shape, complaint):
    """As floats it would not fit in memory. The files are sparse."""
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.int8, shape)
    zarr.create_array(tmp_path / "x.zarr", shape=shape, dtype="i1")
    for name in ("x.npy", "x.zarr"):
        assert complaint in swarm_flows(command, name, cwd=tmp_path, check=False).stderr
