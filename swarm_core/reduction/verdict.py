"""Say plainly whether the sampling converged and whether q is a good coordinate."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from swarm_core.arrays import Array
from swarm_core.inference.jackknife import stderr, weighted_mean
from swarm_core.reduction.relaxation import Relaxation
from swarm_core.reduction.statics import COMPARED_DEPTH, Statics, drift_between_halves

MOST_ERROR, MOST_DRIFT, HOPELESS_DRIFT = 0.2, 0.1, 0.5  # kT
MOST_UNJOINED = 1e-3
MOST_RISE, MOST_LINGERING, LEAST_AMPLITUDE = 0.25, 0.05, 0.7
LEAST_LIFETIME = 100  # relaxation times


@dataclass(frozen=True)
class Advice:
    """What to change, which differs between a model and a recording."""

    more_data: str
    longer_lags: str
    shorter_lags: str
    other_variable: str
    leaving: str = ""  # how to say that it escapes


@dataclass(frozen=True)
class Finding:
    passed: bool
    text: str
    fatal: bool = False  # no free energy can be given
    hidden: bool = False  # nor any kinetics, since q misses the slowest mode


def not_converged(reason: str, advice: Advice, fatal: bool = False) -> Finding:
    withheld = ", so there is no free energy" if fatal else ""
    return Finding(False, f"Not converged: {reason}{withheld}. {advice.more_data}", fatal)


def judge_sampling(statics: Statics, energy: Array, advice: Advice) -> Finding:
    failed = partial(not_converged, advice=advice)
    if statics.unjoined > MOST_UNJOINED:
        return failed("no walker crossed between two of the wells", fatal=True)
    if np.isfinite(energy[0]).sum() < 2:
        return failed("fewer than two bins of the range were visited often enough", fatal=True)
    drift = drift_between_halves(statics, energy[0])
    if drift > MOST_DRIFT:
        reason = f"the first and second halves differ by {drift:.2f} kT beyond sampling error"
        return failed(reason, fatal=drift > HOPELESS_DRIFT)
    error = float(np.sqrt(weighted_mean(stderr(energy) ** 2, energy[0] < COMPARED_DEPTH)))
    if not error <= MOST_ERROR:
        return failed(f"the free energy's standard error is {error:.2f} kT")
    return Finding(
        True,
        f"Converged: the free energy's standard error is {error:.2g} kT "
        f"(RMS below {COMPARED_DEPTH:g} kT), and the two halves of the sampling agree.",
    )


def slow_amplitude(relaxation: Relaxation, lags: Array) -> Array:
    """The share of the mode that decays slowly: the least that any lag up to the chosen shows."""
    if relaxation.choice is None:
        return np.full(len(relaxation.by_lag), np.nan)
    upto = slice(relaxation.choice + 1)
    time = relaxation.by_lag[:, relaxation.choice, None]
    return np.asarray((relaxation.correlation[:, upto] * np.exp(lags[upto] / time)).min(axis=1))


def judge_coordinate(name: str, relaxation: Relaxation, lags: Array, advice: Advice) -> Finding:
    """By effect sizes: a test of significance would fault every coordinate, given enough data."""

    def poor(reason: str, remedy: str = advice.other_variable) -> Finding:
        return Finding(False, f"{name} is not a good coordinate: {reason}. {remedy}")

    def unknown(reason: str, remedy: str) -> Finding:
        return Finding(False, f"Cannot tell if {name} is a good coordinate: {reason}. {remedy}")

    choice = relaxation.choice
    if len(lags) < 2:
        return unknown("one lag shows neither noise nor memory", "Leave the lags to the data.")
    if not choice:
        if relaxation.correlation[0, 1] < 0.2 or relaxation.correlation[0, 0] < 0.2:
            remedy = f"{advice.other_variable} Or, if it is merely fast: {advice.shorter_lags}"
            return poor(f"it has lost its memory within {lags[1]} steps", remedy)
        return unknown("its decay is lost in sampling error", advice.more_data)

    amplitude = slow_amplitude(relaxation, lags)[0]
    if np.isnan(amplitude):
        return unknown("its decay is lost in sampling error", advice.more_data)
    if amplitude < LEAST_AMPLITUDE:
        return poor(f"its slow mode carries only {max(amplitude, 0):.0%} of the signal")
    time = relaxation.by_lag[:, choice]
    rise = np.log(time / relaxation.by_lag[:, choice - 1])
    later = relaxation.correlation[:, choice:]
    lingering = later - later[:, :1] * np.exp((lags[choice] - lags[choice:]) / time[:, None])
    remedy = f"{advice.longer_lags} If that does not help: {advice.other_variable}"
    if not abs(rise[0]) <= MOST_RISE + np.minimum(stderr(rise), MOST_RISE):
        change = f"changes {np.exp(abs(rise[0])):.2g}-fold" if np.isfinite(rise[0]) else "changes"
        return poor(f"its timescale still {change} at a lag of {lags[choice]} steps", remedy)
    if (np.abs(lingering[0]) > MOST_LINGERING + 3 * stderr(lingering)).any():
        return poor(f"its decay is not a single exponential past {lags[choice]} steps")
    return Finding(
        True,
        f"{name} is a good coordinate: its timescale levels off (within "
        f"{np.expm1(abs(rise[0])):.0%}), and its slow mode carries {min(amplitude, 1):.0%} of "
        "the signal.",
    )


def wraps_round(flux: Array) -> bool:
    """Whether q jumps between the ends of its range in one lag, but not halfway, like an angle."""
    held = np.flatnonzero(flux[1:-1].sum(axis=1) > 0) + 1
    if len(held) < 10:
        return False
    jump = np.abs(held - held[:, None]) / np.ptp(held)
    flux = flux[np.ix_(held, held)]
    return bool(flux[jump > 0.9].sum() > 1e-5 + 10 * flux[np.abs(jump - 0.5) < 0.15].sum())


def judge_escape(escape_time: float, relaxation_time: float, advice: Advice) -> Finding | None:
    if np.isnan(escape_time):
        return None
    ratio = escape_time / relaxation_time
    opening = f"{advice.leaving} after a mean time of {escape_time:.3g}"
    if ratio < LEAST_LIFETIME:
        return Finding(
            False,
            f"{opening}, only {ratio:.2g} relaxation times, so there is no free energy: that "
            f"needs {LEAST_LIFETIME} or more.",
            fatal=True,
        )
    return Finding(True, f"{opening} ({ratio:.2g} relaxation times). The results hold until then.")
