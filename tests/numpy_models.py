"""The bundled agent rules as ordinary float64 NumPy models, to judge their statistics and speed by.

Fields are (replica, agent). Arrays over pairs are (replica, agent, other).
"""

import math
from dataclasses import dataclass

import numpy as np

SHORTEST_DIRECTION = 1e-6


def _gaps(x, box=None):
    """From each agent to each other, by the shorter way if there is a periodic box."""
    gaps = x[..., None, :] - x[..., :, None]
    return gaps if box is None else gaps - box * np.rint(gaps / box)


def _sum_over(chosen, values):
    """For each agent, the sum of one value of each of the others that it has chosen."""
    return (chosen @ values[..., None])[..., 0]


def _dot(first, second):
    """Of vectors whose components are on the first axis."""
    return np.einsum("d...,d...->...", first, second)


def _direction(vectors, otherwise=0.0):
    length = np.sqrt(_dot(vectors, vectors))
    scaled = vectors / np.maximum(length, SHORTEST_DIRECTION)
    return np.where(length < SHORTEST_DIRECTION, otherwise, scaled)


@dataclass
class StickSlip:
    n_agents: int = 10
    p_inf: float = 0.2
    p_flip: float = 0.001
    dt: float = 0.1
    l_zod: float = 0.1
    l_zoa: float = 4.0
    speed: float = 0.85
    speed_std: float = 0.025

    def initial(self, n, rng):
        shape = n, self.n_agents
        informed = np.zeros(shape)
        informed[:, 0] = 1
        return {"x": rng.random(shape), "u": rng.choice([-1.0, 1.0], shape), "informed": informed}

    def step(self, state, rng):
        x, u, informed = state["x"], state["u"], state["informed"]
        gaps = _gaps(x)
        distance, side = np.abs(gaps), np.sign(gaps)
        near, seen = distance < self.l_zod, distance < self.l_zod + self.l_zoa
        away = -(near * side).sum(axis=2)
        follow = (seen * (side + u[:, None, :])).sum(axis=2)
        vote = np.where(near.sum(axis=2) > 1, away, follow)
        u = np.where(vote == 0, u, np.sign(vote))
        u = np.where(rng.random(u.shape) < self.p_inf * informed, 1.0, u)
        u = np.where(rng.random(u.shape) < self.p_flip, -u, u)
        x = x + self.dt * u * rng.normal(self.speed, self.speed_std, u.shape)
        return {"x": x, "u": u, "informed": informed}

    def observe(self, state):
        return {"R": state["x"][:, 0] - state["x"].mean(axis=1)}


@dataclass
class Vicsek:
    n_agents: int = 100
    density: float = 2.0
    radius: float = 1.0
    speed: float = 0.3
    noise: float = 2.0
    dt: float = 1.0

    @property
    def box(self):
        return math.sqrt(self.n_agents / self.density)

    def initial(self, n, rng):
        x, y = rng.uniform(0, self.box, (2, n, self.n_agents))
        angle = rng.uniform(-np.pi, np.pi, x.shape)
        return {"x": x, "y": y, "u": np.cos(angle), "v": np.sin(angle)}

    def step(self, state, rng):
        x, y, box = state["x"], state["y"], self.box
        near = _gaps(x, box) ** 2 + _gaps(y, box) ** 2 < self.radius**2
        angle = np.arctan2(_sum_over(near, state["v"]), _sum_over(near, state["u"]))
        angle += self.noise * (rng.random(x.shape) - 0.5)
        u, v, stride = np.cos(angle), np.sin(angle), self.speed * self.dt
        return {"x": (x + stride * u) % box, "y": (y + stride * v) % box, "u": u, "v": v}

    def observe(self, state):
        u, v = state["u"].mean(axis=1), state["v"].mean(axis=1)
        return {"polarisation": np.hypot(u, v), "heading": np.arctan2(v, u)}


@dataclass
class Locusts:
    n_agents: int = 10
    box: float = 90.0
    radius: float = 5.0
    speed: float = 1.0
    noise: float = 2.0
    dt: float = 1.0

    def initial(self, n, rng):
        shape = n, self.n_agents
        return {"x": rng.uniform(0, self.box, shape), "u": rng.uniform(-1, 1, shape)}

    def step(self, state, rng):
        near = np.abs(_gaps(state["x"], self.box)) < self.radius
        mean = _sum_over(near, state["u"]) / near.sum(axis=2)
        u = (mean + np.sign(mean)) / 2 + self.noise * (rng.random(mean.shape) - 0.5)
        return {"x": (state["x"] + self.speed * self.dt * u) % self.box, "u": u}

    def observe(self, state):
        return {"U": state["u"].mean(axis=1)}


