"""Reduce tallies to the coarse result: measure, fit, check, and withhold what failed."""

from typing import Any

import numpy as np
import xarray as xr

from swarm_core.arrays import Array
from swarm_core.inference import estimates as group
from swarm_core.inference.checks import RULES, Numbers
from swarm_core.inference.choice import Choice
from swarm_core.inference.jackknife import as_scatter, interval_factor, stderr
from swarm_core.inference.judgement import Judgement
from swarm_core.inference.measured import Measured
from swarm_core.inference.prediction import Prediction
from swarm_core.inference.source import Source
from swarm_core.inference.statics import energy_in_bins
from swarm_core.inference.tallies import Tallies
from swarm_core.inference.variables import Axes, assemble, with_stderr
from swarm_core.inference.verdict import verdict_lines
from swarm_core.inference.wells import Wells

WITHHELD = {
    Numbers.FREE_ENERGY: (
        "free_energy",
        "q_mean",
        "fokker_planck",
        "transitions_lag",
        "well_",
        "barrier_",
    ),
    Numbers.DRIFT: ("drift", "drift_slope", "sde_", "well_lifetime"),
    Numbers.DIFFUSION: ("diffusion", "mean_diffusion", "noise", "drift_lags"),
    Numbers.RELAXATION: (
        "relaxation_time",
        "relaxation_lags",
        "slow_mode_amplitude",
        "well_lifetime",
    ),
    Numbers.PASSAGE: ("passage_time",),
    Numbers.ESCAPE: ("escape_time", "lifetime", "probability_outside"),
}
# The names that stand for all that start so.
FAMILIES = ("free_energy", "fokker_planck", "sde_", "well_", "barrier_")


@np.errstate(all="ignore")  # an empty cell is 0/0, and NaN is what it should give
def reduce_tallies(
    tallies: Tallies, axes: Axes, source: Source, first_lag: int | None = None
) -> xr.Dataset:
    """The result, with the equation fitted from `first_lag` on if it passes from there."""
    binning, dt = axes.binning, axes.dt
    measured = Measured.of(tallies, binning, axes.lags, source.interval)
    energy = energy_in_bins(measured.statics, tallies, binning, source.unweighed)
    judgement = Judgement.of(measured, energy, source, first_lag)

    estimates, facts = _every_number(measured, energy, judgement, source, dt)
    lacking = judgement.lacking
    if len(axes.lags) == 1:
        lacking &= ~Numbers.EQUATION
        plain = ("drift", "diffusion", "drift_slope", "mean_diffusion")
        estimates |= {name: estimates[f"{name}_by_lag"][:, 0] for name in plain}
        facts["drift_lags"] = np.array([0.0, axes.lags[0]])
    if "passage_time" not in estimates:
        lacking &= ~Numbers.PASSAGE
    values = with_stderr(_without(estimates, lacking)) | _without(facts, lacking)
    made = {check.name: check for check in judgement.checks}
    values["check_value"] = [float(made[name].value) if name in made else np.nan for name in RULES]
    values["check_failed"] = [name in made and not made[name].passed for name in RULES]
    if judgement.choice:
        values["first_lag_passes"] = np.isin(axes.lags, judgement.choice.passing)

    lags = list(judgement.fitted.lags) if judgement.fitted else []
    lines = verdict_lines(judgement.checks, axes.name, source.advice, lags, lacking)
    if np.isnan(values.get("passage_time", 0)).any():
        lines.append(source.advice.no_passages)
    if judgement.choice and Numbers.DIFFUSION not in lacking:
        lines += _about_equation(judgement.choice, axes, source, first_lag)
    if (outside := values.get("probability_outside", 0)) > 0.01:
        lines.append(f"{outside:.0%} of the probability lies outside the range.")
    lines += source.remarks(measured)
    return judged(axes, values, judgement.converged, judgement.good_coordinate, lines)


def judged(
    axes: Axes, values: dict[str, Any], converged: bool, good: bool, lines: list[str]
) -> xr.Dataset:
    text = np.array("\n".join(lines), dtype=object)
    return assemble(
        axes, values | {"converged": converged, "good_coordinate": good, "verdict": text}
    )


