"""The stick-slip kernel for small groups: one replica a lane, its agents in order along the line.

An agent is one int32 key: its position in fixed point, then its number, then a bit that is set if
it faces right. Sorting keys thus sorts whole agents, with nothing but min and max. Every `EPOCH`
steps the keys are made anew from the float64 positions, as finely as the group's size allows.
"""

from typing import NamedTuple

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import inlined, kernel
from swarm_core.kernels.lane_random import LARGEST_NORMAL, fill_bits, fill_normal, stir
from swarm_core.kernels.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    convert,
    floor,
    gather,
    lane_numbers,
    load,
    multiply_add,
    repeat,
    store,
    view,
    where,
)
from swarm_core.kernels.records import record
from swarm_core.models.stick_slip.rules import Rules, flip, pull, wait_for_flip

EPOCH = 32
# The coarsest rounding allowed, as a share of a stride or the zone of deflection, and of the noise.
COARSEST, COARSEST_NOISE = 2.0**-13, 2.0**-6
# Keys stay within ±LIMIT, so that no sum or difference overflows.
LIMIT = 2**29
# Spare rows on either side of the keys. Those above hold keys that are nobody's neighbours.
PAD = 4
_EXPONENT_BITS = 0x7FF << 52


class Grid(NamedTuple):
    """How an epoch's keys stand for positions. Its lengths are in the units of the keys."""

    origin: Lanes
    unit: Lanes
    shift: int  # bits below the position
    zod: Lanes
    reach: Lanes
    stride: Lanes
    stride_std: Lanes


@kernel()
def run(
    position: Array,
    heading: Array,
    done: Array,
    at: Array,
    slots: Array,
    out: Array,
    stream: Array,
    parameters: tuple[float, ...],
) -> bool:
    """Stops early for groups too spread out for keys. Sets the steps ``done``; True if all are."""
    replicas, n = position.shape
    rules = Rules(*parameters)
    stir(stream)
    key = np.empty((n + 2 * PAD, WIDTH), np.int32)
    for i in range(PAD):
        store(key, PAD + n + i, 2**31 - 1)
    start, number = np.empty((n, WIDTH)), np.empty((n, WIDTH), np.uint32)
    leftward = np.empty(n * WIDTH, np.int32)  # −1 to go left, 0 to go right
    noise = np.empty((EPOCH * n, WIDTH), np.float32)
    dice = np.empty((EPOCH, WIDTH), np.float32)
    highest_to_insist = int(rules.p_inf * 2**31 + 0.5) - 1
    pulls = np.empty((n, WIDTH), np.int32)
    for i in range(n):
        store(pulls, i, pull(n - 1 - 2 * i, rules))
    coarsest = COARSEST * min(rules.zod, rules.stride)
    if rules.stride_std > 0:
        coarsest = min(coarsest, COARSEST_NOISE * rules.stride_std)
    wait, finished = wait_for_flip(stream, rules), True
    for first in range(0, replicas, WIDTH):
        replica = min(lane_numbers() + first, replicas - 1)
        step = row = 0
        while step < at[-1]:
            steps = min(EPOCH, at[-1] - step)
            grid = _measure(position, replica, steps, start, rules)
            if any_lane(grid.unit > coarsest):
                finished = False
                break
            headings = _encode(start, heading, replica, key, grid)
            fill_normal(stream, noise, steps * n)
            fill_bits(stream, dice, steps)
            for k in range(steps):
                # 0, the informed agent's number, where it insists; elsewhere negative.
                insists = min(highest_to_insist - (view(load(dice, k), np.int32) & 2**31 - 1), 0)
                if not _decide_if_ordinary(n, key, headings, pulls, insists, leftward, grid):
                    _decide(n, key, insists, leftward, grid, rules)
                wait = flip(leftward, n * WIDTH, wait, stream, rules)
                headings = _move(n, key, leftward, noise, k * n, grid)
                step += 1
                if step == at[row]:
                    record(out, slots, row, replica, _observe(n, key, headings, grid))
                    row += 1
            _decode(key, grid, start, number, first, position, heading)
        for r in range(first, min(first + WIDTH, replicas)):
            done[r] = step
    return finished


