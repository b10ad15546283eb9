"""NumPy's arrays and scalars as plain parts. A view stays a view of the same array."""

import math
import sys
from typing import Any

import numpy as np

from swarm_core.arrays import Array
from swarm_core.models.objects.classes import NotCarried, as_tuple

_PLAIN = "biufcSUmM"  # types whose bytes hold no pointers


def array_parts(x: Array) -> list[Any]:
    owner = x.base if isinstance(x.base, np.ndarray) else x
    if x.dtype.kind == "O":
        if owner is not x:
            raise NotCarried("is a view of an array of objects; hold a .copy() of it")
        return ["O", x.shape, *x.flat]
    if not _dense(owner):
        raise NotCarried("is an array in memory that NumPy does not own; hold a .copy() of it")
    if owner is x:
        return [_type_name(x), x.shape, x.strides, 0, x.ravel("K").tobytes()]
    return [_type_name(x), x.shape, x.strides, x.ctypes.data - owner.ctypes.data, owner]


def _dense(x: Array) -> bool:
    return x.flags.forc or x.transpose(np.argsort(x.strides)).flags.f_contiguous


def make_array(parts: list[Any]) -> Array:
    if parts[0] == "O":
        flat, array = parts[2:], np.empty(0, object)
        if math.prod(as_tuple(parts[1])) == len(flat):
            array = np.empty(parts[1], object)
        for place, value in zip(np.ndindex(array.shape), flat, strict=True):
            array[place] = value
        return array
    name, shape, strides, offset, memory = parts
    dtype = _plain_type(name)
    if type(memory) is bytes:
        memory = bytearray(memory)
        size = len(memory)
    elif type(memory) is np.ndarray and memory.dtype.kind in _PLAIN and _dense(memory):
        memory, size = memory.ravel("K"), memory.nbytes
    else:
        raise TypeError(memory)
    # Checked in Python's integers, which cannot overflow as NumPy's own check can.
    if {*map(type, (*as_tuple(shape), *as_tuple(strides), offset))} != {int} or min(
        shape, default=0
    ) < 0:
        raise TypeError(shape)
    if 0 in shape:
        return np.empty(shape, dtype)
    reach = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    first, last = (offset + sum(end(by, 0) for by in reach) for end in (min, max))
    if first < 0 or last + dtype.itemsize > size:
        raise ValueError(strides)
    return np.ndarray(shape, dtype, memory, offset, strides)


def scalar_parts(x: np.generic) -> tuple[str, bytes]:
    return _type_name(x), x.tobytes()


def make_scalar(parts: list[Any]) -> Any:
    dtype = _plain_type(parts[0])
    return np.frombuffer(bytes.__bytes__(parts[1]), dtype)[0] if dtype.itemsize else dtype.type()


def _type_name(x: Array | np.generic) -> str:
    if x.dtype.kind not in _PLAIN:
        raise NotCarried(f"has the dtype {x.dtype}, which cannot be copied; use plain arrays")
    return sys.intern(x.dtype.str)


def _plain_type(name: Any) -> np.dtype[Any]:
    if type(name) is not str or (dtype := np.dtype(name)).kind not in _PLAIN:
        raise TypeError(name)
    return dtype
