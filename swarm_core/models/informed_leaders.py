"""The two-dimensional model of Couzin, Krause, Franks and Levin (2005): a few agents lead."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.base import SMALLEST, CheckedParameters
from swarm_core.models.protocol import Records, State
from swarm_core.models.rules.rule import MOST_AGENTS, AgentRule
from swarm_core.models.steering import direction, plus, scaled, steered


@dataclass(frozen=True, kw_only=True)
class InformedLeaders(AgentRule, CheckedParameters):
    """Agents in the plane that avoid the nearest and follow the rest. Some prefer to go along x.

    Args:
        n_agents: The size of the group.
        informed_share: The share of the agents that have the preference. They come first.
        omega: Its weight.
        alpha: The reach of avoidance.
        rho: The reach of attraction and alignment.
        speed: Of every agent.
        theta: The fastest turn, in radians per unit of time.
        noise: The standard deviation of the angle by which an agent errs.
        dt: The time step.
    """

    n_agents: int = 30
    informed_share: float = 0.1
    omega: float = 0.5
    alpha: float = 1.0
    rho: float = 6.0
    speed: float = 1.0
    theta: float = 2.0
    noise: float = 0.01
    dt: float = 0.2

    labels: ClassVar = {
        "heading_error": ("angle from the mean heading to the preferred one", "rad"),
        "polarisation": ("length of the mean heading", "1"),
        "elongation": ("group's length over its width", "1"),
        "centroid": ("centroid along the preferred direction", "length"),
    }

    def __post_init__(self) -> None:
        self._count("n_agents", 2, MOST_AGENTS)
        self._numbers("informed_share", low=0, high=1)
        self._numbers("alpha", "rho", "speed", "dt", low=SMALLEST)
        self._numbers("omega", "theta", low=0)
        self._numbers("noise", low=0, high=100)
        if self.rho < self.alpha:
            raise InputError(f"rho must be at least alpha ({self.alpha:g}), not {self.rho:g}")

    @property
    def n_informed(self) -> int:
        """The informed share of the agents, to the nearest one."""
        return math.floor(self.informed_share * self.n_agents + 0.5)

    @property
    def radius(self) -> float:
        return self.rho

    def initial(self, n: int, rng: np.random.Generator) -> State:
        """Random headings, in a square with one agent to each alpha squared."""
        angle = rng.uniform(-np.pi, np.pi, (n, self.n_agents))
        side = self.alpha * math.sqrt(self.n_agents)
        x, y = rng.uniform(-side / 2, side / 2, (2, n, self.n_agents))
        return {"x": x, "y": y, "u": np.cos(angle), "v": np.sin(angle)}

    def pair(self, me: Any, other: Any, gap: Any) -> tuple[Any, ...]:
        bearing = (gap.x / gap.r, gap.y / gap.r) if gap.r else (0, 0)
        if gap.r < self.alpha:
            return 1, bearing, (0, 0)
        return 0, (0, 0), plus(bearing, (other.u, other.v))

    def update(self, me: Any, sums: tuple[Any, ...], rng: Any) -> dict[str, float]:
        (crowd, crowding, followed), heading = sums, (me.u, me.v)
        wanted = direction(scaled(-1, crowding) if crowd else plus(followed, heading), heading)
        if me.index < self.n_informed:
            wanted = direction((wanted[0] + self.omega, wanted[1]), heading)
        u, v = steered(heading, wanted, self.noise, min(self.theta * self.dt, math.pi), rng)
        stride = self.speed * self.dt
        return {"x": me.x + stride * u, "y": me.y + stride * v, "u": u, "v": v}

    def observe(self, state: State) -> Records:
        mean, seen = self._in_own_frame(state)
        with np.errstate(divide="ignore", invalid="ignore"):
            elongation = np.ptp(seen.real, axis=1) / np.ptp(seen.imag, axis=1)
        return {
            "heading_error": np.abs(np.angle(mean)),
            "polarisation": np.abs(mean),
            "elongation": elongation,
            "centroid": state["x"].mean(axis=1),
        }

    def features(self, state: State) -> Array:
        """Sorted offsets from the centroid, along and across the group, and its mean heading."""
        (mean, seen), scale = self._in_own_frame(state), self.alpha * math.sqrt(self.n_agents)
        offsets = np.sort(seen.real) / scale, np.sort(seen.imag) / scale
        return np.column_stack([*offsets, mean.real, mean.imag])

    def agents(self, state: State) -> State:
        informed = np.arange(self.n_agents) < self.n_informed
        return {
            "position": np.stack([state["x"], state["y"]], axis=-1),
            "heading": np.stack([state["u"], state["v"]], axis=-1),
            "informed": np.tile(informed, (len(state["x"]), 1)),
        }

    @staticmethod
    def _in_own_frame(state: State) -> tuple[Array, Array]:
        """The mean heading, and offsets from the centroid along and across it, all complex."""
        position, mean = state["x"] + 1j * state["y"], (state["u"] + 1j * state["v"]).mean(axis=1)
        offset = position - position.mean(axis=1, keepdims=True)
        return mean, offset * np.exp(-1j * np.angle(mean))[:, None]
