"""Recognise an angle that was not declared, by its jumps from one end of its range to the other."""

import math

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.recordings.codes import recurring_values
from swarm_core.recordings.trace import Trace, quantile

PERIODS = {2 * math.pi: "2π", 360.0: "360", math.pi: "π", 180.0: "180", 1.0: "1"}
BAND = 0.15  # of the range: the steps counted as from end to end, and those counted as halfway


def find_period(trace: Trace, name: str) -> float | None:
    """The period of the quantity `name`, or None if it is no angle. An unusual one is refused."""
    low, high, longest = trace.extent
    width = high - low
    if longest <= (1 - BAND) * width or len(trace.levels[0]) < 8:
        return None
    ordinary = trace.steps[(trace.steps > 0) & (trace.steps < BAND * width)]
    if not len(ordinary) or np.isin([low, high], recurring_values(trace)).all():  # clipped
        return None
    sampled_wraps, sampled_halfway = _bands(trace.steps, width)
    if sampled_halfway > 20 + 2 * sampled_wraps:
        return None

    steps = np.abs(np.diff(trace.values))
    steps[trace.starts[1:-1] - 1] = np.nan
    long = steps[steps > (1 - BAND) / 2 * width]
    wraps, halfway = _bands(long, width)
    if wraps <= 2 * halfway:
        return None
    # Taken the short way round, a wrap is an ordinary step, drawn in proportion to its length.
    # A switch between two states starts and ends well inside the range, so more is left over.
    crossing = (ordinary**2).sum() / ordinary.sum()
    left_over = quantile(np.sort(width - long[long > (1 - BAND) * width]), 0.5)
    if left_over > crossing * (1.4 + 2 / math.sqrt(wraps)):
        return None
    # A glitch makes such steps too, but the series never moves about at that end.
    moving = (steps > 0) & (steps < width / 2)
    upper = np.count_nonzero(moving & (trace.values[1:] > low + width / 2))
    rarer_end = min(upper, np.count_nonzero(moving) - upper)

    certain = wraps - halfway > 3 * math.sqrt(wraps + halfway)
    # Rounding may widen the range, and few wraps leave it short of the period.
    shortfall = min(30 * crossing / wraps, 0.05 * width) + 1.5 * trace.resolution
    for period in sorted(PERIODS, key=lambda period: abs(period - width)):
        fits = -trace.resolution - 1e-6 * period <= period - width <= shortfall + 1e-3 * period
        if fits and (certain or (crossing < 0.05 * width and (rarer_end >= 3 or wraps >= 6))):
            return period
    if certain and rarer_end >= 10:
        raise InputError(
            f"{name} jumps between {low:.4g} and {high:.4g} as an angle does; give its period "
            "with --period or period=, or unwrap it"
        )
    return None


def _bands(steps: Array, width: float) -> tuple[int, int]:
    """How many `steps` go from end to end, and how many halfway."""
    halfway = np.abs(steps - width / 2) < BAND / 2 * width
    return int(np.count_nonzero(steps > (1 - BAND) * width)), int(np.count_nonzero(halfway))
