"""A diffusion, and how it is observed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from swarm_core.arrays import Array
from swarm_core.dynamics.chain import Chain

SOFTNESS = 0.5  # of a node's width: how far round it q may be


@dataclass(frozen=True)
class Equation:
    """Versions of a diffusion, seen through a blur whose variance is over (version, node).

    The blur stands for noise and fast modes. Smoothing and inertia make it negative. What is seen
    may then be rounded to the nearest of a few `levels`.
    """

    chain: Chain
    blur: Array
    levels: Array | None = None

    @cached_property
    def readings(self) -> Array:
        """The chance of each level, over (version, node, level)."""
        assert self.levels is not None
        own = (SOFTNESS * self.chain.widths) ** 2
        spread = np.sqrt(own + np.maximum(self.blur, -0.8 * own))
        apart = (self.levels[1:] + self.levels[:-1]) / 2 - self.chain.nodes[:, None]
        return np.asarray(np.diff(ndtr(apart / spread[..., None]), prepend=0, append=1))

    def observed(self, origin: float) -> Array:
        """The means of the observed q and q², or of an angle's sine and cosine, at each node."""
        if self.levels is not None:
            return np.array([self.readings @ (self.levels - origin) ** power for power in (1, 2)])
        x = np.broadcast_to(self.chain.nodes - origin, self.blur.shape)
        if not self.chain.period:
            return np.array([x, x**2 + self.blur])
        turn = 2 * np.pi / self.chain.period
        return np.asarray([np.sin(turn * x), np.cos(turn * x)] * np.exp(-self.blur * turn**2 / 2))
