"""Series and points from .npy and Zarr, and points from tables."""

import numcodecs
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy import nan
from numpy.testing import assert_equal

import swarm_core
from swarm_core.errors import InputError
from swarm_flows.readers.points import read_points
from swarm_flows.readers.series import read_series

VALUES = np.random.default_rng(0).integers(-999, 999, (3, 20)) / 8
POINTS = VALUES.T


@pytest.fixture(params=["npy", "zarr"])
def plain(request, tmp_path):
    def plain(array):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{request.param}"
        np.save(path, array) if request.param == "npy" else zarr.save_array(path, array)
        return path

    return plain


@pytest.fixture
def store(tmp_path):
    def store(dataset, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.zarr"
        dataset.to_zarr(path, consolidated=False, **options)
        return path

    return store


def test_plain_arrays(plain):
    assert_equal(read_series([plain(np.array([1, np.inf, 2]))]).tracks, [[1, nan, 2]])
    assert_equal(read_series([plain(np.arange(3))]).tracks, [[0, 1, 2]])
    assert_equal(read_series([plain(VALUES)]).tracks, list(VALUES))
    tall = plain(POINTS)
    assert_equal(read_series([tall], layout="columns").tracks, list(VALUES))
    assert_equal(read_series([tall], layout="rows").tracks, list(POINTS))
    assert_equal(read_series([tall], column="1").tracks, [VALUES[1]])
    assert_equal(read_points(tall), POINTS)
    assert_equal(read_points(tall, columns=["2", "0"]), POINTS[:, [2, 0]])
    with pytest.raises(InputError, match="--column"):
        read_series([tall])


@pytest.mark.parametrize(
    ("array", "message"),
    [(np.ones((2, 3, 4)), "shape"), (np.ones(0), "shape"), (np.ones(3, complex), "real numbers")],
)
def test_unusable_arrays(plain, array, message):
    for reader in (read_points, lambda path: read_series([path])):
        with pytest.raises(InputError, match=message):
            reader(plain(array))


def test_records(tmp_path):
    rows = [("a", 0.0, 1.0), ("b", 0.0, 2.0), ("a", 0.5, 3.0), ("b", 1.0, 4.0)]
    np.save(tmp_path / "r.npy", np.rec.fromrecords(rows, names="id,time,x"))
    recording = read_series([tmp_path / "r.npy"])
    assert_equal((recording.tracks, recording.dt), ([[1, 3], [2, nan, 4]], 0.5))


def test_pickles_and_damage_are_refused(tmp_path, save):
    np.save(tmp_path / "objects.npy", np.array([[1], [1, 2]], object))
    np.save(tmp_path / "whole.npy", VALUES)
    cut = save((tmp_path / "whole.npy").read_bytes()[:-8], "cut.npy")
    for path in (tmp_path / "objects.npy", cut, save("", "empty.npy")):
        with pytest.raises(InputError, match=r"not a whole \.npy"):
            read_series([path])
    pickled = tmp_path / "p.zarr"
    zarr.create_array(pickled, shape=3, dtype=float, zarr_format=2, filters=[numcodecs.Pickle()])
    with pytest.raises(InputError, match="pickles"):
        read_points(pickled)
    zarr.save_array(tmp_path / "z.zarr", VALUES)
    (tmp_path / "z.zarr/c/0/0").write_bytes(b"damaged")
    with pytest.raises(InputError, match="cannot be read"):
        read_points(tmp_path / "z.zarr")
    with pytest.raises(InputError, match="no Zarr store"):
        read_points(tmp_path)


@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_saved_simulation(store, zarr_format):
    class Walk:
        dt = 0.1

        def initial(self, n, rng):
            return {"x": np.zeros(n)}

        def step(self, state, rng):
            return {"x": state["x"] + rng.normal(size=len(state["x"]))}

        def observe(self, state):
            return {"x": state["x"], "square": state["x"] ** 2}

    run = swarm_core.simulate(Walk(), replicas=3, steps=60, every=3, seed=1)
    path = store(run, zarr_format=zarr_format)
    for recording in (
        read_series([path], column="x"),
        read_series([path / "x"]),
        read_series([store(run[["x"]].transpose(), group="reference")]),
    ):
        assert_equal(recording.tracks, list(run.x.values))
        assert (recording.dt, recording.name) == (0.3, "x")
    with pytest.raises(InputError, match="0 'square', 1 'x'; choose one with --column"):
        read_series([path])


def test_labelled_dimensions(store):
    dates = pd.Timestamp("2024-01-31") + pd.to_timedelta([0, 2, 6], "s")
    data = xr.Dataset({"x": (("time", "tag"), POINTS[:3, :2], {"units": "m"})}, {"time": dates})
    path = store(data)
    with pytest.raises(InputError, match="--track tag"):
        read_series([path])
    recording = read_series([path], track="tag")
    assert_equal(recording.tracks, list(np.insert(VALUES[:2, :3], 2, nan, axis=1)))
    assert (recording.dt, recording.units, recording.time_units) == (2, "m", "seconds")
    unnamed = store(xr.Dataset({"x": (("a", "b"), VALUES)}))
    with pytest.raises(InputError, match="--time"):
        read_series([unnamed])
    assert_equal(read_series([unnamed], time="b", track="a").tracks, list(VALUES))
    assert_equal(read_series([unnamed], layout="rows").tracks, list(VALUES))


def test_a_long_table_in_a_store(store):
    table = pd.DataFrame({"track": [1, 2, 1, 2], "time": [0, 0, 0.5, 0.5], "x": [1, 2, 3, 4]})
    recording = read_series([store(table.to_xarray())])
    assert_equal((recording.tracks, recording.dt), ([[1, 3], [2, 4]], 0.5))


def test_points_from_stores(store):
    own = xr.Dataset(
        {
            "features": (("sample", "feature"), POINTS),
            "embedding": (("sample", "component"), POINTS[:, :2] + 1),
            "R": ("sample", VALUES[0]),
            "S": ("sample", VALUES[1]),
        }
    )
    path = store(own, group="diffusion_map")
    assert_equal(read_points(path), POINTS)
    assert_equal(read_points(path, columns=["diffusion_map/embedding"]), POINTS[:, :2] + 1)
    assert_equal(read_points(path / "diffusion_map", columns=["S", "R"]), POINTS[:, [1, 0]])
    named = xr.DataArray(VALUES, {"feature": np.array(list("abc"), object)}, ("feature", "sample"))
    assert_equal(read_points(store(named.rename("X")), columns=["c"]), POINTS[:, [2]])
    with pytest.raises(InputError, match="--column"):
        read_points(store(own.rename(features="other")))


def test_points_leave_out_what_only_names_a_row(save):
    points = POINTS.copy()
    points[4] = nan
    table = pd.DataFrame(points, columns=list("xyz"))
    notes = []
    path = save(table.assign(name="p", ID=np.arange(20) * 7, time=0.5).to_csv(sep=";", decimal=","))
    assert_equal(read_points(path, note=notes.append), points)
    assert "4 'name', 5 'ID', 6 'time'" in notes[1]
    assert_equal(read_points(path, columns=["Z", "time"]), np.c_[points[:, 2], np.full(20, 0.5)])
    with pytest.raises(InputError, match="'name' holds text"):
        read_points(path, columns=["name"])
    for written in (
        table.to_csv(header=False),
        table.to_csv(header=False, index=False),
        pd.DataFrame(points).to_csv(),
        pd.DataFrame(points).to_csv(index=False),
    ):
        assert_equal(read_points(save(written)), points)
