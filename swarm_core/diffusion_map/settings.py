"""What a user may ask of a diffusion map."""

from dataclasses import dataclass

from swarm_core.arguments import number, whole_number
from swarm_core.errors import InputError

METHODS = ("auto", "exact", "low_rank")
MAX_COMPONENTS = 500
AUTO_EXACT_POINTS = 250_000
DEFAULT_TOLERANCE = {"exact": 1e-4, "low_rank": 1e-3}

# The states of a model that are mapped: how many, and the steps before and between them.
MAP_SAMPLES, MAP_BURN_IN, MAP_EVERY = 2_000, 3_000, 500
SAMPLES_PER_BATCH, MOST_BATCHES = 1_000, 64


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
        whole_number("n_components", self.n_components, 1, MAX_COMPONENTS)
        number("alpha", self.alpha, 0, 1)
        number("diffusion_time", self.diffusion_time, 0, 1e300)
        whole_number("max_passes", self.max_passes, 1, 10**9)
        whole_number("seed", self.seed, 0, 2**63 - 1)
        if self.sigma is not None:
            number("sigma", self.sigma, 1e-300, 1e300)
        if self.tolerance is not None:
            number("tolerance", self.tolerance, 1e-12, 0.1)
        if self.method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")

    def method_for(self, n_points: int) -> str:
        if self.method != "auto":
            return self.method
        return "exact" if n_points <= AUTO_EXACT_POINTS else "low_rank"

    def tolerance_for(self, n_points: int) -> float:
        return float(self.tolerance or DEFAULT_TOLERANCE[self.method_for(n_points)])


def map_batches(samples: int) -> int:
    """The batches in which a model's states are sampled, each with its own random stream."""
    return min(-(-samples // SAMPLES_PER_BATCH), MOST_BATCHES)
