"""Moments of the increments, and the drift and diffusion that they give between two lags.

The growth of the mean and variance between two lags cancels whatever is over by the first, such
as tracking noise or vibration. The slowing of that growth by relaxation is divided out, exactly
so for an Ornstein–Uhlenbeck process.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from swarm_core.arrays import Array
from swarm_core.grid import Grid
from swarm_core.inference.jackknife import (
    Tallies,
    leave_one_out,
    stderr,
    weighted_mean,
    widely_seen,
)

LEAST_SHARPNESS = 0.2  # the share of the variance that must be signal


@dataclass(frozen=True)
class Coefficients:
    """Per step, with replicates first."""

    drift: Array
    diffusion: Array
    noise: Array  # the standard deviation of what is over by the first lag
    lags: tuple[int, int]
    relaxation: float  # relaxation times that the second lag spans; NaN if noise drowns the signal


class Moments:
    """Moments of the increments over (replicate, lag, bin), inside the range. Lag 0 comes first."""

    def __init__(
        self, tallies: Tallies, lags: Array, probability: Array, grid: Grid, step: int
    ) -> None:
        count, first, second = (
            leave_one_out(tallies[name][..., 1:-1])
            for name in ("count", "displacement", "squared_displacement")
        )
        self.count, self.step = count[0], step
        self.supported = widely_seen(tallies["count"][..., 1:-1])
        self.lags = np.concatenate([[0], lags])
        with_zero = [(0, 0), (1, 0), (0, 0)]
        self.mean = np.pad(first / count, with_zero)
        self.square = np.pad(second / count, with_zero)
        self.variance = np.pad((second - first**2 / count) / (count - 1), with_zero)
        self.weight, self.width = probability[:, 1:-1], grid.width
        self.q = grid.centres - weighted_mean(grid.centres, self.weight)[:, None]

    def drift_by_lag(self) -> Array:
        return np.asarray(self.mean[:, 1:] / self.lags[1:, None])

    def diffusion_by_lag(self) -> Array:
        return np.asarray(self.square[:, 1:] / (2 * self.lags[1:, None]))

    def slope(self, profile: Array) -> Array:
        """Of the straight line through a (replicate, lag, bin) profile, weighted by probability."""
        weight = np.where(np.isfinite(profile), self.weight[:, None], 0)
        q = self.q[:, None] - weighted_mean(self.q[:, None], weight)[..., None]
        return np.asarray(weighted_mean(q * profile, weight) / weighted_mean(q**2, weight))

    def excess(self, index: int) -> Array:
        """What the mean square at one lag holds that twice that lag does not repeat.

        It is zero for any reversible Markov process, however nonlinear, and twice the variance
        of any white noise on top. NaN unless the next lag is the double.
        """
        if index + 1 >= len(self.lags) or self.lags[index + 1] != 2 * self.lags[index]:
            return np.full(len(self.weight), np.nan)
        mean = self.mean[:, index]
        repeated = 2 * (self.square[:, index] - mean**2 + np.nan_to_num(stderr(mean)) ** 2)
        return weighted_mean(repeated - self.square[:, index + 1], self.weight)

    def mean_square(self, index: int) -> float:
        return float(weighted_mean(self.square[0, index], self.weight[0]))

    def between(self, first: int, second: int) -> Coefficients:
        early, late = self.lags[first], self.lags[second]
        drift = (self.mean[:, second] - self.mean[:, first]) / (late - early)
        diffusion = (self.variance[:, second] - self.variance[:, first]) / (2 * (late - early))
        usual = weighted_mean(diffusion, self.weight)
        # The mean restoring rate, <V²>/<D>. Sampling noise would add to the square.
        pull = drift**2 - stderr(drift) ** 2
        rate = (weighted_mean(pull, self.weight) / np.where(usual > 0, usual, np.nan)).clip(min=0)

        measured = not first or usual[0] > 3 * stderr(usual)
        usual /= _slowing(2 * rate, early, late)
        jump = weighted_mean(self.variance[:, first], self.weight)
        jump -= 2 * usual * early * _slowing(2 * rate, 0, early)
        # Noise also blurs which bin a sample belongs in, and so flattens the profiles.
        # Smoothing, whose jump is negative, steepens them.
        sharpness = 1 / np.sqrt(1 + (jump * rate / usual).clip(min=-0.5))
        drift /= sharpness[:, None]
        # Each bin is slowed by its own rate, the slope of the drift as far as increments reach.
        reach = float(np.sqrt(weighted_mean(self.variance[0, second], self.weight[0])))
        slope, local = self._local_slope(drift, reach), rate[:, None]
        for _ in range(4):
            local = -slope / _slowing(local, early, late)
            local = np.where(np.isfinite(local), local, rate[:, None]).clip(-1 / late, 1 / late)

        def kept(rate: Array) -> Array:
            return np.asarray(_slowing(rate, early, late) / _slowing(rate, 0, self.step))

        return Coefficients(
            drift=drift / kept(local),
            diffusion=diffusion / (sharpness[:, None] * kept(2 * local)),
            noise=np.sqrt(jump.clip(min=0) / (1 + sharpness)),
            lags=(int(early), int(late)),
            relaxation=float(rate[0] * late)
            if measured and sharpness.min() > LEAST_SHARPNESS
            else np.nan,
        )

    def _local_slope(self, profile: Array, reach: float) -> Array:
        """Of straight lines through each bin's neighbourhood, over (replicate, bin)."""
        bins = profile.shape[1]
        spread = max(np.nan_to_num(reach / self.width), bins / 50, 1.5)
        offset = np.arange(-min(int(3 * spread), bins), min(int(3 * spread), bins) + 1)
        weight = np.where(np.isfinite(profile).all(axis=0), self.count[0], 0)

        def near(values: Array, power: int) -> Array:
            window = offset**power * np.exp(-((offset / spread) ** 2) / 2)
            return np.correlate(np.pad(weight * values, offset[-1]), window)

        total, first, second = (near(np.ones(bins), power) for power in range(3))
        rise = [near(by, 1) * total - near(by, 0) * first for by in np.nan_to_num(profile)]
        scatter = second * total - first**2
        return np.asarray(rise / np.where(scatter > 0.1 * total**2, scatter * self.width, np.nan))


def _slowing(rate: Array, start: int, stop: int) -> Array:
    """The mean of exp(-rate * lag) between two lags."""
    return np.asarray(np.exp(-rate * start) * exprel(-rate * (stop - start)))
