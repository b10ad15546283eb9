"""One independent weighted ensemble, which can be stopped, saved and taken further at any time."""

import math
import time
from collections.abc import Mapping
from typing import Self

import numpy as np

from swarm_core.arrays import Array, nested, section
from swarm_core.inference.tallies import Tallies
from swarm_core.models.protocol import State, join, replicas
from swarm_core.sampling.bookkeeping import LEAST_PER_CELL
from swarm_core.sampling.bursts import Lifted
from swarm_core.sampling.effort import Passage
from swarm_core.sampling.layout import Layout
from swarm_core.sampling.population import Population
from swarm_core.sampling.reservoir import Reservoir
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.rungs import STEP_RUNGS, nearest
from swarm_core.sampling.streams import position_of, stream_at
from swarm_core.sampling.survey import Plan

# Warming up takes laps of several rounds: to spread, then to solve for the weights, then free.
MOST_SPREADING_LAPS, SOLVING_LAPS, FREE_LAPS = 60, 6, 2
SOLVED = MOST_SPREADING_LAPS + SOLVING_LAPS
WARM = SOLVED + FREE_LAPS
SEEDS_PER_CELL = 8
# Seeds fill a cell, but weigh next to nothing until the fluxes say otherwise.
SEED_WEIGHT = 1e-60
STEPS_PER_LOOK = 7  # looking at the walkers more often would cost more than it tells

_OF_POPULATION = ("cell", "weight", "flux", "dwell", "arrivals")
_OF_RESERVOIR = ("seen", "due", "occupancy")


class Sampler:
    """Its tallies are kept rung by rung, and nothing in them depends on where it was stopped.

    The weights are left alone while the tallies are taken, so that those are unbiased.
    """

    def __init__(self, population: Population, plan: Plan, layout: Layout) -> None:
        self.population, self.plan = population, plan
        population.looks = plan.looks
        self.reservoir = Reservoir(
            layout.binning.cells,
            layout.kept,
            population.state,
            len(population.flux),
            population.rng,
        )
        self.by_rung = Tallies({})
        self._missing = np.array(plan.goals, dtype=int)
        self._lap = self._round = 0

    @classmethod
    def start(
        cls,
        restriction: Restriction,
        plan: Plan,
        layout: Layout,
        passage: Passage | None,
        rng: np.random.Generator,
    ) -> Self:
        restriction = plan.restricted(restriction)
        population = Population(restriction, plan.cells, plan.walkers, passage, rng)
        population.fill(*_start(restriction, plan, rng))
        population.model_steps = plan.plain_runs * plan.burn_in
        return cls(population, plan, layout)

    @classmethod
    def restored(
        cls,
        restriction: Restriction,
        plan: Plan,
        layout: Layout,
        passage: Passage | None,
        saved: Mapping[str, Array],
    ) -> Self:
        rng = stream_at(saved["stream"])
        population = Population(
            plan.restricted(restriction), plan.cells, plan.walkers, passage, rng
        )
        population.state = section(saved, "walkers")
        vars(population).update({name: saved[name] for name in _OF_POPULATION})
        sampler = cls(population, plan, layout)
        vars(sampler.reservoir).update({name: saved[name] for name in _OF_RESERVOIR})
        sampler.reservoir.states = section(saved, "kept")
        sampler.by_rung, sampler._missing = rung_tallies(saved), saved["missing"]
        sampler._lap, sampler._round, population.model_steps = saved["counters"].tolist()
        return sampler

    def saved(self) -> dict[str, Array]:
        population = self.population
        return {
            "stream": position_of(population.rng),
            "missing": self._missing,
            "counters": np.array([self._lap, self._round, population.model_steps]),
            **{name: getattr(population, name) for name in _OF_POPULATION},
            **{name: getattr(self.reservoir, name) for name in _OF_RESERVOIR},
            **nested(
                walkers=population.state, kept=self.reservoir.states, tallies=self.by_rung.saved()
            ),
        }

    @property
    def steps(self) -> int:
        """The last rung that has been tallied."""
        return STEP_RUNGS[self.by_rung.blocks - 1] if self.by_rung else 0

    @property
    def model_steps(self) -> int:
        """Of one replica, since the start."""
        tallied = self.by_rung["model_steps"].sum() if self.by_rung else 0
        return int(tallied) + self.population.model_steps

    def lifted(self) -> Lifted:
        """The states kept so far. They are not copies."""
        return Lifted(self.reservoir.states, self.reservoir.seen > 0)

    def run(self, steps: int, seconds: float = math.inf) -> None:
        """Until that rung is tallied, or to the end of the round in which the time runs out."""
        deadline = time.monotonic() + seconds
        while self.steps < steps:
            if self._lap < WARM:
                self._warm_up()
            else:
                self._tally()
            if time.monotonic() > deadline:
                return

    def _warm_up(self) -> None:
        population, plan = self.population, self.plan
        population.run(1, plan.interval)
        self._round = (self._round + 1) % _rounds_a_lap(plan)
        if self._round:
            return
        self._lap += 1
        if self._lap <= MOST_SPREADING_LAPS:
            reached = np.flatnonzero(population.flux.any(axis=1)) // population.labels
            self._missing = np.setdiff1d(self._missing, reached)
            self._lap = self._lap if len(self._missing) else MOST_SPREADING_LAPS
            population.reset()
        elif self._lap <= SOLVED:
            population.reweight(plan.transient)
        else:
            population.reset()

    def _tally(self) -> None:
        population, reservoir, interval = self.population, self.reservoir, self.plan.interval
        stride = 3 if interval < STEPS_PER_LOOK else 1
        population.run(stride - 1, interval)
        population.run(1, interval, reservoir.offer)
        self._round += stride
        if self._round * interval < STEP_RUNGS[self.by_rung.blocks]:
            return
        tallies = {
            "flux": population.flux[:, :-1],
            "escape_flux": population.flux[:, -1],
            "occupancy": reservoir.occupancy,
            "dwell": population.dwell,
            "arrivals": population.arrivals,
            "model_steps": np.array(float(population.model_steps)),
        }
        latest = Tallies.of({name: values[None] for name, values in tallies.items()})
        self.by_rung = Tallies.stack([self.by_rung, latest])
        population.reset()
        population.model_steps, reservoir.occupancy[:] = 0, 0


