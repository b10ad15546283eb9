"""What a column of frame numbers adds to time stamps, and whether it counts frames at all."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.recordings.clock import Clock, Remedies, find_clock, simplest_step

FEW_SLIPS = 8  # so few steps of the stamps that the frames deny are lost frames, not rounding


def joint_clock(
    times: Array, frames: Array, starts: Array, where: Callable[[int], str], remedies: Remedies
) -> Clock:
    """The clock of `times`, or of `frames` if the times are a rounded multiple of those.

    90 frames a second, written to 0.01 s, would otherwise pass for 100 a second with gaps. The
    other parameters are those of `find_clock`.
    """
    try:
        alone = find_clock(times, starts, "time", where, remedies)
    except InputError:
        if timed := _timed_frames(times, frames, starts, remedies):
            return timed
        raise
    if len(alone.gaps) + alone.cuts >= FEW_SLIPS:
        timed = _timed_frames(times, frames, starts, remedies)
        if timed and len(np.setxor1d(timed.gaps, alone.gaps)) + alone.cuts >= FEW_SLIPS:
            return timed
    return alone


def counts_frames(values: Array, tracks: Array) -> bool:
    """Whether `values` count frames, in any order of rows. `tracks` numbers each row's track."""
    present = np.isfinite(values)
    values, tracks = values[present], tracks[present]
    order = np.argsort(tracks, kind="stable")
    within = np.diff(tracks[order]) == 0
    signs = np.sign(np.diff(values[order])[within])
    if not signs.any():
        return not len(signs)
    if abs(signs.sum()) > 0.6 * np.count_nonzero(signs):
        return True
    steps = np.diff(values[np.lexsort((values, tracks))])[within]
    return bool(steps.min() >= 1 and np.mean(steps == steps.min()) > 0.25)


def _timed_frames(times: Array, frames: Array, starts: Array, remedies: Remedies) -> Clock | None:
    if not np.isfinite(frames).all():
        return None
    try:
        clock = find_clock(frames, starts, "frame", str, remedies)
    except InputError:
        return None
    firsts = np.append(0, starts)
    lengths = np.diff(firsts, append=len(times))

    def centred(values: Array) -> Array:
        values = values - np.repeat(values[firsts], lengths)
        result: Array = values - np.repeat(np.add.reduceat(values, firsts) / lengths, lengths)
        return result

    intervals = np.delete(np.diff(times), starts - 1)
    elapsed, counted = centred(times), centred(frames) / clock.step
    step = float(elapsed @ counted / (counted @ counted))
    if not step > 0:
        return None
    # Rounding moves a stamp by half of the least amount by which two can differ.
    off = np.abs(elapsed - step * counted).max()
    if off > 0.75 * intervals[intervals > 0].min() or off > 0.02 * step * np.ptp(counted):
        return None
    error = max(float(off / np.ptp(counted)), 1e-10 * step)
    return replace(clock, role="time", step=simplest_step(step, error), error=error)
