import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ive
from scipy.stats import spearmanr

from map_tools import (
    assert_matches_dense,
    dense_map,
    dense_walk,
    gaussian,
    model_states,
    sheet_in_100_d,
    swiss_roll,
)
from swarm_core.diffusion_map import krylov, low_rank
from swarm_core.diffusion_map.extension import Extension
from swarm_core.diffusion_map.modes import Modes
from swarm_core.diffusion_map.settings import MapSettings
from swarm_core.diffusion_map.solver import solve
from swarm_core.diffusion_map.sweeps import Threads
from swarm_core.diffusion_map.tiles import UNIT
from swarm_core.errors import SwarmError

SETS = {
    "states, 0.3": (lambda: model_states(1_200)[0], 0.3),
    "states, 0.5": (lambda: model_states(1_200)[0], 0.5),
    "swiss roll": (lambda: swiss_roll(1_200)[0], 1.5),
    "100-D": (lambda: sheet_in_100_d(1_000), 3.0),
    "modes on outliers": (lambda: gaussian(1_000), 0.55),
}


def residuals(result, vectors):
    walk, stationary = dense_walk(result["features"], result.attrs["sigma"], result.attrs["alpha"])
    return np.sqrt(stationary @ (walk @ vectors - result["eigenvalues"].values * vectors) ** 2)


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("name", SETS)
def test_the_default_matches_dense_float64(name, alpha):
    points, sigma = SETS[name][0](), SETS[name][1]
    result = solve(points, MapSettings(sigma=sigma, alpha=alpha))
    assert_matches_dense(result, points)
    embedding, stated = result["embedding"].values, result["residual"].values
    assert stated.max() <= 1e-4
    np.testing.assert_allclose(residuals(result, result["eigenvectors"].values), stated, atol=1e-6)
    assert (residuals(result, embedding) <= stated + 1e-6).all()
    stationary = dense_walk(points, sigma, alpha)[1]
    np.testing.assert_allclose(result["degree"] / result["degree"].sum(), stationary, rtol=2e-5)
    np.testing.assert_allclose(embedding.T * stationary @ embedding, np.eye(10), atol=1e-5)
    np.testing.assert_allclose(Extension(result)(points), embedding, rtol=1e-5, atol=2e-5)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    n=st.integers(2, 150),
    features=st.integers(1, 12),
    count=st.integers(1, 40),
    alpha=st.sampled_from([0, 0.5, 1]),
    sigma=st.sampled_from([None, 3.0, 40.0]),
)
def test_small_sets_match_dense_float64(n, features, count, alpha, sigma):
    points = gaussian(n, features, seed=n)
    result = solve(points, MapSettings(count, sigma, alpha))
    assert_matches_dense(result, points)
    values = dense_map(points, result.attrs["sigma"], alpha)[0][:count]
    assert (values > 2e-10).sum() <= result.sizes["component"] <= (values > 5e-11).sum()
    assert ("rounding" in result.attrs.get("note", "")) == (result.sizes["component"] < count)


def test_a_circle_has_the_eigenvalues_of_theory_each_twice():
    angle = np.linspace(0, 2 * np.pi, 3_000, endpoint=False)
    result = solve(np.c_[np.cos(angle), np.sin(angle)], MapSettings(sigma=0.2))
    theory = ive(np.repeat(np.arange(1, 6), 2), 2 / 0.2**2) / ive(0, 2 / 0.2**2)
    np.testing.assert_allclose(result["eigenvalues"], theory, atol=1e-6)
    assert result["harmonic"].values.tolist() == [False] * 2 + [True] * 8


def test_harmonics_of_a_strip_are_marked():
    """On a 3.4 by 1 strip the modes are (1,0), (2,0), (3,0), then (0,1), (1,1)."""
    points = np.random.default_rng(1).random((2_500, 2)) * [3.4, 1]
    result = solve(points, MapSettings(5, sigma=0.12, alpha=1))
    assert result["harmonic"].values.tolist() == [False, True, True, False, True]


def test_a_tight_tolerance_is_met_in_float64():
    points = model_states(1_200)[0]
    result = solve(points, MapSettings(sigma=0.5, tolerance=1e-11))
    assert result.attrs["precision"] == "float64"
    assert residuals(result, result["embedding"].values).max() < 1e-11


