"""Eigenpairs of the walk, and the checks that both methods make on them.

With weights w = (K1)^−alpha, the walk is Mφ = K(wφ)/(Kw). Its stationary weights are in proportion
to w·Kw, and it is similar to the symmetric S = sKs, with s = √(w/Kw).
"""

from dataclasses import dataclass

import numpy as np

from swarm_core.errors import InputError
from swarm_core.model import Array

from .tiles import Tiles, matrix

SMALLEST_GAP = 1e-6  # below 1
SMALLEST_EIGENVALUE = 1e-10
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
    passes: int
    rank: int

    @property
    def stationary(self) -> Array:
        degrees: Array = self.weights * self.row_sums
        return degrees / float(degrees.sum())


def check_mixing(leading_value: float) -> None:
    if leading_value > 1 - SMALLEST_GAP:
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
    return left[:, :0]
