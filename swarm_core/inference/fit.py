"""Fit one equation's propagator to the windows at many lags, by penalised least squares."""

from dataclasses import dataclass

import numpy as np

from swarm_core.arrays import Array
from swarm_core.inference.increments import Increments
from swarm_core.inference.jackknife import weighted_mean
from swarm_core.inference.measured import Measured
from swarm_core.inference.prior import Prior, solve
from swarm_core.inference.splines import Splines
from swarm_core.inference.windows import Windows

MOST_ROUNDS, MOST_TRIALS = 30, 13
NUDGE, LINEAR = 1e-6, 1e-4  # steps for derivatives, in a parameter and toward a replicate
LEAST_LEEWAY, MOST_LEEWAY = 0.01, 0.5  # in a step of the noise's heaviness
USUAL_MISFIT = 1.2
# Replicates keep the weights and smoothing, and so scatter this much too little.
FIXED_WEIGHTS = 1.1
SETTLED = 0.3  # the gain in χ² that is not worth another round


@dataclass(frozen=True)
class Fit:
    """`profiles` are the splines', with replicates first. `misfit` is the mean squared residual."""

    windows: Windows
    parameters: Array
    profiles: Array
    smoothing_bias: Array  # draws, to be added to those
    roughness: Array
    misfit: float


def fit_equation(
    splines: Splines, measured: Measured, lags: slice, earlier: Fit | None
) -> Fit | None:
    """None if those lags hold too little. An `earlier` fit is from one lag less."""
    mesh, (diffusion, blur) = splines.mesh, _growth(measured.increments, lags)
    blur *= mesh.rounded_to is None
    blurs = splines.equation(earlier.profiles[:1]).blur[0] if earlier else blur + 0 * mesh.nodes
    windows = Windows(splines, measured, lags, blurs)
    if windows.usable.any(axis=1).sum() < 2 or windows.usable[0].sum() < 2:
        return None
    target = windows.measured
    probability = measured.increments.probability[0, mesh.members]
    parameters, prior = _start(windows, probability, diffusion, blur, earlier)
    nudges = np.full(len(parameters), NUDGE)
    nudges[splines.unknowns.drift] *= 30
    nudges[splines.unknowns.blur] *= prior.step
    damping, leeway, weight = 0.0, MOST_LEEWAY, np.ones(target.shape[1])
    for _ in range(MOST_ROUNDS):
        versions = parameters + np.vstack([0 * nudges, np.diag(nudges)])
        nudged = windows.predicted(versions)
        residual, jacobian = target[0] - nudged[0], (nudged[1:] - nudged[0]).T / nudges
        left = prior.unexplained(parameters, weight[:, None] * jacobian, weight * residual) / weight
        before, weight = weight, _weights(left, windows.scales)
        residual, jacobian = weight * residual, weight[:, None] * jacobian
        shifts = weight * (target - target[0])
        scores = (shifts[1:] - shifts[1:].mean(axis=0)) @ jacobian
        penalty = prior.adapt(parameters, jacobian, residual, scores)
        curvature = jacobian.T @ jacobian + penalty
        if not np.isfinite(curvature).all():
            return None
        pull = jacobian.T @ residual - penalty @ parameters
        cost = residual @ residual + parameters @ penalty @ parameters
        enough, gain = SETTLED * prior.dispersion.mean(), 0.0
        for _ in range(MOST_TRIALS):
            step = _step(curvature + damping * np.diag(curvature.diagonal()), pull, leeway)
            trial = parameters + step
            left = weight * (target[0] - windows.predicted(trial[None])[0])
            gain, promised = cost - left @ left - trial @ penalty @ trial, pull @ step
            if abs(step[-1]) > LEAST_LEEWAY and not gain > 0.3 * promised - enough:
                leeway = abs(step[-1]) / 5
            elif gain > -0.01 * enough:
                parameters, damping, leeway = trial, damping / 8, min(2 * leeway, MOST_LEEWAY)
                break
            else:
                damping = max(8 * damping, 1e-5)
        if not gain > enough and np.allclose(weight, before, rtol=0.2, atol=0):
            break

    # One Newton step for each replicate. What smoothing may have hidden is drawn from the prior.
    blocks, best = len(target) - 1, splines.profiles(parameters[None])
    draws = np.random.default_rng(0).standard_normal((len(parameters), blocks + 1))
    draws[:, 0] = 0
    scatter, bias = (
        (splines.profiles(parameters + LINEAR * solve(curvature, pulls).T) - best) / LINEAR
        for pulls in (
            FIXED_WEIGHTS * jacobian.T @ shifts.T,
            prior.root(penalty) @ draws / np.sqrt(blocks - 1),
        )
    )
    misfit = float(np.mean((residual / weight) ** 2))
    return Fit(windows, parameters, best + scatter, bias, prior.roughness, misfit)


def _step(curvature: Array, pull: Array, most: float) -> Array:
    """Newton's, but the last unknown, the noise's heaviness, moves by at `most` that much.

    Near normal noise it acts only to second order, and its wild steps would stall all the others.
    """
    last = np.clip(solve(curvature, pull)[-1], -most, most)
    return np.append(solve(curvature[:-1, :-1], pull[:-1] - curvature[:-1, -1] * last), last)


def _weights(residual: Array, scales: Array) -> Array:
    """Allow for just as much error in the equation itself as the residuals show.

    Otherwise a misfit far up a tail, where sampling is as precise as anywhere, would bend the bulk.
    """
    errors = np.append(0, np.geomspace(0.03, 1e4, 128)) / np.median(scales)
    weights = 1 / (1 + np.outer(errors, scales) ** 2)
    fitting = weights @ residual**2 <= USUAL_MISFIT * len(residual)
    return np.asarray(np.sqrt(weights[fitting.argmax() if fitting.any() else -1]))


def _growth(increments: Increments, lags: slice) -> tuple[float, float]:
    """A guess at the diffusion and the blur, from the mean square at the first two lags."""
    (early, late), (near, far) = increments.lags[lags][:2], increments.mean_square()[0, lags][:2]
    diffusion = max((far - near) / (late - early), 0.1 * near / early) / 2
    return diffusion, float(np.clip(near / 2 - diffusion * early, -near / 4, near / 2))


def _start(
    windows: Windows, weight: Array, diffusion: float, blur: float, earlier: Fit | None
) -> tuple[Array, Prior]:
    """The better of the guess and the earlier fit. `weight` is the probability of the cells."""
    mesh = windows.mesh
    local = mesh.stretch(mesh.centres) ** 2
    stretch = float(weighted_mean(local, weight))
    guess = windows.splines.guess(diffusion * local / stretch, blur)
    starts = np.array([guess, *([earlier.parameters] if earlier else [])])
    costs = ((windows.measured[0] - windows.predicted(starts)) ** 2).sum(axis=1)
    step = float(weighted_mean(windows.step, weight))
    least = earlier.roughness * [0.8, 0.8, 0.8 * (earlier.misfit < 1)] if earlier else None
    prior = Prior(windows.splines, step / mesh.length**2, stretch / mesh.length**2, least)
    return starts[np.nan_to_num(costs, nan=np.inf).argmin()], prior
