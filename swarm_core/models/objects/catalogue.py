"""The classes, functions and other constants that a state may name.

All come from the user's own objects and modules. A name in a state is only ever looked up here.
"""

import logging
import random
import re
import sys
import sysconfig
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from swarm_core.models.objects.classes import UNSET, NotCarried, holds_only_data, importable
from swarm_core.models.objects.kinds import INSTANCE, KINDS, Kind, kind_of
from swarm_core.models.objects.mesa_support import MESA_KINDS, mesa_kind

_ALWAYS = {
    **{repr(value): value for value in (None, True, False, ..., int, float, list, set, dict)},
    "unset": UNSET,
    "global Random": random.random.__self__,  # type: ignore[attr-defined]
    "global RandomState": np.random.mtrand._rand,
}
_FIXED = (np.ufunc, types.MethodDescriptorType, logging.Logger, re.Pattern, np.dtype)
# With a name such as __globals__, one getattr in the model's code could reach anything.
_SPECIAL_NAME = re.compile(r"__\w+__")


class Catalogue:
    """Starts with next to nothing, and grows only by `admit` and `admit_neighbours`."""

    def __init__(self, model: object) -> None:
        self.constants: dict[str, Any] = {}
        self.names: dict[int, str] = {}
        self._special_names: set[str] = set()
        self._globals: dict[int, dict[str, Any]] = {}
        self._method_caches: dict[int, Any] = {}
        self._function = Kind("function", self._function_parts, self._make_function)
        self.kinds = KINDS | MESA_KINDS | {"function": self._function}
        for name, value in (_ALWAYS | {"the model": model}).items():
            self._add(name, value)

    def kind_of(self, cls: type) -> Kind:
        if cls is types.FunctionType:
            return self._function
        kind = kind_of(cls)
        return (mesa_kind(cls) or kind) if kind is INSTANCE else kind

    def admit(self, value: Any) -> None:
        """Take note of a value that was found in an object of the user's own making."""
        if type(value) is str:
            self._special_names.update(_SPECIAL_NAME.findall(value))
        elif isinstance(value, type):
            if not holds_only_data(value):
                self._add(_full_name(value), value)
                self._note_caches(value)
        elif isinstance(value, types.FunctionType):
            if importable(value):
                self._add(_full_name(value), value)
            else:
                code = value.__code__
                self._add(f"{value.__module__}.{code.co_qualname}:{code.co_firstlineno}", code)
                self._globals[id(code)] = value.__globals__
        elif isinstance(value, _FIXED):
            self._add(repr(value), value)
        elif value is random or value is np.random:
            self._add(value.__name__, value)
        elif _compiled_function(value):
            self._add(_full_name(value), value)

    def admit_neighbours(self, model: type) -> None:
        """Add what the user's own modules define: agents yet unborn, and markers such as SICK.

        Args:
            model: A class whose package counts as the user's even if it is installed.
        """

        def own(module: str) -> bool:
            return _package(module) == _package(model.__module__) or not _is_library(module)

        classes = [value for value in self.constants.values() if isinstance(value, type)]
        modules = list(dict.fromkeys(cls.__module__ for cls in (model, *classes)))
        for module in filter(own, modules):
            named = list(getattr(sys.modules.get(module), "__dict__", {}).items())
            for name, value in named:
                if type(value) is object or (_is_marker(value) and own(type(value).__module__)):
                    self._add(f"{module}.{name}", value)
                elif isinstance(value, type) and own(value.__module__):
                    self._add(_full_name(value), value)
                    self._note_caches(value)
                    if value.__module__ not in modules:
                        modules.append(value.__module__)
                    inner = vars(value).items() if "." not in name else ()
                    named += [(f"{name}.{key}", by) for key, by in inner]

    def unknown_special_name(self, texts: Iterable[str]) -> str | None:
        """The first text that spells a name such as `__globals__` which no new object holds."""
        suspects = (text for text in texts if "__" in text)
        known = self._special_names.issuperset
        return next((text for text in suspects if not known(_SPECIAL_NAME.findall(text))), None)

    def clear_caches(self) -> None:
        """A cached method keeps alive every object that it was ever called on."""
        for method in self._method_caches.values():
            method.cache_clear()

    def _add(self, name: str, value: Any) -> None:
        if id(value) not in self.names:
            while name in self.constants:
                name += "'"
            self.constants[name], self.names[id(value)] = value, name

    def _note_caches(self, cls: type) -> None:
        methods = (method for base in cls.__mro__ for method in vars(base).values())
        self._method_caches |= {id(m): m for m in methods if hasattr(type(m), "cache_clear")}

    def _function_parts(self, function: types.FunctionType) -> list[Any]:
        if id(function.__code__) not in self._globals:
            raise NotCarried.unforeseen(function)
        defaults = function.__defaults__, function.__kwdefaults__
        return [function.__code__, function.__closure__, *defaults, vars(function)]

    def _make_function(self, parts: list[Any]) -> types.FunctionType:
        code, closure, defaults, keywords, namespace = parts
        function = types.FunctionType(code, self._globals[id(code)], None, defaults, closure)
        function.__kwdefaults__, function.__dict__ = keywords, namespace
        return function


def _is_marker(value: Any) -> bool:
    """Whether it is told from others only by identity, so that a copy would not do."""
    cls: Any = type(value)
    return kind_of(cls) is INSTANCE and cls.__eq__ is object.__eq__


def _compiled_function(value: Any) -> bool:
    """Such as math.sin, np.mean or one of numba's, but no method of a particular object."""
    if isinstance(value, types.BuiltinFunctionType):
        return isinstance(value.__self__, types.ModuleType | None)
    binds = callable(value) and hasattr(type(value), "__get__")
    return binds and hasattr(value, "__qualname__") and not isinstance(value, types.MethodType)


def _full_name(code: Any) -> str:
    return f"{getattr(code, '__module__', None)}.{code.__qualname__}"


def _is_library(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or module.startswith("swarm_core."):
        return True
    installed = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return installed or Path(file).is_relative_to(sysconfig.get_path("stdlib"))


def _package(module: str) -> str:
    return module.rpartition(".")[0] or module
