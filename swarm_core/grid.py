"""Equal bins along q, with an open-ended overflow bin on each side."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import kernel
from swarm_core.limits import MOST_BINS, MOST_GROUPS


@dataclass(frozen=True)
class Grid:
    """Bin 0 lies below `low`, bins 1 to `bins` inside, and the last one above `high`."""

    low: float
    high: float
    bins: int

    @classmethod
    def choose(
        cls,
        span: tuple[float, float],
        *,
        exact: bool = False,
        bins: int | None = None,
        lattice: "Lattice | None" = None,
        least: int = 60,
        most: int = MOST_BINS,
    ) -> Self:
        """That many `bins`; or one for each value of a discrete q, up to `most`; or `least` or
        more of a round width. Unless it is `exact`, the span widens to multiples of that width."""
        low, high = span
        if bins:
            return cls(low, high, bins)
        if lattice:
            first = math.ceil((low - lattice.offset) / lattice.spacing - 1e-6)
            last = max(first, math.floor((high - lattice.offset) / lattice.spacing + 1e-6))
            stride = math.ceil((last - first + 1) / most)
            bins = math.ceil((last - first + 1) / stride)
            start = lattice.offset + (first - 0.5) * lattice.spacing
            return cls(start, start + bins * stride * lattice.spacing, bins)
        width = round_width((high - low) / least)
        if exact:
            return cls(low, high, round((high - low) / width))
        first, last = math.floor(low / width + 1e-6), math.ceil(high / width - 1e-6)
        return cls(first * width, last * width, last - first)

    @property
    def size(self) -> int:
        return self.bins + 2

    @property
    def width(self) -> float:
        return (self.high - self.low) / self.bins

    @property
    def edges(self) -> Array:
        return np.linspace(self.low, self.high, self.bins + 1)

    @property
    def centres(self) -> Array:
        # Rounded so that users can select q=0.21 and not q=0.21000000000000008.
        centres = self.low + (np.arange(self.bins) + 0.5) * self.width
        return np.round(centres, 9 - math.floor(math.log10(self.width)))

    @property
    def groups(self) -> Array:
        """The group of each bin. Each overflow bin is a group of its own."""
        inner = np.arange(self.bins) // math.ceil(self.bins / MOST_GROUPS) + 1
        return np.concatenate([[0], inner, [inner[-1] + 1]])

    def locate(self, q: Array) -> Array:
        """The bin of each value, or -1 where it is not finite."""
        flat = np.ascontiguousarray(q, dtype=float).reshape(-1)
        return _locate(flat, float(self.low), self.width, self.bins).reshape(np.shape(q))


@dataclass(frozen=True, order=True)
class Lattice:
    """The values offset + k * spacing that a discrete q takes."""

    spacing: float
    offset: float

    @classmethod
    def of(cls, sample: Array) -> Self | None:
        values = np.unique(sample)
        gaps = np.diff(values)
        gaps = gaps[gaps > 1e-6 * (values[-1] - values[0])]
        if not 0 < len(gaps) < len(sample) / 8:
            return None
        steps = np.round((values - values[0]) / gaps.min())
        spacing = (values[-1] - values[0]) / steps[-1]
        if np.abs(values[0] + steps * spacing - values).max() > 0.02 * spacing:
            return None
        return cls(float(spacing), float(values[0]))


def round_width(most: float) -> float:
    """The largest 1, 2 or 5 times a power of ten that is no more than `most`."""
    power = 10.0 ** math.floor(math.log10(most) + 1e-9)
    return max(digit * power for digit in (1, 2, 5) if digit * power <= most * (1 + 1e-8))


@kernel()
def _locate(q: Array, low: float, width: float, bins: int) -> Array:
    found = np.empty(len(q), np.int32)
    scale = 1.0 / width
    for i in range(len(q)):
        # The nudge puts a discrete value that lies on an edge always on the same side of it.
        place = (q[i] - low) * scale + (1.0 + 1e-9)
        if bins + 1.0 <= place <= bins + 1.0 + 2e-9:
            place = bins
        place = min(max(place, 0.0), bins + 1.0)
        found[i] = np.int32(place) if np.isfinite(q[i]) else -1
    return found
