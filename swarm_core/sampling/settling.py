"""Plain runs from the model's own start, to learn the scales of q and whether it settles."""

from dataclasses import asdict, dataclass, replace
from itertools import count

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.levels import find_levels
from swarm_core.errors import InputError
from swarm_core.models.protocol import State, take
from swarm_core.sampling.angles import about_their_centre
from swarm_core.sampling.escape import TRIAL_WALKERS, Findings, overflow_remark, recede, time_escape
from swarm_core.sampling.long_runs import long_trace
from swarm_core.sampling.pilot import FRAMES, Pilot
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.transients import LEAST_DEPARTURES, Transient, follow_strays
from swarm_core.sampling.wells import narrowest_well

LEAST_SURVIVING = 1 / 8
LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)  # in frames
MOST_ABSORBING = 4
SHORTEST, LONGEST = 1_024, 131_072
FEWEST_LEGS = (SHORTEST // FRAMES).bit_length()
# How much the squared displacement grows when the lag is made four times as long.
LEVEL, DIFFUSING, RUNNING = 1.1, 2.0, 8.0


@dataclass(frozen=True)
class Settled:
    """An angle's values are those within half a period of where most runs are."""

    state: State
    home: tuple[float, float]  # where plain runs stay
    spread: float  # the standard deviation within a well, or over wells that mix quickly
    finest: float  # the same, or that of a far narrower well among those
    patience: int  # steps in which q's slow motion shows through any fast part
    memory: float  # steps for which q remembers where in its well it was
    burn_in: int
    steps: int  # of each plain run
    last_leg: int
    levels: Array | None  # those seen so far, if q is discrete
    transient: Transient | None
    overflowed: bool


@dataclass(frozen=True)
class Absorbed:
    """Most runs have stopped for good, at these values."""

    values: tuple[float, ...]


@dataclass(frozen=True)
class Unsettled(Findings):
    """q is lost before it settles or, with no `escape_steps`, is still spreading after `steps`."""

    extent: tuple[float, float]
    steps: int


def settle(
    restriction: Restriction, pilot: Pilot, longest: int, rng: np.random.Generator
) -> Settled | Unsettled | Absorbed:
    """Double the length of the runs until their displacement stops growing with the lag."""
    time, history = np.zeros(1, dtype=int), restriction.until_lost(pilot.leg(-1)[1])
    moved: dict[int, Array] = {}  # each replica's mean distance after so many steps
    for number in count():
        stride = 2**number
        at = stride * np.arange(1, FRAMES + 1)
        state, q = pilot.leg(number)
        q = restriction.until_lost(q)
        q[:, np.isnan(history[-1]) & (time[-1] > 0)] = np.nan
        time, history = np.append(time, time[-1] + at), np.vstack([history, q])
        alive = np.isfinite(q[-1])
        if alive.mean() < LEAST_SURVIVING:
            return _escape(restriction, state, int(time[-1]), history, False, rng)
        for lag in LAGS:
            moved[lag * stride] = np.abs(restriction.displacement(q[:-lag], q[lag:])).mean(axis=0)
        # Medians, so that a few replicas that escape or change wells do not set the scale.
        near, far = (float(np.median(moved[lag * stride][alive])) ** 2 for lag in (8, 32))
        if far == 0 and at[-1] >= 4 * SHORTEST and (stopped := _never_left(history)):
            return Absorbed(stopped)
        running = far >= RUNNING * near > 0 and not restriction.quantity.period
        if running and at[-1] == 8 * SHORTEST:
            # A few replicas can show at far less cost that it never stops.
            few = take(state, np.flatnonzero(alive)[:TRIAL_WALKERS])
            if recede(restriction, few, float(np.nanmedian(history[1])), 0, at[-1], rng):
                break
        if (0 < far <= LEVEL * near and at[-1] >= SHORTEST) or at[-1] >= longest:
            break

    if far == 0:
        raise InputError(f"{restriction.name} hardly changes in {time[-1]:,} steps of the model")
    history = about_their_centre(restriction, history)
    if running:
        return _escape(restriction, state, int(time[-1]), history, True, rng)
    if far > DIFFUSING * near:
        return Unsettled(_bulk(history[-FRAMES:]), int(time[-1]))
    return _settled(restriction, state, time, history, moved, rng)


def _settled(
    restriction: Restriction,
    state: State,
    time: Array,
    history: Array,
    moved: dict[int, Array],
    rng: np.random.Generator,
) -> Settled:
    overflowed = bool(restriction.overflowed(state).any())
    recent, alive = history[-FRAMES:], np.isfinite(history[-1])
    reach = moved[max(moved)]
    # Where runs divide between a narrow state and a far wider one, the narrow one sets the scales.
    narrow, usual = np.quantile(reach[alive & (reach > 0)], [0.1, 0.5])
    typical = (reach > 0) & (reach <= 5 * narrow) if 10 * narrow < usual else alive
    variogram = {lag: float(np.median(by[typical])) ** 2 for lag, by in moved.items()}
    plateau = variogram[max(moved)]
    memory = _memory(variogram, plateau)
    calm = reach <= 5 * np.sqrt(plateau)
    home = _bulk(recent[:, calm])

    strays = alive & (_within(recent, home).mean(axis=0) < 0.1)
    transient = None
    if strays.sum() >= LEAST_DEPARTURES and not restriction.quantity.period:
        stride = int(time[-1] - time[-2])
        transient = follow_strays(restriction, state, recent, strays, home, stride, rng)
        if not transient:
            home = _bulk(recent[:, calm | strays])

    at_home = _within(history, home)
    arrived = at_home.mean(axis=1) >= 0.8 * at_home[-FRAMES:].mean()
    state = take(state, np.flatnonzero(at_home[-1]))
    # Step by step, since a walk of ±1 shows only every other value at even times.
    state, steps = long_trace(restriction, state, np.arange(1, FRAMES + 1), rng)
    values = np.vstack([recent[:, at_home[-1]], steps])
    # A continuous q that seldom moves repeats its values too, but only within one replica.
    levels = find_levels(values[1:][np.diff(values, axis=0) != 0])
    spread = float(np.sqrt(np.pi * plateau) / 2)
    return Settled(
        state=state,
        home=home,
        spread=spread,
        finest=spread if levels is not None else min(spread, _finest(recent[:, calm], home)),
        patience=_patience(variogram, plateau, memory),
        memory=memory,
        burn_in=int(max(2 * time[arrived.argmax()], 4 * memory, 100)),
        steps=int(time[-1]),
        last_leg=(len(time) - 1) // FRAMES - 1,
        levels=levels,
        transient=transient,
        overflowed=overflowed,
    )


def _finest(q: Array, home: tuple[float, float]) -> float:
    counts, edges = np.histogram(q[np.isfinite(q)], 48, home)
    energy = -np.log(counts + 1)
    # The histogram lacks the tails, and one well alone must not seem narrower for that.
    return 1.5 * narrowest_well(edges[1:], np.diff(edges), energy, depth=2)


def _patience(variogram: dict[int, float], plateau: float, memory: float) -> int:
    """A fast part shows as displacement that remains when extrapolated to a lag of zero."""
    short = [lag for lag in variogram if lag <= memory / 8 and 2 * lag in variogram]
    fast = max((2 * variogram[lag] - variogram[2 * lag] for lag in short), default=0) / plateau
    return int(memory * np.clip(fast / 2, 0, 1 / 6)) | 1


def _never_left(history: Array) -> tuple[float, ...]:
    """The few values at which runs have come to rest, if no run has ever moved on from them."""
    resting = (history[-FRAMES:] == history[-1]).all(axis=0) & (history[0] != history[-1])
    values = np.unique(history[-1, resting])
    departed = history[1:-1][np.abs(np.diff(history[1:], axis=0)) > 0]
    return tuple(np.setdiff1d(values, departed).tolist()) if len(values) <= MOST_ABSORBING else ()


def _within(q: Array, span: tuple[float, float]) -> Array:
    return (q >= span[0]) & (q <= span[1])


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


def _escape(
    restriction: Restriction,
    state: State,
    steps: int,
    history: Array,
    running: bool,
    rng: np.random.Generator,
) -> Unsettled:
    """Time the escape. A runaway is lost a little beyond where replicas still come halfway back."""
    if np.isnan(history).all():
        raise InputError(f"{restriction.name} is lost from the start: it is NaN or cannot change")
    overflowed = bool(restriction.overflowed(state).any())
    if running or overflowed:
        early = history[: 2 if overflowed else FRAMES]
        start = float(np.nanmedian(early))
        distance = np.nan_to_num(np.abs(history - start), nan=np.inf, posinf=np.inf)
        nearest_later = np.minimum.accumulate(distance[::-1])[::-1]
        returned = np.where((nearest_later < distance / 2) & np.isfinite(distance), distance, 0.0)
        first = np.nanquantile(np.abs(history[:2] - start), 0.99)
        reach = 1.25 * float(max(np.quantile(returned.max(axis=0), 0.99), first))
        restriction = replace(restriction, walls=(start - reach, start + reach))
    inside = np.append(history[~restriction.lost(history)], restriction.absorbing)
    extent = float(inside.min()), float(inside.max())
    found = time_escape(restriction, sum(extent) / 2, 4 * steps, history.shape[1], rng)
    if overflowed:
        found = replace(found, remarks=(*found.remarks, overflow_remark(restriction.name)))
    return Unsettled(extent, steps, **asdict(found))
