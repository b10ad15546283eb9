"""The attributes of instances, read and set without running any method of their class."""

import sys
import types
from functools import lru_cache
from typing import Any, NamedTuple, Self

UNSET = object()  # stands for an empty slot
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_ADDED_BY_PYTHON = {
    "__module__",
    "__doc__",
    "__dict__",
    "__weakref__",
    "__parameters__",
    "__slotnames__",
}


class NotCarried(Exception):
    """Why a value cannot go into a state, worded to follow its path."""

    @classmethod
    def unforeseen(cls, code: Any) -> Self:
        name = getattr(code, "__qualname__", code.__name__)
        return cls(f"is {name}, which no new object holds. List it in the model's `may_hold`")


def as_tuple(part: Any) -> tuple[Any, ...]:
    """A forged part could be any object, which looping over would set to work."""
    if type(part) is not tuple:
        raise TypeError(type(part))
    return part


class Layout(NamedTuple):
    has_dict: bool
    slots: tuple[Any, ...]


@lru_cache(256)  # bounded, since some objects make a class each
def layout(cls: type) -> Layout:
    own = [value for one in cls.__mro__ if not _written_in_c(one) for value in vars(one).values()]
    slots = tuple(value for value in own if isinstance(value, types.MemberDescriptorType))
    return Layout(bool(cls.__dictoffset__), slots)


def native_base(cls: type) -> Any:
    """The nearest of its classes that is written in C."""
    return next(filter(_written_in_c, cls.__mro__))


def _written_in_c(cls: type) -> bool:
    flags = cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE)
    return flags != _HEAP_TYPE or isinstance(vars(cls).get("__new__"), types.BuiltinFunctionType)


def attributes(x: Any) -> list[Any]:
    """Its class, its `__dict__` or None, and the value in each slot."""
    cls: type = type(x)
    has_dict, slots = layout(cls)
    parts = [cls, x.__dict__ if has_dict else None]
    for slot in slots:
        try:
            parts.append(slot.__get__(x))
        except AttributeError:
            parts.append(UNSET)
    return parts


def set_attributes(x: Any, parts: list[Any]) -> None:
    if parts[1] is not None:
        object.__setattr__(x, "__dict__", parts[1])
    if len(parts) > 2:
        for slot, value in zip(layout(parts[0]).slots, parts[2:], strict=True):
            if value is not UNSET:
                slot.__set__(x, value)


def importable(code: Any) -> bool:
    """Whether a class or function is the one that its name leads to."""
    found: Any = sys.modules.get(code.__module__)
    for name in code.__qualname__.split("."):
        found = getattr(found, name, None)
    return getattr(found, "__func__", found) is code


def holds_only_data(cls: type) -> bool:
    """Whether `type(...)` made it for one object, as a Mesa grid does for its cells' layers."""
    return (
        type(cls) is type
        and not (_written_in_c(cls) or "<locals>" in cls.__qualname__ or importable(cls))
        and not any(name.startswith("__") or callable(by) for name, by in _namespace(cls).items())
    )


def _namespace(cls: type) -> dict[str, Any]:
    return {name: value for name, value in vars(cls).items() if name not in _ADDED_BY_PYTHON}


def class_parts(cls: type) -> list[Any]:
    if not holds_only_data(cls):
        raise NotCarried.unforeseen(cls)
    return [cls.__name__, cls.__bases__, *_namespace(cls).items()]


def make_class(parts: list[Any]) -> type:
    name, bases = parts
    if not all(type(base) is type and native_base(base) is object for base in as_tuple(bases)):
        raise TypeError(bases)
    return type(name, bases, {"__module__": bases[0].__module__})


def fill_class(cls: type, parts: list[Any]) -> None:
    for name, value in map(as_tuple, parts[2:]):
        if str.startswith(name, "__") or callable(value):
            raise TypeError(name)
        setattr(cls, name, value)
