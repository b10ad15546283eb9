"""Trace a rule into a program: what each phase of a step stores in each row of an agent."""

import hashlib
import math
from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np

from swarm_core.errors import InputError
from swarm_core.models.rules import functions
from swarm_core.models.rules.interpreter import Interpreter
from swarm_core.models.rules.observing import trace_observables
from swarm_core.models.rules.space import Space
from swarm_core.models.rules.terms import (
    COMPARISONS,
    CONSTANTS,
    Kind,
    Term,
    Untraceable,
    as_term,
    double,
    in_order,
    is_zero,
    single,
    substituted,
    truth,
    where,
    with_literals,
)
from swarm_core.models.rules.views import Draws, Fields, checked_changes, flattened, shaped_like

INDEX_ROW, CELL_ROW = 0, 1
# In a box of up to this many radii, single precision gives a gap to within 1e-5 of the radius.
SMALL_BOX = 256
FIXED_POINT_BOX = 20_000  # likewise, for fractions of the box in 32 bits

Store = tuple[Term, Term]  # a row of "me" or the "other", and its new value


class Program:
    """An agent is a column of rows, each in single precision. A double takes two of them.

    A position is a double, as is any field that `update` adds to, lest small changes be lost,
    or that is copied from a double or set against one.
    """

    def __init__(self, rule: Any, dtypes: Mapping[str, np.dtype[Any]], agents: int) -> None:
        self.space, self.agents = Space.of(rule, dtypes), agents
        self._rule, self._dtypes = rule, dtypes
        try:
            self._trace(wide := set(self.space.sides))
            while wider := self._needing_doubles() - wide:
                self._trace(wide := wide | wider)
        except Untraceable as error:
            raise InputError(f"{type(rule).__name__}: {error}") from None
        self.changed = list(self._changes)
        self.observables = trace_observables(rule.observe, self._fields("me"), agents)

        roots = [term for stores in self.phases.values() for store in stores for term in store]
        terms = list(in_order([*roots, *self.observables.values()]))
        self.parameters = [term for term in terms if term.op == "parameter"]
        place = {id(term): k for k, term in enumerate(terms)}
        structure = (
            [(t.op, t.kind, [place[id(a)] for a in t.args], _fixed(t)) for t in terms],
            [[(place[id(row)], place[id(new)]) for row, new in by] for by in self.phases.values()],
            [place[id(term)] for term in self.observables.values()],
            self.rows,
        )
        self.digest = hashlib.sha256(repr(structure).encode()).hexdigest()[:20]

    def _trace(self, wide: set[str]) -> None:
        self.rows = CELL_ROW + 1
        # Doubles come first, so that they start on even rows.
        self.stored = {name: self._new_row(Kind.WIDE) for name in self._dtypes if name in wide}
        for name in self._dtypes:
            self.stored[name] = self.stored[name] if name in wide else self._new_row(Kind.SINGLE)
        self.phases: dict[str, list[Store]] = {
            phase: [] for phase in ("prepare", "locate", "pairs", "neighbours", "update")
        }
        for name, row in self.stored.items():
            if name in wide and name not in self.space.sides:
                row.narrowed = self._prepared(single(row))
        sums = self._trace_pair() if hasattr(self._rule, "pair") else ()
        self._trace_update(sums)
        self.phases["locate"].append((Term("me", Kind.SINGLE, detail=CELL_ROW), self._cell()))
        # Even, for the doubles, but no more so: agents would crowd into a few sets of the cache.
        self.rows += (2 - self.rows) % 4

    def _new_row(self, kind: Kind) -> Term:
        row = Term("me", kind, detail=self.rows)
        self.rows += 2 if kind == Kind.WIDE else 1
        return row

    def _prepared(self, value: Term) -> Term:
        """A row that holds this from the start of each step."""
        self.phases["prepare"].append((row := self._new_row(Kind.SINGLE), value))
        return row

    def _fields(self, whose: str) -> dict[str, Term]:
        rows = {name: _of(whose, row) for name, row in self.stored.items()}
        return {
            name: as_term(truth(row)) if self._dtypes[name].kind == "b" else row
            for name, row in rows.items()
        }

    def _agent(self, whose: str) -> Fields:
        return Fields({"index": _index(whose)} | self._fields(whose))

    def _trace_pair(self) -> Any:
        prepared, first_row, radius = len(self.phases["prepare"]), self.rows, self.space.radius
        gaps = {axis: self._gap(axis, side) for axis, side in self.space.sides.items()}
        distance = {"r": _length(list(gaps.values()))} if gaps else {}
        me, other = self._agent("me"), self._agent("other")
        given = Interpreter({}).call(self._rule.pair, me, other, Fields(gaps | distance))
        what = "pair must return a number, or a tuple of numbers"
        terms = [single(self._number(one, what)) for one in flattened(given)]

        swap = {id(gap): -gap for gap in gaps.values()}
        read = [row.detail for row in in_order(terms) if row.op in ("me", "other")]
        blind = max(read, default=0) < first_row  # to the gap
        if radius == math.inf:
            inside = as_term(True)
        elif blind and max(self.space.sides.values()) < FIXED_POINT_BOX * radius:
            del self.phases["prepare"][prepared:]
            inside = self._within_in_fixed_point()
        else:
            inside = distance["r"] < radius
        for row in in_order(terms, lambda term: id(term) in swap):
            if row.op in ("me", "other"):
                swap[id(row)] = _of("other" if row.op == "me" else "me", row)
        sums = [self._prepared(Term("literal", Kind.SINGLE, detail=0)) for _ in terms]
        apart, one = inside & (_index("me") != _index("other")), as_term(1)
        for total, term, mirrored in zip(sums, terms, substituted(terms, swap), strict=True):
            theirs = _of("other", total)
            self.phases["pairs"].append((total, _plus(total, term, inside, None)))
            self.phases["pairs"].append((theirs, _plus(theirs, mirrored, inside, one)))
            self.phases["neighbours"].append((total, _plus(total, term, apart, None)))
        return shaped_like(given, iter(sums))

    def _within_in_fixed_point(self) -> Term:
        """As fractions of 2³², gaps wrap round by themselves. That serves if none is read."""
        unit, rows = max(self.space.sides.values()) / 2**32, {}
        for axis, side in self.space.sides.items():
            here = self._prepared(
                Term("to_fixed", Kind.SINGLE, (self.stored[axis] * (2**32 / side),))
            )
            rows[axis] = _of("other", here), here
        # Rounding must not let in a neighbour that is exactly at the radius, as on a lattice.
        reach = self.space.radius / unit * (1 - 5e-7) - 2
        if len(rows) == 1:
            fixed = Term("to_fixed", Kind.SINGLE, (as_term(min(reach, 2**31 - 1)),))
            return Term("fixed_within", Kind.TRUTH, (*rows[axis], fixed))
        gaps = []
        for axis, side in self.space.sides.items():
            gap = Term("fixed_gap", Kind.SINGLE, rows[axis])
            gaps.append(gap if side == unit * 2**32 else gap * (side / 2**32 / unit))
        return _length(gaps) < reach

    def _gap(self, axis: str, side: float) -> Term:
        """A position is a single plus its remainder, so that gaps are as precise anywhere."""
        position = self.stored[axis] - side / 2 if side < math.inf else self.stored[axis]
        rounded = Term("as", Kind.SINGLE, (position,))
        here = self._prepared(rounded)
        there = _of("other", here)
        turns = functions.rint((there - here) * (1 / side))
        if side <= SMALL_BOX * self.space.radius < math.inf:
            return there - here - turns * side
        rest = self._prepared(single(position - rounded))
        fine = _of("other", rest) - rest
        if side == math.inf:
            return there - here + fine
        half = float(np.float32(side / 2))
        return (there - turns * half) - (here + turns * half) + (fine - turns * (side - 2 * half))

    def _trace_update(self, sums: Any) -> None:
        uniforms, normals = count(), count()
        draws = Draws(
            lambda: _uniform(next(uniforms)),
            lambda: Term("normal", Kind.SINGLE, detail=next(normals)),
        )
        me = self._agent("me")
        given = Interpreter(vars(me)).call(self._rule.update, me, sums, draws)
        self.uniforms, self.normals, self._changes = next(uniforms), next(normals), {}
        if not given:
            raise InputError(f"{type(self._rule).__name__}.update returns no changed field")
        for name, value in checked_changes(given, self.stored, self._rule).items():
            new, row = self._number(value, f"update must give {name!r} a number"), self.stored[name]
            if (side := self.space.sides.get(name, math.inf)) < math.inf:
                new = _wrapped(Term("as", Kind.WIDE, (new,)), side)
            self._changes[name] = new
            self.phases["update"].append((row, new if row.kind == Kind.WIDE else single(new)))

    @staticmethod
    def _number(value: Any, demand: str) -> Term:
        try:
            return as_term(value)
        except Untraceable:
            raise Untraceable(f"{demand}, not {type(value).__name__}") from None

    def _needing_doubles(self) -> set[str]:
        names = {row.detail: name for name, row in self.stored.items()}
        wide = {name for name, new in self._changes.items() if _carries(new, self.stored[name])}
        for term in in_order(self._changes.values()):
            if term.op in ("+", *COMPARISONS) and any(arg.kind == Kind.WIDE for arg in term.args):
                rows = (arg.args[0] if arg.op == "negative" else arg for arg in term.args)
                beside = {names.get(row.detail) for row in rows if row.op == "me"}
                wide |= {name for name in self.stored.keys() - self._changes if name in beside}
        return wide

    def _cell(self) -> Term:
        """Numbered along x first. NaN goes to the first."""
        cell = as_term(0)
        axes = zip(self.space.sides, self.space.grid(self.agents), strict=True)
        for axis, (cells, length) in list(axes)[::-1]:
            cell = cell * cells + _place(double(self.stored[axis]) * (1 / length), cells)
        return single(cell)


