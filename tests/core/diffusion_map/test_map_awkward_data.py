import numpy as np
import pytest
import xarray as xr

from map_tools import assert_matches_dense, gaussian, model_states
from swarm_core.diffusion_map.settings import MapSettings
from swarm_core.diffusion_map.solver import solve
from swarm_core.errors import InputError

GRID = np.mgrid[:25, :25].reshape(2, -1).T / 8
LINE = np.linspace(-3, 3, 400)[:, None]


@pytest.mark.parametrize("method", ["exact", "low_rank"])
@pytest.mark.parametrize("points", [GRID, gaussian(600).round()], ids=["symmetric", "duplicates"])
def test_row_order_changes_nothing(points, method):
    order, options = np.random.default_rng(1).permutation(len(points)), MapSettings(method=method)
    plain, shuffled = (solve(p, options).drop_vars("tile_order") for p in (points, points[order]))
    xr.testing.assert_allclose(plain.isel(sample=order), shuffled, rtol=1e-3, atol=1e-3)
    np.testing.assert_array_equal(plain["eigenvalues"], shuffled["eigenvalues"])


@pytest.mark.parametrize("points", [LINE, GRID * [1, 0.63], gaussian(600, 1)])
def test_signs_do_not_depend_on_the_seed_the_method_or_the_origin(points):
    first = solve(points, MapSettings(5, sigma=0.6))["embedding"]
    for shift, options in [(0, {"seed": 1}), (0, {"method": "low_rank"}), (-7.3, {"seed": 2})]:
        other = solve(points + shift, MapSettings(5, sigma=0.6, **options))["embedding"]
        assert (xr.corr(first, other, "sample") > 0.999).all()


def test_duplicates_are_kept_and_weigh_as_many():
    points = np.r_[gaussian(300), np.repeat(gaussian(5), 60, axis=0)]
    result = solve(points, MapSettings(sigma=1.5))
    assert_matches_dense(result, points)
    assert np.ptp(result["embedding"].values[-60:], axis=0).max() < 1e-5


def test_few_distinct_points_give_few_components():
    result = solve(np.repeat(gaussian(4), 200, axis=0), MapSettings())
    assert result.sizes["component"] == 3
    assert "only 3 of the 10" in result.attrs["note"]


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e-200, 0), (1e200, 0), (1e-12, 1e-5)])
@pytest.mark.parametrize("sigma", [0.5, None])
def test_origin_and_units_cost_no_accuracy(scale, shift, sigma):
    points = model_states(1_200)[0]
    result = solve(points * scale + shift, MapSettings(sigma=sigma and sigma * scale))
    plain = solve(points, MapSettings(sigma=result.attrs["sigma"] / scale))
    np.testing.assert_allclose(result["eigenvalues"], plain["eigenvalues"], atol=2e-6)
    np.testing.assert_allclose(result["embedding"][:, 0], plain["embedding"][:, 0], atol=0.01)


def test_data_hundreds_of_sigmas_long_is_solved_in_float64():
    points = np.linspace(0, 400, 600)[:, None]
    result = solve(points, MapSettings(3, sigma=1))
    assert result.attrs["precision"] == "float64"
    assert_matches_dense(result, points, value_error=1e-9)


@pytest.mark.parametrize("method", ["exact", "low_rank"])
def test_a_disconnected_graph_is_named(method):
    points = np.r_[gaussian(500), gaussian(2) + 30]
    with pytest.raises(InputError, match=r"disconnected.*2 of 502 points \(rows 500, 501\)"):
        solve(points, MapSettings(sigma=2, method=method))


@pytest.mark.parametrize("method", ["exact", "low_rank"])
def test_a_nearly_disconnected_graph_is_named(method):
    """One point bridges two dense groups."""
    points = np.r_[gaussian(500) / 30, [[3.3, 0, 0]], gaussian(500) / 30 + [6.6, 0, 0]]
    with pytest.raises(InputError, match=r"nearly disconnected.*raise sigma"):
        solve(points, MapSettings(2, sigma=1, method=method))


@pytest.mark.parametrize(
    "points",
    [
        np.r_[gaussian(400), gaussian(400) + 100],
        np.r_[gaussian(400), [[1e6, 0, 0]]],
        np.r_[np.zeros((1_000, 1)), np.arange(1.0, 40)[:, None], np.full((1_000, 1), 40.0)],
    ],
    ids=["two groups", "outlier", "thin bridge"],
)
def test_the_automatic_sigma_connects_the_graph(points):
    result = solve(points, MapSettings(2))
    assert result["eigenvalues"][0] < 1 - 1e-6
    first = result["embedding"].values[:, 0]
    assert first[0] * first[-1] < 0


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ([[0, 1], [np.nan, 1], [2, 2], [1, np.inf]], r"NaN or inf in 2 of 4 rows \(rows 1, 3\)"),
        (np.ma.masked_equal([[0, 1], [9, 1], [2, 2]], 9), r"NaN or inf in 1 of 3 rows \(row 1\)"),
        (np.ones((9, 2)), "all 9 points are the same"),
        (np.ones(9), r"shape \(sample, feature\)"),
        (np.ones((9, 0)), r"shape \(sample, feature\)"),
        (np.ones((1, 2)), "at least 2 points"),
        ([["a"], ["b"]], "real numbers"),
        ([[1j], [2]], "real numbers"),
        ([[1e308], [-1e308]], "rescale"),
        (np.broadcast_to(0.0, (10**8, 2)), "at most 50,000,000 points"),
        (np.broadcast_to(0.0, (10**5, 10**5)), "reduce the features"),
    ],
)
def test_unusable_points_are_refused(points, message):
    with pytest.raises(InputError, match=message):
        solve(points, MapSettings())


@pytest.mark.parametrize("method", ["exact", "low_rank"])
@pytest.mark.parametrize(("sigma", "message"), [(1e12, "so large"), (1e-200, "disconnected")])
def test_an_absurd_sigma_is_refused(sigma, message, method):
    with pytest.raises(InputError, match=message):
        solve(gaussian(100), MapSettings(sigma=sigma, method=method))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_components", 0),
        ("n_components", 2.5),
        ("n_components", True),
        ("sigma", 0),
        ("sigma", np.nan),
        ("sigma", "auto"),
        ("alpha", 2),
        ("diffusion_time", np.inf),
        ("method", "dense"),
        ("tolerance", 0),
        ("max_passes", 0),
        ("seed", -1),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match=f"^{name} must be"):
        MapSettings(**{name: value})
