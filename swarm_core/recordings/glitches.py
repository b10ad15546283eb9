"""A tracker's glitches, which would swamp every squared increment."""

import numpy as np

from swarm_core.arrays import Array

# In spans of the central 96% of the values, which is 4 sigma if they are normal.
STRAY_SPANS = 25
LONGEST_GLITCH = 10  # frames


def find_glitches(values: Array, sample: Array) -> Array:
    """The frames of `values` that jump far from the `sample` and back, or lie very far off."""
    low, high = np.quantile(sample, [0.02, 0.98]) if len(sample) else (0, 0)
    span = high - low or np.inf
    far = np.flatnonzero((values < low - span) | (values > high + span))
    begins = np.diff(far, prepend=-2) > 1
    first, last = far[begins], far[np.roll(begins, -1)]
    jumps = [
        values[end] - values.take(end + way, mode="clip") for end, way in ((first, -1), (last, 1))
    ]
    gradual = (np.abs(jumps) < span).any(axis=0)
    glitch = (~gradual & (last - first < LONGEST_GLITCH))[begins.cumsum() - 1]
    return far.compress(glitch | (np.abs(values[far] - (low + high) / 2) > STRAY_SPANS * span))
