"""The tests behind a verdict. Each is an effect size, less what sampling error could explain.

A test of significance would fault every coordinate, given enough data.
"""

from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Any, NamedTuple

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import Binning
from swarm_core.inference.jackknife import stderr, weighted_mean
from swarm_core.inference.measured import Measured
from swarm_core.inference.prediction import Prediction
from swarm_core.inference.statics import COMPARED_DEPTH, Statics, energy_of, significant_misfit


class Numbers(Flag):
    """The groups of estimates that a failed check can withhold."""

    FREE_ENERGY = auto()
    DRIFT = auto()
    DIFFUSION = auto()
    RELAXATION = auto()
    PASSAGE = auto()  # as counted; an equation's own goes with its drift
    ESCAPE = auto()

    NONE = 0
    EQUATION = DRIFT | DIFFUSION
    DYNAMICS = EQUATION | RELAXATION
    STEADY = FREE_ENERGY | DRIFT | RELAXATION | PASSAGE
    ALL = STEADY | DIFFUSION | ESCAPE


class Rule(NamedTuple):
    limit: float
    of_sampling: bool  # it bears on `converged`, and otherwise on `good_coordinate`
    withholds: Numbers


RULES = {
    "unjoined_weight": Rule(1e-3, True, Numbers.ALL),
    "bins_lacking": Rule(0, True, Numbers.FREE_ENERGY),
    "escape_rate": Rule(0.01, True, Numbers.FREE_ENERGY),
    "trend": Rule(0.15, True, Numbers.STEADY | Numbers.DIFFUSION),
    "record_length": Rule(0.05, True, Numbers.STEADY),
    "rare_visits": Rule(0.01, True, Numbers.RELAXATION | Numbers.PASSAGE),
    "halves": Rule(0.15, True, Numbers.STEADY),
    "unlike_means": Rule(0.15, True, Numbers.DYNAMICS | Numbers.PASSAGE),
    "unlike_steps": Rule(0.2, True, Numbers.DYNAMICS | Numbers.PASSAGE),
    "track_length": Rule(4, True, Numbers.STEADY),
    "free_energy_error": Rule(0.2, True, Numbers.NONE),
    "creep": Rule(1, False, Numbers.ALL),
    "equation_lacking": Rule(0, False, Numbers.EQUATION),
    "fast_share": Rule(0.3, False, Numbers.DYNAMICS),
    "correlation": Rule(0.012, False, Numbers.DYNAMICS),
    "inertia": Rule(0.22, False, Numbers.DYNAMICS),
    "saturation": Rule(0.02, False, Numbers.EQUATION),
    "slow_camera": Rule(2, False, Numbers.EQUATION),
    "lag_dependence": Rule(0.1, False, Numbers.DYNAMICS),
    "shared_lag": Rule(0, False, Numbers.EQUATION),
    "timescale": Rule(0.22, False, Numbers.DYNAMICS),
    "relaxation": Rule(0.12, False, Numbers.EQUATION),
    "free_energy": Rule(0.25, False, Numbers.EQUATION),
    "passage": Rule(0.22, False, Numbers.EQUATION),
    "passage_against_relaxation": Rule(0.22, False, Numbers.EQUATION),
    "relaxation_error": Rule(0.4, False, Numbers.DYNAMICS),
    "diffusion_error": Rule(0.3, False, Numbers.EQUATION),
}


@dataclass(frozen=True)
class Check:
    """`facts` are for its wording. A value that is NaN fails."""

    name: str
    value: float
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def rule(self) -> Rule:
        return RULES[self.name]

    @property
    def limit(self) -> float:
        return self.rule.limit

    @property
    def passed(self) -> bool:
        return bool(self.value <= self.limit)


class Passages(NamedTuple):
    """Passage times as counted, and the least and most predicted, over (replicate, direction)."""

    counted: Array
    least: Array
    most: Array


def beyond_error(difference: Array, errors: float = 2.0) -> Array:
    """The size of a replicated difference, less that many standard errors."""
    return np.asarray((np.abs(difference[0]) - errors * stderr(difference)).clip(min=0))


def sampling_checks(statics: Statics, binning: Binning, energy: Array) -> list[Check]:
    """`energy` is the replicated free energy of the bins."""
    checks = [
        Check("unjoined_weight", statics.unjoined),
        Check("bins_lacking", max(2 - np.isfinite(energy[0]).sum(), 0)),
    ]
    if all(check.passed for check in checks):
        first, second = (energy_of(binning.by_bin(half)) for half in statics.halves)
        low = energy[0] < COMPARED_DEPTH
        shape = energy - weighted_mean(energy, low)[:, None]
        checks += [
            Check(
                "halves", np.nan_to_num(significant_misfit(first, second, energy[0], 3), nan=np.inf)
            ),
            Check("free_energy_error", float(np.sqrt(weighted_mean(stderr(shape) ** 2, low)))),
        ]
    return checks


