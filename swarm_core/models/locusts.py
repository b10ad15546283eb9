"""Marching locusts, after Czirók, Barabási and Vicsek (1999) and Yates et al. (2009)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from swarm_core.models.base import SMALLEST, CheckedParameters
from swarm_core.models.protocol import Records, State
from swarm_core.models.rules.rule import MOST_AGENTS, AgentRule


@dataclass(frozen=True, kw_only=True)
class Locusts(AgentRule, CheckedParameters):
    """Each agent on a ring takes up the velocity of those near it. Now and then all turn round.

    Args:
        n_agents: The size of the group.
        box: The length of the ring.
        radius: How far an agent sees.
        speed: At a velocity of 1.
        noise: The width of the uniform noise that is added to a velocity.
        dt: The time step.
    """

    n_agents: int = 10
    box: float = 90.0
    radius: float = 5.0
    speed: float = 1.0
    noise: float = 2.0
    dt: float = 1.0

    labels: ClassVar = {"U": ("mean velocity", "1")}

    def __post_init__(self) -> None:
        self._count("n_agents", 2, MOST_AGENTS)
        self._numbers("box", "radius", "dt", low=SMALLEST)
        self._numbers("speed", "noise", low=0)

    def initial(self, n: int, rng: np.random.Generator) -> State:
        shape = n, self.n_agents
        return {"x": rng.uniform(0, self.box, shape), "u": rng.uniform(-1, 1, shape)}

    def pair(self, me: Any, other: Any, gap: Any) -> tuple[float, float]:
        return other.u, 1

    def update(self, me: Any, sums: tuple[float, float], rng: Any) -> dict[str, float]:
        mean = (sums[0] + me.u) / (sums[1] + 1)
        u = 0.5 * (mean + np.sign(mean)) + self.noise * (rng.random() - 0.5)
        return {"x": me.x + self.speed * self.dt * u, "u": u}

    def observe(self, state: State) -> Records:
        return {"U": state["u"].mean(axis=1)}
