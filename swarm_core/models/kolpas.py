"""The one-dimensional zone model, after Kolpas, Moehlis and Kevrekidis (2007)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from swarm_core.models.base import SMALLEST, CheckedParameters
from swarm_core.models.protocol import Records, State
from swarm_core.models.rules.rule import MOST_AGENTS, AgentRule


@dataclass(frozen=True, kw_only=True)
class Kolpas(AgentRule, CheckedParameters):
    """Agents on a line that avoid, align and approach. The group sticks and slips by turns.

    Args:
        n_agents: The size of the group.
        r_repulsion: The reach of the zone of repulsion.
        orientation_width: That of the zone of orientation, which lies beyond it.
        attraction_width: That of the zone of attraction, which lies beyond both.
        speed: Of every agent.
        p_flip: The chance, at each step, that a heading reverses.
        dt: The time step.
    """

    n_agents: int = 100
    r_repulsion: float = 1.0
    orientation_width: float = 0.6
    attraction_width: float = 1.0
    speed: float = 0.75
    p_flip: float = 0.001
    dt: float = 0.1

    labels: ClassVar = {
        "A": ("mean distance to the nearest neighbour", "length"),
        "polarisation": ("mean heading", "1"),
        "largest_gap": ("largest gap in the group", "length"),
    }

    def __post_init__(self) -> None:
        self._count("n_agents", 2, MOST_AGENTS)
        self._numbers("r_repulsion", "speed", "dt", low=SMALLEST)
        self._numbers("orientation_width", "attraction_width", low=0)
        self._numbers("p_flip", low=0, high=1)

    @property
    def radius(self) -> float:
        return self.r_repulsion + self.orientation_width + self.attraction_width

    def initial(self, n: int, rng: np.random.Generator) -> State:
        shape, reach = (n, self.n_agents), self.n_agents / 4
        return {"x": rng.uniform(-reach, reach, shape), "u": rng.choice([-1.0, 1.0], shape)}

    def pair(self, me: Any, other: Any, gap: Any) -> tuple[float, ...]:
        if gap.r < self.r_repulsion:
            return 1, -np.sign(gap.x), 0, 0
        if gap.r < self.r_repulsion + self.orientation_width:
            return 0, 0, other.u, 0
        return 0, 0, 0, np.sign(gap.x)

    def update(self, me: Any, sums: tuple[float, ...], rng: Any) -> dict[str, float]:
        crowd, away, along, toward = sums
        vote = away if crowd else np.sign(me.u + along) + np.sign(toward)
        u = np.sign(vote) if vote else me.u
        if rng.random() < self.p_flip:
            u = -u
        return {"x": me.x + self.speed * self.dt * u, "u": u}

    def observe(self, state: State) -> Records:
        gaps = np.diff(np.sort(state["x"], axis=1), axis=1)
        inner = np.minimum(gaps[:, :-1], gaps[:, 1:]).sum(axis=1)
        return {
            "A": (gaps[:, 0] + inner + gaps[:, -1]) / self.n_agents,
            "polarisation": state["u"].mean(axis=1),
            "largest_gap": gaps.max(axis=1),
        }
