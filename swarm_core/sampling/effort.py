"""What the user asks of the sampling and the bursts."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from swarm_core.arguments import (
    Passage,
    check_lags,
    check_passage,
    check_range,
    number,
    whole_number,
)
from swarm_core.errors import InputError
from swarm_core.limits import LEAST_POPULATIONS, MOST_BINS, MOST_POPULATIONS

__all__ = ["SETTINGS", "Effort", "Passage"]

BURSTS_PER_BIN, LEAST_BURSTS = 4_096, 300_000
LEAST_KEPT, MOST_KEPT, KEPT_BYTES = 32, 512, 32_000_000

# The check of each setting, for configs and for `analyse` alike.
SETTINGS: dict[str, Callable[[Any], Any]] = {
    "range": check_range,
    "depth": partial(number, "depth", low=2, high=100),
    "bins": partial(whole_number, "bins", low=2, high=MOST_BINS),
    "lags": check_lags,
    "passage": check_passage,
    "populations": partial(
        whole_number, "populations", low=LEAST_POPULATIONS, high=MOST_POPULATIONS
    ),
    "walkers": partial(whole_number, "walkers", low=64, high=10**7),
    "steps": partial(whole_number, "steps", low=1, high=10**10),
    "interval": partial(whole_number, "interval", low=1, high=10**5),
    "bursts": partial(whole_number, "bursts", low=16, high=10**8),
}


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

    @classmethod
    def checked(cls, settings: Mapping[str, Any]) -> Self:
        for name in settings.keys() - SETTINGS.keys():
            raise InputError(f"unknown setting {name!r}; choose from {', '.join(SETTINGS)}")
        return cls(**{k: SETTINGS[k](value) for k, value in settings.items() if value is not None})

    def bursts_per_population(self, bins: int) -> int:
        each_bin = self.bursts or max(BURSTS_PER_BIN, LEAST_BURSTS // bins)
        return math.ceil(each_bin / self.populations)

    def kept(self, cells: int, bursts: int, state_bytes: int) -> int:
        """States that a population keeps of each cell. More bursts than that use them in turn."""
        affordable = max(KEPT_BYTES // (cells * state_bytes), LEAST_KEPT)
        return min(bursts, MOST_KEPT * max(1, 64 // cells), affordable)
