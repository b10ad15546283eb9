"""Three agent rules as first written from the docs alone, each with a twin in float64 NumPy."""

from math import cos, exp, pi, sin, sqrt

import numpy as np

from swarm_core import AgentRule


class Mill(AgentRule):
    """D'Orsogna's self-propelled particles in the open plane, with Morse forces and noise."""

    dt = 0.05
    alpha, beta = 1.0, 0.5
    c_attract, l_attract, c_repel, l_repel = 0.5, 2.0, 1.0, 0.5

    def __init__(self, n_agents=40, noise=0.1):
        self.n_agents, self.noise = n_agents, noise

    def initial(self, n, rng):
        x, y, u, v = rng.uniform(-1, 1, (4, n, self.n_agents))
        return {"x": 2 * x, "y": 2 * y, "u": u, "v": v}

    def pair(self, me, other, gap):
        attraction = self.c_attract / self.l_attract * exp(-gap.r / self.l_attract)
        repulsion = self.c_repel / self.l_repel * exp(-gap.r / self.l_repel)
        force = (attraction - repulsion) / gap.r
        return force * gap.x, force * gap.y

    def update(self, me, sums, rng):
        fx, fy = sums
        drive = self.alpha - self.beta * (me.u**2 + me.v**2)
        kick = self.noise * sqrt(self.dt)
        u = me.u + (drive * me.u + fx) * self.dt + rng.normal(0, kick)
        v = me.v + (drive * me.v + fy) * self.dt + rng.normal(0, kick)
        return {"x": me.x + u * self.dt, "y": me.y + v * self.dt, "u": u, "v": v}

    def observe(self, state):
        x = state["x"] - state["x"].mean(axis=1, keepdims=True)
        y = state["y"] - state["y"].mean(axis=1, keepdims=True)
        return {"spin": np.abs((x * state["v"] - y * state["u"]).mean(axis=1))}


class MillInNumPy:
    """`Mill`, broadcast over (replica, agent, agent)."""

    dt = Mill.dt
    alpha, beta = Mill.alpha, Mill.beta
    c_attract, l_attract = Mill.c_attract, Mill.l_attract
    c_repel, l_repel = Mill.c_repel, Mill.l_repel
    initial, observe = Mill.initial, Mill.observe

    def __init__(self, n_agents=40, noise=0.1):
        self.n_agents, self.noise = n_agents, noise

    def step(self, state, rng):
        x, y, u, v = (state[name] for name in "xyuv")
        dx, dy = x[:, None, :] - x[:, :, None], y[:, None, :] - y[:, :, None]
        r = np.sqrt(dx**2 + dy**2) + np.eye(self.n_agents)
        attraction = self.c_attract / self.l_attract * np.exp(-r / self.l_attract)
        repulsion = self.c_repel / self.l_repel * np.exp(-r / self.l_repel)
        force = (attraction - repulsion) / r
        drive = self.alpha - self.beta * (u**2 + v**2)
        kick = rng.normal(0, self.noise * sqrt(self.dt), (2, *x.shape))
        u = u + (drive * u + (force * dx).sum(axis=2)) * self.dt + kick[0]
        v = v + (drive * v + (force * dy).sum(axis=2)) * self.dt + kick[1]
        return {"x": x + u * self.dt, "y": y + v * self.dt, "u": u, "v": v}


class Swarmalators(AgentRule):
    """O'Keeffe's swarmalators, whose phases and places pull on each other, with phase noise."""

    dt = 0.05

    def __init__(self, n_agents=30, j=1.0, k=-0.1, noise=0.05):
        self.n_agents, self.j, self.k, self.noise = n_agents, j, k, noise

    def initial(self, n, rng):
        x, y, phase = rng.uniform(-1, 1, (3, n, self.n_agents))
        return {"x": x, "y": y, "phase": pi * phase}

    def pair(self, me, other, gap):
        lag = other.phase - me.phase
        pull = (1 + self.j * cos(lag)) / gap.r - 1 / gap.r**2
        return pull * gap.x, pull * gap.y, sin(lag) / gap.r

    def update(self, me, sums, rng):
        vx, vy, torque = (total / self.n_agents for total in sums)
        kick = rng.normal(0, self.noise * sqrt(self.dt))
        return {
            "x": me.x + vx * self.dt,
            "y": me.y + vy * self.dt,
            "phase": me.phase + self.k * torque * self.dt + kick,
        }

    def observe(self, state):
        bearing = np.arctan2(state["y"], state["x"])
        plus = np.abs(np.exp(1j * (bearing + state["phase"])).mean(axis=1))
        minus = np.abs(np.exp(1j * (bearing - state["phase"])).mean(axis=1))
        return {"rainbow": np.maximum(plus, minus)}


