"""The stick-slip model as a plain scalar numba loop, recording every observable at every step.

Usage: simulation_scalar.py N_AGENTS REPLICAS STEPS. Prints the best of three timed runs.
"""

import json
import sys
import time

import numba
import numpy as np


@numba.njit(error_model="numpy")
def simulate(n, replicas, steps, rng):
    out, desired = np.empty((5, replicas, steps)), np.empty(n)
    for replica in range(replicas):
        x, v = rng.random(n), np.sign(rng.random(n) - 0.5)
        for step in range(steps):
            for i in range(n):
                crowd, push, follow = 0, 0, 0.0
                for j in range(n):
                    gap = x[j] - x[i]
                    side, near = (gap > 0) - (gap < 0), abs(gap) < 0.1
                    crowd += near
                    push -= near * side
                    follow += (abs(gap) < 4.1) * (side + v[j])
                vote = push if crowd > 1 else follow
                desired[i] = 1.0 if 2 * vote + v[i] > 0 else -1.0
            if rng.random() < 0.2:
                desired[0] = 1
            centroid = polarisation = 0.0
            for i in range(n):
                v[i] = -desired[i] if rng.random() < 0.001 else desired[i]
                x[i] += v[i] * (0.085 + 0.0025 * rng.standard_normal())
                centroid += x[i] / n
                polarisation += v[i] / n
            for k, value in enumerate((x[0] - centroid, centroid, x[0], v[1], polarisation)):
                out[k, replica, step] = value
    return out


if __name__ == "__main__":
    n, replicas, steps = map(int, sys.argv[1:])
    simulate(n, 1, 1, np.random.default_rng(0))
    times = []
    for seed in range(3):
        start = time.process_time()
        simulate(n, replicas, steps, np.random.default_rng(seed))
        times.append(time.process_time() - start)
    print(json.dumps({"seconds": min(times)}))
