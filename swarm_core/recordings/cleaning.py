"""Turn what was not measured into gaps, and say so."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from swarm_core.recordings.glitches import find_glitches
from swarm_core.recordings.recording import Recording


@dataclass(frozen=True)
class Cleaned:
    """A `recording` fit to count, `remarks` on what was done to it, and `counts` by cause."""

    recording: Recording
    remarks: list[str]
    counts: dict[str, int]


def clean(recording: Recording, missing: Sequence[float] | float | None = ()) -> Cleaned:
    """Make gaps of the `missing` values and the glitches in a `recording`."""
    values = recording.values.copy()
    named = np.isin(values, () if missing is None else missing)
    values[named] = np.nan
    remarks, counts = [], {"missing": int(named.sum()), "glitches": 0}
    for row in values:
        if len(glitches := find_glitches(row, row[np.isfinite(row)])):
            remarks.append(
                f"Values far from all the rest were taken for gaps: {len(glitches):,} of them, "
                f"such as {row[glitches[0]]:g}."
            )
            counts["glitches"] += len(glitches)
            row[glitches] = np.nan
    return Cleaned(replace(recording, values=values), remarks, counts)
