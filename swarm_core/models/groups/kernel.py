"""Compile a rule's `update` into a loop over replicas and steps, once for each distinct code."""

import hashlib
from collections.abc import Callable
from threading import Lock
from types import CodeType, FunctionType
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.core.errors import NumbaError
from numba.extending import intrinsic, register_jitable

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.kernels.jit import kernel
from swarm_core.models.groups.capture import CapturedRule
from swarm_core.models.groups.generator import make_rng
from swarm_core.models.groups.refusal import RefusingCompiler, refusal
from swarm_core.models.groups.rows import row_maker
from swarm_core.models.protocol import State

Arrays = tuple[Array, ...]

RETURNED = "update must change the group in place, and return nothing"

_USER_CODE: dict[str, Any] = {
    "boundscheck": True,
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
    "pipeline_class": RefusingCompiler,
}
_kernels: dict[str, Callable[..., None]] = {}
_compiling = Lock()

# Each kernel is a copy of `_run` with its own values for these.
make_self: Any = None
make_group: Any = None


def _run(values: Any, fields: Arrays, streams: Array, gaps: Array, frames: Arrays) -> None:
    rule = make_self(values, 0)
    for replica in range(len(streams)):
        group, rng = make_group(fields, replica), make_rng((streams,), replica)
        for row in range(len(gaps)):
            for _ in range(gaps[row]):
                if rule.update(group, rng) is not None:
                    raise InputError(RETURNED)
            if len(frames[0]):
                _copy_rows(frames, row * len(streams) + replica, fields, replica)  # type: ignore[call-arg]


@intrinsic
def _copy_rows(_: Any, targets: Any, target_row: Any, sources: Any, source_row: Any) -> Any:
    def emit(context: Any, builder: Any, call: Any, given: Any) -> None:
        for k, kind in enumerate(sources):
            ends = []
            for arrays, row in given[:2], given[2:]:
                array = context.make_array(kind)(context, builder, builder.extract_value(arrays, k))
                size = array.itemsize
                for length in cgutils.unpack_tuple(builder, array.shape)[1:]:
                    size = builder.mul(size, length)
                ends.append(cgutils.pointer_add(builder, array.data, builder.mul(row, size)))
            cgutils.raw_memcpy(builder, ends[0], ends[1], size, 1)

    return types.none(targets, types.intp, sources, types.intp), emit


def compiled_steps(rule: Any, state: State) -> Callable[[Arrays, Array, Array, Arrays], None]:
    """A function of (fields, streams, gaps, frames), for the rule as it is now.

    It takes each gap's steps in place. After each it copies the fields to ``frames``, whose rows
    are (gap, replica) flattened, unless those are empty. All arrays are C-contiguous.
    """
    captured = CapturedRule(rule)
    values = tuple(captured.values.values())
    kinds = [_kind(value) for value in (*values, *state.values())]
    digest = hashlib.sha256(repr((captured.facts, list(state), kinds)).encode()).hexdigest()[:24]
    with _compiling:
        if digest not in _kernels:
            _kernels[digest] = _compile(captured, state, digest)
    run = _kernels[digest]
    return lambda *arguments: run(values, *arguments)


def _kind(value: Any) -> Any:
    """What decides its numba type, which takes much longer to ask for."""
    if isinstance(value, tuple):
        return [_kind(item) for item in value]
    return (value.dtype.str, value.ndim) if hasattr(value, "dtype") else type(value)


def _compile(captured: CapturedRule, state: State, digest: str) -> Callable[..., None]:
    for copy in captured.copies.values():
        copy.__code__ = _renamed(copy.__code__, digest)
        copy.__qualname__ = copy.__code__.co_qualname
        register_jitable(**_USER_CODE)(copy)
    members = list(captured.values), captured.methods, captured.functions
    makers = {
        "make_self": row_maker("self", *members, **_USER_CODE),
        "make_group": row_maker("group", list(state), {}, {}),
    }
    run: Any = kernel()(FunctionType(_renamed(_run.__code__, digest), globals() | makers))
    try:
        values, fields = (numba.typeof((*each.values(),)) for each in (captured.values, state))
        run.compile((values, fields, types.uint64[:, ::1], types.int64[::1], fields))
    except (NumbaError, NotImplementedError) as error:
        raise refusal(captured.methods["update"].__code__, error) from None
    run.disable_compile()
    return run  # type: ignore[no-any-return]


def _renamed(code: CodeType, digest: str) -> CodeType:
    """numba names cache files and linked symbols after functions, so two versions must differ."""
    inner = tuple(_renamed(c, digest) if isinstance(c, CodeType) else c for c in code.co_consts)
    name = f"{code.co_name}_{digest}"
    return code.replace(co_name=name, co_qualname=name, co_consts=inner)
