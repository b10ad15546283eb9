"""Choose the lags for the best single estimate of drift and diffusion."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from swarm_core.arrays import Array
from swarm_core.inference.jackknife import stderr, weighted_mean
from swarm_core.reduction.moments import Coefficients, Moments

MARKOV, NOISY = 0.02, 0.25  # the excess, as a share of the mean square, that is none, and much
LEVEL = 0.05  # neighbouring pairs of lags agree on the mean diffusion this well past a transient
RESHAPED = 0.5  # a greater change than this in the drift shows that a transient is not over
STEADY = 0.03  # the change in the profiles that a longer second lag may bring
SHORT, MOST_RELAXATION = 0.1, 1.0  # relaxation times that the second lag may span


def best_coefficients(moments: Moments, plateau: int | None) -> Coefficients | None:
    """None where no lags show q both above its noise and before it relaxes.

    `plateau` is the first pair of lags at which the slow mode's timescale is level, if it ever
    is. A single lag gives its plain estimate.
    """
    last = len(moments.lags) - 1
    if last == 1:
        drift, diffusion = moments.drift_by_lag()[:, 0], moments.diffusion_by_lag()[:, 0]
        unknown = np.full(len(drift), np.nan)
        return Coefficients(drift, diffusion, unknown, (0, int(moments.lags[1])), np.nan)
    pairs = [moments.between(k, k + 1) for k in range(last)]
    usable = [k for k, pair in enumerate(pairs) if pair.relaxation <= MOST_RELAXATION]
    if moments.excess(1)[0] > NOISY * moments.mean_square(1):
        usable = [k for k in usable if k]
    if not usable:
        return None
    falls = {k: _fall(pairs[k], pairs[k + 1], moments.weight) for k in usable if k + 1 in usable}
    if (markov := _markov_from(moments, usable, falls)) is not None:
        return _stretched(moments, markov)

    first = next((k for k, fall in falls.items() if fall <= 0), None)
    if first is None:
        least = min(falls, key=lambda k: (falls[k], -k)) + 1 if falls else usable[0]
        return pairs[plateau if plateau in usable else least]
    if falls[first] == 0:
        return _stretched(moments, first)

    # The diffusion rises with the lag, as it does with inertia or smoothing. Wait for it to level
    # off, or else take its mean over all the lags that are short beside the relaxation time.
    level = [k for k in falls if k > first and falls[k] == 0 and pairs[k].relaxation <= 2 * SHORT]
    if level:
        best = _stretched(moments, level[0])
    elif plateau in usable:
        best = pairs[max(plateau, first)]
    else:
        spans = (moments.between(first, second) for second in range(first + 2, last + 1))
        best = [pairs[first], *takewhile(lambda span: span.relaxation <= SHORT, spans)][-1]
    noises = [pair.noise for pair in pairs[: first + 1]]
    return replace(best, noise=max(noises, key=lambda by: np.nan_to_num(by[0])))


def _markov_from(moments: Moments, usable: list[int], falls: dict[int, float]) -> int | None:
    """0 if q is Markov at the shortest lag, and 1 if it is so but for white noise.

    Its diffusion may still fall with the lag, as it relaxes within wells.
    """

    def negligible(excess: Array, index: int) -> bool:
        return bool(excess[0] <= MARKOV * moments.mean_square(index) + 2 * stderr(excess))

    first, second = moments.excess(1), moments.excess(2)
    if 0 in usable and negligible(first, 1) and negligible(-first, 1):
        return 0
    white = first[0] > 0 and negligible(second - first, 2) and negligible(first / 3 - second, 2)
    return 1 if white and np.isfinite(falls.get(1, np.inf)) else None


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
