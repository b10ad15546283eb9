"""What a user may ask of a diffusion map."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from swarm_core.errors import InputError

METHODS = ("auto", "exact", "low_rank")
MAX_COMPONENTS = 500
AUTO_EXACT_POINTS = 250_000
DEFAULT_TOLERANCE = {"exact": 1e-4, "low_rank": 1e-3}


@dataclass(frozen=True)
class MapSettings:
    """The kernel is exp(−(‖x − y‖/sigma)²). docs/diffusion-map.md explains each setting."""

    n_components: int = 10
    sigma: float | None = None
    alpha: float = 0.0
    diffusion_time: float = 0
    method: str = "auto"
    tolerance: float | None = None
    max_passes: int = 500
    seed: int = 0

    def __post_init__(self) -> None:
        self._check("n_components", Integral, 1, MAX_COMPONENTS)
        self._check("alpha", Real, 0, 1)
        self._check("diffusion_time", Real, 0, math.inf)
        self._check("max_passes", Integral, 1, math.inf)
        self._check("seed", Integral, 0, math.inf)
        if self.sigma is not None:
            self._check("sigma", Real, 1e-300, 1e300)
        if self.tolerance is not None:
            self._check("tolerance", Real, 1e-12, 0.1)
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")

    def _check(self, name: str, kind: type, low: float, high: float) -> None:
        value: Any = getattr(self, name)
        is_number = isinstance(value, kind) and not isinstance(value, bool)
        if not (is_number and math.isfinite(size := float(value)) and low <= size <= high):
            number = "a whole number" if kind is Integral else "a number"
            span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
            raise InputError(f"{name} must be {number} {span}, not {value!r}")

    def method_for(self, n_points: int) -> str:
        if self.method != "auto":
            return self.method
        return "exact" if n_points <= AUTO_EXACT_POINTS else "low_rank"

    def tolerance_for(self, n_points: int) -> float:
        return float(self.tolerance or DEFAULT_TOLERANCE[self.method_for(n_points)])
