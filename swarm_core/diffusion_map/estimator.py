"""The diffusion map as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import xarray as xr
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from swarm_core.arrays import Array
from swarm_core.diffusion_map.dataset import VARIABLES, with_feature_names
from swarm_core.diffusion_map.extension import Extension
from swarm_core.diffusion_map.points import (
    as_floats,
    canonical_order,
    check_finite,
    check_not_dates,
)
from swarm_core.diffusion_map.regression import local_linear, neighbours_needed
from swarm_core.diffusion_map.settings import MapSettings
from swarm_core.diffusion_map.solver import solve
from swarm_core.diffusion_map.sweeps import Threads
from swarm_core.errors import InputError

BATCH = 1024


class DiffusionMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The leading eigenvectors of the walk on the kernel exp(−(‖x − y‖/sigma)²).

    The parameters are those of `MapSettings`, and `n_jobs` threads (all cores by default).
    Fitting sets `eigenvalues_`, `embedding_`, `residuals_`, `harmonic_`, `sigma_` and
    `n_components_`. The trivial pair is left out, so component 0 is Φ(2).

    >>> angle = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> circle = DiffusionMap(n_components=3, sigma=0.3).fit(np.c_[np.cos(angle), np.sin(angle)])
    >>> circle.eigenvalues_.round(3), circle.harmonic_
    (array([0.977, 0.977, 0.912]), array([False, False,  True]))
    """

    def __init__(
        self,
        n_components: int = MapSettings.n_components,
        sigma: float | None = MapSettings.sigma,
        *,
        alpha: float = MapSettings.alpha,
        diffusion_time: float = MapSettings.diffusion_time,
        method: str = MapSettings.method,
        tolerance: float | None = MapSettings.tolerance,
        max_passes: int = MapSettings.max_passes,
        seed: int = MapSettings.seed,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.sigma = sigma
        self.alpha = alpha
        self.diffusion_time = diffusion_time
        self.method = method
        self.tolerance = tolerance
        self.max_passes = max_passes
        self.seed = seed
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        settings = MapSettings(**{k: v for k, v in self.get_params().items() if k != "n_jobs"})
        points = self._validated(X, reset=True, ensure_min_samples=2)
        return self._adopt(with_feature_names(solve(points, settings, self._threads()), X))

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        embedding: Array = self.fit(X).embedding_.copy()
        return embedding

    def transform(self, X: Any) -> Array:
        """Coordinates of new points by Nyström extension; NaN outside the data's support."""
        check_is_fitted(self)
        points = self._validated(X, reset=False)
        check_finite(points)
        order = canonical_order(points)  # compact batches skip far tiles
        batches = [order[start : start + BATCH] for start in range(0, len(order), BATCH)]
        results = self._threads().map(lambda rows: self._extension(points[rows]), batches)
        coordinates = np.empty((len(points), self.n_components_))
        for rows, result in zip(batches, results, strict=True):
            coordinates[rows] = result
        return coordinates

    def inverse_transform(self, X: Any) -> Array:
        """Features at the given coordinates, by a linear fit to the nearest fitted points.

        Fewer columns than components stand for the leading ones. A row with NaN gives NaN.
        """
        check_is_fitted(self)
        coordinates = check_array(X, dtype=np.float64, ensure_all_finite=False)
        if (used := coordinates.shape[1]) > self.n_components_:
            raise InputError(f"the map has {self.n_components_} components, not {used}")
        known, features = self.embedding_[:, :used], self._dataset["features"].to_numpy()
        tree, count = KDTree(known), min(neighbours_needed(used), len(known))
        result = np.full((len(coordinates), features.shape[1]), np.nan)
        finite = np.flatnonzero(np.isfinite(coordinates).all(axis=1))
        for rows in np.array_split(finite, 1 + len(finite) // BATCH):
            near = tree.query(coordinates[rows], count)[1]
            weights = local_linear(known[near] - coordinates[rows, None])
            result[rows] = (weights[:, None] @ features[near])[:, 0]
        return result

    def to_dataset(self) -> xr.Dataset:
        """The fitted map, as in a store's /diffusion_map group."""
        check_is_fitted(self)
        return self._dataset.copy()

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """A fitted map, from `to_dataset` or a store's /diffusion_map group."""
        if missing := [name for name in VARIABLES if name not in dataset.variables]:
            raise InputError(f"this is not a whole diffusion map: it lacks {missing[0]!r}")
        names = ("sigma", "alpha", "diffusion_time", "method", "tolerance", "seed")
        fitted = cls(dataset.sizes["component"], **{name: dataset.attrs[name] for name in names})
        fitted.n_features_in_ = dataset.sizes["feature"]
        if "feature_names" in dataset.attrs:
            fitted.feature_names_in_ = np.array(dataset.attrs["feature_names"], dtype=object)
        return fitted._adopt(dataset.compute())

    def _adopt(self, dataset: xr.Dataset) -> Self:
        self._dataset, self._extension = dataset, Extension(dataset)
        self.eigenvalues_ = dataset["eigenvalues"].to_numpy()
        self.embedding_ = dataset["embedding"].to_numpy()
        self.residuals_ = dataset["residual"].to_numpy()
        self.harmonic_ = dataset["harmonic"].to_numpy()
        self.sigma_ = dataset.attrs["sigma"]
        self.n_components_ = self._n_features_out = len(self.eigenvalues_)
        return self

    def _validated(self, X: Any, **options: Any) -> Array:
        check_not_dates(X)
        if np.ma.is_masked(X):
            X = as_floats(X)
        try:
            points: Array = validate_data(
                self, X, dtype=np.float64, ensure_all_finite=False, **options
            )
        except ValueError as error:
            raise InputError(str(error)) from None
        return points

    def _threads(self) -> Threads:
        return Threads(self.n_jobs if self.n_jobs and self.n_jobs > 0 else None)
