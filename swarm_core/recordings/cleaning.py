"""Turn what was not measured into gaps, and say so."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.coordinate import Quantity
from swarm_core.errors import InputError
from swarm_core.recordings.angles import PERIODS, find_period
from swarm_core.recordings.codes import find_codes
from swarm_core.recordings.copies import find_copies
from swarm_core.recordings.fills import find_held, find_interpolated
from swarm_core.recordings.glitches import find_glitches, find_spikes
from swarm_core.recordings.recording import Recording
from swarm_core.recordings.trace import Trace

FEWEST_VALUES = 50  # for anything to be called usual
REMARKS = {
    "missing": "Values named as missing were taken for gaps: {count:,} of them.",
    "codes": "The value {value:g} recurs as a code for a missing one would, and was taken for "
    "gaps: {count:,} of them.",
    "glitches": "Values far from all the rest were taken for gaps: {count:,} of them, such as "
    "{value:g}.",
    "spikes": "Single values that leap away and straight back were taken for gaps: {count:,} of "
    "them, such as {value:g}.",
    "interpolated": "Values on exactly straight stretches, as interpolation leaves, were taken for "
    "gaps: {count:,} of them.",
    "held": "Values that repeat the one before, as when a tracker loses its target, were taken for "
    "gaps: {count:,} of them.",
}


@dataclass(frozen=True)
class Cleaned:
    """What `clean` made of a recording.

    Attributes:
        recording: With the new gaps, without copied tracks, and with any period that was found.
        remarks: A sentence for each thing that was done.
        counts: The samples turned into gaps, under "missing", "codes", "glitches", "spikes",
            "interpolated" and "held", and the tracks left out, under "copies".
    """

    recording: Recording
    remarks: list[str]
    counts: dict[str, int]


def clean(recording: Recording, missing: Sequence[float] | float | None = ()) -> Cleaned:
    """Find what was not measured, and recognise angles. The caller's array is never changed.

    Args:
        recording: The tracks as they were read.
        missing: Values that mark a gap, besides those that are found unaided.
    """
    named = _named_values(missing)
    remarks: list[str] = []
    counts = dict.fromkeys([*REMARKS, "copies"], 0)
    if (copies := find_copies(recording)).any():
        counts["copies"] = int(copies.sum())
        remarks.append(
            f"Tracks that are exact copies of another were left out: {copies.sum():,} of "
            f"{len(copies):,}."
        )
        lengths = np.diff(recording.starts)
        values = recording.values.compress(np.repeat(~copies, lengths), axis=1)
        recording = replace(
            recording, values=values, starts=np.append(0, lengths[~copies].cumsum())
        )

    values, quantities = recording.values, []
    for row, quantity in enumerate(recording.quantities):
        cleaner = _Cleaner(recording.values[row], recording.starts, quantity, counts)
        cleaner.run(named)
        if cleaner.copy is not None and len(values) == 1:
            values = cleaner.copy[None]
        elif cleaner.copy is not None:
            values = np.vstack([values[:row], cleaner.copy, values[row + 1 :]])
        quantities.append(replace(quantity, period=cleaner.trace.period))
        remarks += [f"{quantity.name}: " * (len(values) > 1) + text for text in cleaner.remarks]
    return Cleaned(replace(recording, values=values, quantities=tuple(quantities)), remarks, counts)


def _named_values(missing: Sequence[float] | float | None) -> Array:
    try:
        named = np.asarray(() if missing is None else missing, float).ravel()
    except (TypeError, ValueError):
        raise InputError(f"missing must be a number or a list of them, not {missing!r}") from None
    with np.errstate(over="ignore"):  # the data may once have been float32
        return np.union1d(named, named.astype(np.float32))


class _Cleaner:
    """Cleans one quantity. Each search sees the gaps that those before it made."""

    def __init__(
        self, values: Array, starts: Array, quantity: Quantity, counts: dict[str, int]
    ) -> None:
        self.trace = Trace(values, starts, quantity.period)
        self.name, self.counts = quantity.name, counts
        self.copy: Array | None = None  # made at the first new gap
        self.remarks: list[str] = []

    def run(self, named: Array) -> None:
        if len(named):
            self._drop("missing", np.flatnonzero(np.isin(self.trace.values, named)))
        if self._enough():
            for frames in find_codes(self.trace).values():
                self._drop("codes", frames)
        # A rare wrap looks like a glitch, and a glitch hides the range of an angle.
        self._recognise_angle()
        if self._enough() and self._drop("glitches", self._glitches()):
            self._recognise_angle()
        if self._enough():
            self._drop("interpolated", find_interpolated(self.trace))
        if self._enough():
            self._drop("held", find_held(self.trace))
        if self._enough():
            self._drop("spikes", find_spikes(self.trace))

    def _enough(self) -> bool:
        return len(self.trace.sample) >= FEWEST_VALUES

    def _glitches(self) -> Array:
        frames = find_glitches(self.trace)
        if period := self.trace.period:  # a value across the cut is no glitch
            frames = frames[np.abs(self.trace.values[frames] - self.trace.sample[0]) > 2 * period]
        return frames

    def _recognise_angle(self) -> None:
        if self.trace.period or not self._enough():
            return
        if period := find_period(self.trace, self.name):
            self.trace = Trace(self.trace.values, self.trace.starts, period)
            self.remarks.append(
                "The values jump between the ends of their range, so they were taken for an angle "
                f"with a period of {PERIODS[period]}."
            )

    def _drop(self, cause: str, frames: Array) -> bool:
        if not len(frames):
            return False
        if self.copy is None:
            self.copy = self.trace.values.copy()
        self.remarks.append(REMARKS[cause].format(count=len(frames), value=self.copy[frames[0]]))
        self.counts[cause] += len(frames)
        self.copy[frames] = np.nan
        self.trace = Trace(self.copy, self.trace.starts, self.trace.period)
        return True
