# mypy: ignore-errors
"""Heun steps in the double well."""

import numpy as np

from swarm_core.jit import kernel


@kernel()
def run(x, at, out, rng, barrier, tilt, mobility):
    row = 0
    for step in range(1, at[-1] + 1):
        for r in range(len(x)):
            kick = np.sqrt(2 * mobility) * rng.standard_normal()
            here = x[r]
            drift = -mobility * (4 * barrier * here * (here * here - 1) + tilt)
            there = here + drift + kick
            drift -= mobility * (4 * barrier * there * (there * there - 1) + tilt)
            x[r] = here + 0.5 * drift + kick
        if step == at[row]:
            if len(out):
                for r in range(len(x)):
                    out[0, row, r] = x[r]
            row += 1
