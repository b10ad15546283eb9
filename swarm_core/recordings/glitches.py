"""A tracker's glitches, which would swamp every squared increment."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.recordings.chance import beyond_chance
from swarm_core.recordings.trace import Trace, frames_in, quantile, runs_in

# In spans of the central 96% of the values, which is 4 sigma if they are normal.
STRAY_SPANS = 25
LONGEST_GLITCH = 10  # frames
SPIKE_STEPS = 3.5  # times what nine steps in ten stay under; that is 5.8 sigma if they are normal
LONGEST_STEP, MOST_LEFT = 0.4, 0.4  # of the quartiles' span, and of a spike once it is over
LEAST_UNDONE = 0.6  # of all the long steps


def find_glitches(trace: Trace) -> Array:
    """The frames that jump far from the rest and back, further than a heavy tail would."""
    rising = np.repeat(*trace.levels)
    low, high = quantile(rising, 0.02), quantile(rising, 0.98)
    span, middle = high - low, (low + high) / 2
    least, most, _ = trace.extent
    found = np.arange(0)
    for spans, longest in ((1.5, LONGEST_GLITCH), (STRAY_SPANS, np.inf)):
        reach = spans * span
        if span == 0 or max(middle - least, most - middle) <= reach:
            break
        # Gaps are closed up, so that they do not break a far excursion into glitches.
        present = np.flatnonzero(~np.isnan(trace.values))
        values, starts = trace.values[present], np.searchsorted(present, trace.starts)
        first, last = runs_in(np.flatnonzero(np.abs(values - middle) > reach), starts)
        jump = np.fmin(
            np.where(np.isin(first, starts), np.nan, np.abs(values[first] - values[first - 1])),
            np.where(
                np.isin(last + 1, starts),
                np.nan,
                np.abs(values[last] - values.take(last + 1, mode="clip")),
            ),
        )
        if spans == STRAY_SPANS:  # a whole track may be nothing else
            jump = np.where(np.isnan(jump), np.abs(values[first] - middle), jump)
        sudden = (jump > span) & (last - first < longest)
        first, last, jump = first[sudden], last[sudden], jump[sudden]
        glitch = beyond_chance(_expected_jumps(trace, jump, span))
        found = np.union1d(found, present[frames_in(first[glitch], last[glitch] + 1)])
    return found


def find_spikes(trace: Trace) -> Array:
    """The single frames that leap away and straight back, even within the range of the rest.

    Motion with a memory stays where a long step has taken it. So where most such steps are
    undone at once, they are the tracker's.
    """
    steps, rising = trace.steps, np.repeat(*trace.levels)
    spread = quantile(rising, 0.75) - quantile(rising, 0.25)
    if len(steps) < 100 or not quantile(steps, 0.5) < LONGEST_STEP * spread:
        return np.arange(0)
    least = SPIKE_STEPS * max(quantile(steps, 0.9), trace.resolution)
    if trace.extent[2] <= least:
        return np.arange(0)
    arrivals = np.flatnonzero(np.abs(np.diff(trace.values)) > least) + 1
    before, after = trace.beside(arrivals, -1), trace.beside(arrivals, 1)
    leap = trace.size(trace.values[arrivals] - before)
    long = (leap > least) & np.isfinite(after)
    undone = long & (trace.size(after - before) < MOST_LEFT * leap)
    # The way back from a spike is a long step too.
    others = long & ~undone & ~np.isin(arrivals - 1, arrivals[undone])
    spikes: Array = arrivals[undone]
    return spikes if len(spikes) > LEAST_UNDONE * (undone | others).sum() else spikes[:0]


def _expected_jumps(trace: Trace, jumps: Array, span: float) -> Array:
    """How many steps as long as each of `jumps` there are if steps have a power law's tail."""
    steps = trace.steps
    if len(steps) < 100:  # too few to show a tail
        return np.where(jumps > STRAY_SPANS * span, 0.0, np.inf)
    # The tail is measured short of the steps that the suspects themselves make.
    outer = np.clip(6 * len(jumps) / len(trace.values), max(0.003, 10 / len(steps)), 0.1)
    inner = min(10 * outer, 0.4)
    near = max(quantile(steps, 1 - inner), trace.resolution / 2)
    far = max(quantile(steps, 1 - outer) + trace.resolution / 2, 1.1 * near)
    # Less two standard errors, since it is carried far beyond where it was measured.
    power = np.log(inner / outer) / np.log(far / near) * (1 - 1 / np.sqrt(outer * len(steps)))
    expected: Array = len(trace.values) * outer * np.minimum(far / jumps, 1) ** power
    return expected
