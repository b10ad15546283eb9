"""The fits from each first lag, and how they differ. Each is made only when it is asked for."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from swarm_core.arrays import Array
from swarm_core.inference.fit import fit_equation
from swarm_core.inference.jackknife import as_scatter, stderr, weighted_mean
from swarm_core.inference.measured import Measured
from swarm_core.inference.mesh import Mesh
from swarm_core.inference.prediction import Prediction
from swarm_core.inference.splines import Splines

FITTED_CORRELATION = 0.2  # of the greatest; longer lags are left for the checks
FEWEST_LAGS = 5
RIVALS = 3
AGREEMENT, CLOSE_AGREEMENT, MENDED = 0.05, 0.005, 1.25
LEEWAY = 0.04  # more for each later rival, which leans more on the smoothing
UNTESTED = 0.3  # the disagreement that a fit with no rivals counts as
# These weigh the doubt about a first lag, and are calibrated on filtered recordings.
UNSEEN_SHARE = 0.6  # of what the next fit cannot rule out
GOING_ON, TURNING = 1.35, 0.5


class Change(NamedTuple):
    """A relative difference between two fits, and its error."""

    size: float
    error: float
    in_pace: bool  # in the mean D or the relaxation time, and not in a profile's RMS

    @property
    def excess(self) -> float:
        return self.size - (2 if self.in_pace else 3) * self.error


class Ladder:
    """Fits are known by the index of their first lag, and all end at the same lag."""

    def __init__(self, measured: Measured, stepped: bool, on_levels: bool) -> None:
        self._measured, self._stepped = measured, stepped
        self._splines = Splines(
            Mesh(measured.increments, measured.density[0], on_levels), not stepped
        )
        correlation = measured.correlation[0]
        remembered = np.flatnonzero(correlation > FITTED_CORRELATION * correlation.max())
        self._stop = min(max(remembered.max(initial=0) + 2, FEWEST_LAGS), len(correlation))
        self.firsts = range(self._stop - 1)
        self.fitted, self._changes = cache(self._fit), cache(self._compare)

    def disagreement(self, first: int, rivals: int = RIVALS) -> float:
        """The greatest change to the next fits, beyond its error."""
        excesses = [
            change.excess - LEEWAY * rank
            for rank, other in enumerate(self._rivals(first)[:rivals])
            for change in self._changes(first, other)
        ]
        return max(excesses, default=UNTESTED)

    def agrees(self, first: int) -> bool:
        """Some disagreement is let pass, unless dropping the first lag also mends the misfit."""
        own, later = self.fitted(first), self.fitted(first + 1)
        mended = own and later and own.fit.misfit > MENDED * later.fit.misfit
        return self.disagreement(first) <= (CLOSE_AGREEMENT if mended else AGREEMENT)

    def dependence(self, first: int) -> float:
        """How much the pace of the motion may change with the first lag, for all the data show."""
        nearest = self._changes(first, first + 1) or self._changes(first, first - 1)
        later = [change for other in self._rivals(first) for change in self._changes(first, other)]
        unsure = [float(np.hypot(by.size, by.error)) for by in nearest if by.in_pace]
        return max(unsure + [by.excess for by in later if by.in_pace], default=np.nan)

    def doubted(self, first: int, own: Prediction) -> Prediction:
        """That fit, with errors that also cover what choosing it may have cost."""
        # The largest shift to a later fit that chance does not explain.
        shifts = [
            (np.sqrt(max(by.size**2 - 4 * by.error**2, 0)) - LEEWAY * rank, by.size, other)
            for rank, other in enumerate(self._rivals(first))
            for by in self._changes(first, other)
        ]
        real, size, rival = max(shifts, default=(0, 0, first))
        shares = {rival: real / size} if real > 0 else {}
        # What spoiled the fit before may not be quite over.
        if before := [by.size for by in self._changes(first, first - 1) if by.in_pace]:
            shares[first - 1] = min(UNSEEN_SHARE * self.dependence(first) / max(before), 1)
        shares = {k: share * self._persistence(first) for k, share in shares.items()}
        # An equation that depends on the lag may do so greatly where q is rare.
        if not self.agrees(first):
            shares |= {k: max(shares.get(k, 0), 0.5**0.5) for k in (first - 1, first + 1)}

        blocks, bias = len(own.fit.profiles) - 1, own.bias
        others = [(other, share) for k, share in shares.items() if (other := self.fitted(k))]
        for pattern, (other, share) in enumerate(others):
            shift = share * (other.fit.profiles[0] - own.fit.profiles[0])
            bias = bias + as_scatter(shift, blocks, pattern)
        return replace(own, bias=bias)

    def _persistence(self, first: int) -> float:
        """A change that keeps its direction will go on. One that turns may be the rival's fault."""
        fits = [fit for k in (first - 1, first, first + 1) if (fit := self.fitted(k))]
        if len(fits) < 3:
            return 1.0
        steps = np.diff([fit.mean_diffusion[0] for fit in fits])
        return GOING_ON if steps.prod() > 0 else TURNING

    def _fit(self, first: int) -> Prediction | None:
        if first not in self.firsts:
            return None
        earlier, lags = self.fitted(first - 1), slice(first, self._stop)
        fit = fit_equation(self._splines, self._measured, lags, earlier.fit if earlier else None)
        return Prediction(fit, self._measured, self._stepped, fit.smoothing_bias) if fit else None

    def _rivals(self, first: int) -> list[int]:
        """A fit to two lags can match anything, so it is a rival only for want of another."""
        later = range(first + 1, max(self._stop - 2, first + 2))[:RIVALS]
        return [other for other in later if self._changes(first, other)]

    def _compare(self, first: int, second: int) -> list[Change]:
        if not ((one := self.fitted(first)) and (other := self.fitted(second))):
            return []
        weight, nodes = one.weight[0], one.equation.chain.nodes
        (drift, diffusion), (other_drift, other_diffusion) = one.coefficients, other.coefficients

        def size(profile: Array) -> float:
            return float(np.sqrt(weighted_mean(profile**2, weight)))

        # Where there is next to no drift, as round a flat circle, it is set against the diffusion.
        pull = max(size(drift[0]), size(diffusion[0]) / size(nodes - weight @ nodes))
        profiles = (drift - other_drift) / pull, (diffusion - other_diffusion) / size(diffusion[0])
        paces = profiles[1] @ weight, np.log(one.relaxation_time / other.relaxation_time)
        return [Change(size(by[0]), size(stderr(by)), False) for by in profiles] + [
            Change(abs(by[0]), float(stderr(by)), True) for by in np.nan_to_num(paces)
        ]
