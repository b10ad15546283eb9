"""How smooth the fitted splines are, which is learned by the marginal likelihood."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.inference.splines import Splines

# Bounds on the RMS of V″/D and (ln D)″, on a mesh of length 1, and of the blur's relative change.
LEAST_ROUGHNESS, MOST_ROUGHNESS = np.array([50.0, 8.0, 0.15]), np.array([1e5, 300.0, 1.5])
DIFFUSION_SLOPE = 2.5  # the RMS of (ln D)′, besides what the mesh's own stretching shows
HEAVINESS = 1.5
LEAST_DISPERSION = 1.0
ROUNDS = 6


class Prior:
    """`step` is the mean variance of an increment and `stretch` the mean squared stretch, both
    in squared lengths of the mesh. `least` is the roughness that better data have shown."""

    def __init__(self, splines: Splines, step: float, stretch: float, least: Array | None) -> None:
        self.splines, self.step, self.stretch, mesh = splines, step, stretch, splines.mesh
        self.least = LEAST_ROUGHNESS if least is None else np.maximum(least, LEAST_ROUGHNESS)
        # No detail finer than the cells can be seen, though rounding may mimic it.
        cells = np.inf if mesh.on_levels else len(mesh.members)
        self.most = np.array([2 * cells**3, cells**2 / 3, cells / 30]).clip(
            self.least, MOST_ROUGHNESS
        )
        self.roughness = np.sqrt(LEAST_ROUGHNESS * self.most).clip(min=self.least)
        # The statistics overlap, so χ² overstates what they tell by this factor.
        self.dispersion = np.ones(splines.unknowns.heaviness.stop)

    def adapt(self, parameters: Array, jacobian: Array, residual: Array, scores: Array) -> Array:
        """The penalty matrix, by Fellner and Schall's iteration on the linearised problem.

        `scores` holds each replicate's pull on the parameters.
        """
        drift, diffusion, blur, _ = self.splines.unknowns
        curvature, pull = jacobian.T @ jacobian, jacobian.T @ residual
        scatter = scores.T @ scores * (1 - 1 / len(scores))
        target, solved = pull + curvature @ parameters, parameters
        free = 1 if self.splines.mesh.period else 2
        for _ in range(ROUNDS):
            inverse = solve(curvature + self._penalty(solved, self.roughness), np.eye(len(pull)))
            solved = inverse @ target
            actual, nominal = (np.einsum("ij,ji->i", inverse, by) for by in (scatter, curvature))
            for part in (drift, slice(diffusion.start, None)):
                overlap = actual[part].sum() / nominal[part].sum()
                self.dispersion[part] = max(overlap, LEAST_DISPERSION)
            squares = [
                (len(matrix) - 2)
                * (solved[part] @ matrix @ solved[part])
                / max(nominal[part].sum() - free, 0.05)
                for part, matrix in zip((drift, diffusion), self.splines.roughness, strict=True)
            ]
            varying = slice(blur.start + 1, blur.stop)
            change = solved[varying] / self._blur_size(solved)
            squares.append(change @ change / max(nominal[varying].sum(), 0.05))
            self.roughness = np.sqrt(np.clip(squares, self.least**2, self.most**2))
        return self._penalty(solved, self.roughness)

    def unexplained(self, parameters: Array, jacobian: Array, residual: Array) -> Array:
        """The residuals that even the least smoothing would leave."""
        loose = self._penalty(parameters, self.most)
        pull = jacobian.T @ residual - loose @ parameters
        return np.asarray(residual - jacobian @ solve(jacobian.T @ jacobian + loose, pull))

    def root(self, penalty: Array) -> Array:
        """A square root of the covariance of the penalty's pull, were the truth drawn from it."""
        root = np.zeros_like(penalty)
        for part in self.splines.unknowns:
            values, vectors = np.linalg.eigh(penalty[part, part] * self.dispersion[part])
            root[part, part] = (vectors * np.sqrt(values.clip(min=0))) @ vectors.T
        return root

    def _penalty(self, parameters: Array, roughness: Array) -> Array:
        splines, (drift, diffusion, blur, heaviness) = self.splines, self.splines.unknowns
        penalty = np.zeros((len(parameters),) * 2)
        for part, matrix, rms in zip(
            (drift, diffusion), splines.roughness, roughness, strict=False
        ):
            penalty[part, part] = matrix * (len(matrix) - 2) / rms**2
        penalty[diffusion, diffusion] += splines.diffusion_slope / (
            DIFFUSION_SLOPE**2 + splines.taper
        )
        # The blur is no more than an increment shows, and varies in proportion to its size.
        spreads = np.full(blur.stop - blur.start, roughness[2] * self._blur_size(parameters))
        spreads[0] = self.step
        penalty[blur, blur] = np.diag(spreads**-2)
        penalty[heaviness, heaviness] = HEAVINESS**-2
        return np.asarray(penalty * self.dispersion)

    def _blur_size(self, parameters: Array) -> float:
        constant, *varying = parameters[self.splines.unknowns.blur]
        size = np.hypot(
            np.abs(constant / self.stretch + np.array(varying)).mean(), 0.01 * self.step
        )
        return float(min(size, self.step / self.stretch))


def solve(matrix: Array, vectors: Array) -> Array:
    """For a positive definite matrix whose rows differ vastly in scale."""
    scale = 1 / np.sqrt(matrix.diagonal())
    balanced = matrix * np.outer(scale, scale) + 1e-12 * np.eye(len(scale))
    return np.asarray((np.linalg.solve(balanced, (vectors.T * scale).T).T * scale).T)
