"""What the user asks of the sampling and the bursts."""

import math
from dataclasses import dataclass

Passage = tuple[tuple[float, float], tuple[float, float]]

BURSTS_PER_BIN, LEAST_BURSTS = 4_096, 300_000
LEAST_KEPT, MOST_KEPT, KEPT_BYTES = 32, 512, 32_000_000


@dataclass(frozen=True)
class Effort:
    """Whatever is None is chosen from the survey."""

    range: tuple[float, float] | None = None
    depth: float = 20.0
    bins: int | None = None
    lags: tuple[int, ...] | None = None
    passage: Passage | None = None
    populations: int = 8
    walkers: int | None = None
    steps: int | None = None
    interval: int | None = None
    bursts: int | None = None

    def bursts_per_population(self, bins: int) -> int:
        each_bin = self.bursts or max(BURSTS_PER_BIN, LEAST_BURSTS // (bins + 2))
        return math.ceil(each_bin / self.populations)

    def kept(self, bins: int, state_bytes: int) -> int:
        """States that a population keeps of each bin. More bursts than that use them in turn."""
        affordable = max(KEPT_BYTES // ((bins + 2) * state_bytes), LEAST_KEPT)
        return min(self.bursts_per_population(bins), MOST_KEPT * max(1, 64 // bins), affordable)
