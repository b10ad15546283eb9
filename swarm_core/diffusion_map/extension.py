"""The Nyström extension: the map's coordinates at new points."""

from typing import TYPE_CHECKING, Any

import numpy as np

from swarm_core.arrays import Array
from swarm_core.diffusion_map.points import as_floats, in_kernel_units
from swarm_core.diffusion_map.tiles import Tiles, multiply
from swarm_core.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

BATCH = 4096
SUPPORT = 3.0  # in sigma


class Extension:
    """φ(y) = Σ K(y, x)w(x)φ(x) / (λ Σ K(y, x)w(x)), for the first `components` of a map.

    A point gets NaN if it is not finite, or if its kernel entries sum to less than that of one
    fitted point 3 sigma away. No bit of a row depends on the rest of the batch.
    """

    def __init__(self, dataset: "xr.Dataset", components: int | None = None) -> None:
        available = dataset.sizes["component"]
        if components is not None and not 1 <= components <= available:
            raise InputError(f"components must be from 1 to {available}, not {components}")
        self.components = components or available
        self._centre, self._sigma = dataset["centre"].to_numpy(), dataset.attrs["sigma"]
        self._precision = dataset.attrs["precision"]
        features = dataset["features"].to_numpy()
        order = dataset["tile_order"].to_numpy()
        self._sources = Tiles.of(self._scaled(features[order]))

        values = dataset["eigenvalues"].to_numpy()[: self.components]
        self._factors = values ** (dataset.attrs["diffusion_time"] - 1)
        weights = dataset["density_weight"].to_numpy()[order, None]
        vectors = dataset["eigenvectors"].to_numpy()[order, : self.components]
        # The first column tests the support; with alpha = 0 it is also the denominator.
        ones = [np.ones_like(weights)] if dataset.attrs["alpha"] else []
        self._vectors = np.hstack([*ones, weights, weights * vectors]).astype(self._precision)

    def __call__(self, points: Any) -> Array:
        """(n, feature) points to (n, components) coordinates."""
        points = as_floats(points)
        if points.ndim != 2 or points.shape[1] != len(self._centre):
            raise InputError(
                f"points must have the shape (n, {len(self._centre)}), not {points.shape}"
            )
        coordinates = np.empty((len(points), self.components))
        for start in range(0, len(points), BATCH):
            rows = slice(start, start + BATCH)
            sums = multiply(Tiles.of(self._scaled(points[rows])), self._sources, self._vectors)
            inside = sums[:, 0] >= np.exp(-(SUPPORT**2))
            total = np.where(inside, sums[:, -self.components - 1], np.nan)
            coordinates[rows] = sums[:, -self.components :] * self._factors / total[:, None]
        return coordinates

    def _scaled(self, points: Array) -> Array:
        return in_kernel_units(points, self._centre, self._sigma, self._precision)
