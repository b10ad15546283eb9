"""Heun steps in the double well."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.kernels.jit import inlined, kernel
from swarm_core.kernels.lane_random import fill_normal, stir
from swarm_core.kernels.lanes import WIDTH

BLOCK = 512  # replicas that take all their steps together, in cache


@kernel()
def run(
    x: Array, at: Array, out: Array, stream: Array, barrier: float, tilt: float, mobility: float
) -> None:
    """``mobility`` is the diffusion coefficient times dt."""
    stir(stream)
    noise = np.empty(BLOCK, np.float32)
    rows, used = noise.reshape(-1, WIDTH), BLOCK
    spread, steepness, bias = np.sqrt(2 * mobility), 4 * barrier * mobility, tilt * mobility
    for first in range(0, len(x), BLOCK):
        count, row = min(BLOCK, len(x) - first), 0
        for step in range(1, at[-1] + 1):
            if used + count > BLOCK:
                fill_normal(stream, rows, len(rows))
                used = 0
            for r in range(count):
                here, kick = x[np.uintp(first + r)], spread * noise[np.uintp(used + r)]
                drift = _drift(here, steepness, bias)
                drift += _drift(here + drift + kick, steepness, bias)
                x[np.uintp(first + r)] = here + kick + 0.5 * drift
            used += count
            if step == at[row]:
                for r in range(count if len(out) else 0):
                    out[0, row, np.uintp(first + r)] = x[np.uintp(first + r)]
                row += 1


@inlined
def _drift(x: float, steepness: float, bias: float) -> float:
    return steepness * x * (1 - x * x) - bias
