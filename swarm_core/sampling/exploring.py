"""One weighted ensemble that climbs outward, to map the wells, the tails and the ways out."""

import math
from dataclasses import dataclass, replace

import numpy as np

from swarm_core.arrays import Array
from swarm_core.coordinates.levels import ENTRIES_PER_LEVEL, find_levels
from swarm_core.models.protocol import State, replicas, take
from swarm_core.sampling.cells import Cells
from swarm_core.sampling.escape import TRIAL_WALKERS, recede
from swarm_core.sampling.long_runs import long_trace
from swarm_core.sampling.pausing import resumable
from swarm_core.sampling.population import Population
from swarm_core.sampling.restriction import NO_WALLS, Restriction
from swarm_core.sampling.settling import Settled

SITES_PER_SPREAD = 4
MOST_HOME_SITES, LEAST_CIRCLE_SITES = 400, 48
# On each side of home lie even sites, and then sites that each grow wider than the last.
EVEN_SITES, WIDENING_SITES, WIDENING = 240, 240, 1.03
FAR = 40  # spreads
MOST_ROUNDS, CLIMBS_A_ROUND = 40, 8
QUIET_ROUNDS, PATIENT_ROUNDS = 4, 10
MILESTONE_CELLS = 6  # three spreads, which no fast part crosses
DEEPEST = 120.0  # kT; no range is followed further up than this


@dataclass(frozen=True)
class Terrain:
    """What exploring found, site by site."""

    sites: Cells
    walls: tuple[float, float]  # the points of no return
    home: tuple[int, int]
    seen: tuple[float, float]  # the least and greatest q of any walker
    levels: Array | None
    widths: Array
    energy: Array  # -ln(density), as the probability of an even site; inf where no walker came
    absorbing: tuple[float, ...]  # extreme values that q never leaves
    lost: bool  # whether any walker was
    overflowed: bool
    adrift: float  # the probability so far on a level stretch that has no end in sight
    intervals: Array
    descent: Array  # (interval, site): the energy that a walker loses in that many steps
    state: State  # of the last walkers

    @property
    def ways_out(self) -> tuple[bool, bool]:
        """Whether there is a point of no return below, and above."""
        return self.walls[0] != NO_WALLS[0], self.walls[1] != NO_WALLS[1]


class _Lookout:
    """Notes what values the walkers take, and how any are lost."""

    SAVED = ("low", "high", "values", "lost", "overflowed")

    def __init__(self, restriction: Restriction, settled: Settled) -> None:
        self.restriction = restriction
        self.low, self.high = math.inf, -math.inf
        self.discrete = settled.levels is not None
        self.values, self._latest = np.empty(0), list[Array]()
        self.lost = self.overflowed = settled.overflowed

    def __call__(self, state: State, q: Array, cell: Array, _weight: Array) -> None:
        self.low = min(self.low, float(np.fmin.reduce(q)))
        self.high = max(self.high, float(np.fmax.reduce(q)))
        if self.discrete:
            self._latest.append(np.unique(q))
        if cell.min() < 0:
            self.lost = True
            self.note_overflow(take(state, np.flatnonzero(cell < 0)))

    def collect(self) -> None:
        self.values, self._latest = np.concatenate([self.values, *self._latest]), []

    def note_overflow(self, state: State) -> None:
        self.overflowed = self.overflowed or bool(self.restriction.overflowed(state).any())


