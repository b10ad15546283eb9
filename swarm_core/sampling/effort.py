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
from swarm_core.durations import to_seconds
from swarm_core.errors import InputError
from swarm_core.limits import LEAST_POPULATIONS, MOST_BINS, MOST_POPULATIONS

__all__ = ["SETTINGS", "Effort", "Passage", "batch_size", "kept_states"]

BURSTS_PER_BIN, LEAST_BURSTS = 4_096, 300_000
LEAST_KEPT, MOST_KEPT, KEPT_BYTES = 32, 512, 32_000_000
MOST_WALKERS, WALKER_BYTES = 4_096, 128_000_000  # unless `walkers` is given
PLAIN_RUNS = 256


def _budget(given: Any) -> int:
    if not isinstance(given, str):
        raise InputError(f'budget must be a time with its unit, such as "30m", not {given!r}')
    try:
        return to_seconds(given)
    except ValueError as error:
        raise InputError(f"budget: {error}") from None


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
    "precision": partial(number, "precision", low=1e-5, high=10),
    "budget": _budget,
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
    precision: float | None = None
    budget: float | None = None  # seconds of CPU time, for one point

    @classmethod
    def checked(cls, settings: Mapping[str, Any]) -> Self:
        for name in settings.keys() - SETTINGS.keys():
            raise InputError(f"unknown setting {name!r}; choose from {', '.join(SETTINGS)}")
        return cls(**{k: SETTINGS[k](value) for k, value in settings.items() if value is not None})

    def bursts_per_population(self, bins: int) -> int:
        each_bin = self.bursts or usual_bursts(bins)
        return math.ceil(each_bin / self.populations)

    def most_walkers(self, state_bytes: int) -> int:
        return self.walkers or _fitting(state_bytes, WALKER_BYTES, 64, MOST_WALKERS)

    def plain_runs(self, state_bytes: int) -> int:
        """With which the survey, and each population, begins. It is a power of two."""
        return min(max(2 ** int(math.log2(self.most_walkers(state_bytes) / 2)), 64), PLAIN_RUNS)

    def scouts(self, state_bytes: int) -> int:
        """The walkers with which the survey explores."""
        return min(max(2 * self.most_walkers(state_bytes), 256), 2_048)


def usual_bursts(bins: int) -> int:
    """For each bin."""
    return max(BURSTS_PER_BIN, LEAST_BURSTS // bins)


def kept_states(cells: int, walkers: int, state_bytes: int) -> int:
    """That a population keeps of each cell. More bursts than that use them in turn."""
    wanted = min(max(walkers // 4, 1), MOST_KEPT) * max(1, 64 // cells)
    least = _fitting(cells * state_bytes, 8 * KEPT_BYTES, 2, LEAST_KEPT)
    return min(wanted, _fitting(cells * state_bytes, KEPT_BYTES, least, wanted))


def batch_size(state_bytes: int) -> int:
    """The plain runs that are stepped at once."""
    return _fitting(state_bytes, WALKER_BYTES // 4, 16, MOST_WALKERS)


def _fitting(each: int, room: int, least: int, most: int) -> int:
    return max(min(room // each, most), least)
