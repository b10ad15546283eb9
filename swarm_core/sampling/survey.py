"""Survey a model, and plan from what is found how its populations will be sampled."""

import math
from dataclasses import dataclass, replace

import numpy as np

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.grid import Lattice
from swarm_core.limits import MOST_CELLS
from swarm_core.sampling.effort import Effort
from swarm_core.sampling.exploring import DEEPEST, Terrain, explore
from swarm_core.sampling.population import Cells
from swarm_core.sampling.restriction import Restriction
from swarm_core.sampling.settling import (
    LONGEST,
    MOST_ABSORBING,
    Absorbed,
    Settled,
    Unsettled,
    settle,
)

WELL_DEPTH = 8.0  # wells this shallow are always covered, to get the probability outside a range
CELL_RISE, CELL_SITES = 1.2, 3
LEAST_RESAMPLINGS = 80
STEPS_PER_POPULATION = 12_000_000


@dataclass(frozen=True)
class Plan:
    extent: tuple[float, float]
    lattice: Lattice | None
    memory: float
    cells: Cells
    reached: tuple[int, int]  # the cells that warming up must reach
    burn_in: int
    walkers: int
    interval: int
    steps: int
    absorbing: tuple[float, ...]
    creep: float


def survey(
    restriction: Restriction,
    effort: Effort,
    rng: np.random.Generator,
    absorbing: tuple[float, ...] = (),
) -> Plan | Unsettled:
    """A value that q never leaves, such as extinction, counts as an escape once it is found."""
    restriction = replace(restriction, absorbing=absorbing)
    settled = settle(restriction, max(LONGEST, effort.steps or 0), rng)
    if isinstance(settled, Unsettled):
        return settled
    if isinstance(settled, Absorbed):
        found = settled.values
    else:
        if effort.range and absorbing:
            ends = *effort.range, *absorbing
            effort = replace(effort, range=(min(ends), max(ends)))
        terrain = explore(restriction, settled, effort.range, effort.depth, rng)
        found = terrain.absorbing
        if not found or restriction.coordinate.learned:
            return _plan(settled, terrain, effort, absorbing)
    if restriction.coordinate.learned or len(absorbing) > MOST_ABSORBING:
        raise InputError(f"{restriction.name} stops changing as the model runs")
    return survey(restriction, effort, rng, absorbing + found)


def _plan(settled: Settled, terrain: Terrain, effort: Effort, absorbing: tuple[float, ...]) -> Plan:
    steps = effort.steps or max(round(7 * settled.memory), 2_000)
    walkers = effort.walkers or int(np.clip(2 * STEPS_PER_POPULATION / steps, 1_024, 4_096))

    first, last = _cover(terrain, effort)
    labels = 1 if effort.passage is None else 2
    per_cell = walkers / 2 / (labels**0.5 * len(_cuts(terrain, first, last)))
    climbable = _climbable(terrain, walkers, per_cell)
    inner = _foot(terrain, first, last, 0), _foot(terrain, first, last, 1)
    needed = slice(first, last + 1)
    if not effort.range:
        # The steeper outer wall is followed only as far as the interval for the rest allows.
        left_is_steeper = inner[0] - first < last - inner[1]
        needed = slice(inner[0], last + 1) if left_is_steeper else slice(first, inner[1] + 1)
    workable = np.logical_and.accumulate(climbable[:, needed].all(axis=1))
    workable &= terrain.intervals <= max(steps / LEAST_RESAMPLINGS, 1)
    choice = max(int(workable.sum()) - 1, 0)
    while first < needed.start and not climbable[choice, first : needed.start].all():
        first += 1
    while last >= needed.stop and not climbable[choice, needed.stop : last + 1].all():
        last -= 1

    cells = Cells(terrain.sites, _cuts(terrain, first, last))
    visited = np.flatnonzero(np.isfinite(terrain.energy[first : last + 1])) + first
    reached = cells.of_site()[[_foot(terrain, visited[0], visited[-1], side) for side in (0, 1)]]
    low, high = terrain.sites.edges[[first - 1, last]].clip(*terrain.seen).tolist()
    return Plan(
        extent=(low, high),
        lattice=settled.lattice,
        memory=settled.memory,
        cells=cells,
        reached=(int(reached[0]), int(reached[1])),
        burn_in=settled.burn_in,
        walkers=walkers,
        interval=effort.interval or int(terrain.intervals[choice]),
        steps=steps,
        absorbing=absorbing,
        creep=0.0 if any(terrain.ways_out) else settled.creep,
    )


def _cover(terrain: Terrain, effort: Effort) -> tuple[int, int]:
    """The first and last site that the populations must keep filled."""
    height = terrain.energy - terrain.energy.min()
    depth = min(effort.depth, WELL_DEPTH) if effort.range else effort.depth
    needed = [*terrain.home, *np.flatnonzero(height <= depth)]
    if effort.range:
        visited = np.flatnonzero(np.isfinite(height))
        asked = terrain.sites.locate(np.array(effort.range))
        visited = visited[height[visited] < DEEPEST]
        needed += [*asked.clip(visited[0] - 16, visited[-1] + 16)]
    inside = terrain.walls[0], terrain.walls[1] - 1
    needed += [site for site, way_out in zip(inside, terrain.ways_out, strict=True) if way_out]
    return max(int(min(needed)), inside[0]), min(int(max(needed)), inside[1])


def _foot(terrain: Terrain, first: int, last: int, side: int) -> int:
    """The site where the outermost slope starts, or its far end if it leads to a way out."""
    end, inward = (last, -1) if side else (first, 1)
    if terrain.ways_out[side]:
        return end
    lowest, foot = terrain.energy.argmin(), end
    for site in range(end, lowest + inward, inward):
        if terrain.energy[site] < terrain.energy[foot]:
            foot = site
        elif terrain.energy[site] > terrain.energy[foot] + 2:
            break
    return foot


def _climbable(terrain: Terrain, walkers: int, per_cell: float) -> Array:
    """Whether, for each (interval, site), enough walkers climb there between resamplings.

    Climbing is descent run backward: where walkers lose d kT in an interval, one in e^d makes
    the typical climb, and each such stage thins out a cell that holds fewer than e^d.
    """
    height = np.nan_to_num(terrain.energy - math.log(walkers / 2), posinf=0).clip(min=0)
    affordable = max(math.log(per_cell) - 0.5, 0.5)
    thinning = height * (1 - affordable / np.maximum(terrain.descent, affordable))
    return np.asarray(thinning <= 2)


def _cuts(terrain: Terrain, first: int, last: int) -> tuple[int, ...]:
    """Merge sites where the energy is flat. The end cells reach out to the walls."""
    known = np.flatnonzero(np.isfinite(terrain.energy))
    energy = np.interp(np.arange(first, last + 2), known, terrain.energy[known])
    rise = np.abs(np.diff(energy)) / CELL_RISE
    rise[: max(known[0] - first, 0)] = rise[max(known[-1] - first, 0) :] = 1
    length = np.cumsum(rise.clip(1 / CELL_SITES, 1))
    level = np.floor(length * min(1, (MOST_CELLS - 3) / length[-1]) + 1e-9)
    inner = first + 1 + np.flatnonzero(np.diff(level, prepend=0))
    return tuple(sorted({*terrain.walls, first, last + 1, *map(int, inner)}))
