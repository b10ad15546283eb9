"""Models at their defaults in JAX. A state is a tuple of float32 (agent, replica) arrays.

Each model returns `initial(key)`, `step(state, key)` and `observe(state)`. Its `sum_pairs` is one
of the loops in jax_pair_loops.py, whose sums include each agent's pair with itself.
"""

import math

import jax
import jax.numpy as jnp
from jax import lax


def unit(x, y, default_x, default_y):
    square = x * x + y * y
    inverse, usable = lax.rsqrt(square), square > 1e-12
    return jnp.where(usable, x * inverse, default_x), jnp.where(usable, y * inverse, default_y)


def rotated(x, y, cosine, sine):
    return x * cosine - y * sine, x * sine + y * cosine


def cosine_and_sine(angle):
    """Good to 1e-6 within ±2.5. XLA vectorises a polynomial, but not its own sine and cosine."""
    half, cosine, sine = angle / 2, 0.0, 0.0
    for order in range(10, -1, -2):
        cosine = 1 / math.factorial(order) - half * half * cosine
        sine = 1 / math.factorial(order + 1) - half * half * sine
    return rotated(cosine, half * sine, cosine, half * sine)


def turned_toward(x, y, wanted_x, wanted_y, most):
    ahead, aside = rotated(wanted_x, wanted_y, x, -y)
    limit_x, limit_y = rotated(x, y, math.cos(most), jnp.copysign(math.sin(most), aside))
    too_far = ahead < math.cos(most)
    return unit(jnp.where(too_far, limit_x, wanted_x), jnp.where(too_far, limit_y, wanted_y), x, y)


def bearing(me, other):
    """The unit vector to the other, and the square of the distance."""
    dx, dy = other[0] - me[0], other[1] - me[1]
    square = dx * dx + dy * dy
    inverse = lax.rsqrt(square + 1e-30)
    return dx * inverse, dy * inverse, square


def periodic_distance(first, second, box):
    distance = jnp.abs(first - second)
    return jnp.minimum(distance, box - distance)


def wrapped(x, box):
    return x - box * jnp.floor(x / box)


def scattered(key, n, replicas, side):
    x, y, angle = jax.random.uniform(key, (3, n, replicas))
    return x * side, y * side, jnp.cos(2 * jnp.pi * angle), jnp.sin(2 * jnp.pi * angle)


def polarisation(state):
    return jnp.hypot(state[2].mean(axis=0), state[3].mean(axis=0))


def stick_slip(n, replicas, sum_pairs):
    def initial(key):
        where, which_way = jax.random.split(key)
        shape = n, replicas
        return jax.random.uniform(where, shape), jax.random.rademacher(which_way, shape, float)

    def step(state, key):
        x, v = state

        def pair(me, other):
            gap = other[0] - me[0]
            side, near = jnp.sign(gap), jnp.abs(gap) < 0.1
            return (
                near,
                jnp.where(near, -side, 0),
                jnp.where(jnp.abs(gap) < 4.1, side + other[1], 0),
            )

        crowd, push, follow = sum_pairs(pair, state)
        vote = jnp.where(crowd > 1, push, follow)
        v = jnp.where(vote == 0, v, jnp.sign(vote))
        for_chance, for_speed = jax.random.split(key)
        u = jax.random.uniform(for_chance, (n + 1, replicas))
        v = jnp.where((jnp.arange(n) == 0)[:, None] & (u[n] < 0.2), 1, v)
        v = jnp.where(u[:n] < 0.001, -v, v)
        return x + v * (0.085 + 0.0025 * jax.random.normal(for_speed, x.shape)), v

    return initial, step, lambda state: state[0][0] - state[0].mean(axis=0)