@inlined
def _measure(position: Array, replica: Lanes, steps: int, start: Array, rules: Rules) -> Grid:
    """Read the positions, and choose the finest grid that the group cannot leave in these steps."""
    low, high, shift = repeat(np.inf), repeat(-np.inf), 1
    zero = repeat(0.0)  # unless a position is not finite, which no key can stand for
    for i in range(len(start)):
        x = gather(position, (replica, i))
        store(start, i, x)
        low, high, zero = min(low, x), max(high, x), multiply_add(x, 0, zero)
    while 1 << shift < 2 * len(start):
        shift += 1
    extent = (high - low + zero) * 0.5 + steps * (rules.stride + LARGEST_NORMAL * rules.stride_std)
    # A power of two, so that scaling is exact and round positions keep their ties.
    unit = view(view(extent * (2.01 / (LIMIT >> shift)), np.int64) & _EXPONENT_BITS, np.float64)
    scale = 1 / unit
    return Grid(
        floor((high + low) * 0.5 * scale) * unit,
        unit,
        shift,
        _key_length(rules.zod * scale, shift),
        _key_length(rules.reach * scale, shift),
        convert(rules.stride * scale + 0.5, np.float32),
        convert(rules.stride_std * scale, np.float32),
    )


@inlined
def _key_length(units: Lanes, shift: int) -> Lanes:
    return convert(0 - floor(0 - min(units, 2 * LIMIT >> shift)), np.int32) << shift


@inlined
def _encode(start: Array, heading: Array, replica: Lanes, key: Array, grid: Grid) -> Lanes:
    """Make and sort the keys, and return the sum of the headings."""
    headings, scale = repeat(np.int32(0)), 1 / grid.unit
    for i in range(len(start)):
        x = convert(floor(multiply_add(load(start, i) - grid.origin, scale, 0.5)), np.int32)
        v = convert(gather(heading, (replica, i)), np.int32)
        headings += v
        new = x << grid.shift | 2 * i | where(v > 0, np.int32(1), 0)
        for j in range(PAD, PAD + i):
            old = load(key, j)
            store(key, j, min(old, new))
            new = max(old, new)
        store(key, PAD + i, new)
    return headings


@inlined
def _decode(
    key: Array, grid: Grid, x: Array, number: Array, first: int, position: Array, heading: Array
) -> None:
    replicas, n = position.shape
    for i in range(n):
        here = load(key, PAD + i)
        store(x, i, multiply_add(convert(here >> grid.shift, np.float64), grid.unit, grid.origin))
        store(number, i, view((here & (1 << grid.shift) - 1) >> 1, np.uint32))
        store(key, PAD + i, 2 * (here & 1) - 1)
    for lane in range(min(WIDTH, replicas - first)):
        replica = np.uintp(first + lane)
        for i in range(n):
            position[replica, number[i, lane]] = x[i, lane]
        for i in range(n):
            heading[replica, number[i, lane]] = key[np.uintp(PAD + i), lane]


@inlined
def _mask(mask: Lanes) -> Lanes:
    return where(mask, np.int32(-1), 0)


@inlined
def _leftward(key: Lanes, vote: Lanes, insists: Lanes, tag: int) -> Lanes:
    """By the sign of the vote, or as before on a tie, unless the informed agent insists."""
    return where((vote + (key & 1) > 0) | (key & (tag - 1) == insists), np.int32(0), -1)


