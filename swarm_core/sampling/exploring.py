"""One weighted population that climbs outward, to map the wells, the tails and the ways out."""

import math
from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.grid import Grid
from swarm_core.models.protocol import State, replicas, take
from swarm_core.sampling.population import Cells, Population
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.settling import Settled

WALKERS = 2_048
SITES_PER_SPREAD = 4
MARGIN = 400  # sites on each side of home; a walker that gets past them has escaped
MOST_ROUNDS = 40
QUIET_ROUNDS = 4
DEEPEST = 120.0  # kT; no range is followed further up than this


@dataclass(frozen=True)
class Terrain:
    sites: Grid
    walls: tuple[int, int]  # the first site inside, and the first one past the end
    ways_out: tuple[bool, bool]
    home: tuple[int, int]
    seen: tuple[float, float]  # the least and greatest q of any walker
    energy: Array  # -ln(probability) of each site, inf where no walker came
    absorbing: tuple[float, ...]  # extreme values that q never leaves
    intervals: Array
    descent: Array  # (interval, site): the energy that a walker loses in that many steps


def explore(
    restriction: Restriction,
    settled: Settled,
    asked: tuple[float, float] | None,
    depth: float,
    rng: np.random.Generator,
) -> Terrain:
    """Spread over the `asked` range and every site within `depth` of the most probable one."""
    sites = _sites(settled)
    home = tuple(int(site) for site in sites.locate(np.array(settled.home)))
    kept = [*home, *(sites.locate(np.array(asked)) if asked else [])]
    # Cell k is site k + 1.
    cells = Cells(sites, tuple(range(1, sites.bins + 2)))
    weight = np.ones(replicas(settled.state))
    population = Population(restriction, cells, settled.state, weight, WALKERS, None, rng)
    interval = int(settled.memory / 200) | 1
    walls, ways_out = [1, sites.bins + 1], [False, False]
    hull, quiet = np.array(home), 0
    moves = np.zeros_like(population.flux)
    share = np.zeros(sites.bins)
    site_of_cell = np.arange(1, sites.bins + 1)
    seen = list(settled.home)

    def watch(_state: State, q: Array, _cell: Array, _weight: Array) -> None:
        seen[:] = min(seen[0], float(np.fmin.reduce(q))), max(seen[1], float(np.fmax.reduce(q)))

    for _ in range(MOST_ROUNDS):
        for _ in range(8):
            held = np.bincount(population.cell, population.weight, sites.bins)
            reach = [*kept, *site_of_cell[held > held.max() * np.exp(-depth - 1)]]
            population.wanted = (site_of_cell >= min(reach)) & (site_of_cell <= max(reach))
            population.wanted &= held > np.exp(-DEEPEST)
            population.run(max(8, round(settled.memory / 16 / interval)), interval, watch)
        held = population.flux.sum(axis=1)
        moves[held > 0] += population.flux[held > 0] / held[held > 0, None]
        for side in (0, 1):
            if not ways_out[side] and (wall := _point_of_no_return(moves, home, side)):
                walls[side], ways_out[side] = wall, True
                beyond = slice(wall, None) if side else slice(None, wall)
                population.cell_of_site[beyond] = -1
        visited = site_of_cell[held > 0]
        growing = visited[0] < hull[0] - 4 or visited[-1] > hull[1] + 4
        hull = np.array([min(hull[0], visited[0]), max(hull[1], visited[-1])])
        if growing:
            # A front that is running away would draw all the weight to itself.
            population.reset()
            share, quiet = held / held.sum(), 0
        else:
            share, quiet = population.reweight(), quiet + 1
        if quiet == QUIET_ROUNDS:
            break

    with np.errstate(divide="ignore"):
        energy = -np.log(np.pad(share, 1))
    energy[: walls[0]] = energy[walls[1] :] = np.inf
    intervals = _intervals(settled.memory)
    return Terrain(
        sites,
        (walls[0], walls[1]),
        (ways_out[0], ways_out[1]),
        (home[0], home[1]),
        (seen[0], seen[1]),
        energy,
        _absorbing(population, settled.memory),
        intervals,
        _descent(population, energy, intervals),
    )


def _sites(settled: Settled) -> Grid:
    low, high = settled.home
    pitch = max(settled.spread / SITES_PER_SPREAD, (high - low) / MARGIN)
    if lattice := settled.lattice:
        pitch = max(1, int(pitch / lattice.spacing)) * lattice.spacing
        low -= (low - lattice.offset) % lattice.spacing + lattice.spacing / 2
    bins = int((high - low) / pitch) + 1 + 2 * MARGIN
    return Grid(low - MARGIN * pitch, low + (bins - MARGIN) * pitch, bins)


def _point_of_no_return(moves: Array, home: tuple[int, ...], side: int) -> int | None:
    """The wall past which 99 walkers in 100 escape before they see home again."""
    visited = np.flatnonzero(moves.any(axis=1))
    outside = visited[visited >= home[1]] if side else visited[visited < home[0] - 1][::-1]
    if not moves[outside, -1].any():
        return None
    chain = moves[outside] / moves[outside].sum(axis=1, keepdims=True)
    escaping = np.linalg.lstsq(np.eye(len(outside)) - chain[:, outside], chain[:, -1])[0]
    lost = outside[escaping > 0.99]
    return int(lost[0]) + 2 - side if len(lost) else None


def _absorbing(population: Population, memory: float) -> tuple[float, ...]:
    restriction, found = population.restriction, []
    q = restriction.value(population.state)
    for extreme in np.unique([q.min(), q.max()]):
        if len(there := np.flatnonzero(q == extreme)) > 1:
            copies = take(population.state, np.resize(there, 64))
            _, later = restriction.trace(
                copies, math.ceil(memory) * np.arange(1, 9), population.rng
            )
            found += [float(extreme)] if (later == extreme).all() else []
    return tuple(found)


def _intervals(memory: float) -> Array:
    longest = max(8.0, memory / 4)
    # Odd, so that a model that alternates between two sets of values is seen in both.
    return np.unique((np.sqrt(2) ** np.arange(2 * np.log2(longest) + 1)).astype(int) | 1)


def _descent(population: Population, energy: Array, intervals: Array) -> Array:
    known = np.flatnonzero(np.isfinite(energy))
    filled = np.interp(np.arange(len(energy)), known, energy[known])
    start = population.cell + 1
    _, q = population.restriction.trace(population.state, intervals, population.rng)
    lost = filled[start] - filled[population.sites.locate(q)]
    count = np.bincount(start, minlength=len(energy))
    seen = np.flatnonzero(count >= 4)
    every_site = np.arange(len(energy))
    return np.array(
        [np.interp(every_site, seen, np.bincount(start, by)[seen] / count[seen]) for by in lost]
    )
