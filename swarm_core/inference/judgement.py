"""Fit an equation, make every check, and decide which numbers can be given."""

from dataclasses import dataclass, replace
from typing import Self

from swarm_core.arrays import Array
from swarm_core.inference.checks import (
    Check,
    Numbers,
    beyond_error,
    decay_checks,
    decay_has_settled,
    equation_checks,
    passage_checks,
    sampling_checks,
    worst_of_each,
)
from swarm_core.inference.choice import Choice, choose_fit
from swarm_core.inference.jackknife import stderr
from swarm_core.inference.measured import Measured
from swarm_core.inference.prediction import Prediction
from swarm_core.inference.source import Source

# Where q never settles, as in a random walk, only these bear on its diffusion.
LOCAL_CHECKS = ("unlike_steps", "diffusion_error")
# These fault the equation, and so doubt the relaxation time only if nothing else supports it.
KINETIC_CHECKS = ("correlation", "lag_dependence")


@dataclass(frozen=True)
class Judgement:
    choice: Choice | None
    checks: list[Check]
    relaxation_time: Array | None  # the equation's, unless the measured one is to be given
    settled: bool  # whether the measured one needs no equation

    @classmethod
    def of(cls, measured: Measured, energy: Array, source: Source, first_lag: int | None) -> Self:
        """`energy` is the replicated free energy of the bins."""

        def judge(prediction: Prediction) -> list[Check]:
            passages = passage_checks(prediction, source.passages(prediction))
            return equation_checks(prediction, source.recorded) + passages

        on_levels, several = source.on_levels(measured), len(measured.increments.lags) > 1
        choice = choose_fit(measured, not source.recorded, on_levels, judge, first_lag)
        checks = sampling_checks(measured.statics, measured.increments.binning, energy)
        checks += source.checks(measured, choice.prediction if choice else None)
        if choice:  # a fault in the data is a fault in every fit
            spoiled = [check for check in checks if check.name == "saturation"]
            choice = replace(choice, checks=choice.checks + spoiled)
        checks += choice.checks if choice else [_no_equation(several, source)]
        time = None
        if choice and choice.passed and (source.recorded or _refines(choice)):
            time = _no_surer_than_possible(choice.prediction.stated_relaxation_time, source.length)
            checks.append(Check("relaxation_error", float(stderr(time) / time[0])))
        elif several:
            checks += decay_checks(measured)
        settled = not source.recorded and decay_has_settled(measured)
        return cls(choice, worst_of_each(checks), time, settled)

    @property
    def fitted(self) -> Prediction | None:
        return self.choice.prediction if self.choice else None

    @property
    def trusted(self) -> Prediction | None:
        """The equation, if it has passed its own checks."""
        return self.fitted if self.choice and self.choice.passed else None

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def lacking(self) -> Numbers:
        """What is withheld."""
        lacking = Numbers.NONE
        for check in self.failed:
            spared = self.settled and check.name in KINETIC_CHECKS
            lacking |= Numbers.EQUATION if spared else check.rule.withholds
        names = {check.name for check in self.failed}
        wandering = "record_length" in names and names.isdisjoint(LOCAL_CHECKS)
        if wandering and self.choice and self.choice.agreed:
            return lacking & ~Numbers.DIFFUSION
        return lacking

    @property
    def converged(self) -> bool:
        sampled = not any(check.rule.of_sampling for check in self.failed)
        return sampled and Numbers.FREE_ENERGY not in self.lacking

    @property
    def good_coordinate(self) -> bool:
        described = all(check.rule.of_sampling for check in self.failed)
        return described and Numbers.DRIFT not in self.lacking


def _no_surer_than_possible(time: Array, length: float) -> Array:
    """A few blocks may agree by chance, but no recording beats the Cramér–Rao bound."""
    bound = time[0] * (2 * time[0] / length) ** 0.5
    stretched: Array = time[0] + (time - time[0]) * max(bound / stderr(time), 1)
    return stretched


def _refines(choice: Choice) -> bool:
    """Whether an equation's relaxation time is the measured one, only more precise."""
    prediction = choice.prediction
    fitted, measured = prediction.stated_relaxation_time, prediction.measured.relaxation_time
    markov = choice.agreed and prediction.lags[0] == 1  # so the two can differ only by chance
    if markov or not prediction.measured.relaxation.choice:
        return True
    return bool(stderr(fitted) < stderr(measured) and not beyond_error(fitted - measured))


def _no_equation(several_lags: bool, source: Source) -> Check:
    reason, remedy = "one lag shows neither noise nor memory", "Leave the lags to the data."
    if several_lags:
        reason = "there are too few pairs, or values, to fit an equation"
        remedy = source.advice.more_data
    return Check("equation_lacking", 1, {"reason": reason, "remedy": remedy})
