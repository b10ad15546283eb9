"""Run one independent population, and keep its tallies and whole states from every bin."""

import math

import numpy as np

from swarm_core.arrays import Array
from swarm_core.grid import Grid
from swarm_core.models.protocol import State, advance, join, replicas
from swarm_core.sampling import bookkeeping
from swarm_core.sampling.effort import Passage
from swarm_core.sampling.population import Population
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.settling import REPLICAS
from swarm_core.sampling.survey import Plan

MOST_SPREADING_ROUNDS, SOLVING_ROUNDS, FREE_ROUNDS = 60, 6, 2
SEEDS_PER_CELL = 8
STEPS_PER_LOOK = 7  # looking at the walkers more often would cost more than it tells


class Reservoir:
    """For each bin, `size` states drawn by weight from all the walkers that were ever there."""

    def __init__(self, grid: Grid, size: int, like: State, rng: np.random.Generator) -> None:
        self.grid, self.rng = grid, rng
        self.seen, self.due = np.zeros(grid.size), np.zeros(grid.size)
        self.holder = np.full((grid.size, size), -1, dtype=np.int32)
        self.occupancy = np.zeros((0, grid.size))
        self.states = {
            name: np.zeros((self.holder.size, *values.shape[1:]), values.dtype)
            for name, values in like.items()
        }

    def offer(self, state: State, q: Array, cell: Array, weight: Array) -> None:
        bins = self.grid.locate(q)
        slots, walkers = bookkeeping.offer(
            bins, cell, weight, self.occupancy, self.seen, self.due, self.holder, self.rng
        )
        for name, kept in self.states.items():
            kept[slots] = state[name].take(walkers, axis=0)


def sample_population(
    restriction: Restriction,
    plan: Plan,
    grid: Grid,
    passage: Passage | None,
    kept: int,
    rng: np.random.Generator,
) -> tuple[dict[str, Array], State]:
    """Tallies over (half, cell, ...), and `kept` states of each bin in turn.

    The weights are left alone while the tallies are taken, so that those are unbiased.
    """
    state, weight = _start(restriction, plan, rng)
    population = Population(restriction, plan.cells, state, weight, plan.walkers, passage, rng)
    _warm_up(population, plan)
    reservoir = Reservoir(grid, kept, population.state, rng)
    stride = 3 if plan.interval < STEPS_PER_LOOK else 1
    halves = []
    for _ in range(2):
        population.reset()
        reservoir.occupancy = np.zeros((len(population.flux), grid.size))
        for _ in range(math.ceil(plan.steps / 2 / plan.interval / stride)):
            population.run(stride - 1, plan.interval)
            population.run(1, plan.interval, reservoir.offer)
        halves.append(
            {
                "flux": population.flux[:, :-1],
                "escape_flux": population.flux[:, -1],
                "occupancy": reservoir.occupancy,
                "dwell": population.dwell,
                "arrivals": population.arrivals,
            }
        )
    tallies = {name: np.stack([half[name] for half in halves]) for name in halves[0]}
    tallies["model_steps"] = np.array(REPLICAS * plan.burn_in + population.model_steps, dtype=float)
    return tallies, reservoir.states


def _start(restriction: Restriction, plan: Plan, rng: np.random.Generator) -> tuple[State, Array]:
    model = restriction.model
    state, _ = advance(model, model.initial(REPLICAS, rng), np.array([plan.burn_in]), [], rng)
    weight = np.ones(REPLICAS)
    if lift := getattr(model, "lift", None):
        # Seeds weigh next to nothing until the fluxes say otherwise, so a poor lift is harmless.
        targets = plan.cells.sites.edges[np.array(plan.cells.cuts[2:-2], dtype=int) - 1]
        state = join([state, *(lift(float(q), SEEDS_PER_CELL, rng) for q in targets)])
        weight = np.pad(weight, (0, replicas(state) - REPLICAS), constant_values=1e-60)
    return state, weight


def _warm_up(population: Population, plan: Plan) -> None:
    rounds = max(3, math.ceil(max(plan.memory / 4, 100) / plan.interval))
    labels = len(population.flux) // len(plan.cells)
    for _ in range(MOST_SPREADING_ROUNDS):
        population.reset()
        population.run(rounds, plan.interval)
        cell = population.cell // labels
        if cell.min() <= plan.reached[0] and cell.max() >= plan.reached[1]:
            break
    population.reset()
    for _ in range(SOLVING_ROUNDS):
        population.run(rounds, plan.interval)
        population.reweight()
    population.run(FREE_ROUNDS * rounds, plan.interval)
