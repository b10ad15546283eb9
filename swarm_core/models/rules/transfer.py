"""Move a state's fields, over (replica, agent), into the lanes of a block and back."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from swarm_core.arrays import Array
from swarm_core.kernels.jit import inlined, instructions
from swarm_core.models.rules.instructions import DOUBLE, FLOAT, INTEGER, LANES
from swarm_core.models.rules.program import CELL_ROW, INDEX_ROW

ADDRESS, ROW, WIDE, CHANGES = range(4)  # the columns of a table of fields
TILE = 8


@instructions
def _doubles_at(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float64)(address), emit


def _transposer(source: Any, target: Any) -> Any:
    """A function for kernels that transposes a tile, given two addresses with their strides."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        def line(start: Any, stride: Any, k: int, element: Any) -> Any:
            address = builder.add(start, builder.mul(stride, stride.type(k)))
            return builder.inttoptr(address, ir.VectorType(element, TILE).as_pointer())

        lines = [builder.load(line(args[0], args[1], k, source), align=4) for k in range(TILE)]
        for bit in 1, 2, 4:  # swap that bit of the line's number with that of the place in it
            order = [
                [place & ~bit | side | TILE * bool(place & bit) for place in range(TILE)]
                for side in (0, bit)
            ]
            picks = [ir.VectorType(INTEGER, TILE)(one) for one in order]
            lines = [
                builder.shuffle_vector(lines[k & ~bit], lines[k | bit], picks[bool(k & bit)])
                for k in range(TILE)
            ]
        resize = builder.fpext if target == DOUBLE else builder.fptrunc
        for k, values in enumerate(lines):
            values = values if source == target else resize(values, ir.VectorType(target, TILE))
            builder.store(values, line(args[2], args[3], k, target), align=4)

    return instructions(lambda _, a, b, c, d: (types.none(*[types.int64] * 4), emit))


_transpose = _transposer(DOUBLE, DOUBLE)
_transpose_to_singles = _transposer(DOUBLE, FLOAT)
_transpose_to_doubles = _transposer(FLOAT, DOUBLE)


@inlined
def _by_tiles(block: Array, field: Array, first: int, loading: bool) -> None:
    """For a full block of replicas. The last tile may overlap the one before it."""
    agents, size, pitch = len(block), 8 if field[WIDE] else 4, block.strides[0]
    for lane in range(0, LANES, TILE):
        for start in range(0, agents, TILE):
            agent = min(start, agents - TILE)
            outer = field[ADDRESS] + 8 * ((first + lane) * agents + agent)
            inner = (
                np.int64(block.ctypes.data) + agent * pitch + 4 * LANES * field[ROW] + size * lane
            )
            if loading and field[WIDE]:
                _transpose(outer, 8 * agents, inner, pitch)
            elif loading:
                _transpose_to_singles(outer, 8 * agents, inner, pitch)
            elif field[WIDE]:
                _transpose(inner, pitch, outer, 8 * agents)
            else:
                _transpose_to_doubles(inner, pitch, outer, 8 * agents)


@inlined
def load_block(
    singles: Array, doubles: Array, fields: Array, shape: tuple[int, int], first: int, across: bool
) -> None:
    """Spare lanes repeat the last value. Spare agents have indices past the last."""
    replicas, agents = shape
    along, step = (1, LANES) if across else (agents, 1)
    for vector in range(len(singles)):
        for lane in range(LANES):
            singles[vector, INDEX_ROW, lane] = np.int32(vector * step + lane * across)
        for lane in range(LANES * across):
            singles[vector, CELL_ROW, lane] = 0
    for k in range(len(fields)):
        if not across and agents >= TILE and first + LANES <= replicas:
            _by_tiles(singles, fields[k], first, True)
            continue
        values, row = _doubles_at(fields[k, ADDRESS]), fields[k, ROW]
        last = ((first + 1) if across else replicas) * agents - 1
        for vector in range(len(singles)):
            for lane in range(LANES):
                value = values[min(first * agents + vector * step + lane * along, last)]
                if fields[k, WIDE]:
                    doubles[vector, row >> 1, lane] = value
                else:
                    singles[vector, row, lane] = value


@inlined
def unload_block(
    singles: Array, doubles: Array, fields: Array, shape: tuple[int, int], first: int, across: bool
) -> None:
    """Only the fields that change."""
    replicas, agents = shape
    for k in range(len(fields)):
        if not fields[k, CHANGES]:
            continue
        if not across and agents >= TILE and first + LANES <= replicas:
            _by_tiles(singles, fields[k], first, False)
            continue
        values, row = _doubles_at(fields[k, ADDRESS]), fields[k, ROW]
        for vector in range(len(singles)):
            for lane in range(min(agents - vector * LANES if across else replicas - first, LANES)):
                own = int(singles[vector, INDEX_ROW, lane]) if across else lane * agents + vector
                values[first * agents + own] = (
                    doubles[vector, row >> 1, lane]
                    if fields[k, WIDE]
                    else singles[vector, row, lane]
                )
