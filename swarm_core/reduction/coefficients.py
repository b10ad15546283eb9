"""Drift and diffusion at each lag, and the best single estimate of each.

The best estimate uses the growth of the increments' mean and variance between two lags. That
cancels whatever is over by the first lag, such as tracking noise or vibration. The slowing of
that growth by relaxation is divided out, exactly so for an Ornstein–Uhlenbeck process.
"""

from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
from scipy.special import exprel

from swarm_core.grid import Grid
from swarm_core.model import Array
from swarm_core.reduction.jackknife import (
    Tallies,
    leave_one_out,
    stderr,
    weighted_mean,
    widely_seen,
)

LEVEL = 0.05  # neighbouring pairs of lags agree on the mean diffusion this well past a transient
RESHAPED = 0.5  # a greater change than this in the drift shows that a transient is not over
STEADY = 0.03  # the change in the profiles that a longer second lag may bring
SHORT, MOST_RELAXATION = 0.1, 1.0  # relaxation times that the second lag may span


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

    def __init__(self, tallies: Tallies, lags: Array, probability: Array, grid: Grid) -> None:
        count, first, second = (
            leave_one_out(tallies[name][..., 1:-1])
            for name in ("count", "displacement", "squared_displacement")
        )
        self.count = count[0]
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

    def between(self, first: int, second: int) -> Coefficients:
        early, late = self.lags[first], self.lags[second]
        drift = (self.mean[:, second] - self.mean[:, first]) / (late - early)
        diffusion = (self.variance[:, second] - self.variance[:, first]) / (2 * (late - early))
        usual = weighted_mean(diffusion, self.weight)
        # The mean restoring rate, <V²>/<D>. Sampling noise would add to the square.
        pull = drift**2 - stderr(drift) ** 2
        rate = (weighted_mean(pull, self.weight) / np.where(usual > 0, usual, np.nan)).clip(min=0)

        measured = usual[0] > 3 * stderr(usual)
        usual /= _slowing(2 * rate, early, late)
        jump = weighted_mean(self.variance[:, first], self.weight)
        jump -= 2 * usual * early * _slowing(2 * rate, 0, early)
        # Noise also blurs which bin a sample belongs in, and so flattens the profiles.
        sharpness = np.ones_like(jump)
        if self.weight[0].sum() > 0.9:
            sharpness = np.sqrt(1 - jump.clip(min=0) / weighted_mean(self.q**2, self.weight))
        drift /= sharpness[:, None]
        # Each bin is slowed by its own rate, the slope of the drift as far as increments reach.
        reach = float(np.sqrt(weighted_mean(self.variance[0, second], self.weight[0])))
        local = -self._local_slope(drift, reach) / _slowing(rate, early, late)[:, None]
        local = np.where(np.isfinite(local), local, rate[:, None]).clip(-1 / late, 1 / late)
        return Coefficients(
            drift=drift / _slowing(local, early, late),
            diffusion=diffusion / (sharpness[:, None] * _slowing(2 * local, early, late)),
            noise=np.sqrt(jump.clip(min=0) / (1 + sharpness)),
            lags=(int(early), int(late)),
            relaxation=float(rate[0] * late) if measured and sharpness.min() > 0.5 else np.nan,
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


def best_coefficients(moments: Moments) -> Coefficients | None:
    """None where q relaxes within the shortest lag. A single lag gives its plain estimate."""
    last = len(moments.lags) - 1
    if last == 1:
        drift, diffusion = moments.drift_by_lag()[:, 0], moments.diffusion_by_lag()[:, 0]
        unknown = np.full(len(drift), np.nan)
        return Coefficients(drift, diffusion, unknown, (0, int(moments.lags[1])), np.nan)
    pairs = [moments.between(k, k + 1) for k in range(last)]
    usable = [k for k, pair in enumerate(pairs) if pair.relaxation <= MOST_RELAXATION]
    if not usable:
        return None
    falls = {k: _fall(pairs[k], pairs[k + 1], moments.weight) for k in usable if k + 1 in usable}
    first = next((k for k, fall in falls.items() if fall <= 0), None)
    if first is None:
        return pairs[min(falls, key=lambda k: (falls[k], -k)) + 1 if falls else usable[0]]
    if falls[first] == 0:
        return _stretched(moments, first)

    # The diffusion rises with the lag, as it does with inertia. Wait for it to level off, or else
    # take its mean over all the lags that are short beside the relaxation time.
    noise = max((pair.noise for pair in pairs[: first + 1]), key=lambda by: np.nan_to_num(by[0]))
    level = [k for k in falls if k > first and falls[k] == 0 and pairs[k].relaxation <= 2 * SHORT]
    if level:
        return replace(_stretched(moments, level[0]), noise=noise)
    spans = (moments.between(first, second) for second in range(first + 2, last + 1))
    short = [pairs[first], *takewhile(lambda span: span.relaxation <= SHORT, spans)]
    return replace(short[-1], noise=noise)


def _fall(earlier: Coefficients, later: Coefficients, weight: Array) -> float:
    """The logarithm of the fall in mean diffusion, or 0 if it is as good as level."""
    if earlier.lags[0] and _difference(earlier.drift, later.drift, weight[0]) > RESHAPED:
        return np.inf  # still within a vibration, where the means may match by chance
    fall = np.log(weighted_mean(earlier.diffusion, weight) / weighted_mean(later.diffusion, weight))
    level = abs(fall[0]) <= LEVEL + np.minimum(stderr(fall), 2 * LEVEL)
    return 0.0 if level else float(np.nan_to_num(fall[0], nan=np.inf))


def _stretched(moments: Moments, first: int) -> Coefficients:
    """Lengthen the second lag while that lessens the noise and adds no bias.

    The bias at one lag is about the difference from the next.
    """
    weight = moments.count[0]
    best = current = moments.between(first, first + 1)
    for second in range(first + 2, len(moments.lags)):
        longer = moments.between(first, second)
        steady = (
            longer.relaxation <= MOST_RELAXATION
            and _difference(current.drift, longer.drift, weight) <= STEADY
            and _difference(current.diffusion, longer.diffusion, weight) <= STEADY
        )
        if not steady or _scatter(current, weight) > _scatter(best, weight):
            break
        best, current = current, longer
    return best


def _scatter(estimate: Coefficients, weight: Array) -> float:
    return sum(
        float(weighted_mean(stderr(profile) ** 2, weight) / weighted_mean(profile[0] ** 2, weight))
        for profile in (estimate.drift, estimate.diffusion)
    )


def _difference(one: Array, other: Array, weight: Array) -> float:
    """The relative RMS difference between two profiles, beyond its sampling error."""
    change = one - other
    excess = weighted_mean(change[0] ** 2 - 2 * stderr(change) ** 2, weight).clip(min=0)
    return float(np.sqrt(excess / weighted_mean(other[0] ** 2, weight)))
