"""Choose the first lag from which one equation describes the data (Lepski's rule)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

import numpy as np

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

    A given `first_lag` is used if its fit passes. None if no equation can be fitted.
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
    return Choice(ladder.doubted(best, own), checks(best), ladder.agrees(best))