class _Front:
    """How far the scouts have spread, and for how many rounds they have got no further."""

    SAVED = ("rounds", "climbs", "quiet", "known", "hull", "walls", "moves", "share")

    def __init__(self, population: Population, home: Array) -> None:
        self.rounds = self.climbs = self.quiet = self.known = 0
        self.hull, self.walls = home, np.array(population.restriction.walls)
        self.moves, self.share = np.zeros_like(population.flux), np.empty(0)

    def end_round(
        self, population: Population, home: Array, settled: Settled, lookout: _Lookout
    ) -> None:
        held, flux = population.flux.sum(axis=1), population.flux
        visited = np.flatnonzero(held > 0)
        if population.cells.periodic:
            growing, self.known = len(visited) > self.known + 4, max(self.known, len(visited))
        else:
            growing = visited[0] < self.hull[0] - 4 or visited[-1] > self.hull[1] + 4
            ending = not growing and self.quiet == QUIET_ROUNDS - 1
            growing |= _wall_off(population, home, settled.memory, ending, lookout)
            self.hull = np.array([min(self.hull[0], visited[0]), max(self.hull[1], visited[-1])])
            self.walls = np.array(population.restriction.walls)
        self.moves[visited] += flux[visited] / held[visited, None]
        if growing and self.rounds < MOST_ROUNDS - QUIET_ROUNDS:
            # A front that is running away would draw all the weight to itself.
            population.reset()
            self.quiet = 0
        else:
            transient = settled.transient.span if settled.transient else None
            self.share, self.quiet = population.reweight(transient), self.quiet + 1
        self.rounds, self.climbs = self.rounds + 1, 0


class _Coverage:
    SAVED = ("rounds", "covered", "quiet")
    rounds = covered = quiet = 0


def explore(
    restriction: Restriction,
    settled: Settled,
    asked: tuple[float, float] | None,
    depth: float,
    scouts: int,
    rng: np.random.Generator,
) -> Terrain:
    """Spread `scouts` over the `asked` range and every site within `depth` of the likeliest.

    An angle spreads over the whole circle.
    """
    sites, pitch = _sites(settled, restriction.quantity.period)
    home = np.sort(sites.partition.locate(np.array(settled.home)))
    kept = [*home, *sites.partition.locate(np.array(asked or ()))]
    kept += [0, len(sites) - 1] if sites.periodic else []
    lookout = _Lookout(restriction, settled)
    state, weight = settled.state, np.ones(replicas(settled.state))
    eager = int(settled.memory / 200) | 1
    if settled.patience > 2 * eager and not settled.transient:
        state, weight = _explore_patiently(restriction, settled, sites, depth, scouts, lookout, rng)
    population = Population(restriction, sites, scouts, None, rng)
    population.fill(state, weight)
    front, rounds = _Front(population, home), max(8, round(settled.memory / 16 / eager))
    with resumable(rng, front, population, lookout) as may_pause:
        population.restriction = replace(restriction, walls=tuple(front.walls.tolist()))
        while front.rounds < MOST_ROUNDS and front.quiet < QUIET_ROUNDS:
            may_pause()
            if front.climbs < CLIMBS_A_ROUND:
                _climb(population, kept, depth, rounds, eager, lookout)
                front.climbs += 1
            else:
                front.end_round(population, home, settled, lookout)

    walls = _points_of_no_return(population, front.moves, home)
    widths = np.diff(sites.edges) if sites.periodic else np.pad(np.diff(sites.edges), 1, "edge")
    with np.errstate(divide="ignore"):
        energy = -np.log(front.share * pitch / widths)
    energy[(sites.bounds[1:] <= walls[0]) | (sites.bounds[:-1] >= walls[1])] = np.inf
    intervals = _intervals(settled.memory)
    values = lookout.values
    return Terrain(
        sites=sites,
        walls=walls,
        home=(int(home[0]), int(home[1])),
        seen=(max(lookout.low, walls[0]), min(lookout.high, walls[1])),
        levels=find_levels(np.repeat(values, 1 if len(values) > 1e5 else ENTRIES_PER_LEVEL)),
        widths=widths,
        energy=energy,
        absorbing=_absorbing(population, settled.memory),
        lost=lookout.lost or walls != NO_WALLS,
        overflowed=lookout.overflowed,
        adrift=_adrift(population, widths * np.exp(-energy), settled, walls),
        intervals=intervals,
        state=take(population.state, np.arange(len(population.cell))),
        descent=_descent(population, energy, intervals),
    )


