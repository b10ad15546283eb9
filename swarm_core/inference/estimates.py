"""The variables of a result, group by group, as replicates in the user's units."""

import numpy as np

from swarm_core.arrays import Array
from swarm_core.inference import statics
from swarm_core.inference.increments import Increments, slope
from swarm_core.inference.jackknife import weighted_mean
from swarm_core.inference.measured import DOOMED, Measured
from swarm_core.inference.prediction import Prediction
from swarm_core.inference.windows import MOST_LOST

Estimates = dict[str, Array]


def by_lag(measured: Measured, dt: float) -> Estimates:
    """The plain estimates, which are always given."""
    increments = measured.increments
    weight = increments.binning.by_bin(increments.weight)
    drift, diffusion = increments.drift_by_lag() / dt, increments.diffusion_by_lag() / dt
    return {
        "drift_by_lag": np.where(increments.supported, drift, np.nan),
        "diffusion_by_lag": np.where(increments.supported, diffusion, np.nan),
        "drift_slope_by_lag": slope(drift, _offsets(increments), weight),
        "mean_diffusion_by_lag": weighted_mean(diffusion, weight),
        "correlation": measured.correlation,
    }


def coefficients(prediction: Prediction, dt: float) -> Estimates:
    """The fitted drift and diffusion at the centres of the bins that support them."""
    increments, chain = prediction.measured.increments, prediction.equation.chain
    binning = increments.binning
    first = int(np.searchsorted(increments.lags, prediction.lags[0]))
    escaping = binning.by_bin(increments.weight[0, first] * prediction.measured.lost[first])
    weight = binning.by_bin(increments.probability)
    supported = increments.supported[first] & (escaping <= MOST_LOST * weight[0])
    drift, diffusion = (
        np.array([np.interp(binning.q, chain.nodes, row, period=chain.period) for row in by]) / dt
        for by in prediction.coefficients
    )
    diffusion += jump_diffusion(increments)[:, None] / dt
    if not prediction.stepped:
        weight = prediction.share_of_bins(np.array(binning.bins.axis.edges), blurred=False)
    if not (chain.period or chain.discrete):
        first_node, last_node = prediction.confined.chain.nodes[[0, -1]]
        supported &= (binning.q >= first_node) & (binning.q <= last_node)
    if not (prediction.stepped or chain.period or chain.discrete):
        # Within a step of its last value, q's own push is not told from a wall's.
        at_ends = np.minimum(chain.diffusion[0, [0, -1]], prediction.mean_diffusion[0])
        low, high = chain.nodes[[0, -1]] + [1, -1] * np.sqrt(2 * at_ends * prediction.lags[0])
        supported &= (binning.q > low) & (binning.q < high)
    drift, diffusion = (np.where(supported, by, np.nan) for by in (drift, diffusion))
    return {
        "drift": drift,
        "diffusion": diffusion,
        "drift_slope": slope(drift, _offsets(increments), weight),
        "mean_diffusion": weighted_mean(diffusion, weight),
        "noise": np.sqrt(prediction.mean_blur.clip(min=0)),
    }


def jump_diffusion(increments: Increments) -> Array:
    """What long jumps round a circle add to ⟨Δq²⟩/2τ, beyond their effect on the kinetics."""
    if not increments.period:
        return np.zeros(len(increments.count))
    turn, weight = 2 * np.pi / increments.period, increments.weight[:, 0]
    wave = 1 - turn**2 * increments.second[:, 0] / 2 + 1j * turn * increments.first[:, 0]
    normal = (np.angle(wave) ** 2 - 2 * np.log(np.abs(wave))) / turn**2
    excess = weighted_mean(increments.square[:, 0] - normal, weight)
    return np.asarray(np.nan_to_num(excess) * (excess[0] > 0) / (2 * increments.lags[0]))


def energies(measured: Measured, energy: Array, lag_index: int) -> tuple[Estimates, Estimates]:
    """The measured free energy and its cross-checks, and the facts about those."""
    increments = measured.increments
    binning = increments.binning
    weight, known = binning.by_bin(increments.probability), np.isfinite(energy[0])
    drift = np.where(increments.supported & known, increments.drift_by_lag(), np.nan)
    # Eq. 7 is a density, and a bin of a discrete q holds all that lies between its neighbours.
    width = np.zeros(len(known))
    if binning.bins.axis.levels and known.sum() > 1:
        width[known] = np.log(np.gradient(binning.q[known]))
    plain = [
        statics.anchored(statics.fokker_planck_energy(v, d, weight[0], binning.q) - width)
        for v, d in zip(
            drift.swapaxes(0, 1), increments.diffusion_by_lag().swapaxes(0, 1), strict=True
        )
    ]
    transitions = np.where(known, statics.energy_of(binning.by_bin(measured.density)), np.nan)
    estimates = {
        "free_energy": energy,
        "free_energy_measured": energy,
        "free_energy_transitions": statics.anchored(transitions),
        "free_energy_fokker_planck": plain[lag_index],
        "q_mean": _mean(increments),
    }
    return estimates, {
        "fokker_planck_misfit": statics.misfit(np.array(plain)[:, 0], energy[0]),
        "fokker_planck_lag": increments.lags[lag_index].astype(float),
        "transitions_lag": np.array(float(measured.density_lag)),
    }


def predicted_energy(prediction: Prediction, energy: Array) -> Array:
    """Of the observed q, set level with the measured `energy`."""
    edges = np.array(prediction.measured.increments.binning.bins.axis.edges)
    predicted = statics.energy_of(prediction.share_of_bins(edges, blurred=True))
    offset = weighted_mean(predicted - energy, energy[0] < statics.COMPARED_DEPTH)
    binning, measured = prediction.measured.increments.binning, prediction.measured
    doomed = binning.by_bin(measured.lost[-1] > DOOMED) > 0
    return np.where(np.isfinite(energy[0]) & ~doomed, predicted - offset[:, None], np.nan)


def without_blur(prediction: Prediction, energy: Array) -> Array:
    """A recording's free energy, less what the equation says that its noise has done to it."""
    edges = np.array(prediction.measured.increments.binning.bins.axis.edges)
    sharp, blurred = (prediction.share_of_bins(edges, blurred) for blurred in (False, True))
    return statics.anchored(energy + statics.energy_of(sharp / blurred))


def _mean(increments: Increments) -> Array:
    """Within the range. An angle's is the direction of its mean point on the circle."""
    binning, period = increments.binning, increments.period
    weight, low = binning.by_bin(increments.probability), binning.bins.axis.edges[0]
    if not period:
        return weighted_mean(binning.q, weight)
    wave = weighted_mean(np.exp(2j * np.pi * binning.q / period), weight)
    mean = (np.angle(wave[0]) * period / (2 * np.pi) - low) % period + low
    return np.asarray(mean + np.angle(wave / wave[0]) * period / (2 * np.pi))


def _offsets(increments: Increments) -> Array:
    """Of the bins from the mean, so that an angle's slope does not depend on where it is cut."""
    return increments.cells.displacement(_mean(increments)[0], increments.binning.q)
