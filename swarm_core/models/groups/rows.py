"""The objects that a compiled `update` is given: one row of some arrays, by name, with methods."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

from numba import types
from numba.core import cgutils, imputils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, overload_method, register_model
from numba.np.arrayobj import load_item, populate_array, store_item

Functions = Mapping[str, Callable[..., Any]]


class NamedRow(types.Type):
    """Held as a tuple. A 0-d array in it reads and writes as a number."""

    def __init__(self, names: Sequence[str], members: Any, functions: Functions) -> None:
        self.names, self.members, self.functions = list(names), members, functions
        super().__init__(type(self).__name__)


def row_maker(
    label: str, names: Sequence[str], methods: Functions, functions: Functions, **options: Any
) -> Any:
    """A function for kernels, from a tuple of values and an index to a `NamedRow`.

    Each array gives its row at that index, unchecked. Other values are held as they are.
    """
    row_type = type(label, (NamedRow,), {})  # numba attaches methods to a class
    register_model(row_type)(lambda manager, kind: models.TupleModel(manager, kind.members))
    settings: Any = {"strict": False, "jit_options": options}
    for name, method in methods.items():
        choose = wraps(method)(lambda *_, method=method, **__: method)
        overload_method(row_type, name, **settings)(choose)

    @intrinsic
    def make_row(_: Any, values: Any, index: Any) -> Any:
        members = [v.copy(ndim=v.ndim - 1) if isinstance(v, types.Array) else v for v in values]
        kind = row_type(names, types.Tuple(members), functions)

        def emit(context: Any, builder: Any, call: Any, given: Any) -> Any:
            parts = zip(values, cgutils.unpack_tuple(builder, given[0], len(values)), strict=True)
            rows = [_row(context, builder, *part, given[1]) for part in parts]
            row = cgutils.make_anonymous_struct(builder, rows, context.get_value_type(kind))
            return imputils.impl_ret_borrowed(context, builder, kind, row)

        return kind(values, types.intp), emit

    return make_row


def _row(context: Any, builder: Any, kind: Any, value: Any, index: Any) -> Any:
    if not isinstance(kind, types.Array):
        return value
    whole = context.make_array(kind)(context, builder, value)
    row = context.make_array(kind.copy(ndim=kind.ndim - 1))(context, builder)
    shape, strides = (cgutils.unpack_tuple(builder, part) for part in (whole.shape, whole.strides))
    data = cgutils.pointer_add(builder, whole.data, builder.mul(index, strides[0]))
    # The caller keeps the array alive, so the row does without the cost of counting references.
    populate_array(row, data, shape[1:], strides[1:], whole.itemsize, meminfo=None)
    return row._getvalue()


def _is_number(member: Any) -> bool:
    return isinstance(member, types.Array) and member.ndim == 0


@infer_getattr
class _RowAttributes(AttributeTemplate):
    key = NamedRow

    def generic_resolve(self, kind: NamedRow, name: str) -> Any:  # type: ignore[override]
        if name in kind.functions:
            return self.context.resolve_value_type(kind.functions[name])
        if name not in kind.names:
            return None
        member = kind.members[kind.names.index(name)]
        return member.dtype if _is_number(member) else member


def _member(builder: Any, kind: NamedRow, row: Any, name: str) -> tuple[Any, Any]:
    place = kind.names.index(name)
    return kind.members[place], builder.extract_value(row, place)


def _read(context: Any, builder: Any, kind: NamedRow, row: Any, name: str) -> Any:
    if name in kind.functions:
        return context.get_dummy_value()
    if name not in kind.names:  # a method, which numba holds as its object
        return imputils.impl_ret_borrowed(context, builder, kind, row)
    member, value = _member(builder, kind, row, name)
    if _is_number(member):
        data = context.make_array(member)(context, builder, value).data
        return load_item(context, builder, member, data)
    return imputils.impl_ret_borrowed(context, builder, member, value)


def _write(context: Any, builder: Any, call: Any, given: Any, name: str) -> None:
    member, target = _member(builder, call.args[0], given[0], name)
    if _is_number(member):
        data = context.make_array(member)(context, builder, target).data
        store_item(context, builder, member, given[1], data)
    else:
        context.compile_internal(builder, _copy, types.none(member, member), (target, given[1]))


def _copy(target: Any, source: Any) -> None:
    """``target[:] = source`` would take seconds to compile."""
    if target.shape != source.shape:
        raise ValueError("a field must keep its shape")
    for k in range(target.size):
        target.flat[k] = source.flat[k]


imputils.lower_getattr_generic(NamedRow)(_read)
imputils.lower_setattr_generic(NamedRow)(_write)
