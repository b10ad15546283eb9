"""Overdamped Langevin motion in a tilted double well, whose free energy is known exactly."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from swarm_core.arrays import Array
from swarm_core.errors import InputError
from swarm_core.models.base import SMALLEST, KernelModel, for_kernel
from swarm_core.models.protocol import Records, State

# Steps must be stable this far up the outer walls, in kT above the barrier.
WALL_HEIGHT = 50


@dataclass(frozen=True, kw_only=True)
class DoubleWell(KernelModel):
    """dx = −D U′(x) dt + √(2D) dW, with U = barrier (x² − 1)² + tilt x in kT.

    Heun's scheme takes the steps, so their bias falls as dt². The state is ``x`` over (replica,).
    """

    barrier: float = 15.0
    tilt: float = 0.0
    diffusion: float = 1.0
    dt: float = 5e-4

    labels: ClassVar = {"x": ("position", "length")}

    def __post_init__(self) -> None:
        self._numbers("barrier", low=1e-3, high=1e3)
        self._numbers("tilt", low=-1e3, high=1e3)
        self._numbers("diffusion", "dt", low=SMALLEST)
        wall = np.abs(np.roots([self.barrier, 0, -2 * self.barrier, self.tilt, -WALL_HEIGHT])).max()
        longest = 1 / (self.diffusion * self.barrier * (12 * wall**2 - 4))
        if self.dt > longest:
            raise InputError(
                f"dt = {self.dt:g} is unstable in so steep a well; use {0.2 * longest:.1g} or less"
            )

    def potential(self, x: ArrayLike) -> Array:
        """U(x) in kT: the exact free energy, up to a constant."""
        x = np.asarray(x, float)
        return np.asarray(self.barrier * (x**2 - 1) ** 2 + self.tilt * x)

    def initial(self, n: int, rng: np.random.Generator) -> State:
        return self.lift(-1.0, n, rng)

    def lift(self, q: ArrayLike, n: int, rng: np.random.Generator) -> State:
        return {"x": np.full(n, q, float)}

    def observe(self, state: State) -> Records:
        return {"x": state["x"].copy()}

    def features(self, state: State) -> Array:
        return state["x"][:, None].copy()

    def _run(
        self, state: State, at: Array, slots: Array, out: Array, rng: np.random.Generator
    ) -> State:
        from swarm_core.kernels.lane_random import new_stream
        from swarm_core.models.double_well.kernel import run

        x = for_kernel(state, "x", np.float64)
        run(x, at, out, new_stream(rng), self.barrier, self.tilt, self.diffusion * self.dt)
        return {"x": x}
