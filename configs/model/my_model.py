"""Agents on a ring that match their speed to the group's, and sometimes all turn round."""

import numpy as np


class MyModel:
    # Keyword arguments are the parameters, which a config can set and sweep.
    def __init__(self, n_agents=12, alignment=3.0, noise=0.7, dt=0.1):
        self.n_agents = n_agents
        self.alignment = alignment
        self.noise = noise
        self.dt = dt

    def initial(self, n, rng):
        """The state of n independent groups: a dict of arrays with the group first."""
        return {"velocity": rng.normal(size=(n, self.n_agents))}

    def step(self, state, rng):
        """One step of every group. All randomness comes from rng."""
        velocity = state["velocity"]
        wanted = np.tanh(self.alignment * velocity.mean(axis=1, keepdims=True))
        kick = self.noise * np.sqrt(self.dt) * rng.standard_normal(velocity.shape)
        return {"velocity": velocity + (wanted - velocity) * self.dt + kick}

    def observe(self, state):
        """One number a group for each observable. The first is the default coarse variable."""
        velocity = state["velocity"]
        return {"mean_velocity": velocity.mean(axis=1), "spread": velocity.std(axis=1)}

    def features(self, state):
        """Optional: one row a group, for the diffusion map."""
        return np.sort(state["velocity"], axis=1)