def informed_leaders(n, replicas, sum_pairs):
    def initial(key):
        x, y, angle = jax.random.uniform(key, (3, n, replicas)) - 0.5
        return x * n**0.5, y * n**0.5, jnp.cos(2 * jnp.pi * angle), jnp.sin(2 * jnp.pi * angle)

    def step(state, key):
        x, y, vx, vy = state

        def pair(me, other):
            dx, dy, square = bearing(me, other)
            near, seen = square < 1, square < 36
            return near, -dx * near, -dy * near, (dx + other[2]) * seen, (dy + other[3]) * seen

        crowd, away_x, away_y, toward_x, toward_y = sum_pairs(pair, state)
        dx, dy = jnp.where(crowd > 1, away_x, toward_x), jnp.where(crowd > 1, away_y, toward_y)
        dx, dy = unit(dx, dy, vx, vy)
        dx, dy = unit(dx + 0.5 * (jnp.arange(n) < round(0.1 * n))[:, None], dy, vx, vy)
        angle = 0.01 * jax.random.normal(key, x.shape)
        dx, dy = rotated(dx, dy, *cosine_and_sine(angle))
        vx, vy = turned_toward(vx, vy, dx, dy, 0.4)
        return x + 0.2 * vx, y + 0.2 * vy, vx, vy

    def heading_error(state):
        return jnp.abs(jnp.arctan2(state[3].sum(axis=0), state[2].sum(axis=0)))

    return initial, step, heading_error


def locusts(n, replicas, sum_pairs):
    def initial(key):
        x, u = jax.random.uniform(key, (2, n, replicas))
        return 90 * x, 2 * u - 1

    def pair(me, other):
        near = periodic_distance(me[0], other[0], 90) < 5
        return near, jnp.where(near, other[1], 0)

    def step(state, key):
        count, total = sum_pairs(pair, state)
        noise = jax.random.uniform(key, total.shape, minval=-1, maxval=1)
        u = (total / count + jnp.sign(total)) / 2 + noise
        return wrapped(state[0] + u, 90), u

    return initial, step, lambda state: state[1].mean(axis=0)


def vicsek(n, replicas, sum_pairs):
    box = math.sqrt(n / 2)

    def pair(me, other):
        dx, dy = (periodic_distance(me[axis], other[axis], box) for axis in (0, 1))
        near = dx * dx + dy * dy < 1
        return jnp.where(near, other[2], 0), jnp.where(near, other[3], 0)

    def step(state, key):
        x, y, u, v = state
        noise = jax.random.uniform(key, x.shape, minval=-1, maxval=1)
        # Rotating the summed heading needs no arctangent.
        u, v = rotated(*unit(*sum_pairs(pair, state), u, v), *cosine_and_sine(noise))
        return wrapped(x + 0.3 * u, box), wrapped(y + 0.3 * v, box), u, v

    return lambda key: scattered(key, n, replicas, box), step, polarisation


def zonal(n, replicas, sum_pairs):
    def pair(me, other):
        dx, dy, square = bearing(me, other)
        near, far = square < 1, square >= 9
        # Headings count only for an agent with nobody near, so the inner zone need not be left out.
        return (
            near,
            ~far,
            jnp.where(near, -dx, 0),
            jnp.where(near, -dy, 0),
            jnp.where(far, 0, other[2]),
            jnp.where(far, 0, other[3]),
            jnp.where(far, dx, 0),
            jnp.where(far, dy, 0),
        )

    def step(state, key):
        x, y, u, v = state
        crowd, company, *vectors = sum_pairs(pair, state)
        away, along, toward = vectors[:2], unit(*vectors[2:4], 0, 0), unit(*vectors[4:], 0, 0)
        wanted = (
            jnp.where(crowd > 1, away[axis], along[axis] * (company > 1) + toward[axis])
            for axis in (0, 1)
        )
        noise = 0.4 * jax.random.normal(key, x.shape)
        wanted = rotated(*unit(*wanted, u, v), *cosine_and_sine(noise))
        u, v = turned_toward(u, v, *wanted, math.radians(11))
        return x + 0.3 * u, y + 0.3 * v, u, v

    return lambda key: scattered(key, n, replicas, 2 * math.sqrt(n)), step, polarisation
