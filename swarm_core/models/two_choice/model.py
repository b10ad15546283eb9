"""A group choosing between two directions, whose stationary distribution is known exactly."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.base import SMALLEST, KernelModel, for_kernel
from swarm_core.models.protocol import Records, State

MAX_AGENTS = 100_000
MAX_SWITCHES_A_STEP = 1e6
# Up to this size, drawing a whole step from a table beats following its switches.
LARGEST_TABULATED = 500
GUIDE_ENTRIES = 256


@dataclass(frozen=True, kw_only=True)
class TwoChoice(KernelModel):
    """Agents switch on their own (r1), by copying one other (r2), or by joining a pair (r3).

    Steps are exact for any dt. The state is ``k``, how many face right, over (replica,).
    """

    n_agents: int = 50
    r1: float = 0.01
    r2: float = 1.0
    r3: float = 0.0
    dt: float = 0.25

    labels: ClassVar = {"q": ("mean heading", "1")}

    def __post_init__(self) -> None:
        self._count("n_agents", 1, MAX_AGENTS)
        self._numbers("r1", "dt", low=SMALLEST)
        self._numbers("r2", "r3", low=0)
        if self._rates.sum(axis=0).max() * self.dt > MAX_SWITCHES_A_STEP:
            raise InputError(
                f"dt = {self.dt:g} spans over {MAX_SWITCHES_A_STEP:,.0f} switches; shorten it"
            )

    @cached_property
    def _rates(self) -> Array:
        """The rates at which k rises and falls, over (direction, k)."""
        x = np.arange(self.n_agents + 1) / self.n_agents
        rise = self.n_agents * (1 - x) * (self.r1 + self.r2 * x + self.r3 * x**2)
        return np.stack([rise, rise[::-1]])

    def stationary(self) -> tuple[Array, Array]:
        """Every value of q, and its exact probability, from detailed balance."""
        rise, fall = self._rates
        log_weight = np.concatenate([[0], np.cumsum(np.log(rise[:-1] / fall[1:]))])
        weight = np.exp(log_weight - log_weight.max())
        return self.observe({"k": np.arange(self.n_agents + 1)})["q"], weight / weight.sum()

    def initial(self, n: int, rng: np.random.Generator) -> State:
        return {"k": rng.binomial(self.n_agents, 0.5, n).astype(np.int32)}

    def lift(self, q: ArrayLike, n: int, rng: np.random.Generator) -> State:
        k = np.rint((np.clip(np.asarray(q), -1, 1) + 1) * self.n_agents / 2)
        return {"k": np.full(n, k, np.int32)}

    def observe(self, state: State) -> Records:
        return {"q": (2.0 * state["k"] - self.n_agents) / self.n_agents}

    def features(self, state: State) -> Array:
        return self.observe(state)["q"][:, None]

    def _run(
        self, state: State, at: Array, slots: Array, out: Array, rng: np.random.Generator
    ) -> State:
        from swarm_core.models.two_choice.kernel import gillespie, jump

        k = for_kernel(state, "k", np.int32)
        if ((k < 0) | (k > self.n_agents)).any():
            raise InputError(f"the state's 'k' must lie from 0 to {self.n_agents}")
        if self.n_agents <= LARGEST_TABULATED:
            jump(k, at, out, rng, *_step_tables(self))
        else:
            gillespie(k, at, out, rng, self._rates, self.dt)
        return {"k": k}


@lru_cache(maxsize=8)
def _step_tables(model: TwoChoice) -> tuple[Array, Array]:
    """The cumulative distribution of the next k for each k, and its evenly spaced quantiles."""
    from scipy.linalg import expm

    rise, fall = model._rates * model.dt
    step = expm(np.diag(rise[:-1], 1) + np.diag(fall[1:], -1) - np.diag(rise + fall))
    cumulative = np.ascontiguousarray(step.clip(0).cumsum(axis=1))
    cumulative /= cumulative[:, -1:].copy()
    levels = np.arange(GUIDE_ENTRIES) / GUIDE_ENTRIES
    return cumulative, np.array(
        [row.searchsorted(levels, "right") for row in cumulative], np.uint16
    )
