"""A rule that is ready to run on states of one layout."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.lane_random import new_stream
from swarm_core.kernels.lanes import WIDTH
from swarm_core.models.protocol import Records, State, advance_stepwise, replicas
from swarm_core.models.rules import kernel
from swarm_core.models.rules.cell_list import RANGES_SIZE
from swarm_core.models.rules.instructions import LANES
from swarm_core.models.rules.phases import addresses
from swarm_core.models.rules.program import Program
from swarm_core.models.rules.terms import Kind
from swarm_core.models.rules.transfer import ADDRESS
from swarm_core.models.rules.views import stored_as

LARGEST_SMALL_GROUP = 320  # beyond this, sorting the agents into cells costs less than all pairs


class CompiledRule:
    def __init__(self, rule: Any, state: State) -> None:
        dtypes = {name: values.dtype for name, values in state.items()}
        self.rule, self.agents = rule, next(iter(state.values())).shape[1]
        self.program = program = Program(rule, dtypes, self.agents)
        self._phases = addresses(program)
        self._observers = dict(
            zip(program.observables, self._phases[len(program.phases) :], strict=True)
        )
        doubles = np.array([term.detail for term in program.parameters], float)
        with np.errstate(over="ignore"):
            self.parameters = doubles.astype(np.float32), doubles
        rows = [program.stored[name] for name in state]
        self._fields = np.array(
            [
                (0, row.detail, row.kind == Kind.WIDE, name in program.changed)
                for name, row in zip(state, rows, strict=True)
            ]
        )
        grid = [*program.space.grid(self.agents), *[(1, math.inf)] * 3][:3]
        reach = math.ceil(program.space.radius * grid[0][0] / grid[0][1]) if grid[0][0] > 1 else 0
        self._grid = np.array([*(cells for cells, _ in grid), reach])
        self._rooms: dict[bool, _Room] = {}

    def advance(
        self,
        state: State,
        at: Array,
        record: Sequence[str],
        rng: np.random.Generator,
        fixed_draws: tuple[int, float] | None = None,
    ) -> tuple[State, Records]:
        """`fixed_draws` are the bits of every uniform draw, and the value of every normal one."""
        names, count = list(dict.fromkeys(record)), replicas(state)
        by_numpy = any(name not in self._observers for name in names)
        across = (
            self.agents > LARGEST_SMALL_GROUP or 2 * count * -(-self.agents // LANES) < self.agents
        )
        # Taking a room out of the dict keeps other threads from it.
        room = None if by_numpy else self._rooms.pop(across, None)
        room = room or _Room(self.program, self._grid[: 4 * across], count * by_numpy)
        room.streams[0][-1, 0] = new_stream(rng)
        noise = room.fixed(*fixed_draws) if fixed_draws else room.noise
        values, fields = _as_doubles(state), self._fields.copy()
        fields[:, ADDRESS] = [by.ctypes.data for by in values.values()]

        def run(loading: bool, at: Array, names: list[str]) -> Records:
            observers = np.array([self._observers[name] for name in names], np.int64)
            code, out = (
                (self._phases, observers, self.parameters),
                np.empty((len(names), len(at), count)),
            )
            kernel.run(
                room.work, fields, (count, self.agents), loading, code, noise, room.streams,
                room.cells, at, (out, room.observed),
            )  # fmt: skip
            return dict(zip(names, out, strict=True))

        if not by_numpy:
            records, self._rooms[across] = run(True, at, names), room
            return self._restored(state, values), records
        gaps = enumerate(np.diff(at, prepend=0))

        def leap(_: State) -> State:
            row, steps = next(gaps)
            run(row == 0, np.array([steps]), [])
            return self._restored(state, values)

        return advance_stepwise(leap, self.rule.observe, state, np.arange(1, len(at) + 1), names)

    def _restored(self, state: State, values: State) -> State:
        return {
            name: stored_as(values[name], given.dtype, name, self.rule)
            if name in self.program.changed or given.dtype == float
            else given
            for name, given in state.items()
        }


class _Room:
    """The arrays in which `kernel.run` works. It holds one block, or all of so many `replicas`."""

    def __init__(self, program: Program, grid: Array, replicas: int) -> None:
        agents, across = program.agents, len(grid) > 0
        vectors = -(-agents // LANES) if across else agents
        blocks = max(replicas if across else -(-replicas // LANES), 1) + 1
        singles = _aligned(blocks, vectors, program.rows, LANES)
        self.work = singles, singles.reshape(-1).view(float).reshape(blocks, vectors, -1, LANES)
        # Draws are made four rows at a time.
        bits, normals = (
            -(-each * vectors * LANES // WIDTH // 4) * 4
            for each in (program.uniforms, program.normals)
        )
        draws = _aligned(bits + normals, WIDTH)
        self.noise = draws[:bits], draws[bits:], bits, normals
        words = np.empty((blocks, 2, 4, WIDTH), np.uint64)
        self.streams = words, words.view(np.float32).reshape(blocks, -1, WIDTH)
        starts, place = (np.empty(size, np.int32) for size in (grid[:3].prod() + 2, agents))
        self.cells = grid, starts, place, np.empty(RANGES_SIZE, np.int64)
        self.observed = np.empty(LANES)

    def fixed(self, bits: int, normal: float) -> tuple[Array, Array, int, int]:
        """Noise that is not drawn afresh."""
        self.noise[0].view(np.int32)[:], self.noise[1][:] = bits, normal
        return *self.noise[:2], 0, 0


def _as_doubles(state: State) -> State:
    """The arrays themselves where they can be overwritten. Two fields may have been one array."""
    doubles: State = {}
    for name, values in state.items():
        if values.dtype != float or not values.flags.carray:
            values = np.array(values, float, order="C")
        shared = any(np.may_share_memory(values, other) for other in doubles.values())
        doubles[name] = values.copy() if shared else values
    return doubles


def _aligned(*shape: int) -> Array:
    """Singles that start on a cache line."""
    room = np.empty(math.prod(shape) + 16, np.float32)
    first = -room.ctypes.data % 64 // 4
    return room[first : first + math.prod(shape)].reshape(shape)