def _explore_patiently(
    restriction: Restriction,
    settled: Settled,
    sites: Cells,
    depth: float,
    scouts: int,
    lookout: _Lookout,
    rng: np.random.Generator,
) -> tuple[State, Array]:
    """Walkers and weights for a q with a fast part, which hides slow progress over a barrier.

    They are resampled seldom, and remember which of some evenly spaced milestones they last passed.
    """
    edges = sites.edges if sites.periodic else sites.edges[WIDENING_SITES:-WIDENING_SITES]
    edges = (*edges[:-1:2], edges[-1])
    if not sites.periodic:
        # Walkers that go further are left for the trial of escape to judge.
        restriction = replace(restriction, walls=(edges[0], edges[-1]))
    cells = Cells(edges, sites.periodic, tuple(range(1, len(edges) - 2, MILESTONE_CELLS)))
    population = Population(restriction, cells, scouts, None, rng)
    population.fill(settled.state, np.ones(replicas(settled.state)))
    done = _Coverage()
    with resumable(rng, done, population, lookout) as may_pause:
        while done.rounds < MOST_ROUNDS and done.quiet < PATIENT_ROUNDS:
            may_pause()
            _climb(population, [], depth, 4, settled.patience, lookout)
            population.reweight(None)
            now, done.rounds = len(np.unique(cells.stretch[population.wanted])), done.rounds + 1
            further = now > done.covered + 1
            done.covered, done.quiet = (now, 0) if further else (done.covered, done.quiet + 1)
    return population.state, population.weight


def _climb(
    population: Population,
    kept: list[int],
    depth: float,
    rounds: int,
    interval: int,
    lookout: _Lookout,
) -> None:
    """Run with walkers spread over the `kept` stretches, and all within `depth` of the fullest."""
    stretch = population.cells.stretch
    held = np.bincount(population.cell, population.weight, len(stretch))
    reach = [*kept, *stretch[held > held.max() * np.exp(-depth - 1)]]
    population.wanted = (stretch >= min(reach)) & (stretch <= max(reach))
    population.wanted &= held > np.exp(-DEEPEST)
    population.run(rounds, interval, lookout)
    lookout.collect()


