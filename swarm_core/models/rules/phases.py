"""Compile a program's phases: the loops over agents and pairs that `kernel.run` calls.

Each works on an array over (vector, row, lane). A lane is a replica or, in a large group, an agent.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from swarm_core.arrays import Array
from swarm_core.kernels.jit import instructions, kernel
from swarm_core.models.rules.instructions import (
    DOUBLE,
    ELEMENT,
    FLOAT,
    INTEGER,
    LANES,
    Writer,
    constant,
    vector,
)
from swarm_core.models.rules.program import INDEX_ROW, Program, Store
from swarm_core.models.rules.terms import Kind, Term, in_order

_COUNT = ir.IntType(64)
# work, vectors, the parameters as singles and as doubles, and the phase's own data and number
SIGNATURE = ir.FunctionType(
    ir.VoidType(),
    [
        FLOAT.as_pointer(),
        _COUNT,
        FLOAT.as_pointer(),
        DOUBLE.as_pointer(),
        FLOAT.as_pointer(),
        _COUNT,
    ],
)
INTERLEAVED = 5  # vectors; more gain nothing
Held = dict[int, Any]  # a variable for each of a vector's rows
_REDUCTIONS = {"sum": 0.0, "max": -math.inf}

_programs: dict[str, Program] = {}
_compiled: dict[str, tuple[Array, Any]] = {}
_compiling = Lock()


def addresses(program: Program) -> Array:
    """Of its phases, and then of its observables. Programs with one digest share them."""
    digest = program.digest

    def write_addresses(found: Array) -> None:
        _define(digest, found)

    with _compiling:
        if digest not in _compiled:
            _programs[digest] = program
            write_addresses.__qualname__ = f"rule_{digest}"  # which names its files in the cache
            found = np.zeros(len(program.phases) + len(program.observables), np.int64)
            (holder := kernel()(write_addresses))(found)
            _compiled[digest] = found, holder
            del _programs[digest]
    return _compiled[digest][0]


@instructions
def _define(_: Any, digest: Any, found: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        program = _programs[digest.literal_value]
        loops = {"pairs": _Phase.all_pairs, "neighbours": _Phase.neighbours}
        jobs: list[tuple[Callable[..., None], Any]] = [
            *((loops.get(name, _Phase.each_agent), by) for name, by in program.phases.items()),
            *((_Phase.observe, term) for term in program.observables.values()),
        ]
        data = context.make_array(found)(context, builder, args[1]).data
        for k, (write, what) in enumerate(jobs):
            function = ir.Function(builder.module, SIGNATURE, f"rule_{program.digest}_{k}")
            write(phase := _Phase(function, program), what)
            phase.builder.ret_void()
            builder.store(builder.ptrtoint(function, _COUNT), builder.gep(data, [_COUNT(k)]))

    return types.none(digest, found), emit


def _rows(stores: list[Store], whose: str) -> list[Term]:
    terms = in_order(term for store in stores for term in store)
    return list({term.detail: term for term in terms if term.op == whose}.values())


class _Phase(Writer):
    def __init__(self, function: Any, program: Program) -> None:
        function.linkage = "internal"
        self.work, self.vectors, singles, doubles, self.data, self.number = function.args
        for pointer in self.work, singles, doubles, self.data:
            pointer.add_attribute("noalias")
        builder, self.program = ir.IRBuilder(function.append_basic_block()), program
        slots = {id(term): _COUNT(k) for k, term in enumerate(program.parameters)}

        def parameter(term: Term, element: Any) -> Any:
            with builder.goto_entry_block():
                table = singles if element == FLOAT else doubles
                return builder.load(builder.gep(table, [slots[id(term)]]))

        super().__init__(builder, parameter)
        builder.branch(body := function.append_basic_block())
        builder.position_at_end(body)

    def each_agent(self, stores: list[Store]) -> None:
        """`data` holds random bits, and normal draws from `number` on."""
        builder, program = self.builder, self.program

        def given(i: Any, term: Term) -> Any:
            if term.op not in ("bits", "normal"):
                return self._load(i, term) if term.op == "me" else None
            each = program.normals if term.op == "normal" else program.uniforms
            place = self._scaled(i, each * LANES, term.detail * LANES)
            place = builder.add(place, self.number) if term.op == "normal" else place
            return builder.load(self._at(self.data, place), align=4)

        # An agent's step is one long chain, so several are taken side by side. The last repeats.
        last = self._scaled(self.vectors, 1, -1)
        with self._loop(_COUNT(0), self.vectors, INTERLEAVED) as first:
            places = [self._scaled(first, 1, k) for k in range(INTERLEAVED)]
            places = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in places]
            wanted = [(new, row.kind) for row, new in stores]
            made = self.side_by_side(wanted, [partial(given, i) for i in places])
            for i, values in zip(places, made, strict=True):
                for (row, _), value in zip(stores, values, strict=True):
                    builder.store(value, self._row(i, row), align=4)

    def all_pairs(self, stores: list[Store]) -> None:
        """Each pair once, for both its agents. Two agents meet each of the later ones together."""
        builder, own = self.builder, _rows(stores, "me")
        with self._loop(_COUNT(0), self._scaled(self.vectors, 1, -1), 2) as first:
            places = first, self._scaled(first, 1, 1)
            held = [self._hold(i, own) for i in places]
            for row, value in self._meet(stores, held[:1], partial(self._read, held[1])):
                builder.store(value, held[1][row.detail])
            with self._loop(self._scaled(first, 1, 2), self.vectors) as j:
                for row, value in self._meet(stores, held, partial(self._load, j)):
                    builder.store(value, self._row(j, row), align=4)
            for i, mine in zip(places, held, strict=True):
                for row in (row for row, _ in stores if row.op == "me"):
                    builder.store(self._read(mine, row), self._row(i, row), align=4)

    def neighbours(self, stores: list[Store]) -> None:
        """`data` holds a vector, a range of its lanes, and a `number` of ranges of other agents."""
        builder = self.builder
        table = builder.bitcast(self.data, _COUNT.as_pointer())

        def entry(place: Any) -> Any:
            return builder.load(builder.gep(table, [place]))

        def other(row: Term) -> Any:
            first = self._row(builder.udiv(j, _COUNT(LANES)), row)
            first = builder.bitcast(first, ELEMENT[row.kind].as_pointer())
            return self.repeated(builder.load(builder.gep(first, [builder.urem(j, _COUNT(LANES))])))

        low, high = (self.repeated(builder.trunc(entry(_COUNT(k)), INTEGER)) for k in (1, 2))
        lane = vector(INTEGER)(list(range(LANES)))
        active = builder.and_(
            builder.icmp_signed(">=", lane, low), builder.icmp_signed("<", lane, high)
        )
        held = self._hold(i := entry(_COUNT(0)), _rows(stores, "me"))
        with (
            self._loop(_COUNT(0), self.number) as k,
            self._loop(entry(self._scaled(k, 2, 3)), entry(self._scaled(k, 2, 4))) as j,
        ):
            self._meet(stores, [held], other)
        for row, _ in stores:
            total = builder.select(active, self._read(held, row), self._load(i, row))
            builder.store(total, self._row(i, row), align=4)

    def observe(self, observable: Term) -> None:
        """Into `data`, for each lane. With a `number`, the lanes are the agents of one group."""
        builder, reduced = self.builder, dict[int, Any]()

        def is_reduced(term: Term) -> bool:
            return id(term) in reduced

        pending = [term for term in in_order([observable]) if term.op in _REDUCTIONS]
        while pending:
            ready = [
                term
                for term in pending
                if not any(part.op in _REDUCTIONS for part in in_order(term.args, is_reduced))
            ]
            reduced |= self._reduce(ready, reduced)
            pending = [term for term in pending if not is_reduced(term)]
        (value,) = self.values([(observable, Kind.DOUBLE)], lambda term: reduced.get(id(term)))
        builder.store(value, self._at(self.data, _COUNT(0), DOUBLE), align=4)

    def _reduce(self, terms: list[Term], known: dict[int, Any]) -> dict[int, Any]:
        builder, index = self.builder, Term("me", Kind.SINGLE, detail=INDEX_ROW)
        totals = [self._variable(constant(DOUBLE, _REDUCTIONS[term.op])) for term in terms]
        wanted = []
        for value, start, stop in (term.args for term in terms):
            wanted += [(value, Kind.DOUBLE), ((index >= start) & (index < stop), Kind.TRUTH)]
        with self._loop(_COUNT(0), self.vectors) as i:
            values = self.values(
                wanted, lambda term: self._load(i, term) if term.op == "me" else known.get(id(term))
            )
            for k, (term, total) in enumerate(zip(terms, totals, strict=True)):
                before = builder.load(total)
                after = self._combined(term.op, before, values[2 * k])
                builder.store(builder.select(values[2 * k + 1], after, before), total)
        with builder.if_then(builder.icmp_signed("!=", self.number, _COUNT(0))):
            for term, total in zip(terms, totals, strict=True):
                value = builder.load(total)
                for bit in range(LANES.bit_length() - 1):
                    partner = vector(INTEGER)([lane ^ 1 << bit for lane in range(LANES)])
                    value = self._combined(
                        term.op, value, builder.shuffle_vector(value, value, partner)
                    )
                builder.store(value, total)
        return {id(term): builder.load(total) for term, total in zip(terms, totals, strict=True)}

    def _combined(self, op: str, total: Any, value: Any) -> Any:
        builder = self.builder
        if op == "sum":
            return builder.fadd(total, value)
        lost = builder.fcmp_unordered("!=", value, value)
        return builder.select(
            builder.or_(builder.fcmp_ordered(">", value, total), lost), value, total
        )

    def _hold(self, i: Any, rows: list[Term]) -> Held:
        return {row.detail: self._variable(self._load(i, row)) for row in rows}

    def _read(self, held: Held, row: Term) -> Any:
        return self.builder.load(held[row.detail])

    def _meet(
        self, stores: list[Store], agents: list[Held], other: Callable[[Term], Any]
    ) -> list[tuple[Term, Any]]:
        """Add to the sums of the held agents, and give the new sums of the `other`."""
        theirs = {row.detail: other(row) for row in _rows(stores, "other")}

        def given(held: Held, term: Term) -> Any:
            if term.op == "me":
                return self._read(held, term)
            return theirs[term.detail] if term.op == "other" else None

        for held in agents:
            values = self.values([(new, row.kind) for row, new in stores], partial(given, held))
            for (row, _), value in zip(stores, values, strict=True):
                if row.op == "me":
                    self.builder.store(value, held[row.detail])
                else:
                    theirs[row.detail] = value
        return [(row, theirs[row.detail]) for row, _ in stores if row.op == "other"]

    @contextmanager
    def _loop(self, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
        with cgutils.for_range_slice(self.builder, start, stop, _COUNT(step)) as (index, _):
            yield index

    def _variable(self, value: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, value)

    def _scaled(self, count: Any, factor: int, offset: int) -> Any:
        return self.builder.add(self.builder.mul(count, _COUNT(factor)), _COUNT(offset))

    def _at(self, start: Any, place: Any, element: Any = FLOAT) -> Any:
        return self.builder.bitcast(self.builder.gep(start, [place]), vector(element).as_pointer())

    def _row(self, i: Any, row: Term) -> Any:
        place = self._scaled(i, self.program.rows * LANES, row.detail * LANES)
        return self._at(self.work, place, ELEMENT[row.kind])

    def _load(self, i: Any, row: Term) -> Any:
        return self.builder.load(self._row(i, row), align=4)


@instructions
def call(_: Any, address: Any, work: Any, parameters: Any, data: Any, number: Any) -> Any:
    """Run a phase, from a kernel. `parameters` are an array of singles and one of doubles."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def array(kind: Any, value: Any) -> Any:
            return context.make_array(kind)(context, builder, value)

        own, tables = array(work, args[1]), cgutils.unpack_tuple(builder, args[2])
        builder.call(
            builder.inttoptr(args[0], SIGNATURE.as_pointer()),
            [
                own.data,
                builder.extract_value(own.shape, 0),
                *(array(*table).data for table in zip(parameters, tables, strict=True)),
                builder.bitcast(array(data, args[3]).data, FLOAT.as_pointer()),
                args[4],
            ],
        )

    return types.none(types.int64, work, parameters, data, types.int64), emit
