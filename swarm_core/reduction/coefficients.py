"""Drift and diffusion at each lag, and the best single estimate of each.

The best estimate uses the growth of the increments' mean and variance between two lags. That
cancels whatever is over by the first lag, such as tracking noise or vibration. The slowing of
that growth by relaxation is divided out, exactly so for an Ornstein–Uhlenbeck process.
"""

from dataclasses import dataclass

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
STEADY = 0.03  # the change in the profiles that a longer second lag may bring
MOST_RELAXATION = 1.0  # relaxation times that the second lag may span


@dataclass(frozen=True)
class Coefficients:
    """Per step, with replicates first."""

    drift: Array
    diffusion: Array
    noise: Array  # the standard deviation of what is over by the first lag
    lags: tuple[int, int]
    relaxation: float  # relaxation times that the second lag spans


class Moments:
    """Moments of the increments over (replicate, lag, bin), inside the range. Lag 0 comes first."""

    def __init__(self, tallies: Tallies, lags: Array, probability: Array, grid: Grid) -> None:
        count, first, second = (
            leave_one_out(tallies[name][..., 1:-1])
            for name in ("count", "displacement", "squared_displacement")
        )
        self.count = count[0]
        count = np.where(widely_seen(tallies["count"][..., 1:-1]), count, np.nan)
        self.lags = np.concatenate([[0], lags])
        with_zero = [(0, 0), (1, 0), (0, 0)]
        self.mean = np.pad(first / count, with_zero)
        self.square = np.pad(second / count, with_zero)
        self.variance = np.pad((second - first**2 / count) / (count - 1), with_zero)
        self.weight = probability[:, 1:-1]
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

        def slowing(rate: Array, start: int, stop: int) -> Array:
            return np.asarray(np.exp(-rate * start) * exprel(-rate * (stop - start)))

        usual /= slowing(2 * rate, early, late)
        jump = weighted_mean(self.variance[:, first], self.weight)
        jump -= 2 * usual * early * slowing(2 * rate, 0, early)
        # Noise also blurs which bin a sample belongs in, and so flattens the profiles.
        sharpness = np.ones_like(jump)
        if self.weight[0].sum() > 0.9:
            sharpness = np.sqrt(1 - jump.clip(min=0) / weighted_mean(self.q**2, self.weight))
        return Coefficients(
            drift=drift / (sharpness * slowing(rate, early, late))[:, None],
            diffusion=diffusion / (sharpness * slowing(2 * rate, early, late))[:, None],
            noise=np.sqrt(jump.clip(min=0) / (1 + sharpness)),
            lags=(int(early), int(late)),
            relaxation=float(rate[0] * late) if np.isfinite(sharpness).all() else np.nan,
        )


def best_coefficients(moments: Moments) -> Coefficients | None:
    """None where q relaxes within the shortest lag. A single lag gives its plain estimate."""
    last = len(moments.lags) - 1
    if last == 1:
        drift, diffusion = moments.drift_by_lag()[:, 0], moments.diffusion_by_lag()[:, 0]
        unknown = np.full(len(drift), np.nan)
        return Coefficients(drift, diffusion, unknown, (0, int(moments.lags[1])), np.nan)
    first = _end_of_transient(moments)
    if first is None:
        return None
    # Longer lags are less noisy. The bias of one is about its difference from the next.
    best = current = moments.between(first, first + 1)
    for second in range(first + 2, last + 1):
        longer = moments.between(first, second)
        if not (longer.relaxation <= MOST_RELAXATION and _agree(current, longer, moments.count[0])):
            break
        best, current = current, longer
    return best


def _end_of_transient(moments: Moments) -> int | None:
    """The first lag from which the mean diffusion is level, or else the most nearly so."""
    pairs = [moments.between(k, k + 1) for k in range(len(moments.lags) - 1)]
    usable = [k for k, pair in enumerate(pairs) if pair.relaxation <= MOST_RELAXATION]
    usual = {k: weighted_mean(pairs[k].diffusion, moments.weight) for k in usable}
    mismatch = {}
    for k in usable:
        if k + 1 in usual:
            change = np.log(usual[k] / usual[k + 1])
            mismatch[k] = float(np.nan_to_num(abs(change[0]), nan=np.inf))
            if mismatch[k] <= LEVEL + min(stderr(change), 2 * LEVEL):
                return k
    if mismatch:
        return min(mismatch, key=mismatch.__getitem__) + 1
    return usable[0] if usable else None


def _agree(shorter: Coefficients, longer: Coefficients, weight: Array) -> bool:
    for one, other in (shorter.drift, longer.drift), (shorter.diffusion, longer.diffusion):
        change = one - other
        excess = weighted_mean(change[0] ** 2 - 2 * stderr(change) ** 2, weight)
        if not excess <= STEADY**2 * weighted_mean(other[0] ** 2, weight):
            return False
    return True
