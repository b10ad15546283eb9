"""Turn a statistic's values at the lags of each window into independent ones of unit error."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.inference.jackknife import weighted_mean

NEIGHBOURS = 1.5  # windows over which the jackknife is smoothed
LEAST_OWN = 0.2  # the share of a lag's variance that is taken to be its own


class Whitening:
    """All arguments are over (lag, window), after any replicates.

    The sampling variance is in proportion to `theory`, and never under `floor` squared. `scale` is
    the size of a unit misfit of the equation itself; `scales` is that after whitening.
    """

    def __init__(
        self, replicates: Array, usable: Array, theory: Array, floor: Array, scale: Array
    ) -> None:
        scatter = (replicates[1:] - replicates[1:].mean(axis=0)) * np.sqrt(len(replicates) - 2)
        excess = (scatter**2).mean(axis=0) / theory
        self.usable = usable = usable & np.isfinite(excess) & (excess > 0) & (scale > 0)

        # The jackknife is too noisy to weigh by, so it only corrects theory.
        index = np.arange(usable.shape[1])
        near = np.exp(-(((index[:, None] - index) / NEIGHBOURS) ** 2) / 2)
        usual = np.exp(weighted_mean(np.log(excess), usable))[:, None]
        local = (np.where(usable, excess, 0) @ near + usual) / (usable @ near + 1)
        error = np.where(usable, np.sqrt(local * theory), 0)

        # Neighbouring lags share most of their increments. All windows show by how much.
        standard = np.where(usable, scatter / error, 0).swapaxes(0, 1).reshape(len(usable), -1)
        standard /= np.linalg.norm(standard, axis=1, keepdims=True).clip(min=1e-300)
        own = np.eye(len(usable))
        correlation = (1 - LEAST_OWN) * standard @ standard.T + LEAST_OWN * own

        error, floor, unit = (np.where(usable, by / scale, 0).T for by in (error, floor, 1))
        covariance = error[:, :, None] * correlation * error[:, None, :]
        # The sign sets apart what cannot be used.
        covariance += own * np.where(usable.T, floor**2, -1)[:, None, :]
        variances, directions = np.linalg.eigh(covariance)
        self._kept = variances > 0
        inverse = np.where(self._kept, variances, np.inf) ** -0.5
        self._matrices = (directions * inverse[:, None, :] * unit[:, :, None]).swapaxes(1, 2)
        self.scales = inverse[self._kept]

    def __call__(self, values: Array) -> Array:
        """From (version, lag, window) to (version, statistic)."""
        return np.asarray((self._matrices @ np.where(self.usable, values, 0).T)[self._kept].T)
