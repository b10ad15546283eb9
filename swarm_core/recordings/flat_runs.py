"""Runs of frames whose first or second differences vanish, and the chance of each."""

import math

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import inlined, kernel
from swarm_core.recordings.codes import recurring_values
from swarm_core.recordings.trace import Trace, ordered, quantile

FLANK = 4  # differences on each side of a run, which tell how rough the series is there
REACH = 64  # frames within which they are sought
# The density of differences at zero, times their geometric mean: 0.21 if normal, 0.32 if Cauchy.
DENSITY = 0.35
LIKELY = 0.17  # a chance at which the series is too smooth for a flat difference to tell anything
_BLOCK = 128


def flat_runs(trace: Trace, order: int, tolerance: float) -> tuple[Array, Array, Array]:
    """The first and last frame of each run, and how many as flat are expected by chance.

    A run's differences of this `order`, 1 or 2, are all within `tolerance` of zero. Its chance
    comes from how rough the series is on either side of it.
    """
    atom = _commonest_atom(trace)
    change = np.where(trace.sample == atom, np.nan, trace.after - trace.sample)
    sizes = ordered(trace.size(change if order == 1 else change - trace.sample + trace.before))
    rough = sizes[sizes > tolerance]
    if len(rough) < 50:
        return np.arange(0), np.arange(0), np.zeros(0)
    # A vanishing difference may be any within this width; the smallest others reveal a lattice.
    width = max(2 * tolerance, trace.resolution, rough[2])
    typical = quantile(rough, 0.5)
    usual = DENSITY * width / typical
    if usual > LIKELY:
        return np.arange(0), np.arange(0), np.zeros(0)
    # For speed, runs that are common by chance are passed over unless there are too many of them.
    too_many = len(sizes) - len(rough) > 2 * usual * len(sizes)
    shortest = math.ceil(math.log(0.03 if too_many else 0.001) / math.log(usual))

    search = (order, tolerance, shortest, float(trace.period or 0), atom)
    room, count = 0, 50_000
    while count > room:
        room = count
        runs, flanks = np.empty((room, 2), np.int64), np.empty((room, 2, FLANK))
        count = _scan(trace.values, trace.starts, *search, runs, flanks)
    (first, last), flanks = runs[:count].T, flanks[:count]
    grain = np.maximum(width, _local_spacing(flanks.reshape(count, 2 * FLANK), tolerance))
    chance = DENSITY * grain / _roughness(flanks, typical)
    # On any lattice, a step is as likely to be undone as to be repeated or to vanish.
    undone = (trace.before == trace.after) & (trace.before != trace.sample)
    chance = np.maximum(chance, undone.sum() / len(sizes))
    expected = len(trace.values) * np.minimum(chance, 1) ** (last - first + 1 - order)
    return first, last, np.where(chance < LIKELY, expected, np.inf)


def _commonest_atom(trace: Trace) -> float:
    """A value such as a clipped series rests at again and again, or NaN. Its runs are ignored."""
    atom = np.append(recurring_values(trace), np.nan)[0]
    arrivals = np.count_nonzero((trace.sample == atom) & (trace.before != atom))
    return float(atom) if arrivals > 2 else math.nan


def _roughness(flanks: Array, typical: float) -> Array:
    """The geometric mean of the differences on each run's smoother side."""
    present = ~np.isnan(flanks)
    with np.errstate(invalid="ignore"):
        means = np.exp(np.log(np.where(present, flanks, 1)).sum(axis=2) / present.sum(axis=2))
    smoother = np.fmin(means[:, 0], means[:, 1])
    return np.where(np.isnan(smoother), typical, smoother)


def _local_spacing(flanks: Array, tolerance: float) -> Array:
    """The lattice that each run's `flanks` lie on, or 0. One track may be coarser than the rest."""
    found, least = np.zeros(len(flanks)), np.fmin.reduce(flanks, axis=1)
    enough = (~np.isnan(flanks)).sum(axis=1) >= FLANK
    for parts in (3, 2, 1):
        spacing = least[:, None] / parts
        off = np.abs(flanks - spacing * np.rint(flanks / spacing)) > 1e-6 * spacing + tolerance
        on_lattice = enough & (spacing[:, 0] > 8 * tolerance) & ~off.any(axis=1)
        found = np.where(on_lattice, spacing[:, 0], found)
    return found


@inlined
def _difference(values: Array, frame: int, order: int, period: float) -> float:
    """The size of the difference that begins at `frame`."""
    change = values[frame + 1] - values[frame]
    if order == 2:
        change = values[frame + 2] - values[frame + 1] - change
    if period:
        change -= period * np.rint(change / period)
    return abs(change)  # type: ignore[no-any-return]


@kernel()
def _scan(
    values: Array,
    starts: Array,
    order: int,
    tolerance: float,
    shortest: int,
    period: float,
    atom: float,
    runs: Array,
    flanks: Array,
) -> int:
    """Count the runs, and fill in their first and last frames and the differences beside them."""
    count = 0
    for track in range(len(starts) - 1):
        own = values[starts[track] : starts[track + 1]]
        size, done = len(own) - order, 0
        for block in range(0, size, _BLOCK):
            part, held, flat = own[block:], min(_BLOCK, size - block), 0
            for k in range(held):  # vectorised, and all that most blocks need
                flat += _difference(part, k, order, period) <= tolerance
            if flat == 0:
                continue
            # A run that is long enough cannot slip between the frames that are looked at.
            for frame in range(block, block + held, shortest):
                if frame < done or own[frame] == atom:
                    continue
                if not _difference(own, frame, order, period) <= tolerance:
                    continue
                first, done = frame, frame + 1
                while first > 0 and _difference(own, first - 1, order, period) <= tolerance:
                    first -= 1
                while done < size and _difference(own, done, order, period) <= tolerance:
                    done += 1
                if done - first < shortest:
                    continue
                if count < len(runs):
                    runs[count, 0] = starts[track] + first
                    runs[count, 1] = starts[track] + done - 1 + order
                    for side in range(2):
                        taken = 0
                        for away in range(min(REACH, size - done if side else first)):
                            at = done + away if side else first - 1 - away
                            flanks[count, side, taken] = _difference(own, at, order, period)
                            taken += flanks[count, side, taken] > tolerance
                            if taken == FLANK:
                                break
                        for k in range(taken, FLANK):
                            flanks[count, side, k] = np.nan
                count += 1
    return count