def _sites(settled: Settled, period: float | None) -> tuple[Cells, float]:
    """The sites, and the width of the even ones."""
    low, high = settled.home
    pitch = max(settled.finest / SITES_PER_SPREAD, (high - low) / MOST_HOME_SITES)
    if period:
        pitch = float(np.clip(pitch, period / (4 * EVEN_SITES), period / LEAST_CIRCLE_SITES))
        low = (low + high - period) / 2
    unit = pitch
    if settled.levels is not None:
        # Edges fall midway between evenly spaced levels, so that all sites hold equally many.
        unit = float(np.median(np.diff(settled.levels)))
        pitch = max(1, int(pitch / unit)) * unit
        low -= (low - settled.levels[len(settled.levels) // 2]) % unit + unit / 2
    if period:
        edges = np.append(low + pitch * np.arange(max(round(period / pitch), 2)), low + period)
        return Cells(tuple(edges.tolist()), periodic=True), pitch
    wider = np.rint(pitch * np.cumsum(WIDENING ** np.arange(WIDENING_SITES)) / unit) * unit
    even = low + pitch * np.arange(-EVEN_SITES, int((high - low) / pitch) + 2 + EVEN_SITES)
    edges = np.concatenate([even[0] - wider[::-1], even, even[-1] + wider])
    return Cells(tuple(edges.tolist())), pitch


def _wall_off(
    population: Population, home: Array, memory: float, ending: bool, lookout: _Lookout
) -> bool:
    """Put a wall behind the outermost walkers if they keep receding. Says whether it did.

    They are put on trial once they pass the even sites, and before `ending`.
    """
    restriction, bounds = population.restriction, population.cells.bounds
    walls = list(restriction.walls)
    even_width = bounds[home[0]] - bounds[home[0] - EVEN_SITES]
    centre = float(bounds[[home[0], home[1] + 1]].mean())
    for side, out in enumerate([home[0] - population.cell, population.cell - home[1]]):
        if walls[side] == NO_WALLS[side] and out.max() > (0 if ending else EVEN_SITES):
            outermost = np.resize(np.flatnonzero(out == out.max()), TRIAL_WALKERS)
            front = take(population.state, outermost)
            if last := recede(restriction, front, centre, even_width, memory, population.rng):
                walls[side] = float(bounds[population.cell[outermost[0]] + 1 - side])
                lookout.note_overflow(last)
    population.restriction = replace(restriction, walls=(walls[0], walls[1]))
    return population.restriction.walls != restriction.walls


def _points_of_no_return(population: Population, moves: Array, home: Array) -> tuple[float, float]:
    """Past these, 99 walkers in 100 are lost before they see home again."""
    bounds, (low, high) = population.cells.bounds, population.restriction.walls
    site = np.arange(len(moves))
    gone = (bounds[1:] <= low) | (bounds[:-1] >= high)
    rows = site[moves.any(axis=1) & ~gone & ((site < home[0]) | (site > home[1]))]
    chain = moves[rows] / moves[rows].sum(axis=1, keepdims=True)
    if population.cells.periodic or not (leaving := chain @ np.append(gone, True)).any():
        return low, high
    # The slight leak keeps a site that was never seen to be left from making this singular.
    chance = np.linalg.solve((1 + 1e-9) * np.eye(len(rows)) - chain[:, rows], leaving)
    doomed = rows[chance > 0.99]
    return (
        float(bounds[doomed[doomed < home[0]] + 1].max(initial=low)),
        float(bounds[doomed[doomed > home[1]]].min(initial=high)),
    )


def _adrift(
    population: Population, mass: Array, settled: Settled, walls: tuple[float, float]
) -> float:
    """The probability far out, on any side where walkers have gone a long way and still stray."""
    restriction, adrift = population.restriction, 0.0
    if restriction.quantity.period or settled.transient:
        return adrift
    q = restriction.value(population.state)
    for side, sign in enumerate((-1, 1)):
        out = sign * (q - settled.home[side])
        if walls[side] == NO_WALLS[side] and out.max() > FAR * settled.spread:
            front = take(population.state, np.full(4 * TRIAL_WALKERS, out.argmax()))
            at = np.array([math.ceil(4 * settled.memory)])
            _, (later,) = long_trace(restriction, front, at, population.rng)
            # In a tail, behind a far well or at a hard wall, hardly any would get further.
            if np.mean(sign * (later - settled.home[side]) > out.max() + settled.spread / 2) > 0.2:
                distance = sign * (population.cells.partition.centres - settled.home[side])
                adrift += float(mass[distance > out.max() / 8].sum() / mass.sum())
    return adrift


def _absorbing(population: Population, memory: float) -> tuple[float, ...]:
    restriction, found = population.restriction, []
    q = restriction.value(population.state)
    for extreme in np.unique([q.min(), q.max()]):
        if len(there := np.flatnonzero(q == extreme)) > 1:
            copies = take(population.state, np.resize(there, 64))
            at = math.ceil(memory) * np.arange(1, 9)
            _, later = long_trace(restriction, copies, at, population.rng)
            # A kernel may round q otherwise than `observe` does.
            if (later == later[0, 0]).all() and np.isclose(later[0, 0], extreme, 1e-6, 1e-9):
                found.append(float(later[0, 0]))
    return tuple(found)


def _intervals(memory: float) -> Array:
    longest = max(8.0, memory / 4)
    # Odd, so that a model that alternates between two sets of values is seen in both.
    return np.unique((np.sqrt(2) ** np.arange(2 * np.log2(longest) + 1)).astype(int) | 1)


def filled_in(energy: Array) -> Array:
    """The energy, interpolated over the sites where no walker came."""
    known = np.flatnonzero(np.isfinite(energy))
    return np.asarray(np.interp(np.arange(len(energy)), known, energy[known]))


def _descent(population: Population, energy: Array, intervals: Array) -> Array:
    filled, start = filled_in(energy), population.cell
    _, q = long_trace(population.restriction, population.state, intervals, population.rng)
    lost = filled[start] - filled[population.cells.partition.locate(q)]
    count = np.bincount(start, minlength=len(energy))
    seen = np.flatnonzero(count >= 4)
    every_site = np.arange(len(energy))
    return np.array(
        [np.interp(every_site, seen, np.bincount(start, by)[seen] / count[seen]) for by in lost]
    )
