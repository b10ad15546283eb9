"""The stick-slip kernel for any group: float64 positions in order along the line, one a lane.

Zones are then windows, and an agent passes few others in a step, so the cost for each agent hardly
depends on how many there are.
"""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import inlined, kernel
from swarm_core.kernels.lane_random import fill_normal, stir, uniform
from swarm_core.kernels.lanes import (
    WIDTH,
    Lanes,
    any_lane,
    convert,
    lane_numbers,
    load,
    multiply_add,
    pick,
    repeat,
    scatter,
    store,
    where,
)
from swarm_core.kernels.records import record
from swarm_core.models.stick_slip.rules import Rules, flip, pull, wait_for_flip

# Ordered arrays begin and end with this many infinities, which are nobody's neighbours.
PAD = 3 * WIDTH
_CHUNK = 4
_LARGEST = float(np.finfo(np.float64).max)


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
    order: Array,
) -> None:
    """Go on from the steps ``done``. ``order`` is the argsort of each replica's positions."""
    replicas, n = position.shape
    rules = Rules(*parameters)
    stir(stream)
    size = PAD + n + PAD
    x, moved, highest, lowest = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    # A tag is twice the agent's number, plus one if it faces right.
    tag, turned = np.empty(size, np.int64), np.empty(size, np.int64)
    for i in range(size):
        x[i] = moved[i] = highest[i] = lowest[i] = -np.inf if i < PAD else np.inf
        tag[i] = 0
    leftward = np.empty(n + WIDTH, np.int64)  # −1 to go left, 0 to go right
    rows = (n + WIDTH - 1) // WIDTH
    noise = np.empty((rows + 1, WIDTH), np.float32)
    wait = wait_for_flip(stream, rules)
    for replica in range(replicas):
        if done[replica] == at[-1]:
            continue
        for i in range(n):
            agent = order[replica, i]
            x[PAD + i] = position[replica, agent]
            tag[PAD + i] = 2 * agent + (heading[replica, agent] > 0)
        row = 0
        while at[row] <= done[replica]:
            row += 1
        for step in range(done[replica] + 1, at[-1] + 1):
            fill_normal(stream, noise, rows)
            _decide(n, x, tag, pick(uniform(stream), 0) < rules.p_inf, leftward, rules)
            wait = flip(leftward, n, wait, stream, rules)
            for i in range(0, n, WIDTH):
                back, here = load(leftward, i), load(x, PAD + i)
                normal = convert(load(noise, i // WIDTH), np.float64)
                stride = multiply_add(normal, rules.stride_std, rules.stride)
                store(moved, PAD + i, here + where(back < 0, 0 - stride, stride))
                store(turned, PAD + i, (load(tag, PAD + i) | 1) + back)
            _sort(n, moved, turned, highest, lowest, x, tag)
            if step == at[row]:
                record(out, slots, row, repeat(replica), _observe(n, x, tag))
                row += 1
        for i in range(PAD, PAD + n):
            position[replica, tag[i] >> 1] = x[i]
            heading[replica, tag[i] >> 1] = 2 * (tag[i] & 1) - 1


@inlined
def _search(x: Array, start: int, limits: Lanes, past_equals: bool) -> tuple[Lanes, int]:
    """As NumPy's searchsorted, for rising limits; and where to start for the next, higher ones."""
    places, last = repeat(start), min(pick(limits, WIDTH - 1), _LARGEST)
    while True:
        for k in range(_CHUNK):
            value = x[np.uintp(start + k)]
            places += where(value <= limits if past_equals else value < limits, 1, 0)
        if not (value <= last if past_equals else value < last):
            return places, start
        start += _CHUNK


@inlined
def _decide(n: int, x: Array, tag: Array, insists: bool, leftward: Array, rules: Rules) -> None:
    """Set −1 for those whom the zones send left, else 0."""
    tied = repeat(0) > 0
    for i in range(PAD, PAD + n, WIDTH):
        tied |= load(x, i + 1) - load(x, i) == 0
    from_behind = from_ahead = from_first = from_last = PAD
    left, right, facing_right = PAD, PAD, 0  # the reach of the last agent with nobody near
    for i in range(PAD, PAD + n, WIDTH):
        here = load(x, i)
        behind, from_behind = _search(x, from_behind, here - rules.zod, True)
        ahead, from_ahead = _search(x, from_ahead, here + rules.zod, False)
        first = lane_numbers() + i
        last = first + 1
        alone = (ahead - behind == 1) & (first < PAD + n)
        if any_lane(tied):
            first, from_first = _search(x, from_first, here, False)
            last, from_last = _search(x, from_last, here, True)
        vote = (first - behind) - (ahead - last)
        if any_lane(alone):
            for lane in range(WIDTH):
                if pick(alone, lane):
                    j = np.uintp(i + lane)
                    while x[np.uintp(right)] - x[j] < rules.reach:
                        facing_right += tag[np.uintp(right)] & 1
                        right += 1
                    while x[j] - x[np.uintp(left)] >= rules.reach:
                        facing_right -= tag[np.uintp(left)] & 1
                        left += 1
                    sides = right - 1 + left - 2 * (i + lane)
                    follow = pull(sides, rules) + 2 * facing_right - (right - left)
                    vote = where(lane_numbers() == lane, follow, vote)
        informed = load(tag, i) >> 1 == (0 if insists else -1)
        store(leftward, i - PAD, where((vote + (load(tag, i) & 1) > 0) | informed, 0, -1))


@inlined
def _sort(
    n: int, moved: Array, turned: Array, highest: Array, lowest: Array, x: Array, tag: Array
) -> None:
    """An agent's new place is its old one, plus those it overtook, minus those that overtook it.

    The running ``highest`` from the left and ``lowest`` from the right say how far to look.
    """
    high, low = -np.inf, np.inf
    for i in range(n):
        forward, backward = np.uintp(PAD + i), np.uintp(PAD + n - 1 - i)
        highest[forward] = high = max(high, moved[forward])
        lowest[backward] = low = min(low, moved[backward])
    for i in range(PAD, PAD + n, WIDTH):
        here, place = load(moved, i), lane_numbers() + i
        j = i
        while True:
            for _ in range(_CHUNK):
                j += 1
                place += where(load(moved, j) < here, 1, 0)
            if not any_lane(load(lowest, j + 1) < here):
                break
        j = i
        while True:
            for _ in range(_CHUNK):
                j -= 1
                place -= where(load(moved, j) > here, 1, 0)
            if not any_lane(load(highest, j - 1) > here):
                break
        scatter(x, (place,), here)
        scatter(tag, (place,), load(turned, i))


@inlined
def _observe(n: int, x: Array, tag: Array) -> tuple[Lanes, ...]:
    total = informed = naive = 0.0
    facing_right = 0
    for i in range(PAD, PAD + n):
        total += x[i]
        facing_right += tag[i] & 1
        if tag[i] < 2:
            informed = x[i]
        elif tag[i] < 4:
            naive = 2 * tag[i] - 5
    centroid, polarisation = repeat(total / n), repeat((2 * facing_right - n) / n)
    return informed - centroid, centroid, repeat(informed), repeat(naive), polarisation