def rung_tallies(saved: Mapping[str, Array]) -> Tallies:
    """Those of a saved sampler."""
    return Tallies.restored(section(saved, "tallies"))


def in_halves(by_rung: Tallies, steps: int) -> Tallies:
    """One block, over (half, cell, ...), of what was tallied up to that rung."""
    middle, end = (STEP_RUNGS.index(rung) + 1 for rung in (nearest(STEP_RUNGS, steps / 2), steps))
    halves = by_rung.between(0, middle).total(), by_rung.between(middle, end).total()
    sums = {name: np.stack([half[name] for half in halves])[None] for name in by_rung}
    return Tallies.of(sums | {"model_steps": sums["model_steps"].sum(axis=1)})


def sampling_cost(plan: Plan, steps: int) -> float:
    """About how many steps of one replica a population takes to tally that many."""
    warming = (SOLVING_LAPS + FREE_LAPS + 2) * _rounds_a_lap(plan) * plan.interval
    # Half go by weight, and every cell keeps a few however many are asked for.
    alive = max(plan.walkers, plan.walkers / 2 + LEAST_PER_CELL * len(plan.cells))
    return plan.plain_runs * plan.burn_in + alive * (warming + steps)


def _rounds_a_lap(plan: Plan) -> int:
    return max(3, math.ceil(max(plan.memory / 4, 100) / plan.interval))


def _start(restriction: Restriction, plan: Plan, rng: np.random.Generator) -> tuple[State, Array]:
    model, runs = restriction.model, plan.plain_runs
    looks = np.linspace(plan.burn_in / 2, plan.burn_in, 8 if plan.transient else 2).astype(int)
    state, q = restriction.trace(model.initial(runs, rng), looks, rng)
    weight = np.ones(runs)
    if plan.transient:
        # Their weight comes from the start alone, and would pass for a stationary one.
        weight[((q >= plan.transient[0]) & (q <= plan.transient[1])).any(axis=0)] = SEED_WEIGHT
    if lift := getattr(model, "lift", None):
        targets = np.array(plan.cells.edges[1:-1])
        if plan.period:
            targets = (targets - plan.extent[0]) % plan.period + plan.extent[0]
        state = join([state, *(lift(float(q), SEEDS_PER_CELL, rng) for q in targets)])
        weight = np.pad(weight, (0, replicas(state) - runs), constant_values=SEED_WEIGHT)
    return state, weight
