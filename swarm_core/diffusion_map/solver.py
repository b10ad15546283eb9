"""Points in, the map's Dataset out. Whoever calls chooses where the passes over the kernel run."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from swarm_core.errors import InputError
from swarm_core.model import Array

from . import bandwidth, krylov
from .connectivity import check_connected
from .dataset import describe
from .low_rank import LowRankWalk
from .modes import SMALLEST_EIGENVALUE, DisconnectedError, Modes
from .points import as_floats, canonical_order, check_size, check_values, in_kernel_units, middle
from .regression import independence
from .settings import MapSettings
from .sweeps import Operator, Threads, one_blas_thread

# Within this many sigma of the centre, float32 moves no point by more than 1e-5 sigma.
SINGLE_PRECISION_REACH = 150


def solve(points: Any, settings: MapSettings, operator: Operator | None = None) -> xr.Dataset:
    """The diffusion map of (sample, feature) points, as the store's /diffusion_map group."""
    shape = np.shape(points)
    check_size(shape, settings.method_for(shape[0] if shape else 0))
    features = as_floats(points)
    check_values(features)
    with one_blas_thread():
        order = canonical_order(features)
        ordered = features.take(order, axis=0)
        centre = middle(ordered)
        scan = bandwidth.scan(ordered, np.random.default_rng(settings.seed))
        sigma = settings.sigma or bandwidth.automatic_sigma(ordered, centre, scan.local_sigma)
        while True:
            try:
                scaled = in_kernel_units(ordered, centre, sigma, _precision(ordered, centre, sigma))
                check_connected(scaled, order, sigma)
                modes, precision = _modes(
                    scaled,
                    lambda sigma=sigma: in_kernel_units(ordered, centre, sigma, np.float64),
                    settings,
                    operator or Threads(),
                )
                break
            except DisconnectedError:
                if settings.sigma:
                    raise
                sigma *= 1.5  # firm links can still be too few for dense groups
        modes = _signed(_resolved(modes), scaled)
        shares = independence(modes.stepped, modes.stationary, np.random.default_rng(0))
    return describe(features, order, modes, shares, scan, settings, centre, float(sigma), precision)


def _precision(points: Array, centre: Array, sigma: float) -> str:
    reach = max((points.max(axis=0) - centre).max(), (centre - points.min(axis=0)).max())
    return "float32" if reach < SINGLE_PRECISION_REACH * sigma else "float64"


def _modes(
    points: Array, precise: Any, settings: MapSettings, operator: Operator
) -> tuple[Modes, str]:
    n = len(points)
    count, tolerance = min(settings.n_components, n - 1), settings.tolerance_for(n)
    rng = np.random.default_rng(settings.seed)
    walk = LowRankWalk(points, settings.alpha, operator, rng)
    if settings.method_for(n) == "low_rank":
        return walk.solve(count, tolerance), points.dtype.name

    width = krylov.block_width(count)
    rank = int(np.clip(2.5 * np.sqrt(n), 4 * width, 2048))
    start, passes = walk.modes(width - 2, rank)[0].vectors, 0
    while True:
        fill = rng.standard_normal((n, width - 1 - start.shape[1]))
        modes, enough = krylov.refine(
            points,
            np.c_[start, fill],
            operator,
            count=count,
            alpha=settings.alpha,
            tolerance=tolerance,
            passes=passes,
            max_passes=settings.max_passes,
        )
        if enough or points.dtype == np.float64:
            return modes, points.dtype.name
        points, start, passes = precise(), modes.vectors, modes.passes


def _resolved(modes: Modes) -> Modes:
    """Without the components that are lost in rounding."""
    count = np.count_nonzero(modes.values > SMALLEST_EIGENVALUE)
    if count == 0:
        raise InputError("sigma is so large that all points look alike: lower it, or leave it out")
    return replace(
        modes,
        values=modes.values[:count],
        vectors=modes.vectors[:, :count],
        stepped=modes.stepped[:, :count],
        residuals=modes.residuals[:count],
    )


def _signed(modes: Modes, points: Array) -> Modes:
    """Each component's longer tail is positive. A symmetric one is positive at one end of the data."""
    vectors = modes.stepped
    skews = modes.stationary @ (vectors * vectors * vectors)
    signs = np.sign(skews)
    along = points @ np.sqrt(np.arange(2, 2 + points.shape[1]) + np.pi)  # no axis of symmetry
    for component in np.flatnonzero(np.abs(skews) < 0.01):
        clear = np.abs(vectors[:, component]) > 0.4321
        signs[component] = np.sign(vectors[np.where(clear, along, -np.inf).argmax(), component])
    return replace(modes, vectors=modes.vectors * signs, stepped=vectors * signs)
