"""A weighted ensemble: a population of walkers that resampling keeps spread along q."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from swarm_core.arrays import Array
from swarm_core.dynamics.markov import quasi_stationary
from swarm_core.errors import SwarmError
from swarm_core.models.protocol import State, take
from swarm_core.sampling import bookkeeping
from swarm_core.sampling.cells import Cells
from swarm_core.sampling.effort import Passage
from swarm_core.sampling.restriction import Restriction

Watcher = Callable[[State, Array, Array, Array], None]


class Population:
    """With a `passage`, each cell is split in two by the range that its walkers last visited."""

    SAVED = ("state", "cell", "weight", "flux")  # enough without a `passage`

    def __init__(
        self,
        restriction: Restriction,
        cells: Cells,
        walkers: int,
        passage: Passage | None,
        rng: np.random.Generator,
    ) -> None:
        self.restriction, self.cells = restriction, cells
        self.walkers, self.rng = walkers, rng
        self.ranges = None if passage is None else np.array(passage, dtype=float)
        self.labels = 1 if passage is None else 2
        self.wanted = np.ones(len(cells) * self.labels, dtype=bool)
        self._last_well = np.repeat(cells.last_well, self.labels)
        self.looks = 1  # a walker's cell is that of its mean q over this many, in each interval
        self.model_steps = 0
        self.reset()

    def fill(self, state: State, weight: Array) -> None:
        """With its first walkers."""
        q = self.restriction.value(state)
        self.state, self.weight = state, weight
        self.cell = self.cells.locate(q)
        if self.ranges is not None:
            distance = np.abs(q[:, None] - q[:, None].clip(*self.ranges.T))
            nearer = distance[:, 1] < distance[:, 0]
            self.cell = np.where(self.cell < 0, -1, 2 * self.cell + nearer).astype(np.int32)
        self._resample()

    def reset(self) -> None:
        """Start the tallies afresh."""
        size = len(self.wanted)
        self.flux = np.zeros((size, size + 1))
        self.dwell, self.arrivals = np.zeros((size, 2)), np.zeros((size, 2))

    def run(self, rounds: int, interval: int, watch: Watcher | None = None) -> None:
        """Resample after every `interval` steps. `watch` sees (state, q, cell, weight) first."""
        at, rows = _schedule(interval, self.looks, self.ranges is not None)
        for _ in range(rounds):
            self.state, trace = self.restriction.trace(self.state, at, self.rng)
            self.model_steps += interval * len(self.cell)
            if self.ranges is None:
                label = np.zeros(len(self.cell), np.int32)
            else:
                path, ranges = self._across_the_cut(trace, self.ranges)
                label = bookkeeping.follow_labels(
                    path, ranges, self.cell, self.weight, self.dwell, self.arrivals
                )
            q = trace[-1]
            if len(rows) > 1:
                q = q + self.restriction.displacement(q, trace[rows]).mean(axis=0)
            reached = self.cells.partition.locate(q)
            bookkeeping.move(
                reached,
                self.cells.entered,
                self._last_well,
                self.labels,
                label,
                self.cell,
                self.weight,
                self.flux,
            )
            if watch:
                watch(self.state, trace[-1], self.cell, self.weight)
            self._resample()

    def reweight(self, transient: tuple[float, float] | None) -> Array:
        """Give each cell the share that the fluxes imply, which may take ages to flow there.

        Returns those shares. The fluxes are kept at half weight, to steady the next solve.
        Cells in a `transient` span only follow their neighbours: q does not show how near a walker
        there is to leaving, so solving again and again would feed on its own errors.
        """
        held = self.flux.sum(axis=1)
        aside = np.zeros(len(held), dtype=bool)
        if transient:
            inside = (self.cells.bounds[:-1] < transient[1]) & (
                self.cells.bounds[1:] > transient[0]
            )
            aside = np.repeat(inside[self.cells.stretch], self.labels)
        share, used = np.zeros(len(held)), np.flatnonzero((held > 0) & ~aside)
        flux = self.flux[np.ix_(used, np.append(used, -1))]
        flux[np.diag_indices(len(used))] += self.flux[used, :-1] @ aside
        share[used] = quasi_stationary(flux) if len(used) else 0
        solved = np.flatnonzero((share > 0) & (held > 0))
        if len(solved) and np.isfinite(share).all():
            change = np.log(share[solved] / held[solved] * held.sum()).clip(-60, 60)
            # A cell that the fluxes have not yet joined to the rest changes with its neighbours.
            place = np.repeat(self.cells.stretch, self.labels)
            order = np.argsort(place[solved], kind="stable")
            factor = np.exp(np.interp(place, place[solved][order], change[order]))
            factor[solved] = np.exp(change)
            share[aside] = (factor * held / held.sum())[aside]
            self.weight *= factor[self.cell]
            self.flux *= 0.5 * factor[:, None] / self.weight.sum()
            self.weight /= self.weight.sum()
        return share

    def _across_the_cut(self, trace: Array, ranges: Array) -> tuple[Array, Array]:
        """Move an angle's cut to the start of the first range, so that it splits neither."""
        origin, period = self.restriction.origin, self.restriction.quantity.period
        if origin is None or period is None:
            return trace, ranges
        ranges = np.nan_to_num(ranges, neginf=origin, posinf=origin + period)
        cut = ranges[0, 0]
        return (trace - cut) % period, (ranges[:, :1] - cut) % period + ranges - ranges[:, :1]

    def _resample(self) -> None:
        parent, self.cell, self.weight = bookkeeping.resample(
            self.cell, self.weight, self.wanted, self.walkers, self.rng.random(len(self.wanted))
        )
        if not len(parent):
            raise SwarmError(f"every walker left the range of {self.restriction.name} for good")
        self.state = take(self.state, parent)


@lru_cache
def _schedule(interval: int, looks: int, every_step: bool) -> tuple[Array, Array]:
    """The steps of an interval after which q is read, and which of those readings are looks."""
    looked = np.unique(-(-np.arange(1, looks + 1) * interval // looks))
    at = np.arange(1, interval + 1) if every_step else looked
    return at, np.searchsorted(at, looked)
