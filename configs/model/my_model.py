"""Agents on a ring that match their speed to their neighbours', and sometimes all turn round."""

from math import sqrt, tanh

import numpy as np

from swarm_core import AgentRule


class MyModel(AgentRule):
    # Keyword arguments are the parameters, which a config can set and sweep.
    def __init__(self, n_agents=12, alignment=3.0, noise=0.7, radius=4.0, box=10.0, dt=0.1):
        self.n_agents, self.alignment, self.noise, self.dt = n_agents, alignment, noise, dt
        self.radius = radius  # others nearer than this are neighbours
        self.box = box  # the length of the ring; leave it out for open space

    def initial(self, n, rng):
        """The state of n independent groups: arrays over (group, agent). x is the position."""
        shape = n, self.n_agents
        return {"x": rng.uniform(0, self.box, shape), "velocity": rng.normal(size=shape)}

    def pair(self, me, other, gap):
        """What one agent takes from one neighbour, gap.r away. These numbers are summed."""
        return other.velocity, 1

    def update(self, me, sums, rng):
        """What one agent then does: the fields that change. All randomness comes from rng."""
        total, neighbours = sums
        wanted = tanh(self.alignment * (total + me.velocity) / (neighbours + 1))
        kick = rng.normal(0, self.noise * sqrt(self.dt))
        velocity = me.velocity + (wanted - me.velocity) * self.dt + kick
        return {"x": me.x + velocity * self.dt, "velocity": velocity}

    def observe(self, state):
        """One number a group for each observable. The first is the default coarse variable."""
        velocity = state["velocity"]
        return {"mean_velocity": velocity.mean(axis=1), "spread": velocity.std(axis=1)}

    def features(self, state):
        """Optional: one row a group, for the diffusion map."""
        return np.sort(state["velocity"], axis=1)
