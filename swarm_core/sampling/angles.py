"""Recognise a q that is an angle, and the convention in which the model gives it."""

import math

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.protocol import State, take
from swarm_core.sampling.long_runs import long_trace
from swarm_core.sampling.restriction import Restriction

PERIODS = {2 * math.pi: "2π", 360.0: "360", math.pi: "π", 180.0: "180", 1.0: "1"}
OUTERMOST, COPIES, STEPS = 16, 16, 64
LEAST_JUMPS = 16


def undeclared_period(
    restriction: Restriction, state: State, rng: np.random.Generator
) -> float | None:
    """The period of q, if copies of the outermost replicas cross a cut when run step by step."""
    if restriction.quantity.period or restriction.coordinate.learned:
        return None
    start = restriction.value(state)
    order = np.argsort(start)[: int(np.isfinite(start).sum())]
    rows = np.repeat(np.append(order[:OUTERMOST], order[-OUTERMOST:]), COPIES)
    _, q = long_trace(restriction, take(state, rows), np.arange(1, STEPS + 1), rng)
    q = np.vstack([start[rows], q])
    q = q[:, np.isfinite(q[-1])]
    if not q.size:
        return None
    width, moves = float(np.ptp(q)), np.abs(np.diff(q, axis=0))
    jumps, ordinary = moves[moves > 0.75 * width], moves[moves < 0.4 * width]
    halfway = int(np.count_nonzero(np.abs(moves - width / 2) <= 0.1 * width))
    if len(jumps) < max(LEAST_JUMPS, 4 * halfway) or not ordinary.any():
        return None
    # The short way round, a jump is an ordinary step: a switch between two noisy states is not.
    # Long steps cross the cut more often, in proportion to their length.
    crossing_step = float((ordinary**2).sum() / ordinary.sum())
    if np.median(width - jumps) > 1.5 * crossing_step:
        return None
    period = min(PERIODS, key=lambda period: abs(period - width))
    # A discrete angle stops one step short of its period.
    shortfall = max(ordinary[ordinary > 0].min(), 8 * crossing_step / len(jumps))
    if -1e-6 * period <= period - width <= shortfall + 1e-6 * period:
        return period
    raise InputError(
        f"{restriction.name} jumps between the ends of a range {width:.4g} wide, as an angle does: "
        f'give the model periods = {{"{restriction.name}": PERIOD}}'
    )


def recognition_remark(name: str, period: float) -> str:
    """What to tell a user whose model did not declare the period."""
    return (
        f"{name} jumps between the ends of its range, so it was taken for an angle with a period "
        f"of {PERIODS[period]}. Declare that in the model's periods."
    )


def origin_of(seen: tuple[float, float], period: float) -> float:
    """Where the period starts that holds all that was seen; centred if the model never wraps."""
    slack = 1e-6 * period
    for origin in (-period / 2, 0.0, -period / 4, seen[0]):
        if origin - slack <= seen[0] and seen[1] <= origin + period + slack:
            return origin
    return -period / 2


def about_their_centre(restriction: Restriction, q: Array) -> Array:
    """Angles over (time, replica), within half a period of the last ones' circular mean."""
    if not (period := restriction.quantity.period):
        return q
    centre = float(np.angle(np.nansum(np.exp(2j * np.pi * q[-1] / period)))) * period / (2 * np.pi)
    return centre + restriction.displacement(centre, q)
