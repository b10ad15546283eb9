# mypy: ignore-errors
"""The stick-slip rules over all pairs, with replicas as the innermost axis."""

import numpy as np

from swarm_core.jit import kernel

W = 64
F = np.float32


@kernel()
def run(position, heading, at, slots, out, rng, p_inf, p_flip, zod, reach, mean, std, printed):
    total, n = position.shape
    zod, reach = F(zod), F(reach)
    x, v, new = np.zeros((n, W), F), np.zeros((n, W), F), np.zeros((n, W), F)
    near, push, pull, align = np.empty(W, F), np.empty(W, F), np.empty(W, F), np.empty(W, F)
    rate = -np.log1p(-p_flip)
    wait = np.floor(rng.standard_exponential() / rate)
    for first in range(0, total, W):
        width = min(W, total - first)
        row = 0
        for step in range(1, at[-1] + 1):
            for r in range(width):
                for i in range(n):
                    x[i, r] = position[first + r, i] - position[first + r, 1]
                    v[i, r] = heading[first + r, i]
            for i in range(n):
                for r in range(W):
                    near[r] = push[r] = pull[r] = align[r] = 0
                for j in range(n):
                    for r in range(W):
                        d = x[j, r] - x[i, r]
                        side = F(d > 0) - F(d < 0)
                        close, seen = F(abs(d) < zod), F(abs(d) < reach)
                        near[r] += close
                        push[r] -= close * side
                        pull[r] += seen * side
                        align[r] += seen * v[j, r]
                for r in range(W):
                    z = (F(pull[r] > 0) - F(pull[r] < 0) if printed else pull[r]) + align[r]
                    z = (push[r] if near[r] > 1 else z) + F(0.5) * v[i, r]
                    new[i, r] = F(1) if z > 0 else F(-1)
            for r in range(width):
                if rng.random() < p_inf:
                    new[0, r] = 1
                for i in range(n):
                    h = new[i, r]
                    wait -= 1
                    if wait < 0:
                        h = -h
                        wait = np.floor(rng.standard_exponential() / rate)
                    heading[first + r, i] = h
                    position[first + r, i] += h * (mean + std * rng.standard_normal())
            if step == at[row]:
                for r in range(first, first + width):
                    centroid = polarisation = 0.0
                    for i in range(n):
                        centroid += position[r, i]
                        polarisation += heading[r, i]
                    centroid /= n
                    lead = position[r, 0]
                    values = (lead - centroid, centroid, lead, 1.0 * heading[r, 1], polarisation / n)
                    for k in range(5):
                        if slots[k] >= 0:
                            out[slots[k], row, r] = values[k]
                row += 1
