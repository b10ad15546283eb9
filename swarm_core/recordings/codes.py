"""Values that stand for "missing", such as 0 or -9999, told from those that were measured.

A code recurs exactly, and the series leaps to it from wherever it happens to be. A level of rounded
data or a bound that it is clipped at recurs too, but is reached from nearby.
"""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.recordings.trace import Trace, frames_in, ordered, quantile, runs_in

MOST_SUSPECTS = 8
MANY_LEVELS = 10  # equally likely ones, for data to count as continuous
RANK_SPREAD = 12**-0.5  # the standard deviation of a rank between 0 and 1


def recurring_values(trace: Trace) -> Array:
    """The values that occur far more often than those next to them, the commonest first."""
    levels, counts = trace.levels
    if counts.max() < 5:
        return levels[:0]
    spacing = np.diff(levels)
    rising = np.repeat(levels, counts)
    adjacent = spacing <= max(quantile(rising, 0.75) - quantile(rising, 0.25), trace.resolution) * 2
    usual = np.maximum(np.append(counts[1:] * adjacent, 0), np.append(0, counts[:-1] * adjacent))
    stands_out = counts >= 5 + 2 * usual + 3 * np.sqrt(usual)
    if len(levels) > 2:  # a code that fills half the data widens its quartiles
        stands_out[0] |= counts[0] >= 5 and spacing[0] > levels[-1] - levels[1]
        stands_out[-1] |= counts[-1] >= 5 and spacing[-1] > levels[-2] - levels[0]
    found = np.flatnonzero(stands_out)
    values: Array = levels[found[np.argsort(-counts[found])]]
    return values


def find_codes(trace: Trace) -> dict[float, Array]:
    """The frames of each value that stands for a missing one."""
    suspects = recurring_values(trace)
    if not len(suspects):
        return {}
    levels, counts = trace.levels
    rest = counts[~np.isin(levels, suspects)]
    continuous = rest.sum() ** 2 > MANY_LEVELS * (rest**2).sum() and rest.sum() >= 50
    found: dict[float, Array] = {}
    for value in sorted(
        suspects[:MOST_SUSPECTS].tolist(), key=lambda v: -abs(v - np.median(levels))
    ):
        if continuous:
            is_code = _is_code(trace, value, suspects)
        else:
            is_code = _is_code_among_levels(trace, value, np.array([value, *found]))
        if is_code:
            found[value] = _coded_frames(trace, value, suspects)
    return found


def _is_code(trace: Trace, value: float, suspects: Array) -> bool:
    """Judge by how far from `value` its neighbours in time are, as ranks among all the data."""
    sample = _without(trace.sample, suspects)
    others = ordered(sample)
    gap = np.abs(others - value).min()
    if gap > 3 * (quantile(others, 0.98) - quantile(others, 0.02)):
        return True
    distance = trace.size(sample - value)
    distances = ordered(distance)

    def ranks(neighbours: Array) -> Array:
        own = ordered(trace.size(_without(neighbours, suspects) - value))
        places = np.searchsorted(distances, own) + np.searchsorted(distances, own, "right")
        shares: Array = (places + 1) / (2 * len(distances) + 2)
        return shares

    neighbours = _neighbours(trace, value)
    sides = [side for side in map(ranks, neighbours) if len(side)]
    repeats = np.sort(np.unique(ordered(np.concatenate(neighbours)), return_counts=True)[1])
    if repeats[-2:].sum() > 2 + repeats.sum() / 2:
        return False  # reached from the levels on either side, in a track with its own rounding
    if sum(map(len, sides)) < sum(np.isfinite(side).sum() for side in neighbours) / 3:
        return False  # mostly among other recurring values: the levels of one rounded track
    nearby = quantile(distances, max(0.05, 20 / len(distances)))
    near = distance <= nearby
    honest = ranks(np.append(trace.before[near], trace.after[near]))
    steps = ordered(trace.size(_without(trace.after, suspects) - sample))
    if not (sides and len(honest) and len(steps)):
        return False

    leaps = [ordered(trace.size(_without(side, suspects) - value)) for side in neighbours]
    amid = others[0] < value < others[-1]
    if amid and _is_a_level(trace, value):  # true visits would hide the code in any average
        long = [np.count_nonzero(side > quantile(steps, 0.995)) for side in leaps]
        return all(n >= 8 + 0.05 * len(side) for n, side in zip(long, leaps, strict=True))

    # Ranks average a half for a code, and no more than those of the nearest values otherwise.
    halfway = (honest.mean() + 0.5) / 2
    for side in sides:
        if side.mean() < halfway and (-np.log(side).mean() - 1) * np.sqrt(len(side)) > 3:
            return False
    pooled = np.concatenate(sides)
    error = RANK_SPREAD * np.sqrt(1 / len(pooled) + 1 / len(honest))
    from_anywhere = min(side.mean() for side in sides) > halfway
    if from_anywhere and pooled.mean() - honest.mean() > 4.5 * error:
        return True
    # A few long runs: each leap must speak for itself.
    if all(quantile(side, 0.5) > 2 * quantile(steps, 0.999) for side in leaps if len(side)):
        return True
    # Frames too far apart to show a leap: no bound or dead band explains a value amid the rest.
    crowded = amid and gap < 0.1 * nearby
    stays = np.mean(trace.after[trace.sample == value] == value) > 0.75
    if not crowded or np.isnan(neighbours[0]).all():  # or it is only where every track starts
        return False
    return bool(
        (from_anywhere or stays or honest.mean() > 0.4) and len(pooled) >= (6 if stays else 20)
    )


