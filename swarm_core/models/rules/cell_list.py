"""Neighbours in a large group: sort its agents by cell, and let each vector meet the cells around.

Cells are numbered along x first, so the candidates in each line of cells lie side by side.
"""

from typing import Any

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import inlined
from swarm_core.models.rules.instructions import LANES
from swarm_core.models.rules.phases import call
from swarm_core.models.rules.program import CELL_ROW, INDEX_ROW
from swarm_core.models.rules.transfer import ROW, WIDE

RANGES_SIZE = 3 + 2 * 18  # a vector and its lanes, then two ranges in each of nine lines
_LANES = np.uint64(LANES)


@inlined
def _cell(work: Array, agent: int) -> int:
    return int(work[np.uint64(agent) // _LANES, CELL_ROW, np.uint64(agent) % _LANES])


@inlined
def sort_by_cell(
    work: tuple[Array, Array], into: tuple[Array, Array], fields: Array, starts: Array, place: Array
) -> None:
    """Each array comes as singles and as doubles. Cell c then begins at agent ``starts[c]``."""
    singles, doubles = work
    for cell in range(len(starts)):
        starts[cell] = 0
    for agent in range(len(place)):
        starts[np.uint64(_cell(singles, agent) + 2)] += 1
    total = 0
    for cell in range(len(starts)):
        total += starts[cell]
        starts[cell] = total
    for agent in range(len(place)):
        after = np.uint64(_cell(singles, agent) + 1)
        place[agent] = starts[after]
        starts[after] += 1
    _move(singles, into[0], INDEX_ROW, place)
    _move(singles, into[0], CELL_ROW, place)
    for k in range(len(fields)):
        if fields[k, WIDE]:
            _move(doubles, into[1], fields[k, ROW] // 2, place)
        else:
            _move(singles, into[0], fields[k, ROW], place)


@inlined
def _move(source: Array, target: Array, row: int, place: Array) -> None:
    for agent in range(len(place)):
        old, new = np.uint64(agent), np.uint64(place[agent])
        value = source[old // _LANES, np.uint64(row), old % _LANES]
        target[new // _LANES, np.uint64(row), new % _LANES] = value


@inlined
def meet_neighbours(
    phase: int, work: Array, parameters: Any, grid: Array, starts: Array, ranges: Array
) -> None:
    """`grid` holds the number of cells along each axis, and how many along x a radius spans."""
    along, across, up, reach = grid[0], grid[1], grid[2], grid[3]
    for line in range(across * up):
        first, end = starts[line * along], starts[(line + 1) * along]
        while first < end:
            vector = first // LANES
            stop = min(end, (vector + 1) * LANES)
            ranges[0], ranges[1], ranges[2] = vector, first - vector * LANES, stop - vector * LANES
            low = _cell(work, first) - line * along - reach
            high = _cell(work, stop - 1) - line * along + reach + 1
            if high - low >= along:
                low, high = 0, along
            elif low < 0:
                low, high = low + along, high + along
            filled = 3
            for z in range(min(up, 3)):
                for y in range(min(across, 3)):
                    other = (line // across + up + z - 1) % up * across
                    other = (other + (line + across + y - 1) % across) * along
                    ranges[filled] = starts[other + low]
                    ranges[filled + 1] = starts[other + min(high, along)]
                    filled += 2
                    if high > along:
                        ranges[filled] = starts[other]
                        ranges[filled + 1] = starts[other + high - along]
                        filled += 2
            call(phase, work, parameters, ranges, (filled - 3) // 2)
            first = stop
