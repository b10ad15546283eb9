"""Zones of repulsion, orientation and attraction, after Couzin et al. (2002)."""

from dataclasses import dataclass
from math import cos, pi, radians
from typing import Any, ClassVar

import numpy as np

from swarm_core.errors import InputError
from swarm_core.models.base import LARGEST, SMALLEST, CheckedParameters
from swarm_core.models.protocol import Records, State
from swarm_core.models.rules.rule import MOST_AGENTS, AgentRule
from swarm_core.models.steering import Vector, cross, direction, dot, plus, scaled, steered


@dataclass(frozen=True, kw_only=True)
class Zonal(AgentRule, CheckedParameters):
    """A school in open space. At the defaults it switches between travelling and milling.

    Args:
        n_agents: The size of the group.
        dimensions: 2 or 3.
        r_repulsion: The outer radius of the zone of repulsion.
        r_orientation: That of the zone of orientation.
        r_attraction: That of the zone of attraction.
        blind_angle: Of the cone behind an agent, in radians. Only repulsion reaches into it.
        speed: Of every agent.
        theta: The fastest turn, in radians per unit of time.
        noise: The standard deviation of the angle by which an agent errs.
        dt: The time step.
    """

    n_agents: int = 24
    dimensions: int = 2
    r_repulsion: float = 1.0
    r_orientation: float = 3.0
    r_attraction: float = LARGEST
    blind_angle: float = 0.0
    speed: float = 3.0
    theta: float = radians(110)
    noise: float = 0.4
    dt: float = 0.1

    labels: ClassVar = {
        "polarisation": ("length of the mean heading", "1"),
        "rotation": ("rotation about the centroid", "1"),
    }

    def __post_init__(self) -> None:
        self._count("n_agents", 2, MOST_AGENTS)
        self._count("dimensions", 2, 3)
        self._numbers("r_repulsion", "r_orientation", "r_attraction", "speed", "dt", low=SMALLEST)
        self._numbers("blind_angle", low=0, high=2 * pi)
        self._numbers("theta", low=0)
        self._numbers("noise", low=0, high=100)
        if not self.r_repulsion <= self.r_orientation <= self.r_attraction:
            raise InputError("r_repulsion, r_orientation and r_attraction must not decrease")

    @property
    def radius(self) -> float:
        return self.r_attraction

    def initial(self, n: int, rng: np.random.Generator) -> State:
        shape = self.dimensions, n, self.n_agents
        reach = self.r_repulsion * self.n_agents ** (1 / self.dimensions)
        position, heading = rng.uniform(-reach, reach, shape), rng.normal(size=shape)
        return self._named(list(position), list(heading / np.linalg.norm(heading, axis=0)))

    def pair(self, me: Any, other: Any, gap: Any) -> tuple[Any, ...]:
        none = (0,) * self.dimensions
        bearing = tuple(part / gap.r for part in self._vector(gap, "xyz")) if gap.r else none
        if gap.r < self.r_repulsion:
            return 1, bearing, 0, none, none
        if self.blind_angle and dot(bearing, self._vector(me, "uvw")) < -cos(self.blind_angle / 2):
            return 0, none, 0, none, none
        if gap.r < self.r_orientation:
            return 0, none, 1, self._vector(other, "uvw"), none
        return 0, none, 0, none, bearing

    def update(self, me: Any, sums: tuple[Any, ...], rng: Any) -> dict[str, float]:
        crowd, crowding, followed, along, toward = sums
        heading, none = self._vector(me, "uvw"), (0,) * self.dimensions
        along = direction(plus(along, heading), none) if followed else none
        wanted = scaled(-1, crowding) if crowd else plus(along, direction(toward, none))
        most = min(self.theta * self.dt, pi)
        heading = steered(heading, direction(wanted, heading), self.noise, most, rng)
        position = plus(self._vector(me, "xyz"), scaled(self.speed * self.dt, heading))
        return self._named(position, heading)

    def observe(self, state: State) -> Records:
        position, heading = ([state[k] for k in by[: self.dimensions]] for by in ("xyz", "uvw"))
        offset = [x - x.mean(axis=1, keepdims=True) for x in position]
        outward = scaled(1 / np.sqrt(np.maximum(dot(offset, offset), SMALLEST**2)), offset)
        mean = [u.mean(axis=1) for u in heading]
        if self.dimensions == 2:
            rotation = (outward[0] * heading[1] - outward[1] * heading[0]).mean(axis=1)
        else:
            spin = [part.mean(axis=1) for part in cross(outward, heading)]
            rotation = np.sqrt(dot(spin, spin))
        return {"polarisation": np.sqrt(dot(mean, mean)), "rotation": rotation}

    def _vector(self, fields: Any, names: str) -> Vector:
        return tuple(getattr(fields, name) for name in names[: self.dimensions])

    def _named(self, position: Vector, heading: Vector) -> dict[str, Any]:
        return dict(zip("xyz", position, strict=False)) | dict(zip("uvw", heading, strict=False))
