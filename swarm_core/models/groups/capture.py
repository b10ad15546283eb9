"""Copy a rule's `update` with all that it reaches, and note whatever its compiled form depends on.

numba freezes globals and helpers without noticing when they change, and watches files, which a
notebook lacks. So only copies are compiled, and they are known by their bytecode and constants.
"""

import dis
import hashlib
import marshal
import sys
from functools import cache
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

_LIBRARIES = sys.stdlib_module_names | {"numba", "numpy", "scipy"}
_ABSENT = object()


class CapturedRule:
    """`values` are the attributes that are passed at run time. `facts` identify all the rest."""

    def __init__(self, rule: Any) -> None:
        self.facts: list[Any] = []
        self.values: dict[str, Any] = {}
        self.methods: dict[str, FunctionType] = {}
        self.functions: dict[str, Any] = {}
        self.copies: dict[FunctionType, FunctionType] = {}
        self._wanted = ["update"]
        for name in self._wanted:  # which grows as functions are copied
            self.facts.append(name)
            value: Any = getattr(rule, name, _ABSENT)
            if isinstance(value, MethodType) and value.__self__ is rule:
                self.methods[name] = self._frozen(value.__func__)
            elif is_jitted(value) or isinstance(value, FunctionType) or _library_name(value):
                self.functions[name] = self._frozen(value)
            elif (argument := _argument(value)) is not _ABSENT:
                self.values[name] = argument
        self.facts += [list(self.methods), list(self.functions), list(self.values)]

    def _frozen(self, value: Any, attributes: tuple[str, ...] = ()) -> Any:
        if is_jitted(value):
            value = value.py_func
        if isinstance(value, np.ndarray | np.generic):
            self.facts.append((value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()))
            return value.copy()
        if value is None or isinstance(value, int | float | complex | str):
            self.facts.append(value)
            return value
        if type(value) is tuple:
            self.facts.append(("tuple", len(value)))
            return tuple(self._frozen(item) for item in value)
        if name := _library_name(value):
            self.facts.append(("library", name))
            return value
        if isinstance(value, FunctionType):
            return self._copy(value)
        # A module, class or other object stands for those of its attributes that the code names.
        stand_in = ModuleType(f"{type(value).__name__} object")
        found = [name for name in attributes if hasattr(value, name)]
        self.facts.append(("object", found))
        for name in found:
            others = tuple(other for other in attributes if other != name)
            setattr(stand_in, name, self._frozen(getattr(value, name), others))
        return stand_in

    def _copy(self, function: FunctionType) -> FunctionType:
        if function in self.copies:
            self.facts.append(("again", list(self.copies).index(function)))
            return self.copies[function]
        digest, global_names, attributes = _scan(function.__code__)
        used = [name for name in global_names if name in function.__globals__]
        self.facts.append((digest, used))
        self._wanted += [name for name in attributes if name not in self._wanted]
        # numba imports this module when it loads a cached kernel, and the user's may not import.
        namespace = {"__name__": __name__}
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = self.copies[function] = FunctionType(function.__code__, namespace, closure=cells)
        copy.__defaults__ = self._frozen(function.__defaults__)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = self._frozen(original.cell_contents, attributes)
        namespace |= {name: self._frozen(function.__globals__[name], attributes) for name in used}
        return copy


def _library_name(value: Any) -> str | None:
    """For a library's module, function or class, which is left for numba to know."""
    name = getattr(value, "__name__", None)
    home = name if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    home = "numpy" if isinstance(value, np.ufunc) else home
    return f"{home}.{name}" if name and str(home).partition(".")[0] in _LIBRARIES else None


def _argument(value: Any) -> Any:
    """An attribute as the kernel takes it: an array is read-only, and has one row."""
    if value is None or isinstance(value, str):
        return value
    if type(value) is tuple and all(isinstance(item, int | float) for item in value):
        return value
    if not isinstance(value, int | float | complex | list | tuple | np.ndarray | np.generic):
        return _ABSENT
    try:
        array = np.asarray(value, order="C")
    except ValueError:  # ragged
        return _ABSENT
    if array.dtype.kind not in "biufc":
        return _ABSENT
    row = array[None]
    row.flags.writeable = False
    return row if array.ndim else array[()]


@cache
def _scan(code: CodeType) -> tuple[bytes, tuple[str, ...], tuple[str, ...]]:
    """A digest of the code, and the globals and attributes that it names."""
    codes = [code]
    for each in codes:
        codes += [inner for inner in each.co_consts if isinstance(inner, CodeType)]
    steps = [step for each in codes for step in dis.get_instructions(each)]
    global_names, attributes = (
        tuple(dict.fromkeys(step.argval for step in steps if step.opname in kinds))
        for kinds in (["LOAD_GLOBAL"], ["LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"])
    )
    # Later versions of the format depend on reference counts.
    return hashlib.sha256(marshal.dumps(code, 2)).digest(), global_names, attributes
