"""The `rng` of a compiled `update`. It draws the very numbers of NumPy's ``Generator(SFC64)``.

A stream is six words: SFC64's four, whether half of a draw is left over, and that half. The
distributions are numba's ports of NumPy's, fed by the inlined generator.
"""

from typing import Any

import numpy as np
from numba.extending import overload
from numba.np.random import distributions, generator_core, random_methods

from swarm_core.arrays import Array
from swarm_core.kernels.lane_random import next_bits
from swarm_core.models.groups.rows import NamedRow, row_maker

_INLINE: Any = {"forceinline": True, "error_model": "numpy"}
_LOW_HALF = 2**32 - 1


def new_streams(n: int, rng: np.random.Generator) -> Array:
    """One for each replica, so that the order in which they are stepped does not matter."""
    streams = np.zeros((n, 6), np.uint64)
    streams[:, :4] = rng.integers(2**64, size=(n, 4), dtype=np.uint64)
    return streams


def numpy_generator(stream: Array) -> np.random.Generator:
    """NumPy's twin of a stream that has not been drawn from."""
    bits = np.random.SFC64(0)
    bits.state = {**bits.state, "state": {"state": stream[:4]}}
    return np.random.Generator(bits)


def _uint64(rng: Any) -> Any:
    words = rng.words
    bits, after = next_bits((words[0], words[1], words[2], words[3]))
    words[0], words[1], words[2], words[3] = after
    return bits


def _uint32(rng: Any) -> Any:
    words = rng.words
    if words[4]:
        words[4] = 0
        return np.uint32(words[5])
    bits = generator_core.next_uint64(rng)
    words[4], words[5] = 1, bits >> 32
    return np.uint32(bits)


def _random(rng: Any) -> Any:
    return np.int64(generator_core.next_uint64(rng) >> 11) * 2.0**-53


def _uniform(rng: Any, low: float = 0.0, high: float = 1.0) -> Any:
    if high < low:
        raise ValueError("rng.uniform needs low <= high")
    return float(low) + (float(high) - float(low)) * rng.random()


def _normal(rng: Any, loc: float = 0.0, scale: float = 1.0) -> Any:
    if scale < 0:
        raise ValueError("rng.normal needs scale >= 0")
    return float(loc) + float(scale) * distributions.random_standard_normal(rng)


def _exponential(rng: Any, scale: float = 1.0) -> Any:
    if scale < 0:
        raise ValueError("rng.exponential needs scale >= 0")
    return float(scale) * distributions.random_standard_exponential(rng)


def _integers(rng: Any, low: int, high: int | None = None) -> Any:
    first, stop = (0, int(low)) if high is None else (int(low), int(high))
    if stop <= first:
        raise ValueError("rng.integers needs low < high")
    span = np.uint64(stop - 1 - first)
    if span == 0:
        return first
    if span < _LOW_HALF:
        return first + np.int64(random_methods.buffered_bounded_lemire_uint32(rng, span))
    if span == _LOW_HALF:
        return first + np.int64(generator_core.next_uint32(rng))
    return first + np.int64(random_methods.bounded_lemire_uint64(rng, span))


for _name, _draw in {
    "next_uint64": _uint64,
    "next_uint32": _uint32,
    "next_double": _random,
}.items():
    overload(getattr(generator_core, _name), jit_options=_INLINE, strict=False)(
        lambda rng, draw=_draw: draw if isinstance(rng, NamedRow) else None
    )

_METHODS: Any = _random, _uniform, _normal, _exponential, _integers
make_rng = row_maker("rng", ["words"], {f.__name__[1:]: f for f in _METHODS}, {}, **_INLINE)
