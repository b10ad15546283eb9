"""How each sort of value is taken apart and put together. Nothing else is ever rebuilt.

The parts that `make` and `fill` get may be forged, so neither calls one of them.
"""

import datetime
import enum
import functools
import itertools
import random
import sys
import types
import weakref
from ast import literal_eval
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, SupportsAbs

import numpy as np

from swarm_core.models.objects import arrays
from swarm_core.models.objects.classes import (
    NotCarried,
    as_tuple,
    attributes,
    class_parts,
    fill_class,
    make_class,
    native_base,
    set_attributes,
)

ALL = 2**31
BIT_GENERATORS = {
    cls.__name__: cls
    for cls in (
        np.random.PCG64,
        np.random.PCG64DXSM,
        np.random.MT19937,
        np.random.Philox,
        np.random.SFC64,
    )
}


@dataclass(frozen=True, eq=False)
class Kind:
    """One sort of value.

    Args:
        name: What a state calls it.
        parts: The values that one holds.
        make: One, from the first `needs` of its parts.
        needs: How many parts must exist first. Only the others may lead back to it.
        fill: Gives it all its parts, once every value exists.
        hashes: Filling hashes its parts, which must have their own attributes by then.
        unordered: The order of its parts means nothing, and may depend on addresses.
    """

    name: str
    parts: Callable[[Any], Sequence[Any]]
    make: Callable[[list[Any]], Any]
    needs: int = ALL
    fill: Callable[[Any, list[Any]], object] | None = None
    hashes: bool = False
    unordered: bool = False


def _nothing(_: Any) -> tuple[()]:
    return ()


def _items(mapping: Any) -> list[Any]:
    return [*mapping.keys(), *mapping.values()]


