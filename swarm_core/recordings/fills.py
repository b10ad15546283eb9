"""Lost frames that a tracker filled in, with a straight line or with its last value."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.recordings.chance import beyond_chance
from swarm_core.recordings.codes import recurring_values
from swarm_core.recordings.flat_runs import flat_runs
from swarm_core.recordings.trace import Trace, frames_in, ordered, quantile

FEWEST_LEVELS = 20  # with fewer, any stretch may be flat by chance


def find_interpolated(trace: Trace) -> Array:
    """The frames inside stretches that are straight to within rounding, and not level."""
    levels = trace.levels[0]
    if len(levels) < FEWEST_LEVELS:
        return np.arange(0)
    largest = max(-levels[0], levels[-1])
    single = largest < 1e38 and (levels.astype(np.float32) == levels).all()
    tolerance = max(1.5 * trace.resolution, 3e-7 * largest if single else 0)
    first, last, expected = flat_runs(trace, 2, tolerance)
    values, half = trace.values, (last - first) // 2
    rise, whole = values[first + half] - values[first], values[last] - values[first]
    # A gentle curve has small second differences too, but strays from its chord.
    allowed = np.minimum(2 * tolerance, np.abs(whole) / 3)
    curved = (np.abs(rise - whole * half / (last - first)) > allowed) & (not trace.period)
    expected[(np.abs(whole) <= 2 * tolerance) | curved] = np.inf
    # A smoothing filter may draw the ends of a track straight, so they alone prove nothing.
    at_end = np.isin(first, trace.starts) | np.isin(last + 1, trace.starts)
    if not beyond_chance(expected[~at_end]).any():
        return np.arange(0)
    found = beyond_chance(expected)
    return frames_in(first[found] + 1, last[found])


def find_held(trace: Trace) -> Array:
    """The frames that repeat the value before them, unless the series truly stood still."""
    if len(trace.levels[0]) < 2 * FEWEST_LEVELS:
        return np.arange(0)
    first, last, expected = flat_runs(trace, 1, 0.0)
    if not len(first):
        return first
    held = trace.values[first]
    entry = trace.size(held - trace.beside(first, -1))
    leaving = trace.size(held - trace.beside(last, 1))
    # A value that the series leaps to and from was never measured, not even once.
    leaps = np.fmin(entry, leaving) > 2 * quantile(trace.steps, 0.999)

    # One that it often comes back to may as well come twice running.
    arrivals = ordered(trace.sample[trace.sample != trace.before])
    visits = np.searchsorted(arrivals, held, "right") - np.searchsorted(arrivals, held)
    spread = quantile(arrivals, 0.84) - quantile(arrivals, 0.16)
    step = quantile(trace.steps[trace.steps > 0], 0.5)
    again = np.minimum((visits - 1).clip(0) / len(arrivals) * max(spread / step, 3), 1)
    expected = np.maximum(expected, len(trace.values) * again ** (last - first))

    values, repeats = np.unique(held, return_counts=True)
    atoms = np.intersect1d(recurring_values(trace), values[repeats > 2])
    suspect = ~np.isin(held, atoms) & (leaps | ~np.isin(held, trace.extent[:2]))
    filled = beyond_chance(np.where(suspect, expected, np.inf))
    seen = filled & (entry > 0) & (leaving > 0) & ~leaps
    if _stood_still(trace, (last - first)[seen], entry[seen], leaving[seen]):
        filled &= leaps
    return frames_in((first + ~leaps)[filled], last[filled] + 1)


def _stood_still(trace: Trace, repeats: Array, entry: Array, leaving: Array) -> bool:
    """Whether steps out of the runs are like those into them. A tracker would have to catch up."""
    if len(repeats) < 5:
        return False
    lags = np.unique(np.geomspace(1, repeats.max() + 1, 8).round().astype(int))
    changes = [ordered(trace.size(trace.beside(trace.frames, lag) - trace.sample)) for lag in lags]
    squares = np.maximum.accumulate([(c**2).sum() / max(len(c), 1) for c in changes])
    growth = np.interp(np.log(repeats + 1), np.log(lags), np.sqrt(squares / squares[0]))
    expected = np.log(growth.mean())
    steps = np.array([entry, leaving])
    steps = steps.clip(max=np.quantile(steps, 0.98))
    means = steps.mean(axis=1)
    found = abs(np.log(means[1] / means[0]))  # a fill may run backwards
    error = np.std(steps[1] / means[1] - steps[0] / means[0], ddof=1) / np.sqrt(len(repeats))
    return bool(found < min(expected / 2, 4 * error) and expected - found > 2 * error)
