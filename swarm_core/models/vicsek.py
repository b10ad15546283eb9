"""After Vicsek, Czirók, Ben-Jacob, Cohen and Shochet (1995): agents that align, and little else."""

from dataclasses import dataclass
from math import atan2, cos, sin, sqrt
from typing import Any, ClassVar

import numpy as np

from swarm_core.models.base import SMALLEST, CheckedParameters
from swarm_core.models.protocol import Records, State
from swarm_core.models.rules.rule import MOST_AGENTS, AgentRule


@dataclass(frozen=True, kw_only=True)
class Vicsek(AgentRule, CheckedParameters):
    """Each agent in a periodic square takes the mean heading of those near it, with some noise.

    Args:
        n_agents: The size of the group.
        density: Agents to a unit of area, which sets the side of the square.
        radius: How far an agent sees.
        speed: Of every agent.
        noise: The width of the uniform angle that is added, in radians.
        dt: The time step.
    """

    n_agents: int = 100
    density: float = 2.0
    radius: float = 1.0
    speed: float = 0.3
    noise: float = 2.0
    dt: float = 1.0

    labels: ClassVar = {
        "polarisation": ("length of the mean heading", "1"),
        "heading": ("angle of the mean heading", "rad"),
    }
    periods: ClassVar = {"heading": 2 * np.pi}

    def __post_init__(self) -> None:
        self._count("n_agents", 2, MOST_AGENTS)
        self._numbers("density", "radius", "dt", low=SMALLEST)
        self._numbers("speed", low=0)
        self._numbers("noise", low=0, high=100)

    @property
    def box(self) -> float:
        return sqrt(self.n_agents / self.density)

    def initial(self, n: int, rng: np.random.Generator) -> State:
        x, y = rng.uniform(0, self.box, (2, n, self.n_agents))
        angle = rng.uniform(-np.pi, np.pi, x.shape)
        return {"x": x, "y": y, "u": np.cos(angle), "v": np.sin(angle)}

    def pair(self, me: Any, other: Any, gap: Any) -> tuple[float, float]:
        return other.u, other.v

    def update(self, me: Any, sums: tuple[float, float], rng: Any) -> dict[str, float]:
        angle = atan2(sums[1] + me.v, sums[0] + me.u) + self.noise * (rng.random() - 0.5)
        u, v, stride = cos(angle), sin(angle), self.speed * self.dt
        return {"x": me.x + stride * u, "y": me.y + stride * v, "u": u, "v": v}

    def observe(self, state: State) -> Records:
        u, v = state["u"].mean(axis=1), state["v"].mean(axis=1)
        return {"polarisation": np.hypot(u, v), "heading": np.arctan2(v, u)}
