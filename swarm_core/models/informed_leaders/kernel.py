"""The informed-leader kernel: every pair once, with one replica a lane.

Positions are float64. Pairs read each as a float32 plus its float32 remainder, which keeps short
gaps precise however far a party has travelled.
"""

import math
from typing import NamedTuple

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import inlined, kernel
from swarm_core.kernels.lane_math import cosine_and_sine
from swarm_core.kernels.lane_random import fill_normal, stir
from swarm_core.kernels.lanes import (
    WIDTH,
    Lanes,
    convert,
    floor,
    gather,
    lane_numbers,
    load,
    multiply_add,
    pick,
    repeat,
    scatter,
    sqrt,
    store,
    where,
)
from swarm_core.kernels.records import record

# The rows of one agent in the working array. Vectors take two: x, then y.
_COARSE, _FINE, _HEADING, _AWAY, _TOWARD, _CROWD, _ROWS = 0, 2, 4, 6, 8, 10, 11
# Shorter vectors have no direction. Unit vectors that cancel leave about 1e-7.
_SHORTEST = 1e-6
_TINY = 1e-36


class LeaderRules(NamedTuple):
    n_informed: float
    omega: float
    alpha: float
    rho: float
    stride: float
    noise: float
    turn_cosine: float  # of the largest turn in a step
    turn_sine: float


@kernel()
def run(
    position: Array,
    heading: Array,
    at: Array,
    slots: Array,
    out: Array,
    stream: Array,
    parameters: tuple[float, ...],
) -> None:
    replicas, n, _ = position.shape
    rules = LeaderRules(*parameters)
    stir(stream)
    place, work = np.empty((2 * n, WIDTH)), np.empty((_ROWS * n, WIDTH), np.float32)
    noise, angles = np.empty((n + 1, WIDTH), np.float32), np.empty(WIDTH)
    for first in range(0, replicas, WIDTH):
        replica, row = min(lane_numbers() + first, replicas - 1), 0
        for i in range(n):
            for axis in range(2):
                index = replica, i, axis
                _post(i, axis, gather(position, index), gather(heading, index), place, work)
        for step in range(1, at[-1] + 1):
            fill_normal(stream, noise, n)
            _sense(n, work, rules)
            for i in range(n):
                v = _steer(work, i, load(noise, i), rules)
                for axis in range(2):
                    moved = multiply_add(
                        convert(v[axis], np.float64), rules.stride, load(place, 2 * i + axis)
                    )
                    _post(i, axis, moved, v[axis], place, work)
            if step == at[row]:
                record(out, slots, row, replica, _observe(n, place, work, angles))
                row += 1
        for i in range(n):
            for axis in range(2):
                scatter(position, (replica, i, axis), load(place, 2 * i + axis))
                scatter(heading, (replica, i, axis), load(work, _ROWS * i + _HEADING + axis))


@inlined
def _post(i: int, axis: int, x: Lanes, v: Lanes, place: Array, work: Array) -> None:
    """Show an agent to the others, and start its sums with its own heading."""
    row, coarse = _ROWS * i + axis, convert(x, np.float32)
    store(place, 2 * i + axis, x)
    store(work, row + _COARSE, coarse)
    store(work, row + _FINE, convert(x - convert(coarse, np.float64), np.float32))
    store(work, row + _HEADING, v)
    store(work, row + _AWAY, 0)
    store(work, row + _TOWARD, v)
    store(work, _ROWS * i + _CROWD, 0)


@inlined
def _vector(work: Array, row: int) -> tuple[Lanes, Lanes]:
    return load(work, row), load(work, row + 1)


@inlined
def _add(work: Array, row: int, x: Lanes) -> None:
    store(work, row, load(work, row) + x)