def _is_code_among_levels(trace: Trace, value: float, excluded: Array) -> bool:
    """A state of a chain may lie anywhere, so a code must be far off, or interrupt the chain."""
    others = ordered(_without(trace.sample, excluded))
    levels = np.unique(others)
    if len(levels) < 2:
        return False
    width = max(quantile(others, 0.9) - quantile(others, 0.1), np.diff(levels).min())
    gap = np.abs(levels - value).min()
    if gap <= 1.5 * width:
        return False
    if gap > 20 * width:
        return True
    first, last = runs_in(np.flatnonzero(trace.values == value), trace.starts)
    before, after = trace.beside(first, -1), trace.beside(last, 1)
    across, unrelated = np.abs(after - before), np.abs(np.roll(after, len(after) // 2) - before)
    resumed, moved = np.sum(across < unrelated), np.sum(across > unrelated)
    return bool(resumed - moved > 4 * np.sqrt(resumed + moved))


def _neighbours(trace: Trace, value: float) -> list[Array]:
    """The values from which the series goes to `value`, and those that it leaves it for."""
    there = trace.sample == value
    sides = [side[there & (side != value)] for side in (trace.before, trace.after)]
    if min(np.isfinite(side).sum() for side in sides) >= 100:
        return sides
    first, last = runs_in(np.flatnonzero(trace.values == value), trace.starts)
    return [trace.beside(first, -1), trace.beside(last, 1)]


def _coded_frames(trace: Trace, value: float, suspects: Array) -> Array:
    """Where the code is also a level of rounded data, visits to that level are kept."""
    frames = np.flatnonzero(trace.values == value)
    steps = ordered(trace.size(_without(trace.after, suspects) - _without(trace.sample, suspects)))
    if not _is_a_level(trace, value) or not len(steps):
        return frames
    first, last = runs_in(frames, trace.starts)
    leap = np.fmax(*(trace.size(trace.beside(*end) - value) for end in ((first, -1), (last, 1))))
    coded = ~(leap <= quantile(steps, 0.995)) | (np.mean(steps == 0) ** (last - first) < 1e-3)
    return frames_in(first[coded], last[coded] + 1)


def _is_a_level(trace: Trace, value: float) -> bool:
    """Whether the data is rounded so coarsely that it would often take `value` anyway."""
    levels, counts = trace.levels
    adjacent = (np.abs(levels - value) < 1.5 * trace.resolution) & (levels != value)
    return bool(counts[adjacent].sum() > 0.02 * (len(trace.sample) - counts[levels == value].sum()))


def _without(values: Array, excluded: Array) -> Array:
    return np.where(np.isin(values, excluded), np.nan, values)
