"""Models that each stand for a kind that is easy to get wrong."""

from dataclasses import dataclass

import numba
import numpy as np


@dataclass
class Locusts:
    """Agents on a ring take up their neighbours' velocity (after Czirók 1999 and Yates 2009)."""

    n_agents: int = 10
    dt = 1.0

    def initial(self, n, rng):
        shape = n, self.n_agents
        return {"x": rng.uniform(0, 90, shape), "u": rng.uniform(-1, 1, shape)}

    def step(self, state, rng):
        around = _velocity_around(state["x"], state["u"])
        u = (around + np.sign(around)) / 2 + rng.uniform(-1, 1, around.shape)
        x = state["x"] + u
        return {"x": x - 90 * np.floor(x / 90), "u": u}

    def observe(self, state):
        return {"U": state["u"].mean(axis=1)}


@numba.njit(fastmath=True)
def _velocity_around(x, u):
    groups, agents = x.shape
    around = np.empty_like(u)
    for g in range(groups):
        for i in range(agents):
            total = neighbours = 0.0
            for j in range(agents):
                gap = abs(x[g, j] - x[g, i])
                near = min(gap, 90 - gap) < 5
                total += near * u[g, j]
                neighbours += near
            around[g, i] = total / neighbours
    return around


class Mill:
    """Twelve agents with zones and a blind angle (after Couzin 2002). A mill breaks up for good."""

    dt = 0.1

    def initial(self, n, rng):
        x, y = rng.uniform(-4, 4, (2, n, 12))
        return {"x": x, "y": y, "angle": rng.uniform(-np.pi, np.pi, (n, 12))}

    def step(self, state, rng):
        x, y, angle = state["x"], state["y"], state["angle"]
        turn = _desired_turn(x, y, np.cos(angle), np.sin(angle)) + 0.1 * rng.normal(size=x.shape)
        angle = angle + turn.clip(-np.radians(4), np.radians(4))
        return {"x": x + 0.3 * np.cos(angle), "y": y + 0.3 * np.sin(angle), "angle": angle}

    def observe(self, state):
        angle = state["angle"]
        return {"P": np.hypot(np.cos(angle).mean(axis=1), np.sin(angle).mean(axis=1))}


@numba.njit(fastmath=True)
def _desired_turn(x, y, u, v):
    groups, agents = x.shape
    turn = np.empty_like(x)
    for g in range(groups):
        for i in range(agents):
            away_x = away_y = toward_x = toward_y = crowd = 0.0
            along_x = along_y = 0.0
            for j in range(agents):
                dx, dy = x[g, j] - x[g, i], y[g, j] - y[g, i]
                distance = np.sqrt(dx * dx + dy * dy)
                dx, dy = dx / (distance + 1e-300), dy / (distance + 1e-300)
                close = (distance < 1) & (j != i)
                visible = dx * u[g, i] + dy * v[g, i] > -0.7071  # as each agent is to itself
                aligns = visible & (distance < 7)
                attracts = visible & (distance >= 7) & (distance < 107)
                away_x, away_y, crowd = away_x - close * dx, away_y - close * dy, crowd + close
                along_x, along_y = along_x + aligns * u[g, j], along_y + aligns * v[g, j]
                toward_x, toward_y = toward_x + attracts * dx, toward_y + attracts * dy
            along = np.sqrt(along_x**2 + along_y**2) + 1e-9
            toward = np.sqrt(toward_x**2 + toward_y**2) + 1e-9
            to_x = away_x if crowd else along_x / along + toward_x / toward
            to_y = away_y if crowd else along_y / along + toward_y / toward
            turn[g, i] = np.arctan2(
                to_y * u[g, i] - to_x * v[g, i], to_x * u[g, i] + to_y * v[g, i]
            )
    return turn


class _FromZero:
    """One number, x, that starts at zero and is stepped by `move`."""

    def initial(self, n, rng):
        return {"x": np.zeros(n)}

    def step(self, state, rng):
        return {"x": self.move(state["x"], rng)}

    def observe(self, state):
        return {"x": state["x"]}


class Angle(_FromZero):
    """An angle that is not declared as one, with wells at 0 and at ±π."""

    dt = 0.005

    def move(self, x, rng):
        drift = -4 * np.sin(2 * x) - 0.5 * np.sin(x)
        x = x + drift * self.dt + np.sqrt(2 * self.dt) * rng.normal(size=len(x))
        return (x + np.pi) % (2 * np.pi) - np.pi


class WideTails(_FromZero):
    """Stationary, as Student's t with 5 degrees of freedom: p ∝ (1 + x²/4)⁻³."""

    dt = 0.02

    def move(self, x, rng):
        return x - x * self.dt + np.sqrt(2 * self.dt * (1 + x * x / 4)) * rng.normal(size=len(x))


class Jumps(_FromZero):
    """Markov and stationary, but with heavy-tailed kicks, so not a diffusion."""

    dt = 0.02

    def move(self, x, rng):
        return x - x * self.dt + np.sqrt(self.dt) * rng.standard_t(3, len(x))


class Runaway(_FromZero):
    """Past a barrier of 8 kT at x = 1 it overflows, after a mean time of 405."""

    dt = 0.002

    def move(self, x, rng):
        return x - 48 * x * (1 - x) * self.dt + np.sqrt(2 * self.dt) * rng.normal(size=len(x))


class Squares:
    """The square of the count in a lazy Ehrenfest urn of 20: discrete, with uneven gaps."""

    dt = 1.0

    def initial(self, n, rng):
        return {"k": np.full(n, 10)}

    def step(self, state, rng):
        k, draw = state["k"], 40 * rng.random(len(state["k"]))
        return {"k": k + (draw < 20) - 2 * (draw < k)}

    def observe(self, state):
        return {"x": state["k"] ** 2.0}


class TwoModes:
    """The sum of modes that relax in 1 and 8. The slow one holds 14% of the variance."""

    dt = 0.05

    def initial(self, n, rng):
        return {"modes": rng.normal(size=(n, 2))}

    def step(self, state, rng):
        modes, kept = state["modes"], np.exp(-self.dt / np.array([1, 8]))
        return {"modes": kept * modes + np.sqrt(1 - kept**2) * rng.normal(size=modes.shape)}

    def observe(self, state):
        return {"x": state["modes"] @ [1, 0.4]}


class Consensus:
    """A weak majority, a strong minority and the uninformed, well mixed (after Couzin 2011).

    All agree after a mean time of 7.96, on x = 1 with a chance of 0.527.
    """

    dt = 0.1
    sizes, bias = np.array([6, 5, 10]), np.array([0.3, -0.45, 0])

    def initial(self, n, rng):
        return {"k": np.column_stack([np.full(n, 6), np.full(n, 0), rng.binomial(10, 0.5, n)])}

    def step(self, state, rng):
        k, x = state["k"], self.observe(state)["x"][:, None]
        won = rng.binomial(self.sizes - k, self.dt * x**2 * (1 + self.bias))
        lost = rng.binomial(k, self.dt * (1 - x) ** 2 * (1 - self.bias))
        return {"k": k + won - lost}

    def observe(self, state):
        return {"x": state["k"].sum(axis=1) / self.sizes.sum()}
