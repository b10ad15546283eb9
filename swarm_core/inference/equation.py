"""A diffusion, and how it is observed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from swarm_core.arrays import Array
from swarm_core.dynamics.chain import Chain

# Normal scores and their shares, by which the logarithm of a heavy-tailed noise's variance varies.
SCORES, SHARES = np.array([-0.5, 1.2, 2.8, 4.6]), np.array([0.75, 0.228, 0.02, 0.002])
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
    heaviness: Array | None = None  # of the noise's tails, over (version, 1); at 0 it is normal

    @cached_property
    def mixture(self) -> list[tuple[float, Array]]:
        """The blur as normal parts: the share and the variance of each."""
        if self.heaviness is None:
            return [(1.0, self.blur)]
        factors = np.exp(np.abs(self.heaviness).clip(max=3) * SCORES)
        factors /= (factors @ SHARES)[:, None]
        return [
            (share, np.where(self.blur > 0, self.blur * factor[:, None], self.blur))
            for share, factor in zip(SHARES, factors.T, strict=True)
        ]

    @cached_property
    def readings(self) -> Array:
        """The chance of each level, over (version, node, level)."""
        assert self.levels is not None
        own = (SOFTNESS * self.chain.widths) ** 2
        apart = (self.levels[1:] + self.levels[:-1]) / 2 - self.chain.nodes[:, None]
        below = sum(
            share * ndtr(apart / np.sqrt(own + np.maximum(blur, -0.8 * own))[..., None])
            for share, blur in self.mixture
        )
        return np.asarray(np.diff(below, prepend=0, append=1))

    def observed(self, origin: float) -> Array:
        """The means of the observed q and q², or of an angle's sine and cosine, at each node."""
        if self.levels is not None:
            return np.array([self.readings @ (self.levels - origin) ** power for power in (1, 2)])
        x = np.broadcast_to(self.chain.nodes - origin, self.blur.shape)
        if not self.chain.period:
            return np.array([x, x**2 + self.blur])
        turn = 2 * np.pi / self.chain.period
        length = sum(share * np.exp(-blur * turn**2 / 2) for share, blur in self.mixture)
        return np.asarray(np.array([np.sin(turn * x), np.cos(turn * x)]) * length)
