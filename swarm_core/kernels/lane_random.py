"""Random numbers in lanes: one SFC64 generator a lane, the same algorithm as NumPy's.

A stream is a (4, WIDTH) array: each generator's three words and its counter. Numbers are drawn in
bulk, in short loops whose constants fit in registers.
"""

from collections.abc import Callable

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import inlined
from swarm_core.kernels.lane_math import cosine_and_sine, minus_two_log
from swarm_core.kernels.lanes import (
    WIDTH,
    Lanes,
    convert,
    load,
    multiply_add,
    sqrt,
    store,
    view,
)

# No normal draw is larger: its radius comes from 31 bits. The chance of more is 2e-11.
LARGEST_NORMAL = 6.7
_ONE_BITS = int(np.float64(1).view(np.uint64))


def new_stream(rng: np.random.Generator) -> Array:
    """Seeds for a kernel, which must `stir` them first."""
    return rng.bit_generator.random_raw((4, WIDTH))


@inlined
def next_bits(words: tuple[Lanes, ...]) -> tuple[Lanes, tuple[Lanes, ...]]:
    """One step of SFC64, on lanes or on plain uint64: its output, and its new words."""
    a, b, c, counter = words
    bits = a + b + counter
    return bits, (b ^ (b >> 11), c + (c << 3), (c << 24 | c >> 40) + bits, counter + 1)


@inlined
def _open(stream: Array) -> tuple[Lanes, ...]:
    return load(stream, 0), load(stream, 1), load(stream, 2), load(stream, 3)


@inlined
def _close(stream: Array, words: tuple[Lanes, ...]) -> None:
    for k in range(4):
        store(stream, k, words[k])


@inlined
def stir(stream: Array) -> None:
    """Spread the seeds over all bits, as NumPy does: some generators give only 32 at a time."""
    for _ in range(12):
        uniform(stream)


@inlined
def uniform(stream: Array) -> Lanes:
    """float64 with 52 random bits, never 0 or 1."""
    bits, words = next_bits(_open(stream))
    _close(stream, words)
    return view(bits >> 12 | _ONE_BITS, np.float64) - (1 - 2.0**-53)


@inlined
def fill_bits(stream: Array, noise: Array, rows: int) -> None:
    """Fill that many rows of a float32 array with random bits. An odd number fills one more."""
    words = _open(stream)
    for row in range(0, rows, 2):
        bits, words = next_bits(words)
        store(noise, row, view(bits, np.float32))
    _close(stream, words)


@inlined
def fill_bits_from_two(streams: Array, noise: Array, rows: int) -> None:
    """Likewise, four rows at a time. Each generator works while the other waits."""
    first, second = _open(streams[0]), _open(streams[1])
    for row in range(0, rows, 4):
        bits, first = next_bits(first)
        store(noise, row, view(bits, np.float32))
        bits, second = next_bits(second)
        store(noise, row + 2, view(bits, np.float32))
    _close(streams[0], first)
    _close(streams[1], second)


@inlined
def fill_normal(stream: Array, noise: Array, rows: int) -> None:
    """Likewise, with standard normals."""
    fill_bits(stream, noise, rows)
    box_muller(noise, rows)


def box_muller_in(lanes: int) -> Callable[[Array, int], None]:
    """For a multiple of `WIDTH` lanes. It takes the rows in groups of twice that multiple."""
    half = lanes // WIDTH

    @inlined
    def box_muller(noise: Array, rows: int) -> None:
        """Turn rows of random bits, for radii and for angles, into rows of normals."""
        for row in range(0, rows, 2 * half):
            bits = view(load(noise, row, lanes), np.int32) & 0x7FFFFFFF
            u = multiply_add(convert(bits, np.float32), 2.0**-31, 2.0**-32)
            store(noise, row, minus_two_log(u))
        for row in range(0, rows, 2 * half):
            bits = view(load(noise, row + half, lanes), np.int32)
            # The angle covers half a circle, and its lowest bit picks the half.
            radius = view(view(sqrt(load(noise, row, lanes)), np.int32) ^ bits << 31, np.float32)
            cosine, sine = cosine_and_sine(convert(bits, np.float32) * 2.0**-31)
            store(noise, row, radius * cosine)
            store(noise, row + half, radius * sine)

    return box_muller


box_muller = box_muller_in(WIDTH)