def decay_checks(measured: Measured) -> list[Check]:
    """Whether the slow mode's measured decay is one relaxation time."""
    relaxation, lags = measured.relaxation, measured.increments.lags
    if not (choice := relaxation.choice):
        return [Check("timescale", np.nan)]
    rise = np.log(relaxation.time / relaxation.by_lag[:, choice - 1])
    change = abs(rise[0]) - np.minimum(stderr(rise), RULES["timescale"].limit)
    return [
        Check("timescale", max(change, 0), {"fold": np.exp(abs(rise[0])), "lag": lags[choice]}),
        Check("fast_share", np.clip(1 - relaxation.amplitude()[0], 0, 1)),
    ]


def decay_has_settled(measured: Measured) -> bool:
    """Whether the measured relaxation time stands with no equation to bear it out.

    The decay must have kept its pace over three spans of lags, and leave nothing slower behind.
    """
    relaxation, lags = measured.relaxation, measured.increments.lags
    if (k := relaxation.choice or 0) < 3:
        return False
    rise = np.log(relaxation.time / relaxation.by_lag[:, k - 2])
    decay = np.exp((lags[k] - lags[k:]) / relaxation.time[:, None])
    left = measured.correlation[:, k:] - measured.correlation[:, [k]] * decay
    steady = abs(rise[0]) <= RULES["lag_dependence"].limit
    return bool(steady and beyond_error(left, 3).max() <= RULES["correlation"].limit)


def equation_checks(prediction: Prediction, recorded: bool) -> list[Check]:
    """Whether an equation predicts what was measured apart from it.

    A `recorded` q's equation is that of the motion behind any noise, within the wells too. What is
    forgotten within a frame or two is then no part of the signal.
    """
    measured, time = prediction.measured, prediction.stated_relaxation_time
    lags, first = measured.increments.lags, int(prediction.lags[0])
    gap = (measured.correlation - prediction.correlation)[:, lags >= first]
    worst = np.nan_to_num(beyond_error(gap, 3), nan=np.inf).argmax()
    at = int(np.searchsorted(lags, first) + worst)
    correlations = {
        "measured": measured.correlation[0, at],
        "predicted": prediction.correlation[0, at],
    }
    slow = prediction.slow_share[0]
    if recorded:
        slow /= min((measured.correlation[0, :2] * slow / prediction.correlation[0, :2]).max(), 1)
    seen, predicted = prediction.window_energies
    checks = [
        Check("fast_share", max(1 - slow, 0)),
        Check("inertia", max(prediction.slow_share[0] - 1, 0)),
        Check("correlation", beyond_error(gap, 3)[worst], correlations | {"lag": lags[at]}),
        Check("free_energy", significant_misfit(seen, predicted, seen[0])),
    ]
    if recorded:
        variance, settling = prediction.well
        checks.append(Check("inertia", max(-prediction.mean_blur[0] / variance, 0)))
        checks.append(Check("slow_camera", first / settling, {"lag": first}))
    relaxation = measured.relaxation
    if relaxation.choice and lags[relaxation.choice] > first:
        ratio = np.log(time / relaxation.time)
        checks.append(Check("relaxation", float(beyond_error(ratio)), {"fold": np.exp(ratio[0])}))
    return checks


def precision_check(prediction: Prediction) -> Check:
    """Whether the data, and not the smoothing, have set the diffusion."""
    diffusion = prediction.coefficients[1]
    square = weighted_mean((stderr(diffusion) / diffusion[0]) ** 2, prediction.weight[0])
    return Check("diffusion_error", float(np.sqrt(square)))


def passage_checks(prediction: Prediction, passages: Passages | None) -> list[Check]:
    """Whether the counted passage times lie within what the equation predicts."""
    if not passages or not (known := np.isfinite(passages).all(axis=(0, 1))).any():
        return []
    counted, least, most = np.log(passages)[..., known]

    def outside(shift: Array | float) -> float:
        short, long = least + shift - counted, counted - most - shift
        return float(max((beyond_error(by) * (by[0] > 0)).max() for by in (short, long)))

    checks = [Check("passage", outside(0.0))]
    slower = np.log(prediction.measured.relaxation.time / prediction.relaxation_time)
    if prediction.measured.relaxation.choice and np.isfinite(slower).all():
        checks.append(Check("passage_against_relaxation", outside(slower[:, None])))
    return checks


def worst_of_each(checks: list[Check]) -> list[Check]:
    """One of each name, in the order of the rules."""
    ordered = sorted(checks, key=lambda check: np.nan_to_num(check.value, nan=np.inf))
    worst = {check.name: check for check in ordered}
    return [worst[name] for name in RULES if name in worst]
