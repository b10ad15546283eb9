"""The mean increments from each cell, and the plain estimates that they give at each lag."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import Binning
from swarm_core.inference.jackknife import leave_one_out, weighted_mean, widely_seen
from swarm_core.inference.tallies import Tallies, moment_names


class Increments:
    """Arrays are over (replicate, lag, cell). `weight` is a cell's probability where it has pairs.

    `first` and `second` are the moments that are fitted: of the displacement or, on a circle,
    its sine and squared chord.
    """

    def __init__(self, tallies: Tallies, lags: Array, probability: Array, binning: Binning) -> None:
        self.lags, self.binning, self.cells = lags, binning, binning.cells
        self.probability, self.period = probability, binning.cells.axis.period
        self.count_by_block = tallies["count"]
        self.count, *sums = (leave_one_out(tallies[name]) for name in moment_names(self.period))
        means = [np.where(self.count > 0, by / self.count, 0) for by in sums]
        self.displacement, self.square = means[:2]
        self.first, self.second = means[-2:]
        # Bursts start equally often in every cell; a recording's pairs start where they happen to.
        natural = self.count / self.count.sum(axis=-1, keepdims=True)
        lifted = "started" in tallies
        self.weight = np.where(self.count > 0, probability[:, None] if lifted else natural, 0)
        self.supported = widely_seen(binning.by_bin(self.count_by_block))

    def drift_by_lag(self) -> Array:
        """Per step, over (replicate, lag, bin)."""
        return np.asarray(self._by_bin(self.displacement) / self.lags[:, None])

    def diffusion_by_lag(self) -> Array:
        """Per step, over (replicate, lag, bin)."""
        return np.asarray(self._by_bin(self.square) / (2 * self.lags[:, None]))

    def mean_square(self) -> Array:
        """Over (replicate, lag), from starts anywhere but in the open-ended cells."""
        bounded = self.cells.bounded
        return weighted_mean(self.second[..., bounded], self.weight[..., bounded])

    def correlation(self) -> Array:
        """The autocorrelation of q, or of the point on its circle, over (replicate, lag)."""
        bounded = self.cells.bounded
        spread = variance(self.cells.centres[bounded], self.probability[:, bounded], self.period)
        return np.asarray(1 - self.mean_square() / (2 * spread[:, None]))

    def _by_bin(self, mean: Array) -> Array:
        by_bin = self.binning.by_bin
        return np.asarray(by_bin(self.weight * mean) / by_bin(self.weight))


def variance(q: Array, weight: Array, period: float | None) -> Array:
    """Half the mean squared distance, or chord, between two independent draws."""
    radius = (period or 0) / (2 * np.pi)
    points = radius * np.exp(1j * q / radius) if period else q - q.mean()
    return weighted_mean(np.abs(points - weighted_mean(points, weight)[..., None]) ** 2, weight)


def slope(profile: Array, q: Array, weight: Array) -> Array:
    """Of the straight line through a profile along the last axis."""
    weight = np.where(np.isfinite(profile), weight, 0)
    q = q - weighted_mean(q, weight)[..., None]
    return np.asarray(weighted_mean(q * profile, weight) / weighted_mean(q**2, weight))
