"""Say plainly what the checks found, what is withheld, and what to change."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from swarm_core.inference.checks import Check, Numbers
from swarm_core.inference.statics import COMPARED_DEPTH


@dataclass(frozen=True)
class Advice:
    """What to change, which differs between a model and a recording."""

    more_data: str
    longer_lags: str
    shorter_lags: str
    other_variable: str
    no_passages: str
    steadier: str
    step: str  # what lags are counted in


# The finding and the remedy. Each may name the check's value, its facts, and the advice.
COMPLAINTS = {
    "unjoined_weight": ("no walker crossed between two of the wells", "{more_data}"),
    "bins_lacking": (
        "the steady state fills fewer than two bins of the range",
        "Use finer bins, or another range. If it was seldom visited: {more_data}",
    ),
    "escape_rate": ("the system lasts only {lifetimes:.2g} relaxation times", ""),
    "trend": (
        "{name} starts with a trend",
        "Drop the start of each track: about its first {share:.0%}.",
    ),
    "record_length": ("the recording spans only {spans:.2g} relaxation times", "{steadier}"),
    "rare_visits": (
        "{value:.0%} of the time is spent where only a few parts of the recording go",
        "{more_data}",
    ),
    "halves": (
        "the first and second halves differ by {value:.2f} kT beyond sampling error",
        "{steadier}",
    ),
    "unlike_means": (
        "the parts of the recording have different means, by {value:.2f} standard deviations",
        "Analyse unlike trials or stretches separately.",
    ),
    "unlike_steps": (
        "the diffusion differs by {value:.0%} between the parts of the recording",
        "Analyse unlike trials or stretches separately.",
    ),
    "track_length": (
        "the relaxation time is {value:.2g} times the longest lag",
        "{longer_lags}",
    ),
    "free_energy_error": ("the free energy's standard error is {value:.2f} kT", "{more_data}"),
    "creep": (
        "in long runs it creeps far more slowly than it relaxes in bursts, so a hidden slow "
        "variable drives it",
        "{other_variable}",
    ),
    "equation_lacking": ("{reason}", "{remedy}"),
    "fast_share": (
        "{value:.0%} of its signal is lost to faster modes",
        "{other_variable} Or, if it is merely fast: {shorter_lags}",
    ),
    "correlation": (
        "its correlation at a lag of {lag} {step}s is {measured:.2f}, where the fitted equation "
        "predicts {predicted:.2f}",
        "{other_variable}",
    ),
    "inertia": (
        "inertia or smoothing lasts for much of the time that it takes to settle in a well",
        "If it was smoothed, use the raw values. {other_variable}",
    ),
    "saturation": (
        "{value:.0%} of its values lie exactly at its least or greatest, as when they are clipped",
        "Use the values from before any clipping.",
    ),
    "slow_camera": (
        "it settles in its wells within the first lag that fits, of {lag} {step}s",
        "Use shorter lags, if you gave any. {shorter_lags}",
    ),
    "lag_dependence": (
        "the fitted equation may still change by {value:.0%} with a first lag past {lag} {step}s",
        "{other_variable}",
    ),
    "shared_lag": (
        "its equation depends on the first lag, and fails from the {lag} {step}s that the sweep's "
        "other points share",
        "Run this point alone.",
    ),
    "timescale": (
        "its timescale still changes {fold:.2g}-fold at a lag of {lag} {step}s",
        "{longer_lags} If that does not help: {other_variable}",
    ),
    "relaxation": (
        "the fitted equation's relaxation time is {fold:.2g} times the measured one",
        "{other_variable}",
    ),
    "free_energy": (
        "the fitted equation misses its free energy by {value:.2f} kT",
        "It may move by jumps rather than diffuse. {other_variable}",
    ),
    "passage": (
        "the fitted equation misses the counted passage times {excess:.2g}-fold",
        "{other_variable}",
    ),
    "passage_against_relaxation": (
        "its passage and relaxation times are {excess:.2g}-fold at odds",
        "{other_variable}",
    ),
    "relaxation_error": ("its relaxation time is unsure by {value:.0%}", "{more_data}"),
    "diffusion_error": (
        "the lags at which an equation fits leave the diffusion unsure by {value:.0%}",
        "{more_data} {shorter_lags}",
    ),
}
UNMEASURED = ("what it needs is lost in sampling error", "{more_data} {longer_lags}")
UNDECIDED = ("equation_lacking", "slow_camera", "shared_lag", "relaxation_error", "diffusion_error")
NUMBER_NAMES = {
    Numbers.FREE_ENERGY: "free energy",
    Numbers.DRIFT: "drift",
    Numbers.DIFFUSION: "diffusion",
    Numbers.RELAXATION: "relaxation time",
    Numbers.PASSAGE: "passage time",
}


def verdict_lines(
    checks: Sequence[Check], name: str, advice: Advice, lags: Sequence[int], lacking: Numbers
) -> list[str]:
    """`lags` are those that the equation was fitted to, and `lacking` is what was withheld."""
    failed = [check for check in checks if not check.passed]
    sampling = [check for check in failed if check.rule.of_sampling]
    others = [check for check in failed if not check.rule.of_sampling]
    if sampling:
        lines = [_complaint("Not converged", sampling, name, advice)]
    elif Numbers.FREE_ENERGY in lacking:
        lines = []
    else:
        error = next(check.value for check in checks if check.name == "free_energy_error")
        lines = [
            f"Converged: the free energy's standard error is {error:.2g} kT "
            f"(RMS below {COMPARED_DEPTH:g} kT), and the two halves of the sampling agree."
        ]
    unsteady = any(Numbers.DRIFT in check.rule.withholds for check in sampling)
    if others:
        decided = not all(map(_undecided, others))
        if decided and not unsteady:
            lines.append(_complaint(f"{name} is not a good coordinate", others, name, advice))
        else:
            opening = f"Cannot tell if {name} is a good coordinate"
            lines.append(_complaint(opening, others, name, advice, remedied=not unsteady))
    elif unsteady:
        lines.append(f"Cannot tell if {name} is a good coordinate until that is mended.")
    else:
        run = {check.name for check in checks}
        predicted = ["free energy", "correlation"]
        predicted += ["relaxation time"] * ("relaxation" in run)
        predicted += ["passage times"] * ("passage" in run)
        lines.append(
            f"{name} is a good coordinate: one equation, fitted to lags of {lags[0]} to "
            f"{lags[-1]} {advice.step}s, predicts its {_listed(predicted, 'and')}."
        )
    if names := [text for numbers, text in NUMBER_NAMES.items() if numbers in lacking]:
        lines.append(f"So there is no {_listed(names, 'or')}.")
    return lines


def _complaint(
    opening: str, failed: Sequence[Check], name: str, advice: Advice, remedied: bool = True
) -> str:
    """About the first failure, which is the most basic, and naming the rest."""
    first, *rest = sorted(failed, key=_undecided)
    words = asdict(advice) | first.facts | {"name": name, "value": first.value}
    words["excess"] = math.exp(min(first.value, 50))
    finding, remedy = (
        text.format_map(words)
        for text in (UNMEASURED if math.isnan(first.value) else COMPLAINTS[first.name])
    )
    named = ", ".join(check.name for check in (first, *rest))
    return f"{opening}: {finding} (failed: {named}). {remedy * remedied}".strip()


def _undecided(check: Check) -> bool:
    return math.isnan(check.value) or check.name in UNDECIDED


def _listed(names: Sequence[str], last: str) -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if names[1:] else names[0]
