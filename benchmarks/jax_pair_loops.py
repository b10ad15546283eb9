"""Ways to sum the terms of `pair(me, other)` over all others. They differ only in speed."""

import jax.numpy as jnp
from jax import lax


def unrolled(pair, state):
    terms = [pair(state, other) for other in zip(*state, strict=True)]
    return [sum(column, start=0.0) for column in zip(*terms, strict=True)]


def scanned(pair, state):
    def add(sums, other):
        return [total + term for total, term in zip(sums, pair(state, other), strict=True)], None

    return lax.scan(add, [jnp.zeros_like(state[0]) for _ in pair(state, state)], state)[0]


def broadcast(pair, state):
    terms = pair([field[None] for field in state], [field[:, None] for field in state])
    return [term.sum(axis=0, dtype=float) for term in terms]
