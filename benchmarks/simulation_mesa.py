"""One Vicsek group in Mesa's continuous space. Prints the best of three timed runs.

Usage: simulation_mesa.py N_AGENTS STEPS EVERY
"""

import json
import math
import sys
import time

import mesa
import numpy as np
from mesa.experimental.continuous_space import ContinuousSpace, ContinuousSpaceAgent


class Particle(ContinuousSpaceAgent):
    def __init__(self, model, position, angle):
        super().__init__(model.space, model)
        self.position = position
        self.heading = self.next_heading = np.array([math.cos(angle), math.sin(angle)])

    def choose_heading(self):
        with_self, _ = self.space.get_agents_in_radius(self.position, self.model.radius)
        u, v = sum(particle.heading for particle in with_self)
        angle = math.atan2(v, u) + self.model.noise * (self.random.random() - 0.5)
        self.next_heading = np.array([math.cos(angle), math.sin(angle)])

    def move(self):
        self.heading = self.next_heading
        self.position = self.position + self.model.speed * self.heading


class Vicsek(mesa.Model):
    def __init__(self, n_agents, density=2.0, radius=1.0, speed=0.3, noise=2.0, seed=None):
        super().__init__(seed=seed)
        self.radius, self.speed, self.noise = radius, speed, noise
        box = math.sqrt(n_agents / density)
        self.space = ContinuousSpace(
            [[0, box], [0, box]], torus=True, random=self.random, n_agents=n_agents
        )
        for position in self.rng.uniform(0, box, (n_agents, 2)):
            Particle(self, position, self.rng.uniform(-math.pi, math.pi))

    def step(self):
        self.agents.do("choose_heading")
        self.agents.do("move")

    def polarisation(self):
        return math.hypot(*np.mean(self.agents.get("heading"), axis=0))


def main(n, steps, every):
    times = []
    for seed in range(3):
        start = time.process_time()
        model = Vicsek(n, seed=seed)
        collector = mesa.DataCollector({"polarisation": Vicsek.polarisation})
        for _ in range(steps // every):
            for _ in range(every):
                model.step()
            collector.collect(model)
        times.append(time.process_time() - start)
    print(json.dumps({"seconds": min(times), "last": collector.model_vars["polarisation"][-1:]}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