@inlined
def _sense(n: int, work: Array, rules: LeaderRules) -> None:
    """Sum what each agent avoids and what it follows."""
    for i in range(0, _ROWS * n, _ROWS):
        (x, y), (fine_x, fine_y) = _vector(work, i + _COARSE), _vector(work, i + _FINE)
        vx, vy = _vector(work, i + _HEADING)
        away_x = away_y = toward_x = toward_y = crowd = repeat(np.float32(0))
        for j in range(i + _ROWS, _ROWS * n, _ROWS):
            dx = (load(work, j + _COARSE) - x) + (load(work, j + _FINE) - fine_x)
            dy = (load(work, j + _COARSE + 1) - y) + (load(work, j + _FINE + 1) - fine_y)
            distance = sqrt(multiply_add(dx, dx, multiply_add(dy, dy, _TINY)))
            inverse = 1 / distance
            dx, dy = dx * inverse, dy * inverse
            near = where(distance < rules.alpha, np.float32(1), 0)
            seen = where(distance < rules.rho, np.float32(1), 0)
            crowd += near
            away_x, away_y = away_x - near * dx, away_y - near * dy
            toward_x = multiply_add(seen, load(work, j + _HEADING) + dx, toward_x)
            toward_y = multiply_add(seen, load(work, j + _HEADING + 1) + dy, toward_y)
            _add(work, j + _CROWD, near)
            _add(work, j + _AWAY, near * dx)
            _add(work, j + _AWAY + 1, near * dy)
            _add(work, j + _TOWARD, seen * (vx - dx))
            _add(work, j + _TOWARD + 1, seen * (vy - dy))
        _add(work, i + _CROWD, crowd)
        _add(work, i + _AWAY, away_x)
        _add(work, i + _AWAY + 1, away_y)
        _add(work, i + _TOWARD, toward_x)
        _add(work, i + _TOWARD + 1, toward_y)


@inlined
def _direction(x: Lanes, y: Lanes, default_x: Lanes, default_y: Lanes) -> tuple[Lanes, Lanes]:
    length = sqrt(x * x + y * y)
    inverse, usable = 1 / length, length > _SHORTEST
    return where(usable, x * inverse, default_x), where(usable, y * inverse, default_y)


@inlined
def _rotated(x: Lanes, y: Lanes, cosine: Lanes, sine: Lanes) -> tuple[Lanes, Lanes]:
    return x * cosine - y * sine, x * sine + y * cosine


@inlined
def _steer(work: Array, i: int, normal: Lanes, rules: LeaderRules) -> tuple[Lanes, Lanes]:
    """An agent's next heading."""
    row = _ROWS * i
    vx, vy = _vector(work, row + _HEADING)
    crowded = load(work, row + _CROWD) > 0
    x = where(crowded, load(work, row + _AWAY), load(work, row + _TOWARD))
    y = where(crowded, load(work, row + _AWAY + 1), load(work, row + _TOWARD + 1))
    x, y = _direction(x, y, vx, vy)
    if i < rules.n_informed:
        x, y = _direction(x + rules.omega, y, vx, vy)
    circles = normal * (rules.noise / (2 * np.pi))
    cosine, sine = cosine_and_sine(2 * (circles - floor(circles + 0.5)))  # of half the angle
    x, y = _rotated(x, y, cosine * cosine - sine * sine, 2 * sine * cosine)
    ahead, aside = _rotated(x, y, vx, 0 - vy)
    too_far = ahead < rules.turn_cosine * sqrt(ahead * ahead + aside * aside)
    limit_x, limit_y = _rotated(
        vx, vy, rules.turn_cosine, where(aside < 0, np.float32(-1), 1) * rules.turn_sine
    )
    return _direction(where(too_far, limit_x, x), where(too_far, limit_y, y), vx, vy)


@inlined
def _observe(n: int, place: Array, work: Array, angles: Array) -> tuple[Lanes, ...]:
    vx = vy = total = repeat(0.0)
    for i in range(n):
        vx += convert(load(work, _ROWS * i + _HEADING), np.float64)
        vy += convert(load(work, _ROWS * i + _HEADING + 1), np.float64)
        total += load(place, 2 * i)
    polarisation = sqrt(vx * vx + vy * vy) / n
    vx = where(polarisation > 0, vx, 1)
    back = right = repeat(np.inf)
    front = left = repeat(-np.inf)
    for i in range(n):
        x, y = load(place, 2 * i) - load(place, 0), load(place, 2 * i + 1) - load(place, 1)
        along, across = _rotated(x, y, vx, 0 - vy)
        back, front = min(back, along), max(front, along)
        right, left = min(right, across), max(left, across)
    for lane in range(WIDTH):
        angles[lane] = math.atan2(abs(pick(vy, lane)), pick(vx, lane))
    return load(angles, 0), polarisation, (front - back) / (left - right), total / n
