"""Eigenpairs of the walk, and the checks that both methods make on them.

With weights w = (K1)^−alpha, the walk is Mφ = K(wφ)/(Kw). Its stationary weights are in proportion
to w·Kw, and it is similar to the symmetric S = sKs, with s = √(w/Kw).
"""

from dataclasses import dataclass, replace

import numpy as np

from swarm_core.arrays import Array
from swarm_core.diffusion_map.tiles import Tiles, matrix
from swarm_core.errors import InputError

SMALLEST_GAP = 1e-6  # below 1
THINNEST = 512


class DisconnectedError(InputError):
    """The walk cannot get from some points to the others, or only after ages."""


@dataclass(frozen=True)
class Modes:
    values: Array  # (component,), falling, without the trivial 1
    vectors: Array  # (sample, component), of unit variance under the stationary weights
    stepped: Array  # Mφ/λ where that is known, else φ
    residuals: Array
    weights: Array  # w
    row_sums: Array  # Kw
    precision: str
    passes: int = 0  # over the exact kernel
    rank: int = 0  # of the low-rank kernel, if that is what was solved
    converged: bool = False

    def first(self, count: int) -> "Modes":
        return replace(
            self,
            values=self.values[:count],
            vectors=self.vectors[:, :count],
            stepped=self.stepped[:, :count],
            residuals=self.residuals[:count],
        )

    @property
    def stationary(self) -> Array:
        degrees: Array = self.weights * self.row_sums
        return degrees / float(degrees.sum())

    @property
    def carriers(self) -> Array:
        """On about how many points each component lives (its participation number)."""
        squares = self.stepped**2
        carriers: Array = 1 / np.einsum("i,ij,ij->j", self.stationary**2, squares, squares)
        return carriers

    @property
    def led_by_outliers(self) -> bool:
        return bool(self.first(1).carriers[0] < min(10, len(self.stepped) / 50))


def wanted_residuals(values: Array, tolerance: float) -> Array:
    """The tolerance, tightened where eigenvalues crowd near 0 or 1: a vector errs by r/gap."""
    steps = -np.diff(values, prepend=1, append=0)
    gaps = np.maximum(np.minimum(steps[:-1], steps[1:]), 0.2 * np.minimum(values, 1 - values))
    wanted: Array = tolerance * np.minimum(1, 100 * gaps)
    return wanted


def check_mixing(values: Array) -> None:
    if (values > 1 - SMALLEST_GAP).any():
        raise DisconnectedError(
            f"the graph is nearly disconnected (its first eigenvalue is within {SMALLEST_GAP:g} of "
            "1): raise sigma, leave it out, or map the groups separately"
        )


def missed_modes(
    points: Array, scale: Array, values: Array, unit_vectors: Array, slack: float
) -> Array:
    """Vectors on a few points that prove an eigenvalue above values[-1] + slack to be missing.

    A residual cannot reveal a mode that was never in the basis, such as one on a few outliers.
    But with the pairs found (the trivial one too) taken out of S, no principal block of what is
    left may have a greater eigenvalue than the last of them.
    """
    tiles = Tiles.of(points)
    left = scale[:, None] * matrix(tiles, tiles) * scale - (unit_vectors * values) @ unit_vectors.T
    bound = values[-1] + slack
    try:
        np.linalg.cholesky(bound * np.eye(len(left)) - left)
    except np.linalg.LinAlgError:
        found, vectors = np.linalg.eigh(left)
        return vectors[:, found > bound][:, ::-1]
    return np.empty((len(left), 0))
