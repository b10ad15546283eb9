"""A model in plain NumPy: agents that match their speed to the group's."""

import numpy as np


class MyModel:
    def __init__(self, n_agents=12, alignment=3.0, noise=0.7, dt=0.1):
        self.n_agents = n_agents
        self.alignment = alignment
        self.noise = noise
        self.dt = dt

    def initial(self, n, rng):
        return {"velocity": rng.normal(size=(n, self.n_agents))}

    def step(self, state, rng):
        velocity = state["velocity"]
        wanted = np.tanh(self.alignment * velocity.mean(axis=1, keepdims=True))
        kick = self.noise * np.sqrt(self.dt) * rng.standard_normal(velocity.shape)
        return {"velocity": velocity + (wanted - velocity) * self.dt + kick}

    def observe(self, state):
        velocity = state["velocity"]
        return {"mean_velocity": velocity.mean(axis=1), "spread": velocity.std(axis=1)}
