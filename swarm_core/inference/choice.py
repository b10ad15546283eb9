"""Choose the first lag from which one equation describes the data (Lepski's rule)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np
import xarray as xr

from swarm_core.inference.checks import Check, precision_check
from swarm_core.inference.ladder import UNTESTED, Ladder
from swarm_core.inference.measured import Measured
from swarm_core.inference.prediction import Prediction

FEWEST_CELLS = 3
SEPARATED = 0.1  # relaxation times; whatever is over by then leaves the slow motion alone


@dataclass(frozen=True)
class Choice:
    prediction: Prediction
    checks: list[Check]
    agreed: bool  # whether the fits from longer lags give the same equation
    passing: list[int]  # the first lags from which a model's equation passes

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def choose_fit(
    measured: Measured,
    stepped: bool,
    on_levels: bool,
    judge: Callable[[Prediction], list[Check]],
    first_lag: int | None = None,
) -> Choice | None:
    """The earliest fit that passes its checks and agrees with the next ones; or else the best.

    The points of a sweep share a `first_lag`. One that fails from there keeps its own only if its
    equation is the same from any. None if no equation can be fitted.
    """
    lags = measured.increments.lags
    if len(lags) < 2 or np.count_nonzero(measured.density[0] > 0) < FEWEST_CELLS:
        return None
    ladder = Ladder(measured, stepped, on_levels)
    firsts = ladder.firsts

    @cache
    def checks(first: int) -> list[Check]:
        if not (own := ladder.fitted(first)):
            return []
        # Sampling error alone may excuse a failed prediction.
        made = [*judge(replace(own, bias=0.0)), precision_check(own)]
        # What spoils a recording's shortest lags must be over well before even a well relaxes.
        time = own.well[1] if first and not stepped else own.relaxation_time[0]
        if lags[first] > SEPARATED * time and len(firsts) > 1:
            made.append(Check("lag_dependence", ladder.dependence(first), {"lag": lags[first]}))
        return made

    def passes(first: int) -> bool:
        return bool(checks(first)) and all(check.passed for check in checks(first))

    def badness(first: int) -> tuple[int, float]:
        shares = np.nan_to_num([check.value / check.limit for check in checks(first)], nan=10)
        unsteady = max(ladder.disagreement(first, rivals=1), 0) / UNTESTED
        return int((shares > 1).sum()), float((shares.clip(0, 10) ** 2).sum() + unsteady**2)

    # Fits far past the first that agrees would pass a check only by telling less.
    tried = firsts[: next(filter(ladder.agrees, firsts), len(lags)) + 3]
    shared = (k for k in firsts if lags[k] == first_lag)
    if (best := next(filter(passes, chain(shared, filter(ladder.agrees, tried))), None)) is None:
        best = min(filter(ladder.fitted, tried), key=badness, default=None)
    if best is None or not (own := ladder.fitted(best)):
        return None
    made = checks(best)
    if first_lag and passes(best):
        apart = lags[best] != first_lag and not ladder.agrees(best)
        made = [*made, Check("shared_lag", int(apart), {"lag": first_lag})]
    passing = [int(lags[k]) for k in firsts if stepped and passes(k)]
    return Choice(ladder.doubted(best, own), made, ladder.agrees(best), passing)


def shared_first_lag(results: Sequence[xr.Dataset]) -> int | None:
    """For the points of a sweep: the longest from which most pass, up to the longest needed."""
    needed = max(np.nan_to_num(result.drift_lags.values[0]) for result in results)
    passing = np.sum([result.first_lag_passes.values for result in results], axis=0)
    counts = dict(zip(results[0].lag.values.tolist(), passing, strict=True))
    within = [lag for lag, count in counts.items() if count and lag <= needed]
    return max(within, key=lambda lag: (counts[lag], lag), default=None)
