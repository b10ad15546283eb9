"""Find the regular grid that time stamps or frame numbers lie on, and put values on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.recordings.names import Role

JITTER = 0.25  # of a step: how far an interval may be from a whole number of steps
STRAYS = 0.01  # share of intervals that may be further off; the track is cut at each
PAUSE = 10  # steps: a longer interval need not be a whole number of them
LONGEST_GAP = 1000  # steps: a longer one cuts the track instead of being filled with NaN


@dataclass(frozen=True)
class Remedies:
    """What to advise, in the words of the command line or of Python."""

    repeated: str
    irregular: str
    unpaired: str
    interleaved: str


@dataclass(frozen=True)
class Clock:
    """Where each row lies on a regular grid."""

    role: Role  # whether the step is a time, or counts frames or the rows of a former table
    step: float
    error: float  # what rounding and jitter leave open about the step
    starts: Array  # the rows that begin a track, other than row 0
    gaps: Array  # the rows that follow a gap
    missing: Array  # the length of each gap
    cuts: int  # how many of the starts are cuts within a track

    def place(self, values: Array) -> list[Array]:
        """The tracks in `values`, which has one value a row, with NaN at their gaps."""
        if len(self.gaps):
            values = np.insert(values, np.repeat(self.gaps, self.missing), np.nan)
        inserted = np.concatenate([[0], np.cumsum(self.missing)])
        return np.split(values, self.starts + inserted[np.searchsorted(self.gaps, self.starts)])


def find_clock(
    times: Array, starts: Array, role: Role, where: Callable[[int], str], remedies: Remedies
) -> Clock:
    """The grid of finite `times`, which must rise within each track.

    `starts` are the rows that begin a track, other than row 0, and `role` says what `times` are.
    A refusal names its row by `where`, and ends with one of the `remedies`.
    """
    frames = role != "time"

    def refuse(interval: int, problem: str) -> InputError:
        before, after = times[interval : interval + 2]
        what = f"the {role}" if frames else "time"
        return InputError(
            f"{where(interval + 1)}: {what} goes from {before:.15g} to {after:.15g}, {problem}"
        )

    intervals = np.diff(times)
    intervals[starts - 1] = np.nan
    for i in np.flatnonzero(intervals <= 0)[:1]:
        raise refuse(int(i), f"so it repeats or restarts; {remedies.repeated}")
    if len(intervals) == len(starts):
        raise InputError(f"no track has two samples; {remedies.unpaired}")

    if frames:
        for i in np.flatnonzero(intervals > np.floor(intervals))[:1]:
            raise refuse(int(i), "not by whole frames; if it is a time, name it 'time'")
        step = _stride(intervals)
    else:
        step = _usual_step(intervals)

    # From here on, only the few intervals that are not one step are looked at singly.
    single = (intervals >= (1 - JITTER) * step) & (intervals <= (1 + JITTER) * step)
    odd = np.flatnonzero(~single & ~np.isnan(intervals))
    lengths = intervals[odd] / step
    steps = np.rint(lengths)
    stray = (np.abs(lengths - steps) > JITTER) | (steps == 0)
    short = lengths < PAUSE
    if (stray & short).sum() > STRAYS * (single.sum() + short.sum()):
        problem = f"which is irregular for steps of about {step:.4g}; {remedies.irregular}"
        raise refuse(int(odd[stray & short][0]), problem)

    if role == "index" and len(odd):
        # Rows lost at random leave single steps the commonest. Other tracks' rows do not.
        commonest, count = np.unique(steps, return_counts=True)
        if count.max() > 2 * single.sum() + 10:
            problem = f"like the rows of a table that held other tracks too; {remedies.interleaved}"
            raise refuse(int(odd[steps == commonest[count.argmax()]][0]), problem)

    error = 0.0
    if not frames:
        if _may_be_coarsely_rounded(step, single, odd[steps == 2]):
            problem = "and such steps recur: the stamps may be rounded too coarsely"
            raise refuse(int(odd[0]), f"{problem}; {remedies.irregular}")
        if (change := _change_of_rate(intervals, single, starts, step)) is not None:
            raise refuse(change, f"but steps average {step:.4g}; analyse each rate on its own")
        counts = ~stray & short
        step, error = _refine(intervals, single, intervals[odd[counts]], steps[counts], step)

    cut = stray | (steps > LONGEST_GAP)
    if steps[~cut].sum() > PAUSE * len(times) + 1_000_000:  # mostly gaps: keep memory in bounds
        cut |= ~short
    all_starts = np.union1d(starts, odd[cut] + 1)
    missing = steps[~cut].astype(np.intp) - 1
    return Clock(role, step, error, all_starts, odd[~cut] + 1, missing, int(cut.sum()))


def _stride(intervals: Array) -> float:
    """Every how many frames a sample was kept."""
    if np.nanmin(intervals) == 1:
        return 1.0
    return float(max(1, np.gcd.reduce(intervals[intervals < 2**53].astype(np.int64))))


def _usual_step(intervals: Array) -> float:
    """The mean of the shortest common intervals: longer ones span gaps."""
    sample = intervals[~np.isnan(intervals)]
    if len(sample) > 100_000:
        sample = np.random.default_rng(0).choice(sample, 100_000)
    step = np.quantile(sample, 0.1, method="lower")
    for _ in range(2):
        step = sample[(sample > 0.6 * step) & (sample < 1.45 * step)].mean()
    # With the short gaps counted in, rounding errors cancel.
    sample = sample[(sample > 0.6 * step) & (sample < 5.5 * step)]
    return float(sample.sum() / np.rint(sample / step).sum())


def _may_be_coarsely_rounded(step: float, single: Array, doubles: Array) -> bool:
    """60 frames a second, written to 0.01 s, look like 100 a second with gaps.

    Unlike real gaps, the rarer of the single and double steps then never comes twice running,
    and comes round as regularly as a leap year.
    """
    if step > 0.5 or abs(np.log10(step) - np.rint(np.log10(step))) > 1e-3:
        return False
    rarer = doubles if len(doubles) < single.sum() else np.flatnonzero(single)
    share = len(rarer) / len(single)
    spacings = np.diff(rarer)
    if len(spacings) >= 20 and share > 0.01:
        usual = np.median(spacings)
        if usual > 4 and np.mean(np.abs(spacings - usual) <= 1) > 0.7:
            return True
    by_chance = share * len(rarer)
    return bool(share > 0.15 and by_chance > 10 and (spacings == 1).sum() < 0.1 * by_chance)


def _change_of_rate(intervals: Array, single: Array, starts: Array, step: float) -> int | None:
    """An interval in a stretch that keeps another pace. Jitter and rounding average out."""
    edges = np.union1d(np.arange(0, len(intervals), 256), starts[starts < len(intervals)])
    edges = np.append(edges, len(intervals))
    counts = np.diff(np.searchsorted(np.flatnonzero(single), edges))
    drift = np.add.reduceat(np.where(single, intervals, 0), edges[:-1]) / step - counts
    off = np.flatnonzero(np.abs(drift) > 0.02 * counts + JITTER * np.sqrt(counts))
    if not len(off):
        return None
    edge = edges[off[np.argmax(np.abs(drift[off]))]]
    return int(edge + np.argmax(single[edge:]))


def _refine(
    intervals: Array, single: Array, spans: Array, steps: Array, step: float
) -> tuple[float, float]:
    """The step from all intervals: the simplest value, or rate, that its error allows."""
    total = single.sum() + steps.sum()
    step = float((intervals.sum(where=single) + spans.sum()) / total)
    spread = intervals.max(where=single, initial=step) - intervals.min(where=single, initial=step)
    runs = 1 + len(intervals) - single.sum() - len(spans)  # errors cancel within a run
    error = float(max(spread * np.sqrt(runs) / total, 1e-10 * step))
    return simplest_step(step, error), error


def simplest_step(step: float, error: float) -> float:
    """The value or rate with the fewest digits that is within `error` of `step`."""
    for digits in range(1, 12):
        for simple in (float(f"{step:.{digits}g}"), 1 / float(f"{1 / step:.{digits}g}")):
            if abs(simple - step) <= error:
                return simple
    return step
