"""Write terms as LLVM's vector instructions, for which each processor gets its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from swarm_core.machine import vector_lanes
from swarm_core.models.rules.terms import COMPARISONS, CONSTANTS, Kind, Term, in_order

LANES = vector_lanes()
INTEGER, FLOAT, DOUBLE = cgutils.int32_t, ir.FloatType(), ir.DoubleType()
ELEMENT = {Kind.TRUTH: cgutils.bool_t, Kind.SINGLE: FLOAT, Kind.WIDE: DOUBLE, Kind.DOUBLE: DOUBLE}

_ARITHMETIC = {"+": "fadd", "*": "fmul", "/": "fdiv", "negative": "fneg"}
_LOGIC = {"and": "and_", "or": "or_", "xor": "xor", "not": "not_"}
_INTRINSICS = {"abs": "fabs", "multiply_add": "fmuladd"} | {
    op: op for op in ("sqrt", "floor", "rint", "trunc", "copysign")
}
_ARGUMENTS = {
    "to_fixed": Kind.WIDE,
    "fixed_within": Kind.SINGLE,
    "bits_below": Kind.SINGLE,
}  # not of the result's kind
_ROOT_HALF_BITS = int(np.float32(0.5**0.5).view(np.int32))


Wanted = list[tuple[Term, Kind]]
Given = Callable[[Term], Any]  # the value of a term that is not to be computed, and else None


def vector(element: Any) -> Any:
    return ir.VectorType(element, LANES)


def constant(element: Any, value: float) -> Any:
    return vector(element)([element(value)] * LANES)


class Writer:
    """`parameter` loads one of the program's numbers, as that type."""

    def __init__(self, builder: Any, parameter: Callable[[Term, Any], Any]) -> None:
        self.builder, self._parameter = builder, parameter

    def values(self, wanted: Wanted, given: Given) -> list[Any]:
        """Of each term, as that kind."""
        return self.side_by_side(wanted, [given])[0]

    def side_by_side(self, wanted: Wanted, givens: list[Given]) -> list[list[Any]]:
        """The same for several vectors, with their instructions interleaved."""
        made = dict[int, list[Any]]()

        def known(term: Term) -> bool:
            if id(term) not in made and (first := givens[0](term)) is not None:
                made[id(term)] = [first, *(given(term) for given in givens[1:])]
            return id(term) in made or term.op in CONSTANTS

        def value(k: int, term: Term, kind: Kind) -> Any:
            if term.op == "literal":
                return constant(ELEMENT[kind], float(term.detail) if kind else int(term.detail))
            if term.op == "parameter":
                return self.repeated(self._parameter(term, ELEMENT[kind]))
            return self._converted(made[id(term)][k], ELEMENT[kind])

        for term in in_order([term for term, _ in wanted], known):
            kinds = [term.kind] * len(term.args)
            if term.op in COMPARISONS:
                kinds = [max(Kind.SINGLE, *(arg.kind for arg in term.args))] * 2
            elif term.op == "select":
                kinds[0] = Kind.TRUTH
            elif term.op in _ARGUMENTS:
                kinds = [_ARGUMENTS[term.op]] * len(kinds)
            made[id(term)] = [
                self._applied(term.op, term.kind, *map(partial(value, k), term.args, kinds))
                for k in range(len(givens))
            ]
        return [[value(k, *one) for one in wanted] for k in range(len(givens))]

    def repeated(self, number: Any) -> Any:
        one = self.builder.insert_element(vector(number.type)(ir.Undefined), number, INTEGER(0))
        return self.builder.shuffle_vector(one, one, vector(INTEGER)(None))

    def _converted(self, value: Any, element: Any) -> Any:
        if value.type.element == element:
            return value
        if value.type.element == cgutils.bool_t:
            return self.builder.select(value, constant(element, 1), constant(element, 0))
        resize = self.builder.fpext if element == DOUBLE else self.builder.fptrunc
        return resize(value, vector(element))

    def _applied(self, op: str, kind: Kind, *args: Any) -> Any:
        builder, x, element = self.builder, args[0], args[0].type.element
        if op in _ARITHMETIC:
            # Doubles stay unfused, so that an observable has the very levels that NumPy gives it.
            flags = () if kind == Kind.DOUBLE else ("contract",)
            return getattr(builder, _ARITHMETIC[op])(*args, flags=flags)
        if op in _LOGIC:
            return getattr(builder, _LOGIC[op])(*args)
        if op in COMPARISONS:
            return builder.fcmp_ordered(op, *args)
        if op in _INTRINSICS:
            name = f"llvm.{_INTRINSICS[op]}.v{LANES}{element.intrinsic_name}"
            form = ir.FunctionType(x.type, [x.type] * len(args))
            return builder.call(cgutils.get_or_insert_function(builder.module, form, name), args)
        if op == "inverse_root":  # the flags allow an estimate and one step of Newton's method
            root = self._applied("sqrt", kind, x)
            root.fastmath.add("afn")
            return builder.fdiv(constant(element, 1), root, flags=("arcp", "afn", "contract"))
        if op == "sign":
            signed = self._applied("copysign", kind, constant(element, 1), x)
            return builder.select(builder.fcmp_ordered("!=", x, constant(element, 0)), signed, x)
        if op == "exponent":  # of the nearest power of two
            bits = builder.bitcast(x, vector(INTEGER))
            bits = builder.sub(bits, constant(INTEGER, _ROOT_HALF_BITS))
            return builder.sitofp(builder.ashr(bits, constant(INTEGER, 23)), x.type)
        if op == "power_of_two":
            # The sum leaves the biased exponent in the lowest bits.
            bits = builder.bitcast(builder.fadd(x, constant(FLOAT, 2**23 + 127)), vector(INTEGER))
            return builder.bitcast(builder.shl(bits, constant(INTEGER, 23)), x.type)
        if op == "to_fixed":  # the sum leaves the nearest whole number in the lowest bits
            bits = builder.fadd(x, constant(DOUBLE, 1.5 * 2**52))
            bits = builder.trunc(builder.bitcast(bits, vector(ir.IntType(64))), vector(INTEGER))
            return builder.bitcast(bits, vector(FLOAT))
        if op in ("fixed_gap", "fixed_within"):
            there, here, *reach = (builder.bitcast(arg, vector(INTEGER)) for arg in args)
            if not reach:
                return builder.sitofp(builder.sub(there, here), x.type)
            ahead = builder.sub(there, builder.sub(here, *reach))
            return builder.icmp_unsigned("<", ahead, builder.add(*reach, *reach))
        if op in ("uniform", "one_less_uniform", "bits_below"):
            return self._of_random_bits(
                op, *(builder.bitcast(arg, vector(INTEGER)) for arg in args)
            )
        return x if op == "as" else builder.select(*args)

    def _of_random_bits(self, op: str, bits: Any, count: Any = None) -> Any:
        """The lowest 31 pick one of as many equal parts of (0, 1)."""
        builder = self.builder
        bits = builder.not_(bits) if op == "one_less_uniform" else bits
        part = builder.and_(bits, constant(INTEGER, 2**31 - 1))
        if count:
            return builder.icmp_unsigned("<", part, count)
        width, half, most = (constant(FLOAT, by) for by in (2.0**-31, 2.0**-32, 1 - 2.0**-24))
        middle = self._applied(
            "multiply_add", Kind.SINGLE, builder.sitofp(part, width.type), width, half
        )
        return builder.select(builder.fcmp_ordered("<", middle, most), middle, most)