def _pairs(items: Sequence[Any]) -> Iterable[tuple[Any, Any]]:
    return zip(items, items[len(items) // 2 :], strict=False)


def _mapping(cls: type[Any]) -> Kind:
    def fill(mapping: Any, items: list[Any]) -> None:
        mapping.update(_pairs(items))

    return Kind(cls.__name__, _items, lambda _: cls(), 0, fill, hashes=True)


def _set(cls: type[Any]) -> Kind:
    return Kind(cls.__name__, list, lambda _: cls(), 0, cls.update, hashes=True, unordered=True)


def _fields(cls: type[Any], *names: str) -> Kind:
    """For a value that its constructor makes again from some of its attributes."""
    return Kind(cls.__name__, lambda x: [getattr(x, name) for name in names], lambda p: cls(*p))


def _fill_defaultdict(mapping: Any, parts: list[Any]) -> None:
    mapping.default_factory = parts[0]
    dict.update(mapping, _pairs(parts[1:]))


def _frozenset_parts(members: Iterable[Any]) -> list[Any]:
    for member in members:
        if isinstance(member, tuple):
            _frozenset_parts(member)
        elif hashes_by_value(type(member)):
            raise NotCarried("is a frozenset of objects with their own __hash__; use a set")
    return list(members)


def hashes_by_value(cls: type) -> bool:
    return isinstance(cls.__hash__, types.FunctionType) and not issubclass(cls, enum.Enum)


def _count_parts(counter: Any) -> list[Any]:
    """Only its repr tells where a counter stands without moving it."""
    return list(literal_eval(f"[{repr(counter).removeprefix('count(')[:-1]}]"))


def _cell_parts(cell: types.CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _fill_cell(cell: types.CellType, parts: list[Any]) -> None:
    if parts:
        cell.cell_contents = parts[0]


def _method_parts(method: Any) -> tuple[Any, Any]:
    owner = method.__self__
    if isinstance(method, types.MethodType):
        return method.__func__, owner
    if not hasattr(type(owner), method.__name__):
        raise NotCarried.unforeseen(method)
    return getattr(type(owner), method.__name__), owner


def _reference_parts(reference: Any) -> list[Any]:
    if type(reference) is weakref.ref and getattr(reference, "__callback__", None):
        raise NotCarried("is a weak reference with a callback; keep it out of the object")
    return [reference()]


def _make_reference(cls: Callable[[Any], Any], parts: list[Any]) -> Any:
    return weakref.ref(set()) if parts[0] is None else cls(parts[0])  # dead, or alive


def _make_member(parts: list[Any]) -> Any:
    cls, key = parts
    if not issubclass(cls, enum.Enum) or type(key) not in (int, str):
        raise TypeError(cls)
    return cls(key) if issubclass(cls, enum.Flag) else cls[key]


def _make_alias(parts: list[Any]) -> Any:
    if not all(isinstance(part, type) for part in parts) or Generic not in parts[0].__mro__:
        raise TypeError(parts)
    return parts[0][tuple(parts[1:])]


def _make_instance(parts: list[Any]) -> Any:
    if kind_of(parts[0]) is not INSTANCE:
        raise TypeError(parts[0])
    return object.__new__(parts[0])


def _collection_parts(x: Any) -> list[Any]:
    base = native_base(type(x))
    held = [*base.keys(x), *base.values(x)] if issubclass(base, dict) else base.__iter__(x)
    return [*attributes(x), tuple(held)]


def _fill_collection(x: Any, parts: list[Any]) -> None:
    set_attributes(x, parts[:-1])
    base = native_base(type(x))
    if issubclass(base, dict):
        for key, value in _pairs(as_tuple(parts[-1])):
            base.__setitem__(x, key, value)
    else:
        (list.extend if base is list else set.update)(x, as_tuple(parts[-1]))


def _make_collection(parts: list[Any]) -> Any:
    if kind_of(parts[0]) is not COLLECTION:
        raise TypeError(parts[0])
    return native_base(parts[0]).__new__(parts[0])


def _named_tuple_parts(x: Any) -> list[Any]:
    if getattr(x, "__dict__", None):
        raise NotCarried("is a tuple with attributes of its own; use a plain class")
    return [type(x), *x]


def _make_named_tuple(parts: list[Any]) -> Any:
    if kind_of(parts[0]) is not NAMED_TUPLE:
        raise TypeError(parts[0])
    return tuple.__new__(parts[0], parts[1:])


def _refuse(x: Any) -> Sequence[Any]:
    if callable(x) and hasattr(x, "__name__"):
        raise NotCarried.unforeseen(x)
    raise NotCarried(
        f"is a {type(x).__name__}, which cannot be copied. Keep it outside the object if it never "
        "changes, or else hold plain data in its place"
    )


# The codec writes these itself.
CONSTANT, INT, FLOAT, STR, BYTES = LEAVES = tuple(
    Kind(name, _nothing, _refuse) for name in ("constant", "int", "float", "str", "bytes")
)
REFUSED = Kind("refused", _refuse, _refuse)
INSTANCE = Kind("instance", attributes, _make_instance, 1, set_attributes)
COLLECTION = Kind("collection", _collection_parts, _make_collection, 1, _fill_collection, True)
NAMED_TUPLE = Kind("named tuple", _named_tuple_parts, _make_named_tuple)
CLASS = Kind("class", class_parts, make_class, 2, fill_class)
DICT = _mapping(dict)
METHOD = Kind("method", _method_parts, lambda p: types.MethodType(*p))
SCALAR = Kind("scalar", arrays.scalar_parts, arrays.make_scalar)
MEMBER = Kind(
    "enum", lambda x: (type(x), x.value if isinstance(x, enum.Flag) else x.name), _make_member
)
# No generator's state is kept, since each is reseeded before it is used.
RANDOM = Kind("Random", _nothing, lambda _: random.Random(0))
RANDOM_STATE = Kind("RandomState", _nothing, lambda _: np.random.RandomState(0))
BIT_GENERATOR = Kind(
    "BitGenerator", lambda x: [sys.intern(type(x).__name__)], lambda p: BIT_GENERATORS[p[0]](0)
)

_DAY = ("year", "month", "day")
_BY_TYPE: dict[type, Kind] = {
    int: INT,
    float: FLOAT,
    str: STR,
    bytes: BYTES,
    type: CLASS,
    dict: DICT,
    list: Kind("list", lambda x: x, lambda _: [], 0, list.extend),
    tuple: Kind("tuple", lambda x: x, tuple),
    set: _set(set),
    frozenset: Kind("frozenset", _frozenset_parts, frozenset, unordered=True),
    bytearray: Kind("bytearray", lambda x: [bytes(x)], lambda p: bytearray(memoryview(p[0]))),
    complex: _fields(complex, "real", "imag"),
    range: _fields(range, "start", "stop", "step"),
    slice: _fields(slice, "start", "stop", "step"),
    datetime.date: _fields(datetime.date, *_DAY),
    datetime.datetime: _fields(
        datetime.datetime, *_DAY, "hour", "minute", "second", "microsecond", "tzinfo"
    ),
    datetime.timedelta: _fields(datetime.timedelta, "days", "seconds", "microseconds"),
    OrderedDict: _mapping(OrderedDict),
    defaultdict: Kind(
        "defaultdict",
        lambda x: [x.default_factory, *_items(x)],
        lambda _: defaultdict(),
        0,
        _fill_defaultdict,
        hashes=True,
    ),
    deque: Kind(
        "deque",
        lambda x: [x.maxlen, *x],
        lambda p: deque(maxlen=p[0]),
        1,
        lambda x, p: x.extend(p[1:]),
    ),
    types.SimpleNamespace: Kind(
        "namespace",
        lambda x: _items(vars(x)),
        lambda _: types.SimpleNamespace(),
        0,
        lambda x, p: vars(x).update(_pairs(p)),
    ),
    weakref.WeakKeyDictionary: _mapping(weakref.WeakKeyDictionary),
    weakref.WeakValueDictionary: _mapping(weakref.WeakValueDictionary),
    weakref.WeakSet: _set(weakref.WeakSet),
    **{
        cls: Kind(cls.__name__, _reference_parts, functools.partial(_make_reference, cls))
        for cls in (weakref.ref, weakref.WeakMethod)
    },
    itertools.count: Kind("count", _count_parts, lambda p: itertools.count(*p)),
    functools.partial: Kind(
        "partial",
        lambda x: (x.func, x.args, *_items(x.keywords)),
        lambda p: functools.partial(p[0], *as_tuple(p[1]), **dict(_pairs(p[2:]))),
    ),
    # An instance made as Box[int]() remembers that alias.
    type(SupportsAbs[int]): Kind("alias", lambda x: (x.__origin__, *x.__args__), _make_alias),
    types.MethodType: METHOD,
    types.BuiltinMethodType: METHOD,
    types.CellType: Kind("cell", _cell_parts, lambda _: types.CellType(), 0, _fill_cell),
    np.ndarray: Kind("array", arrays.array_parts, arrays.make_array),
    random.Random: RANDOM,
    np.random.RandomState: RANDOM_STATE,
    np.random.Generator: Kind(
        "Generator", lambda x: [x.bit_generator], lambda p: np.random.Generator(p[0])
    ),
    **dict.fromkeys(BIT_GENERATORS.values(), BIT_GENERATOR),
}
_BY_BASE = {object: INSTANCE, tuple: NAMED_TUPLE} | dict.fromkeys(
    (list, set, dict, OrderedDict), COLLECTION
)
KINDS = {kind.name: kind for kind in (*_BY_TYPE.values(), *_BY_BASE.values(), SCALAR, MEMBER)}


@functools.lru_cache(256)
def kind_of(cls: type) -> Kind:
    """The kind of a class's instances."""
    if cls in _BY_TYPE:
        return _BY_TYPE[cls]
    if issubclass(cls, enum.Enum):
        return MEMBER
    if issubclass(cls, np.generic):
        return SCALAR
    # A finaliser would run on forged attributes, and would close what the original still uses.
    return REFUSED if hasattr(cls, "__del__") else _BY_BASE.get(native_base(cls), REFUSED)