def _every_number(
    measured: Measured, energy: Array, judgement: Judgement, source: Source, dt: float
) -> tuple[group.Estimates, dict[str, Any]]:
    """Estimates as replicates, and plain facts, before any is withheld."""
    increments, fitted, trusted = measured.increments, judgement.fitted, judgement.trusted
    first = int(np.searchsorted(increments.lags, fitted.lags[0])) if fitted else 0
    estimates, facts = group.energies(measured, energy, first)
    estimates |= group.by_lag(measured, dt) | _kinetics(measured, dt)
    outside = increments.binning.bin_of_cell < 0
    estimates["probability_outside"] = measured.statics.probability @ outside
    facts |= {
        "interval_factor": np.array(interval_factor(len(energy) - 1)),
        "count": increments.binning.by_bin(increments.count[0]),
        "relaxation_lags": _relaxation_lags(measured),
    }
    if (passage := source.passage_times(measured, trusted)) is not None:
        estimates["passage_time"] = passage * dt
    if fitted:
        estimates |= group.coefficients(fitted, dt) | _predictions(fitted, energy, source, dt)
        facts |= _stored_equation(fitted, dt) | {"drift_lags": fitted.lags[[0, -1]].astype(float)}
    if judgement.relaxation_time is not None:
        estimates["relaxation_time"] = judgement.relaxation_time * dt
        facts["relaxation_lags"] = facts["drift_lags"]
    if trusted and source.recorded and not trusted.equation.chain.discrete:
        estimates["free_energy"] = group.without_blur(trusted, energy)
    return estimates | _wells(measured, estimates, trusted, dt), facts


def _wells(
    measured: Measured, estimates: group.Estimates, trusted: Prediction | None, dt: float
) -> group.Estimates:
    increments, probability = measured.increments, measured.statics.probability
    step = float(increments.mean_square()[0, 0]) ** 0.5
    if not (wells := Wells.of(estimates["free_energy"], increments.binning, probability, step)):
        return {}
    if not trusted:
        return wells.estimates(None)
    times = wells.lifetimes(trusted.confined.chain) * dt
    # By as much as the equation misses the relaxation time that is given, it may miss these.
    miss = estimates["relaxation_time"][0] / (trusted.relaxation_time[0] * dt) - 1
    return wells.estimates(times + as_scatter(times[0] * miss, len(times) - 1, 1))


def _kinetics(measured: Measured, dt: float) -> group.Estimates:
    relaxation = measured.relaxation
    return {
        "relaxation_time": measured.relaxation_time * dt,
        "relaxation_time_by_lag": relaxation.by_lag * dt,
        "slow_mode_correlation": relaxation.correlation,
        "slow_mode_amplitude": relaxation.amplitude(),
        "escape_time": measured.statics.escape * dt,
        "lifetime": measured.statics.escape * dt,
    }


def _relaxation_lags(measured: Measured) -> Array:
    if (choice := measured.relaxation.choice) is None:
        return np.full(2, np.nan)
    return np.append(0.0, measured.increments.lags)[choice : choice + 2]


def _predictions(fitted: Prediction, energy: Array, source: Source, dt: float) -> group.Estimates:
    """What the checks compared. It is kept when they fail, to show why."""
    predictions = {
        "free_energy_predicted": group.predicted_energy(fitted, energy),
        "correlation_predicted": np.where(
            fitted.measured.increments.lags >= fitted.lags[0], fitted.correlation, np.nan
        ),
        "relaxation_time_predicted": fitted.relaxation_time * dt,
    }
    if passages := source.passages(fitted):
        predictions |= {f"passage_time_{name}": by * dt for name, by in passages._asdict().items()}
    return predictions


def _stored_equation(fitted: Prediction, dt: float) -> dict[str, Array]:
    chain = fitted.confined.chain
    last = [(0, 0), (0, 0 if chain.period else 1)]
    return {
        "sde_q": chain.nodes,
        "sde_rise": np.pad(chain.rise, last),
        "sde_diffusion": np.pad(chain.diffusion / dt, last),
        "sde_period": np.array(chain.period or np.nan),
        "sde_discrete": np.array(float(chain.discrete)),
        "sde_step": np.array(dt if fitted.stepped else 0.0),
    }


def _without(values: dict[str, Any], lacking: Numbers) -> dict[str, Any]:
    names = [name for numbers, names in WITHHELD.items() if numbers in lacking for name in names]
    families = tuple(name for name in names if name in FAMILIES)
    return {k: by for k, by in values.items() if k not in names and not k.startswith(families)}


def _about_equation(choice: Choice, axes: Axes, source: Source, shared: int | None) -> list[str]:
    prediction, step, lines = choice.prediction, source.advice.step, []
    first = prediction.lags[0]
    if first > axes.lags[0] and (not source.recorded or not choice.agreed):
        lines.append(
            f"Drift and diffusion describe the motion over {first} {step}s or more. Over fewer, "
            f"{axes.name} may not be Markov."
        )
    if shared and first != shared:
        lines.append(
            f"The sweep's other points are fitted from a lag of {shared} {step}s. This equation is "
            "the same from longer lags than its own, so it can be compared with theirs."
        )
    jumps = group.jump_diffusion(prediction.measured.increments)
    share = jumps / (jumps + prediction.mean_diffusion)
    if share[0] > 0.05 + 2 * stderr(share):
        lines.append(
            f"{axes.name} also makes long jumps. They count fully in the diffusion, of which "
            f"{share[0]:.0%} therefore adds nothing to the kinetics or to CoarseSDE."
        )
    return lines
