"""Ordinary Mesa models, written with no thought of the adapter, and the lines that wrap each."""

import mesa
import numpy as np
from mesa.discrete_space import CellAgent, OrthogonalMooreGrid

from swarm_core import ObjectModel


class Voter(mesa.Agent):
    def __init__(self, model):
        super().__init__(model)
        self.right = self.random.random() < 0.5


class Election(mesa.Model):
    """A noisy voter model, whose steady state is known exactly."""

    def __init__(self, n, whim, seed=None):
        super().__init__(seed=seed)
        self.whim, self.voters = whim, list(Voter.create_agents(self, n))
        self.datacollector = mesa.DataCollector(agent_reporters={"right": "right"})

    def step(self):
        voter, other = self.random.choice(self.voters), self.random.choice(self.voters)
        voter.right = not voter.right if self.random.random() < self.whim else other.right
        self.datacollector.collect(self)


class Voting(ObjectModel):
    def __init__(self, n=8, whim=0.2):
        self.n, self.whim = n, whim

    def create(self, seed):
        return Election(self.n, self.whim, seed=seed)

    def measure(self, election):
        return {"right": sum(voter.right for voter in election.voters)}


class Rabbit(CellAgent):
    def __init__(self, model, cell):
        super().__init__(model)
        self.cell, self.energy = cell, 2.0

    def step(self):
        self.cell = self.cell.neighborhood.select_random_cell()
        self.energy += self.cell.grass - 0.6
        self.cell.grass = 0.0
        if self.energy < 0:
            self.remove()
        elif self.energy > 3:
            self.energy -= 2
            Rabbit(self.model, self.cell)


class Meadow(mesa.Model):
    """Births and deaths on a grid with a layer, drawing from both of Mesa's generators."""

    def __init__(self, seed=None):
        super().__init__(seed=seed)
        self.grid = OrthogonalMooreGrid((4, 4), torus=True, random=self.random)
        self.grid.create_property_layer("grass", 1.0)
        Rabbit.create_agents(self, 3, self.random.choices(self.grid.all_cells.cells, k=3))

    def step(self):
        self.agents.shuffle_do("step")
        grass = self.grid.grass.data
        np.minimum(grass + self.rng.random(grass.shape) / 2, 2, out=grass)


class Grazing(ObjectModel):
    def create(self, seed):
        return Meadow(seed=seed)

    def measure(self, meadow):
        ids = [rabbit.unique_id for rabbit in meadow.agents]
        return {
            "rabbits": len(ids),
            "grass": meadow.grid.grass.data.sum(),
            "newest": max(ids, default=0),
            "ids_shared": len(ids) - len(set(ids)),
        }
