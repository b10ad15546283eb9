"""Look for a mode far slower than q's memory, too faint as yet to lift its displacement."""

import math

import numpy as np

from swarm_core.models.protocol import take
from swarm_core.sampling.long_runs import long_trace
from swarm_core.sampling.pilot import FRAMES, Pilot
from swarm_core.sampling.planning import Plan
from swarm_core.sampling.restriction import NO_WALLS
from swarm_core.sampling.settling import LONGEST

FEWEST_RUNS = 128
CREEPING = 1.9  # about 1.2 with no slow mode, and 3.5 standard errors above that for so few runs


def creep_steps(plan: Plan) -> int:
    """For how long the pilot's runs are watched; 0 if that would tell nothing."""
    steps = min(160 * plan.memory, max(LONGEST / 4, 50 * plan.memory))
    useful = steps <= LONGEST and plan.walls == NO_WALLS
    return FRAMES * math.ceil(steps / FRAMES) * useful


def find_creep(pilot: Pilot, plan: Plan, rng: np.random.Generator) -> float:
    """The steps that such a mode outlasts, or 0 if none is seen.

    Without one, the variance of a time average falls as one over its length.
    """
    if not (stride := creep_steps(plan) // FRAMES):
        return 0.0
    restriction, (state, frames) = plan.restricted(pilot.restriction), pilot.leg(plan.last_leg)
    low, high = plan.home
    away = np.abs(restriction.displacement((low + high) / 2, frames[-1]))
    at_home = np.flatnonzero(away <= (high - low) / 2 * (1 + 1e-9))
    state = take(state, np.resize(at_home, max(len(at_home), FEWEST_RUNS)))
    _, q = long_trace(restriction, state, stride * np.arange(1, FRAMES + 1), rng)
    if plan.period:
        q = np.exp(2j * np.pi * q / plan.period)
    elif np.isfinite(q).any():
        # Averages of a heavy tail do not narrow either.
        low, high = np.nanquantile(q, [0.05, 0.95])
        q = q.clip(low, high) if low < high else q

    def scatter(frames: int) -> float:
        changes = np.diff(q.reshape(-1, frames, q.shape[1]).mean(axis=1), axis=0)
        squares = np.sort(np.abs(changes[np.isfinite(changes)]) ** 2)
        return float(frames * squares[: int(0.98 * len(squares))].sum() / max(len(squares), 1))

    return float(2 * stride) if scatter(FRAMES // 2) > CREEPING * scatter(FRAMES // 8) else 0.0