def test_a_mode_that_the_start_lacks_is_found():
    """The start is ten exact eigenvectors, so no residual hints at the one on the outlier."""
    points = np.r_[np.random.default_rng(1).random((500, 2)), [[1.9, 0.5]]]
    values, vectors = dense_map(points, 0.3)
    assert np.abs(vectors[:, 0]).argmax() == 500
    start = Modes(values[1:15], vectors[:, 1:15], *[None] * 4, "float32")
    modes = krylov.solve(points * UNIT / 0.3, MapSettings(), Threads(), start)
    np.testing.assert_allclose(modes.values, values[:10], atol=1e-5)


@pytest.mark.parametrize("alpha", [0, 1])
def test_the_low_rank_method_knows_its_own_error(alpha):
    points = model_states(3_000)[0]
    result = solve(points, MapSettings(sigma=0.4, alpha=alpha, method="low_rank"))
    exact = solve(points, MapSettings(sigma=0.4, alpha=alpha))
    assert result.attrs["passes"] == 0
    assert result.attrs["rank"] <= 512
    assert result["residual"].max() <= 1e-3
    ratios = result["residual"] / residuals(result, result["embedding"].values)
    assert ratios.min() > 0.7
    assert alpha or ratios.max() < 1.4  # with alpha, the weights' error is added in full
    np.testing.assert_allclose(result["eigenvalues"], exact["eigenvalues"], atol=1e-3)
    np.testing.assert_allclose(result["embedding"][:, 0], exact["embedding"][:, 0], atol=0.02)


def test_the_low_rank_method_resolves_small_eigenvalues():
    points = gaussian(600)
    result = solve(points, MapSettings(9, sigma=20, method="low_rank"))
    assert result["eigenvalues"][-1] < 1e-4
    assert_matches_dense(result, points, value_error=1e-9)


def test_failing_to_converge_says_what_to_change(monkeypatch):
    monkeypatch.setattr(low_rank, "RANKS", (256, 512))  # giving up at the full rank takes seconds
    with pytest.raises(SwarmError, match=r"not converge in 3 passes.*raise sigma"):
        solve(swiss_roll(1_200)[0], MapSettings(sigma=1.5, max_passes=3))
    with pytest.raises(SwarmError, match=r'not converge: at rank 512.*method="exact"'):
        solve(gaussian(1_000, 30), MapSettings(sigma=4.0, method="low_rank"))


def test_the_automatic_sigma_finds_the_slow_coordinate():
    for points, slow in (model_states(3_000), swiss_roll(3_000)):
        result = solve(points, MapSettings(2))
        assert result.attrs["sigma_choice"] == "automatic"
        assert abs(spearmanr(result["embedding"][:, 0], slow).statistic) > 0.99


def test_an_outlier_that_leads_is_named_and_the_automatic_sigma_outgrows_it():
    points, r = model_states(1_200)
    points, r = np.r_[points, points[[r.argmax()]] + 1.2 * np.eye(9)[-1]], np.r_[r, r.max()]
    given = solve(points, MapSettings(2, sigma=0.35))
    assert "outliers, such as row 1200" in given.attrs["note"]
    assert given["carriers"][0] < 1.1 < 100 < given["carriers"][1]
    automatic = solve(points, MapSettings(2))
    assert "note" not in automatic.attrs
    assert abs(spearmanr(automatic["embedding"][:, 0], r).statistic) > 0.99


def test_the_scan_matches_the_dense_kernel_and_shows_the_dimension():
    points = np.random.default_rng(1).random((2_000, 2))
    scan = solve(points, MapSettings(1)).sel(scan_sigma=0.06, method="nearest")
    kernel = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / scan["scan_sigma"].item() ** 2)
    assert scan["scan_mean_kernel"] == pytest.approx(kernel.mean(), rel=0.1)
    assert 1.7 < scan["scan_dimension"] < 2


def test_diffusion_time_scales_the_embedding_and_the_extension():
    points = model_states(1_200)[0]
    plain, later = (solve(points, MapSettings(sigma=0.5, diffusion_time=t)) for t in (0, 2.5))
    np.testing.assert_allclose(later["embedding"], plain["embedding"] * plain["eigenvalues"] ** 2.5)
    np.testing.assert_allclose(Extension(later)(points), later["embedding"], atol=1e-4)


def test_the_dataset_is_fit_to_store():
    result = solve(gaussian(50), MapSettings(np.int64(3), np.float32(1.5), seed=np.int64(2)))
    assert json.loads(json.dumps(result.attrs)) == result.attrs
    for variable in result.variables.values():
        assert {"long_name", "units"} <= set(variable.attrs)
        assert variable.dtype.kind in "fib"
        assert np.isfinite(variable.values).all()
