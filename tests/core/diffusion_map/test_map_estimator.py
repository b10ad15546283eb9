import doctest
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import xarray as xr
from scipy.spatial import KDTree
from scipy.stats import spearmanr
from sklearn.utils.estimator_checks import check_estimator

from map_tools import dense_kernel, gaussian, model_states, swiss_roll
from swarm_core import DiffusionMap, InputError
from swarm_core.diffusion_map import estimator
from swarm_core.diffusion_map.extension import Extension


@pytest.fixture(scope="module")
def fitted():
    return DiffusionMap(sigma=0.5).fit(model_states(3_000)[0])


@pytest.mark.parametrize("options", [{}, {"method": "low_rank", "tolerance": 1e-4}])
def test_scikit_learns_checks_pass(options):
    results = check_estimator(DiffusionMap(**options), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_docstring_runs():
    failed, attempted = doctest.testmod(estimator)
    assert attempted > failed == 0


def test_the_first_coordinate_follows_r_on_new_points(fitted):
    points, r = model_states(1_200, seed=2)
    assert abs(spearmanr(fitted.transform(points)[:, 0], r).statistic) > 0.99


@pytest.mark.parametrize("alpha", [0, 0.5])
def test_transform_is_the_nystrom_formula(alpha):
    points, new = gaussian(500), gaussian(100, seed=2)
    fit = DiffusionMap(4, 1.5, alpha=alpha, tolerance=1e-8).fit(points)
    rows = dense_kernel(new, points, 1.5) * dense_kernel(points, points, 1.5).sum(axis=1) ** -alpha
    expected = rows @ fit.embedding_ / rows.sum(axis=1, keepdims=True) / fit.eigenvalues_
    np.testing.assert_allclose(fit.transform(new), expected, atol=1e-6)


def test_points_outside_the_support_get_nan():
    fit = DiffusionMap(2, sigma=0.1).fit(np.linspace(0, 1, 50)[:, None])
    coordinates = fit.transform([[0.5], [1.2], [1.4], [1e300], [-50]])
    assert np.isnan(coordinates).tolist() == [[False] * 2] * 2 + [[True] * 2] * 3
    with pytest.raises(InputError, match=r"NaN or inf in 1 of 2 rows \(row 1\)"):
        fit.transform([[0.5], [np.nan]])


def test_a_row_of_the_extension_does_not_depend_on_its_batch(fitted):
    points = model_states(1_200, seed=2)[0].copy()
    whole = fitted.transform(points)[:, :1]
    extension = pickle.loads(pickle.dumps(Extension(fitted.to_dataset(), components=1)))
    np.testing.assert_array_equal(extension(points[5:6]), whole[5:6])
    points[::64, 0], points[7::64, 3], whole[::64], whole[7::64] = np.nan, np.inf, np.nan, np.nan
    np.testing.assert_array_equal(extension(points), whole)
    assert extension(points[:0]).shape == (0, 1)
    with pytest.raises(InputError, match=r"shape \(n, 9\)"):
        extension(points[:, :4])


def test_memory_stays_far_below_the_kernels_size():
    points = gaussian(12_000, 2)
    DiffusionMap(sigma=2).fit(points[:100])
    tracemalloc.start()
    try:
        DiffusionMap(sigma=2, n_jobs=2).fit(points).transform(points)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * len(points) ** 2 / 8


def test_the_inverse_map_beats_the_nearest_fitted_point():
    points = swiss_roll(3_300)[0]
    fit = DiffusionMap(6, sigma=1.5).fit(points[:3_000])
    restored = fit.inverse_transform(np.r_[fit.transform(points[3_000:]), np.full((1, 6), np.nan)])
    assert np.isnan(restored[-1]).all()
    errors = np.linalg.norm(restored[:-1] - points[3_000:], axis=1)
    to_nearest_fitted = KDTree(points[:3_000]).query(points[3_000:])[0]
    assert np.median(errors) < np.median(to_nearest_fitted) / 2


def test_the_inverse_map_takes_the_leading_coordinates_alone(fitted):
    points, r = model_states(1_200, seed=2)
    restored = fitted.inverse_transform(fitted.transform(points)[:, :1])
    assert np.corrcoef(restored.mean(axis=1), r)[0, 1] ** 2 > 0.99
    with pytest.raises(InputError, match="has 10 components, not 11"):
        fitted.inverse_transform(np.zeros((1, 11)))


def test_a_stored_map_transforms_as_before(fitted, tmp_path):
    fitted.to_dataset().to_zarr(tmp_path / "map.zarr", consolidated=False)
    stored = xr.open_zarr(tmp_path / "map.zarr", consolidated=False)
    loaded, points = DiffusionMap.from_dataset(stored), model_states(1_200, seed=2)[0]
    np.testing.assert_array_equal(loaded.transform(points), fitted.transform(points))
    assert loaded.sigma == 0.5
    with pytest.raises(InputError, match="lacks 'eigenvectors'"):
        DiffusionMap.from_dataset(stored.drop_vars("eigenvectors"))


@pytest.mark.parametrize(
    ("modules", "absent"), [(["settings"], "numpy"), (["solver", "extension"], "sklearn")]
)
def test_light_modules_stay_light(modules, absent):
    imports = "".join(f"import swarm_core.diffusion_map.{name};" for name in modules)
    script = f"{imports} import sys; sys.exit({absent!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
