"""The loop over steps, which is the same for every rule and calls its compiled phases."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import inlined, kernel
from swarm_core.kernels.lane_random import box_muller_in, fill_bits, fill_bits_from_two, stir
from swarm_core.kernels.lanes import WIDTH
from swarm_core.models.rules.cell_list import meet_neighbours, sort_by_cell
from swarm_core.models.rules.instructions import LANES
from swarm_core.models.rules.phases import call
from swarm_core.models.rules.transfer import load_block, unload_block

PREPARE, LOCATE, PAIRS, NEIGHBOURS, UPDATE = range(5)
_box_muller = box_muller_in(LANES)


@kernel(_nrt=False)
def run(
    work: tuple[Array, Array],
    fields: Array,
    shape: tuple[int, int],
    loading: bool,
    code: tuple[Array, Array, tuple[Array, Array]],
    noise: tuple[Array, Array, int, int],
    streams: tuple[Array, Array],
    cells: tuple[Array, Array, Array, Array],
    at: Array,
    out: tuple[Array, Array],
) -> None:
    """Advance one block after another: a replica in each lane or, with `cells`, one replica.

    Args:
        work: Singles and doubles over (block, vector, row, lane), on the same memory. Blocks take
            turns if there are too few. The last is spare.
        fields: Each one's address and row, whether it is a double, and whether it changes.
        shape: Replicas and agents.
        loading: Whether to read the fields and seed the blocks' streams, or go on from `work`.
        code: The addresses of the phases and of the wanted observables, and the parameters.
        noise: Room for a step's bits and, after them, its normals, and the rows to draw of each.
        streams: Two for each block of `work`, as words and as singles. The last seeds the others.
        cells: The grid, and room for sorting. The grid is empty if lanes are replicas.
        at: The rising step counts after which to observe.
        out: Over (observable, at, replica), and room for one vector.
    """
    (replicas, agents), (phases, observers, parameters) = shape, code
    (bits, normals, bit_rows, normal_rows), (grid, starts, place, ranges) = noise, cells
    (singles, doubles), (words, seeds), (records, observed) = work, streams, out
    spare, across = len(words) - 1, len(grid) > 0
    sorting, lanes = across and grid[0] * grid[1] * grid[2] > 1, 1 if across else LANES
    seeder = words[spare, 0]
    if loading:
        stir(seeder)
    for first in range(0, replicas, lanes):
        home = here = first // lanes % spare
        width, stream, row = min(lanes, replicas - first), words[home], 0
        if loading:
            fill_bits(seeder, seeds[home], len(seeds[home]))
            load_block(singles[home], doubles[home], fields, shape, first, across)
        if sorting:
            _copy(singles[home], singles[spare])
        elif across:
            starts[0], starts[1] = 0, agents
        for step in range(1, at[-1] + 1):
            if sorting:
                call(phases[LOCATE], singles[here], parameters, bits, 0)
                source, here = (singles[here], doubles[here]), home + spare - here
                sort_by_cell(source, (singles[here], doubles[here]), fields, starts, place)
            block = singles[here]
            call(phases[PREPARE], block, parameters, bits, 0)
            if across:
                meet_neighbours(phases[NEIGHBOURS], block, parameters, grid, starts, ranges)
            else:
                call(phases[PAIRS], block, parameters, bits, 0)
            fill_bits_from_two(stream, bits, bit_rows + normal_rows)
            _box_muller(normals, normal_rows)
            call(phases[UPDATE], block, parameters, bits, len(bits) * WIDTH)
            if step == at[row]:
                for k in range(len(observers)):
                    call(observers[k], block, parameters, observed, across)
                    for lane in range(width):
                        records[k, row, np.uint64(first + lane)] = observed[lane]
                row += 1
        if here != home:
            _copy(singles[here], singles[home])
        unload_block(singles[home], doubles[home], fields, shape, first, across)


@inlined
def _copy(source: Array, target: Array) -> None:
    for k in range(source.size):
        target.flat[k] = source.flat[k]
