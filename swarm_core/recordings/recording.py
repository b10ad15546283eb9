"""Measured tracks on one clock, from files and from Python objects alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.coordinate import Quantity
from swarm_core.limits import check_samples


@dataclass(frozen=True, eq=False)
class Recording:
    """Tracks of one or more quantities, sampled every `dt`.

    Attributes:
        values: Contiguous float64 over (quantity, frame), with the tracks end to end and NaN at
            every gap. It may be the caller's own array, so it is never written to.
        starts: The frame at which each track begins, and lastly the number of frames.
        quantities: What each row of `values` is.
        dt: The time between samples.
        time_units: "frames" if nothing tells the time, and "time" if nothing tells its units.
        notes: How the input was understood.
    """

    values: Array
    starts: Array
    quantities: tuple[Quantity, ...]
    dt: float
    time_units: str
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        tracks: Sequence[Array],
        quantities: tuple[Quantity, ...],
        dt: float,
        time_units: str,
        notes: Sequence[str] = (),
    ) -> Self:
        """Join `tracks`, each over (quantity, frame) or, for one quantity, over frames.

        Infinities become gaps, and tracks with no values are left out. A lone track is not copied.
        The other parameters are the attributes.
        """
        lengths = np.array([track.shape[-1] for track in tracks], np.int64)
        check_samples(int(lengths.sum()))
        joined = tracks[0] if len(tracks) == 1 else np.concatenate(tracks, axis=-1)
        values = np.ascontiguousarray(np.atleast_2d(joined), dtype=np.float64)
        lengths = lengths[lengths > 0]
        if not (finite := np.isfinite(values)).all():
            if np.isinf(values).any():
                values = np.where(finite, values, np.nan)
            held = np.logical_or.reduceat(finite.any(axis=0), lengths.cumsum() - lengths)
            if not held.all():
                values, lengths = values.compress(held.repeat(lengths), axis=1), lengths[held]
        return cls(values, np.append(0, lengths.cumsum()), quantities, dt, time_units, list(notes))

    @property
    def tracks(self) -> list[Array]:
        """A view of each track of the first quantity."""
        return np.split(self.values[0], self.starts[1:-1])

    @property
    def name(self) -> str:
        """The name of the first quantity."""
        return self.quantities[0].name

    @property
    def units(self) -> str:
        """The units of the first quantity, or "" if they are unknown."""
        return "" if self.quantities[0].units == "1" else self.quantities[0].units