def _carries(new: Term, row: Term) -> bool:
    """Whether a row's new value is a double, or its old one, perhaps scaled, plus something."""
    added = dict[int, bool]()
    for term in in_order([new]):
        inputs = [added[id(arg)] for arg in term.args if id(arg) in added]
        scaled = term.op in ("*", "/") and any(arg.op in CONSTANTS for arg in term.args)
        if term.op == "me" and (term.detail == row.detail or term.kind == Kind.WIDE):
            added[id(term)] = term.detail != row.detail
        elif inputs and (scaled or term.op in ("+", "select")):
            added[id(term)] = any(inputs) or term.op != "select"
    return added.get(id(new), False)


def _of(whose: str, row: Term) -> Term:
    theirs = Term(whose, row.kind, detail=row.detail)
    if row.narrowed is not None and row.narrowed.op != "as":
        theirs.narrowed = _of(whose, row.narrowed)
    return theirs


def _index(whose: str) -> Term:
    return Term(whose, Kind.SINGLE, detail=INDEX_ROW)


def _fixed(term: Term) -> Any:
    return None if term.op == "parameter" else term.detail


def _length(gaps: list[Term]) -> Term:
    return abs(gaps[0]) if len(gaps) == 1 else functions.hypot(*gaps)


def _plus(total: Term, term: Term, condition: Term, one: Term | None) -> Term:
    """A term that is often zero becomes a condition on the sum, which costs nothing.

    Given `one`, even a plain sum is a multiply-add, for which some processors have other units.
    """
    inner = term.args[0] if term.op == "negative" else term
    if is_zero(inner):
        return total
    if inner.op == "select" and any(map(is_zero, inner.args[1:])):
        test, yes, no = inner.args
        test, part = (test, yes) if is_zero(no) else (as_term(functions.negation(test)), no)
        return _plus(total, part if inner is term else -part, condition & test, one)
    if not term.kind:
        return _plus(total, as_term(1), condition & term, one)
    if inner.op == "*":
        left, right = inner.args
    elif one is not None:
        left, right = inner, one
    else:
        return where(condition, total + term, total)
    fused = Term("multiply_add", Kind.SINGLE, (left if inner is term else -left, right, total))
    return where(condition, fused, total)


def _uniform(number: int) -> Term:
    bits = Term("bits", Kind.SINGLE, detail=number)
    value, complement = (Term(op, Kind.SINGLE, (bits,)) for op in ("uniform", "one_less_uniform"))
    value.complement = complement
    return value


def _wrapped(x: Term, side: float) -> Term:
    # The inverse is rounded up, so that the side itself goes to 0.
    x = x - functions.floor(x * math.nextafter(1 / side, math.inf)) * side
    return as_term(functions.clip(x, 0, math.nextafter(side, 0)))


@with_literals
def _place(turns: Term, cells: Term) -> Term:
    # The half keeps a group near the origin of open space in one piece.
    place = functions.floor((turns + 0.5 - functions.floor(turns + 0.5)) * cells)
    return where(place < cells, place, 0)
