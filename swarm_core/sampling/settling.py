"""Plain runs from the model's own start, to learn the scales of q and whether it settles."""

import math
from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.grid import Lattice
from swarm_core.models.protocol import State, replicas, take
from swarm_core.sampling.restriction import Restriction

REPLICAS = 256
FRAMES = 64
MOST_ABSORBING = 4
CREEPING = 1.9  # about 1.2 with no slow mode, and 5 standard errors above that
SHORTEST, LONGEST = 1_024, 131_072
# How much the squared displacement grows when the lag is made four times as long.
LEVEL, DIFFUSING, RUNNING = 1.1, 2.0, 8.0


@dataclass(frozen=True)
class Settled:
    state: State
    home: tuple[float, float]  # where plain runs stay
    spread: float  # the standard deviation within a well
    memory: float  # steps for which q remembers where in its well it was
    burn_in: int
    lattice: Lattice | None
    creep: float  # q has a mode slower than this many steps; 0 if none was seen


@dataclass(frozen=True)
class Absorbed:
    """Most runs have stopped for good, at these values."""

    values: tuple[float, ...]


@dataclass(frozen=True)
class Unsettled:
    """q runs away, after `escape_steps` on average, or (None) is still spreading."""

    extent: tuple[float, float]
    steps: int
    escape_steps: float | None = None
    escape_steps_stderr: float = 0.0


def settle(
    restriction: Restriction, longest: int, rng: np.random.Generator
) -> Settled | Unsettled | Absorbed:
    """Double the length of the runs until their displacement stops growing with the lag."""
    state = restriction.model.initial(REPLICAS, rng)
    times, frames = [np.zeros(1, dtype=int)], [restriction.value(state)[None]]
    variogram: dict[int, float] = {}
    stride = 1
    while True:
        at = stride * np.arange(1, FRAMES + 1)
        state, q = restriction.trace(state, at, rng)
        times.append(times[-1][-1] + at)
        frames.append(q)
        moved = {lag: _mean_displacement(q, lag) for lag in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)}
        # Medians, so that a few replicas that escape or change wells do not set the scale.
        variogram |= {lag * stride: float(np.median(by)) ** 2 for lag, by in moved.items()}
        near, far = variogram[8 * stride], variogram[32 * stride]
        level = 0 < far <= LEVEL * near and np.isfinite(far)
        if (level and at[-1] >= SHORTEST) or at[-1] >= longest:
            break
        stride *= 2

    time, history = np.concatenate(times), np.concatenate(frames)
    if far == 0:
        stopped = np.unique(q[0, (moved[1] == 0) & (history[0] != q[0])])
        if 0 < len(stopped) <= MOST_ABSORBING:
            return Absorbed(tuple(stopped.tolist()))
        raise InputError(f"{restriction.name} hardly changes in {time[-1]:,} steps of the model")
    if not far < RUNNING * near:
        return _escape(time, history)
    if far > DIFFUSING * near:
        return Unsettled(_bulk(q), int(time[-1]))

    calm = moved[32] <= 5 * np.sqrt(far)
    low, high = _bulk(q[:, calm])
    at_home = (history >= low) & (history <= high)
    arrived = at_home.mean(axis=1) >= 0.8 * at_home[-FRAMES:].mean()
    memory = _memory(variogram, far)
    state = take(state, np.flatnonzero(at_home[-1]))
    # Step by step, since a walk of ±1 shows only every other value at even times.
    state, steps = restriction.trace(state, np.arange(1, FRAMES + 1), rng)
    values = np.concatenate([q[:, calm].ravel(), steps[np.isfinite(steps)]])
    return Settled(
        state=state,
        home=(low, high),
        spread=float(np.sqrt(np.pi * far) / 2),
        memory=memory,
        burn_in=int(max(2 * time[arrived.argmax()], 4 * memory, 100)),
        lattice=Lattice.of(values),
        creep=_creep(restriction, take(state, np.arange(replicas(state))), memory, rng),
    )


def _creep(
    restriction: Restriction, state: State, memory: float, rng: np.random.Generator
) -> float:
    """Look for a mode far slower than `memory`, too faint as yet to lift the displacement.

    Without one, the variance of a time average falls as one over its length.
    """
    steps = min(160 * memory, max(LONGEST / 4, 50 * memory))
    if steps > LONGEST:
        return 0.0
    stride = math.ceil(steps / FRAMES)
    _, q = restriction.trace(state, stride * np.arange(1, FRAMES + 1), rng)

    def scatter(frames: int) -> float:
        changes = np.diff(q.reshape(-1, frames, q.shape[1]).mean(axis=1), axis=0)
        squares = np.sort(changes[np.isfinite(changes)] ** 2)
        return float(frames * squares[: int(0.98 * len(squares))].sum() / max(len(squares), 1))

    return float(2 * stride) if scatter(FRAMES // 2) > CREEPING * scatter(FRAMES // 8) else 0.0


def _mean_displacement(q: Array, lag: int) -> Array:
    moved = np.abs(q[lag:] - q[:-lag]).mean(axis=0)
    return np.where(np.isnan(moved), np.inf, moved)


def _bulk(q: Array) -> tuple[float, float]:
    low, high = np.nanquantile(q, [0.01, 0.99])
    return float(low), float(high)


def _memory(variogram: dict[int, float], plateau: float) -> float:
    """From the lag at which the correlation has fallen for good to a quarter."""
    lags = np.array([0, *sorted(variogram)])
    correlation = 1 - np.array([variogram.get(lag, 0.0) for lag in lags]) / plateau
    last = np.flatnonzero(correlation > 0.25)[-1]
    crossing = np.interp(0.25, correlation[[last + 1, last]], lags[[last + 1, last]])
    return max(float(crossing / np.log(4)), 1.0)


def _escape(time: Array, history: Array) -> Unsettled:
    """Time the first passage beyond the distance from which replicas still come halfway back."""
    start = float(np.nanmedian(history[:FRAMES]))
    distance = np.nan_to_num(np.abs(history - start), nan=np.inf)
    nearest_later = np.minimum.accumulate(distance[::-1])[::-1]
    returned = np.where((nearest_later < distance / 2) & np.isfinite(distance), distance, 0.0)
    reach = float(max(np.quantile(returned.max(axis=0), 0.99), np.quantile(distance[1], 0.99)))
    beyond = distance > reach
    escaped = beyond.any(axis=0)
    lifetime = np.where(escaped, time[beyond.argmax(axis=0)], time[-1])
    mean = float(lifetime.sum() / escaped.sum())
    stderr = float(np.std(lifetime - mean * escaped, ddof=1) * np.sqrt(REPLICAS) / escaped.sum())
    inside = history[~beyond]
    return Unsettled((float(inside.min()), float(inside.max())), int(time[-1]), mean, stderr)
