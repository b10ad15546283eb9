"""Time a model of jax_models.py under jit + scan. Prints the best of three timed runs.

Usage: simulation_jax.py MODEL N_AGENTS REPLICAS STEPS EVERY [unrolled|scanned|broadcast BLOCK]

The last two replace the tuned pair loop and number of replicas that run together.
"""

import json
import math
import os
import sys
import time

import jax
from jax import lax

import jax_models
import jax_pair_loops

# XLA otherwise leaves half of an AVX-512 register unused. It reads this at the first computation.
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")
# Random numbers take most of the time, and of JAX's generators this is the fastest on a CPU.
jax.config.update("jax_default_prng_impl", "philox2x32")


def fastest_layout(name, n):
    """The pair loop and block that were fastest in trials at 10, 30 and 100 agents.

    Unrolling wins while XLA still fuses it into one pass, and broadcasting never does. A block
    must fit in the cache.
    """
    unroll = name in ("stick_slip", "locusts") or n <= 30
    return "unrolled" if unroll else "scanned", 256 if n <= 10 else 128


def main(name, n, replicas, steps, every, layout):
    pair_loop, block = layout or fastest_layout(name, n)
    block = math.gcd(int(block), replicas)
    initial, step, observe = getattr(jax_models, name)(n, block, getattr(jax_pair_loops, pair_loop))

    def frame(state, keys):
        state, _ = lax.scan(lambda state, key: (step(state, key), None), state, keys)
        return state, observe(state)

    def simulate_block(key):
        first, rest = jax.random.split(key)
        return lax.scan(frame, initial(first), jax.random.split(rest, (steps // every, every)))[1]

    @jax.jit
    def simulate(key):
        return lax.map(simulate_block, jax.random.split(key, replicas // block))

    compiled, times = simulate.lower(jax.random.key(0)).compile(), []
    for seed in range(3):
        start = time.process_time()
        series = compiled(jax.random.key(seed)).block_until_ready()
        times.append(time.process_time() - start)
    print(json.dumps({"seconds": min(times), "last": series[:, -1].ravel().tolist()}))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:6]), layout=sys.argv[6:])
