"""The stick-slip and informed-leader models in JAX: jit + scan, float32, replicas last.

Usage: simulation_jax.py MODEL N_AGENTS REPLICAS STEPS EVERY. Prints the best of three timed runs.
"""

import json
import sys
import time

import jax
import jax.numpy as jnp
from jax import lax

# Random numbers take most of the time, and of JAX's generators this is the fastest on a CPU.
jax.config.update("jax_default_prng_impl", "philox2x32")


def stick_slip(n, replicas):
    def initial(key):
        where, which_way = jax.random.split(key)
        shape = n, replicas
        return jax.random.uniform(where, shape), jax.random.rademacher(which_way, shape, float)

    def step(state, key):
        x, v = state
        # Unrolled, this fuses into one pass; summing an (n, n, replica) array is far slower.
        crowd = push = follow = 0.0
        for j in range(n):
            gap = x[j] - x
            side, near = jnp.sign(gap), jnp.abs(gap) < 0.1
            crowd += near
            push -= jnp.where(near, side, 0)
            follow += jnp.where(jnp.abs(gap) < 4.1, side + v[j], 0)
        vote = jnp.where(crowd > 1, push, follow)
        v = jnp.where(vote == 0, v, jnp.sign(vote))
        for_chance, for_speed = jax.random.split(key)
        u = jax.random.uniform(for_chance, (n + 1, replicas))
        v = jnp.where((jnp.arange(n) == 0)[:, None] & (u[n] < 0.2), 1, v)
        v = jnp.where(u[:n] < 0.001, -v, v)
        return x + v * (0.085 + 0.0025 * jax.random.normal(for_speed, x.shape)), v

    return initial, step, lambda state: state[0][0] - state[0].mean(axis=0)


def informed_leaders(n, replicas):
    def unit(x, y, default_x, default_y):
        square = x * x + y * y
        inverse, usable = lax.rsqrt(square), square > 1e-12
        return jnp.where(usable, x * inverse, default_x), jnp.where(usable, y * inverse, default_y)

    def rotated(x, y, cosine, sine):
        return x * cosine - y * sine, x * sine + y * cosine

    def initial(key):
        x, y, angle = jax.random.uniform(key, (3, n, replicas)) - 0.5
        return x * n**0.5, y * n**0.5, jnp.cos(2 * jnp.pi * angle), jnp.sin(2 * jnp.pi * angle)

    def step(state, key):
        x, y, vx, vy = state

        def sense(sums, other):
            dx, dy = other[0] - x, other[1] - y
            square = dx * dx + dy * dy
            inverse = lax.rsqrt(square + 1e-30)
            dx, dy, near, seen = dx * inverse, dy * inverse, square < 1, square < 36
            terms = near, -dx * near, -dy * near, (dx + other[2]) * seen, (dy + other[3]) * seen
            return tuple(total + term for total, term in zip(sums, terms, strict=True)), None

        # With five sums, a rolled loop beats both unrolling and an (n, n, replica) array.
        sums, _ = lax.scan(sense, (jnp.zeros_like(x),) * 5, state)
        crowd, away_x, away_y, toward_x, toward_y = sums
        dx, dy = jnp.where(crowd > 1, away_x, toward_x), jnp.where(crowd > 1, away_y, toward_y)
        dx, dy = unit(dx, dy, vx, vy)
        dx, dy = unit(dx + 0.5 * (jnp.arange(n) < round(0.1 * n))[:, None], dy, vx, vy)
        angle = 0.01 * jax.random.normal(key, x.shape)
        dx, dy = rotated(dx, dy, jnp.cos(angle), jnp.sin(angle))
        ahead, aside = rotated(dx, dy, vx, -vy)
        limit = rotated(vx, vy, jnp.cos(0.4), jnp.copysign(jnp.sin(0.4), aside))
        too_far = ahead < jnp.cos(0.4)
        vx, vy = unit(jnp.where(too_far, limit[0], dx), jnp.where(too_far, limit[1], dy), vx, vy)
        return x + 0.2 * vx, y + 0.2 * vy, vx, vy

    def heading_error(state):
        return jnp.abs(jnp.arctan2(state[3].sum(axis=0), state[2].sum(axis=0)))

    return initial, step, heading_error


def main(model, n, replicas, steps, every):
    initial, step, observe = model(n, replicas)

    def frame(state, keys):
        state, _ = lax.scan(lambda state, key: (step(state, key), None), state, keys)
        return state, observe(state)

    @jax.jit
    def simulate(key):
        first, rest = jax.random.split(key)
        return lax.scan(frame, initial(first), jax.random.split(rest, (steps // every, every)))[1]

    compiled, times = simulate.lower(jax.random.key(0)).compile(), []
    for seed in range(3):
        start = time.process_time()
        series = compiled(jax.random.key(seed)).block_until_ready()
        times.append(time.process_time() - start)
    print(json.dumps({"seconds": min(times), "last": series[-1].tolist()}))


if __name__ == "__main__":
    models = {"stick_slip": stick_slip, "informed_leaders": informed_leaders}
    main(models[sys.argv[1]], *map(int, sys.argv[2:]))
