"""Choose the first lag from which one equation describes the data (Lepski's rule)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from swarm_core.arrays import Array
from swarm_core.inference.checks import Check, precision_check
from swarm_core.inference.fit import fit_equation
from swarm_core.inference.jackknife import as_scatter, stderr, weighted_mean
from swarm_core.inference.measured import Measured
from swarm_core.inference.mesh import Mesh
from swarm_core.inference.prediction import Prediction

FITTED_CORRELATION = 0.2  # of the greatest; longer lags are left for the checks
FEWEST_LAGS, FEWEST_CELLS = 5, 3
RIVALS = 3
AGREEMENT, CLOSE_AGREEMENT, MENDED = 0.05, 0.005, 1.25
LEEWAY = 0.04  # more for each later rival, which leans more on the smoothing
UNTESTED = 0.3  # the disagreement that a fit with no rivals counts as
SEPARATED = 0.1  # relaxation times; whatever is over by then leaves the slow motion alone


@dataclass(frozen=True)
class Choice:
    prediction: Prediction
    checks: list[Check]
    agreed: bool  # whether the fits from longer lags give the same equation

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


class Change(NamedTuple):
    """A relative difference between two fits, its error, and how many errors chance may give."""

    size: float
    error: float
    errors: float


def choose_fit(
    measured: Measured,
    stepped: bool,
    on_levels: bool,
    judge: Callable[[Prediction], list[Check]],
    first_lag: int | None = None,
) -> Choice | None:
    """The earliest fit that passes its checks and agrees with the next ones; or else the best.

    A given `first_lag` is used if its fit passes. None if no equation can be fitted.
    """
    increments, correlation = measured.increments, measured.correlation[0]
    if len(increments.lags) < 2 or np.count_nonzero(measured.density[0] > 0) < FEWEST_CELLS:
        return None
    remembered = np.flatnonzero(correlation > FITTED_CORRELATION * correlation.max())
    stop = min(max(remembered.max(initial=0) + 2, FEWEST_LAGS), len(increments.lags))
    firsts, mesh = range(stop - 1), Mesh(increments, measured.density[0], on_levels)

    @cache
    def fitted(first: int) -> Prediction | None:
        if first not in firsts:
            return None
        earlier = fitted(first - 1)
        fit = fit_equation(mesh, measured, slice(first, stop), earlier.fit if earlier else None)
        return Prediction(fit, measured, stepped, fit.smoothing_bias) if fit else None

    @cache
    def changes(first: int, other: int) -> list[Change]:
        pair = fitted(first), fitted(other)
        return _changes(pair[0], pair[1]) if pair[0] and pair[1] else []

    def rivals(first: int) -> list[int]:
        """A fit to two lags can match anything, so it is a rival only for want of another."""
        later = range(first + 1, max(stop - 2, first + 2))[:RIVALS]
        return [other for other in later if changes(first, other)]

    def disagreement(first: int, most: int = RIVALS) -> float:
        excesses = [
            change.size - change.errors * change.error - LEEWAY * rank
            for rank, other in enumerate(rivals(first)[:most])
            for change in changes(first, other)
        ]
        return max(excesses, default=UNTESTED)

    def agrees(first: int) -> bool:
        """Some disagreement is let pass, unless dropping the first lag also mends the misfit."""
        own, later = fitted(first), fitted(first + 1)
        mended = own and later and own.fit.misfit > MENDED * later.fit.misfit
        return disagreement(first) <= (CLOSE_AGREEMENT if mended else AGREEMENT)

    def dependence(first: int) -> float:
        """How much the pace of the motion may change with the first lag, for all the data show."""
        nearest = changes(first, first + 1) or changes(first, first - 1)
        unsure = [float(np.hypot(by.size, by.error)) for by in nearest[2:]]
        sure = [
            by.size - 2 * by.error for other in rivals(first) for by in changes(first, other)[2:]
        ]
        return max(unsure + sure, default=np.nan)

    @cache
    def judged(first: int) -> list[Check]:
        if not (own := fitted(first)):
            return []
        checks, lag = [*judge(replace(own, bias=0.0)), precision_check(own)], int(own.lags[0])
        if lag > SEPARATED * own.relaxation_time[0] and len(firsts) > 1:
            checks.append(Check("lag_dependence", dependence(first), {"lag": lag}))
        return checks

    def passes(first: int) -> bool:
        return bool(judged(first)) and all(check.passed for check in judged(first))

    def badness(first: int) -> tuple[int, float]:
        shares = np.nan_to_num([check.value / check.limit for check in judged(first)], nan=10)
        squares = (shares.clip(0, 10) ** 2).sum() + (max(disagreement(first, 1), 0) / UNTESTED) ** 2
        return int((shares > 1).sum()), float(squares)

    # Fits far past the first that agrees would pass a check only by telling less.
    tried = firsts[: next(filter(agrees, firsts), stop) + 3]
    shared = (k for k in firsts if increments.lags[k] == first_lag)
    if (best := next(filter(passes, chain(shared, filter(agrees, tried))), None)) is None:
        best = min(filter(fitted, tried), key=badness, default=None)
    if best is None or not (own := fitted(best)):
        return None

    # The errors also cover what the choice may have cost: the largest shift to a later fit that
    # chance does not explain, and as much of the shift from the last as the next cannot rule out.
    shifts = [
        (np.sqrt(max(by.size**2 - 4 * by.error**2, 0)) - LEEWAY * rank, by.size, other)
        for rank, other in enumerate(rivals(best))
        for by in changes(best, other)
    ]
    real, size, rival = max(shifts, default=(0, 0, best))
    shares = {rival: real / size} if real > 0 else {}
    if before := changes(best, best - 1):
        shares[best - 1] = min(0.6 * dependence(best) / max(by.size for by in before[2:]), 1)
    if not agrees(best):
        # The equation depends on the lag, perhaps greatly where q is rare.
        shares |= {
            k: 0.5**0.5 for k in (best - 1, best + 1) if fitted(k) and shares.get(k, 0) < 0.7
        }
    toward = [(other, share) for k, share in shares.items() if (other := fitted(k))]
    return Choice(_doubted(own, toward), judged(best), agrees(best))


def _changes(one: Prediction, other: Prediction) -> list[Change]:
    """In the drift and D as RMS, and then in the pace: the mean D and the relaxation time."""
    weight, nodes = one.weight[0], one.equation.chain.nodes
    (drift, diffusion), (other_drift, other_diffusion) = one.coefficients, other.coefficients

    def size(profile: Array) -> float:
        return float(np.sqrt(weighted_mean(profile**2, weight)))

    # Where there is next to no drift, as round a flat circle, it is set against the diffusion.
    pull = max(size(drift[0]), size(diffusion[0]) / size(nodes - weight @ nodes))
    profiles = (drift - other_drift) / pull, (diffusion - other_diffusion) / size(diffusion[0])
    paces = profiles[1] @ weight, np.log(one.relaxation_time / other.relaxation_time)
    return [Change(size(by[0]), size(stderr(by)), 3) for by in profiles] + [
        Change(abs(by[0]), float(stderr(by)), 2) for by in np.nan_to_num(paces)
    ]


def _doubted(own: Prediction, toward: list[tuple[Prediction, float]]) -> Prediction:
    """With errors that also cover a share of the way to each of some other fits."""
    blocks, bias = len(own.fit.profiles) - 1, own.bias
    for k, (other, share) in enumerate(toward):
        bias = bias + as_scatter(share * (other.fit.profiles[0] - own.fit.profiles[0]), blocks, k)
    return replace(own, bias=bias)
