"""Reduce tallies to the coarse result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from swarm_core.arrays import Array
from swarm_core.inference.jackknife import (
    Tallies,
    interval_factor,
    leave_one_out,
    weighted_mean,
    widely_seen,
)
from swarm_core.inference.variables import Axes, assemble, with_stderr
from swarm_core.reduction import statics as static
from swarm_core.reduction import verdict
from swarm_core.reduction.coefficients import best_coefficients
from swarm_core.reduction.moments import Coefficients, Moments
from swarm_core.reduction.relaxation import Relaxation, solve_relaxation
from swarm_core.reduction.verdict import Advice, Finding

Part = tuple[dict[str, Array], dict[str, Any]]  # estimates as replicates, and plain facts


@np.errstate(all="ignore")  # an empty bin is 0/0, and NaN is what it should give
def reduce_tallies(
    tallies: Tallies,
    axes: Axes,
    advice: Advice,
    memory: float,
    doubt: Callable[[float], Finding | None],
    *,
    interval: int = 1,
    step: int = 0,
) -> xr.Dataset:
    """Each tally has the independent population, or block of a series, as its first axis.

    `memory` is a rough relaxation time in steps, and `doubt` may call the sampling unconverged,
    given the one that is found. `interval` is the steps between entries of the flux. Drift and
    diffusion are those over one `step` of a model, or of the motion between frames if that is 0.
    """
    grid, dt = axes.grid, axes.dt
    statics = static.solve_statics(tallies, interval)
    probability = statics.probability
    seen = widely_seen(tallies["occupancy"].sum(axis=(1, 2)))[1:-1]
    energy = static.anchored(np.where(seen, static.energy_of(probability[:, 1:-1]), np.nan))
    moments = Moments(tallies, axes.lags, probability, grid, step)
    transitions = tallies["transitions"].swapaxes(0, 1)
    flux = np.stack(
        [static.group_flux(leave_one_out(by), probability, grid) for by in transitions], 1
    )
    relaxation = solve_relaxation(flux, axes.lags)

    estimates = {
        "probability_outside": probability[:, 0] + probability[:, -1],
        "passage_time": statics.passage * dt,
        "escape_time": statics.escape * dt,
    }
    facts: dict[str, Any] = {"interval_factor": interval_factor(len(tallies["count"]))}
    sampling = verdict.judge_sampling(statics, energy, advice)
    timescale = memory if relaxation.choice is None else relaxation.by_lag[0, relaxation.choice]
    if not sampling.fatal:
        sampling = doubt(timescale) or sampling
    escape = verdict.judge_escape(statics.escape[0] * dt, timescale * dt, advice)
    coordinate = verdict.judge_coordinate(axes.name, relaxation, axes.lags, advice)
    if sampling.hidden:
        coordinate = Finding(False, f"{axes.name} is not a good coordinate.")
    wraps = verdict.wraps_round(flux[0, 0])
    plateau = relaxation.plateau if coordinate.passed else None
    parts = [_coefficients(moments, None if wraps else best_coefficients(moments, plateau), dt)]
    if statics.unjoined <= verdict.MOST_UNJOINED and not sampling.hidden:
        parts.append(_kinetics(relaxation, axes))
    else:
        estimates.clear()
    if not (sampling.fatal or (escape and escape.fatal)):
        parts.append(_energies(energy, moments, flux, probability, axes))
    for more_estimates, more_facts in parts:
        estimates |= more_estimates
        facts |= more_facts

    if escape and escape.fatal:
        sampling = replace(escape, passed=False)
        escape = None
    values = with_stderr(estimates) | facts
    lines = [finding.text for finding in (sampling, coordinate, escape) if finding]
    if wraps:
        lines.append(
            f"No single drift or diffusion: {axes.name} jumps between the ends of its range, as an "
            "angle does. Use its cosine, or unwrap it."
        )
    elif "drift" not in values and moments.count.any():
        lines.append(
            f"No single drift or diffusion: no lag shows {axes.name} both above its noise and "
            "before it relaxes. Only the plain estimates at each lag are given."
        )
    if tallies["dwell"].any() and np.isnan(values.get("passage_time", np.nan)).any():
        lines.append(f"Too few passages were seen to time them. {advice.more_data}")
    if (outside := values.get("probability_outside", 0)) > 0.01:
        lines.append(f"{outside:.0%} of the probability lies outside the range.")
    return judged(axes, values, sampling.passed, coordinate.passed, lines)


def judged(
    axes: Axes, values: dict[str, Any], converged: bool, good: bool, lines: Sequence[str]
) -> xr.Dataset:
    text = np.array("\n".join(lines), dtype=object)
    return assemble(
        axes, values | {"converged": converged, "good_coordinate": good, "verdict": text}
    )


def _coefficients(moments: Moments, best: Coefficients | None, dt: float) -> Part:
    drift, diffusion = moments.drift_by_lag() / dt, moments.diffusion_by_lag() / dt
    estimates = {
        "drift_by_lag": np.where(moments.supported, drift, np.nan),
        "diffusion_by_lag": np.where(moments.supported, diffusion, np.nan),
        "drift_slope_by_lag": moments.slope(drift),
        "mean_diffusion_by_lag": weighted_mean(diffusion, moments.weight[:, None]),
    }
    facts: dict[str, Any] = {"count": moments.count}
    if best:
        supported = moments.supported[list(moments.lags).index(best.lags[1]) - 1]
        estimates |= {
            "drift": np.where(supported, best.drift / dt, np.nan),
            "diffusion": np.where(supported & (best.diffusion[0] > 0), best.diffusion / dt, np.nan),
            "drift_slope": moments.slope(best.drift[:, None])[:, 0] / dt,
            "mean_diffusion": weighted_mean(best.diffusion, moments.weight) / dt,
            "noise": best.noise,
        }
        facts["drift_lags"] = np.array(best.lags, dtype=float)
    return estimates, facts


def _kinetics(relaxation: Relaxation, axes: Axes) -> Part:
    estimates = {
        "relaxation_time_by_lag": relaxation.by_lag * axes.dt,
        "slow_mode_correlation": relaxation.correlation,
    }
    if relaxation.choice is None:
        return estimates, {}
    estimates["relaxation_time"] = relaxation.by_lag[:, relaxation.choice] * axes.dt
    estimates["slow_mode_amplitude"] = verdict.slow_amplitude(relaxation, axes.lags)
    ends = np.concatenate([[0.0], axes.lags])[relaxation.choice : relaxation.choice + 2]
    return estimates, {"relaxation_lags": ends}


def _energies(energy: Array, moments: Moments, flux: Array, probability: Array, axes: Axes) -> Part:
    """The two cross-checks are each given at the lag where they come closest to `energy`."""
    drift, diffusion = moments.drift_by_lag(), moments.diffusion_by_lag()
    drift = np.where(moments.supported, drift, np.nan)
    lags = range(len(axes.lags))
    candidates = {
        "fokker_planck": [
            static.fokker_planck_energy(drift[:, k], diffusion[:, k], moments.weight[0], axes.grid)
            for k in lags
        ],
        "transitions": [static.transition_energy(flux[:, k], probability, axes.grid) for k in lags],
    }
    estimates: dict[str, Array] = {
        "free_energy": energy,
        "q_mean": weighted_mean(axes.grid.centres, moments.weight),
    }
    facts: dict[str, Any] = {}
    for name, by_lag in candidates.items():
        profiles = np.array([static.anchored(by) for by in by_lag])
        profiles[..., np.isnan(energy[0])] = np.nan
        misfit = static.misfit(profiles[:, 0], energy[0])
        # A lag that loses a well, or the barrier between two, must not win by what it lacks.
        covered = np.isfinite(profiles[:, 0]).sum(axis=-1)
        eligible = np.isfinite(misfit) & (covered >= 0.9 * covered.max())
        facts[f"{name}_misfit"] = misfit
        if eligible.any():
            closest = np.where(eligible, misfit, np.inf).argmin()
            estimates[f"free_energy_{name}"] = static.anchored(profiles[closest])
            facts[f"{name}_lag"] = float(axes.lags[closest])
    return estimates, facts