@dataclass
class Kolpas:
    n_agents: int = 100
    r_repulsion: float = 1.0
    orientation_width: float = 0.6
    attraction_width: float = 1.0
    speed: float = 0.75
    p_flip: float = 0.001
    dt: float = 0.1

    def initial(self, n, rng):
        shape, reach = (n, self.n_agents), self.n_agents / 4
        return {"x": rng.uniform(-reach, reach, shape), "u": rng.choice([-1.0, 1.0], shape)}

    def step(self, state, rng):
        x, u = state["x"], state["u"]
        r_orientation = self.r_repulsion + self.orientation_width
        gaps = _gaps(x)
        distance, side = np.abs(gaps), np.sign(gaps)
        repelling = distance < self.r_repulsion
        orienting = ~repelling & (distance < r_orientation)
        attracting = (distance >= r_orientation) & (
            distance < r_orientation + self.attraction_width
        )
        away = -(repelling * side).sum(axis=2)
        follow = np.sign(u + _sum_over(orienting, u)) + np.sign((attracting * side).sum(axis=2))
        vote = np.where(repelling.sum(axis=2) > 1, away, follow)
        u = np.where(vote == 0, u, np.sign(vote))
        u = np.where(rng.random(u.shape) < self.p_flip, -u, u)
        return {"x": x + self.speed * self.dt * u, "u": u}

    def observe(self, state):
        gaps = np.diff(np.sort(state["x"], axis=1), axis=1)
        padded = np.pad(gaps, ((0, 0), (1, 1)), constant_values=np.inf)
        return {
            "A": np.minimum(padded[:, :-1], padded[:, 1:]).mean(axis=1),
            "polarisation": state["u"].mean(axis=1),
            "largest_gap": gaps.max(axis=1),
        }


@dataclass
class Zonal:
    """Vectors have their components on an extra first axis."""

    n_agents: int = 24
    dimensions: int = 2
    r_repulsion: float = 1.0
    r_orientation: float = 3.0
    r_attraction: float = 1e9
    blind_angle: float = 0.0
    speed: float = 3.0
    theta: float = math.radians(110)
    noise: float = 0.4
    dt: float = 0.1

    def initial(self, n, rng):
        shape = self.dimensions, n, self.n_agents
        half_side = self.r_repulsion * self.n_agents ** (1 / self.dimensions)
        position = rng.uniform(-half_side, half_side, shape)
        return self._state(position, _direction(rng.normal(size=shape)))

    def step(self, state, rng):
        position, heading = self._vectors(state)
        wanted = self._perturbed(self._wanted(position, heading), rng)
        most = min(self.theta * self.dt, np.pi)
        ahead = _dot(wanted, heading)
        aside = _direction(wanted - ahead * heading, otherwise=self._perpendicular(heading, rng))
        limit = math.cos(most) * heading + math.sin(most) * aside
        # Without normalising, rounding errors in the heading's length feed on themselves.
        heading = _direction(np.where(ahead < math.cos(most), limit, wanted))
        return self._state(position + self.speed * self.dt * heading, heading)

    def observe(self, state):
        position, heading = self._vectors(state)
        outward = _direction(position - position.mean(axis=2, keepdims=True))
        if self.dimensions == 2:
            rotation = (outward[0] * heading[1] - outward[1] * heading[0]).mean(axis=1)
        else:
            rotation = np.linalg.norm(np.cross(outward, heading, axis=0).mean(axis=2), axis=0)
        return {"polarisation": np.linalg.norm(heading.mean(axis=2), axis=0), "rotation": rotation}

    def _wanted(self, position, heading):
        gaps = _gaps(position)
        distance = np.sqrt(_dot(gaps, gaps))
        bearings = gaps / np.where(distance > 0, distance, 1)
        repelling = distance < self.r_repulsion
        seen = ~repelling
        if self.blind_angle > 0:
            seen &= _dot(bearings, heading[..., None]) >= -math.cos(self.blind_angle / 2)
        orienting = seen & (distance < self.r_orientation)
        attracting = seen & ~orienting & (distance < self.r_attraction)
        away = -np.einsum("rij,drij->dri", repelling, bearings)
        along = _direction(heading + _sum_over(orienting, heading)) * orienting.any(axis=2)
        toward = _direction(np.einsum("rij,drij->dri", attracting, bearings))
        crowded = repelling.sum(axis=2) > 1
        return _direction(np.where(crowded, away, along + toward), otherwise=heading)

    def _perturbed(self, direction, rng):
        angle = rng.normal(0, self.noise, direction.shape[1:])
        return np.cos(angle) * direction + np.sin(angle) * self._perpendicular(direction, rng)

    def _perpendicular(self, direction, rng):
        """To the left in the plane, and uniformly random in space."""
        if self.dimensions == 2:
            return np.stack([-direction[1], direction[0]])
        return _direction(np.cross(direction, rng.normal(size=direction.shape), axis=0))

    def _vectors(self, state):
        return [
            np.stack([state[name] for name in names[: self.dimensions]]) for names in ("xyz", "uvw")
        ]

    def _state(self, position, heading):
        names = "xyz"[: self.dimensions] + "uvw"[: self.dimensions]
        return dict(zip(names, [*position, *heading], strict=True))
