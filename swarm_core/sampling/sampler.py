"""Run one independent weighted ensemble, and keep its tallies and whole states from every bin."""

import math

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.partition import Partition
from swarm_core.models.protocol import State, join, replicas
from swarm_core.sampling import bookkeeping
from swarm_core.sampling.effort import Passage
from swarm_core.sampling.population import Population
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.settling import REPLICAS
from swarm_core.sampling.survey import Plan

MOST_SPREADING_ROUNDS, SOLVING_ROUNDS, FREE_ROUNDS = 60, 6, 2
SEEDS_PER_CELL = 8
# Seeds fill a cell, but weigh next to nothing until the fluxes say otherwise.
SEED_WEIGHT = 1e-60
STEPS_PER_LOOK = 7  # looking at the walkers more often would cost more than it tells


class Reservoir:
    """For each bin, `size` states drawn by weight from all the walkers that were ever there."""

    def __init__(
        self, partition: Partition, size: int, like: State, rng: np.random.Generator
    ) -> None:
        self.partition, self.rng = partition, rng
        self.seen, self.due = np.zeros(partition.size), np.zeros(partition.size)
        self.holder = np.full((partition.size, size), -1, dtype=np.int32)
        self.occupancy = np.zeros((0, partition.size))
        self.states = {
            name: np.zeros((self.holder.size, *values.shape[1:]), values.dtype)
            for name, values in like.items()
        }

    def offer(self, state: State, q: Array, cell: Array, weight: Array) -> None:
        bins = self.partition.locate(q)
        slots, walkers = bookkeeping.offer(
            bins, cell, weight, self.occupancy, self.seen, self.due, self.holder, self.rng
        )
        for name, kept in self.states.items():
            kept[slots] = state[name].take(walkers, axis=0)


def sample_population(
    restriction: Restriction,
    plan: Plan,
    partition: Partition,
    passage: Passage | None,
    kept: int,
    rng: np.random.Generator,
) -> tuple[dict[str, Array], State]:
    """Tallies over (half, cell, ...), and `kept` states of each bin in turn.

    The weights are left alone while the tallies are taken, so that those are unbiased.
    """
    restriction = plan.restricted(restriction)
    state, weight = _start(restriction, plan, rng)
    population = Population(restriction, plan.cells, state, weight, plan.walkers, passage, rng)
    population.looks = plan.looks
    _warm_up(population, plan)
    reservoir = Reservoir(partition, kept, population.state, rng)
    stride = 3 if plan.interval < STEPS_PER_LOOK else 1
    halves = []
    for _ in range(2):
        population.reset()
        reservoir.occupancy = np.zeros((len(population.flux), partition.size))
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
    looks = np.linspace(plan.burn_in / 2, plan.burn_in, 8 if plan.transient else 2).astype(int)
    state, q = restriction.trace(model.initial(REPLICAS, rng), looks, rng)
    weight = np.ones(REPLICAS)
    if plan.transient:
        # Their weight comes from the start alone, and would pass for a stationary one.
        weight[((q >= plan.transient[0]) & (q <= plan.transient[1])).any(axis=0)] = SEED_WEIGHT
    if lift := getattr(model, "lift", None):
        targets = np.array(plan.cells.edges[1:-1])
        if plan.period:
            targets = (targets - plan.extent[0]) % plan.period + plan.extent[0]
        state = join([state, *(lift(float(q), SEEDS_PER_CELL, rng) for q in targets)])
        weight = np.pad(weight, (0, replicas(state) - REPLICAS), constant_values=SEED_WEIGHT)
    return state, weight


def _warm_up(population: Population, plan: Plan) -> None:
    rounds = max(3, math.ceil(max(plan.memory / 4, 100) / plan.interval))
    missing = set(plan.goals)
    for _ in range(MOST_SPREADING_ROUNDS):
        population.reset()
        population.run(rounds, plan.interval)
        missing -= set(np.flatnonzero(population.flux.any(axis=1)) // population.labels)
        if not missing:
            break
    population.reset()
    for _ in range(SOLVING_ROUNDS):
        population.run(rounds, plan.interval)
        population.reweight(plan.transient)
    population.run(FREE_ROUNDS * rounds, plan.interval)