class SwarmalatorsInNumPy:
    """`Swarmalators`, broadcast over (replica, agent, agent)."""

    dt = Swarmalators.dt
    initial, observe = Swarmalators.initial, Swarmalators.observe

    def __init__(self, n_agents=30, j=1.0, k=-0.1, noise=0.05):
        self.n_agents, self.j, self.k, self.noise = n_agents, j, k, noise

    def step(self, state, rng):
        x, y, phase = state["x"], state["y"], state["phase"]
        dx, dy = x[:, None, :] - x[:, :, None], y[:, None, :] - y[:, :, None]
        lag = phase[:, None, :] - phase[:, :, None]
        r = np.sqrt(dx**2 + dy**2) + np.eye(self.n_agents)
        pull = (1 + self.j * np.cos(lag)) / r - 1 / r**2
        kick = rng.normal(0, self.noise * sqrt(self.dt), x.shape)
        return {
            "x": x + (pull * dx).mean(axis=2) * self.dt,
            "y": y + (pull * dy).mean(axis=2) * self.dt,
            "phase": phase + self.k * (np.sin(lag) / r).mean(axis=2) * self.dt + kick,
        }


class Quorum(AgentRule):
    """Two species that run and tumble in a periodic cube, and slow down among their own kind."""

    dt, radius, box = 0.1, 1.0, 4.0
    speeds, tumble_rates, quorum, slowing = (1.0, 2.0), (0.5, 1.0), 2, 0.1

    def __init__(self, n_agents=60):
        self.n_agents = n_agents

    def initial(self, n, rng):
        x, y, z = rng.uniform(0, self.box, (3, n, self.n_agents))
        heading = rng.normal(size=(3, n, self.n_agents))
        u, v, w = heading / np.linalg.norm(heading, axis=0)
        kind = np.tile(np.arange(self.n_agents) % 2, (n, 1))
        slow = np.zeros(x.shape, bool)
        return {"x": x, "y": y, "z": z, "u": u, "v": v, "w": w, "kind": kind, "slow": slow}

    def pair(self, me, other, gap):
        return other.kind == me.kind

    def update(self, me, kin, rng):
        u, v, w = me.u, me.v, me.w
        if rng.random() < self.tumble_rates[me.kind] * self.dt:
            w, angle = rng.uniform(-1, 1), rng.uniform(0, 2 * pi)
            u, v = sqrt(1 - w * w) * cos(angle), sqrt(1 - w * w) * sin(angle)
        slow = kin >= self.quorum
        run = self.speeds[me.kind] * self.dt * (self.slowing if slow else 1)
        moved = {"x": me.x + run * u, "y": me.y + run * v, "z": me.z + run * w}
        return {**moved, "u": u, "v": v, "w": w, "slow": slow}

    def observe(self, state):
        return {"slow_share": state["slow"].mean(axis=1)}


class QuorumInNumPy:
    """`Quorum`, broadcast over (replica, agent, agent)."""

    dt, radius, box = Quorum.dt, Quorum.radius, Quorum.box
    speeds, tumble_rates = np.array(Quorum.speeds), np.array(Quorum.tumble_rates)
    quorum, slowing = Quorum.quorum, Quorum.slowing
    initial, observe = Quorum.initial, Quorum.observe

    def __init__(self, n_agents=60):
        self.n_agents = n_agents

    def step(self, state, rng):
        kind, square = state["kind"], 0
        for axis in "xyz":
            gap = state[axis][:, None, :] - state[axis][:, :, None]
            square = square + (gap - self.box * np.rint(gap / self.box)) ** 2
        near = (square < self.radius**2) & (kind[:, None, :] == kind[:, :, None])
        state["slow"] = near.sum(axis=2) - 1 >= self.quorum
        tumbles = rng.random(kind.shape) < self.tumble_rates[kind] * self.dt
        w, angle = rng.uniform(-1, 1, tumbles.sum()), rng.uniform(0, 2 * pi, tumbles.sum())
        state["u"][tumbles] = np.sqrt(1 - w * w) * np.cos(angle)
        state["v"][tumbles] = np.sqrt(1 - w * w) * np.sin(angle)
        state["w"][tumbles] = w
        run = self.speeds[kind] * self.dt * np.where(state["slow"], self.slowing, 1)
        for axis, heading in zip("xyz", "uvw", strict=True):
            state[axis] = (state[axis] + run * state[heading]) % self.box
        return state
