"""The two-dimensional model of Couzin, Krause, Franks and Levin (2005): a few agents lead."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.base import SMALLEST, KernelModel, for_kernel
from swarm_core.models.protocol import Records, State

MAX_AGENTS = 10_000


@dataclass(frozen=True, kw_only=True)
class InformedLeaders(KernelModel):
    """Agents in the plane that avoid those within alpha, and else follow those within rho.

    The first `n_informed` also prefer the x direction, with weight omega. The state is
    ``position`` and ``heading`` (unit vectors), each over (replica, agent, axis).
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
        self._count("n_agents", 2, MAX_AGENTS)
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

    def initial(self, n: int, rng: np.random.Generator) -> State:
        """Random headings, in a square with one agent to each alpha squared."""
        angle = rng.uniform(-np.pi, np.pi, (n, self.n_agents))
        side = self.alpha * math.sqrt(self.n_agents)
        return {
            "position": rng.uniform(-side / 2, side / 2, (n, self.n_agents, 2)),
            "heading": np.stack([np.cos(angle), np.sin(angle)], axis=-1, dtype=np.float32),
        }

    def observe(self, state: State) -> Records:
        direction = state["heading"].mean(axis=1, dtype=float) @ [1, 1j]
        seen = self._in_own_frame(state)
        with np.errstate(divide="ignore", invalid="ignore"):
            elongation = np.ptp(seen.real, axis=1) / np.ptp(seen.imag, axis=1)
        return {
            "heading_error": np.abs(np.angle(direction)),
            "polarisation": np.abs(direction),
            "elongation": elongation,
            "centroid": state["position"][..., 0].mean(axis=1),
        }

    def features(self, state: State) -> Array:
        """Sorted offsets from the centroid, along and across the group, and its mean heading."""
        seen, direction = self._in_own_frame(state), state["heading"].mean(axis=1, dtype=float)
        scale = self.alpha * math.sqrt(self.n_agents)
        return np.hstack([np.sort(seen.real) / scale, np.sort(seen.imag) / scale, direction])

    def agents(self, state: State) -> State:
        informed = np.arange(self.n_agents) < self.n_informed
        return {
            "position": state["position"].copy(),
            "heading": state["heading"].astype(float),
            "informed": np.tile(informed, (len(state["position"]), 1)),
        }

    @staticmethod
    def _in_own_frame(state: State) -> Array:
        """Offsets from the centroid as complex numbers, with the mean heading as the real axis."""
        position = state["position"] @ [1, 1j]
        angle = np.angle(state["heading"].sum(axis=1, dtype=float) @ [1, 1j])
        offset = position - position.mean(axis=1, keepdims=True)
        return np.asarray(offset * np.exp(-1j * angle)[:, None])

    def _run(
        self, state: State, at: Array, slots: Array, out: Array, rng: np.random.Generator
    ) -> State:
        from swarm_core.kernels.lane_random import new_stream
        from swarm_core.models.informed_leaders.kernel import LeaderRules, run

        position = for_kernel(state, "position", np.float64, self.n_agents, 2)
        heading = for_kernel(state, "heading", np.float32, self.n_agents, 2)
        turn = min(self.theta * self.dt, math.pi)
        rules = LeaderRules(
            n_informed=float(self.n_informed),
            omega=self.omega,
            alpha=self.alpha,
            rho=self.rho,
            stride=self.speed * self.dt,
            noise=self.noise,
            turn_cosine=math.cos(turn),
            turn_sine=math.sin(turn),
        )
        run(position, heading, at, slots, out, new_stream(rng), tuple(rules))
        return {"position": position, "heading": heading}