@inlined
def _decide(n: int, key: Array, insists: Lanes, leftward: Array, grid: Grid, rules: Rules) -> None:
    """The rules over all pairs, for keys in any order."""
    tag = (1 << grid.shift) - 1
    for i in range(n):
        here = load(key, PAD + i)
        crowd = push = sides = headings = repeat(np.int32(0))
        for j in range(PAD, PAD + n):
            gap = (load(key, j) | tag) - (here | tag)
            side, distance = min(max(gap, -1), 1), max(gap, 0 - gap)
            crowd -= _mask(distance < grid.zod)
            push -= where(distance < grid.zod, side, 0)
            sides += where(distance < grid.reach, side, 0)
            headings += where(distance < grid.reach, 2 * (load(key, j) & 1) - 1, 0)
        vote = where(crowd > 1, push, pull(sides, rules) + headings)
        store(leftward, i * WIDTH, _leftward(here, vote, insists, tag))


@inlined
def _decide_if_ordinary(
    n: int, key: Array, headings: Lanes, pulls: Array, insists: Lanes, leftward: Array, grid: Grid
) -> bool:
    """The same, far faster, and True, if the groups are as they nearly always are.

    That is: in order, with no ties, all in reach of each other, and with at most three near
    neighbours on a side.
    """
    tag = (1 << grid.shift) - 1
    # Masks are −1 where true, so these counts run downward.
    usual = _mask(load(key, PAD + n - 1) - load(key, PAD) < grid.reach - tag)
    behind = behind_next = behind_after = repeat(np.int32(0))
    for i in range(n):
        j = PAD + i
        here = load(key, j)
        edge = (here | tag) + (grid.zod - tag)
        one, two, three = (
            _mask(load(key, j + 1) < edge),
            _mask(load(key, j + 2) < edge),
            _mask(load(key, j + 3) < edge),
        )
        usual &= _mask(load(key, j + 1) > here | tag) & _mask(load(key, j + 4) >= edge)
        ahead = one + two + three
        vote = where(ahead | behind < 0, ahead - behind, headings + load(pulls, i))
        store(leftward, i * WIDTH, _leftward(here, vote, insists, tag))
        behind, behind_next, behind_after = behind_next + one, behind_after + two, three
    return not any_lane(usual >= 0)


@inlined
def _move(n: int, key: Array, leftward: Array, noise: Array, row: int, grid: Grid) -> Lanes:
    """Move the agents, and return the sum of their headings.

    Each may sink three places on the way. That nearly always restores the order, and later steps
    do the rest.
    """
    first = second = third = repeat(np.int32(-(2**31)))  # the largest keys so far
    left = repeat(np.int32(0))
    for i in range(n):
        stride = convert(multiply_add(load(noise, row + i), grid.stride_std, grid.stride), np.int32)
        back = load(leftward, i * WIDTH)
        left -= back
        # Inverting the stride negates it and takes one more off: the bit for facing right.
        new = (load(key, PAD + i) | 1) + (stride << grid.shift ^ back)
        first, new = max(first, new), min(first, new)
        second, new = max(second, new), min(second, new)
        third, new = max(third, new), min(third, new)
        store(key, PAD + i - 3, new)
    store(key, PAD + n - 3, third)
    store(key, PAD + n - 2, second)
    store(key, PAD + n - 1, first)
    return n - 2 * left


@inlined
def _observe(n: int, key: Array, headings: Lanes, grid: Grid) -> tuple[Lanes, ...]:
    total = informed = naive = repeat(np.int32(0))
    for i in range(PAD, PAD + n):
        here = load(key, i)
        number = here & (1 << grid.shift) - 2
        total += here >> grid.shift
        informed |= where(number == 0, here, 0)
        naive |= where(number == 2, here, 0)
    centre = convert(total, np.float64) * (1 / n)
    lead = convert(informed >> grid.shift, np.float64)
    return (
        (lead - centre) * grid.unit,
        grid.origin + centre * grid.unit,
        grid.origin + lead * grid.unit,
        convert(2 * (naive & 1) - 1, np.float64),
        convert(headings, np.float64) / n,
    )
