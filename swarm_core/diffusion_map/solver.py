"""Points in, the map's Dataset out. Whoever calls chooses where the passes over the kernel run."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from swarm_core.arrays import Array
from swarm_core.diffusion_map import bandwidth, krylov, low_rank
from swarm_core.diffusion_map.connectivity import check_connected
from swarm_core.diffusion_map.dataset import describe
from swarm_core.diffusion_map.modes import DisconnectedError, Modes
from swarm_core.diffusion_map.points import Cloud, as_floats, check_size, check_values
from swarm_core.diffusion_map.regression import independence
from swarm_core.diffusion_map.settings import MapSettings
from swarm_core.diffusion_map.sweeps import Operator, Threads, one_blas_thread
from swarm_core.errors import InputError

SMALLEST_EIGENVALUE = 1e-10
CLEAR_SKEW = 0.01
WIDENING, WIDENINGS_FOR_OUTLIERS = 1.5, 3


def solve(points: Any, settings: MapSettings, operator: Operator | None = None) -> xr.Dataset:
    """The diffusion map of (sample, feature) points, as the store's /diffusion_map group."""
    check_size(np.shape(points), settings)
    features = as_floats(points)
    check_values(features)
    with one_blas_thread():
        cloud = Cloud.of(features)
        scan = bandwidth.scan(cloud.points, np.random.default_rng(settings.seed))
        operator = operator or Threads()
        if settings.sigma:
            sigma = float(settings.sigma)
            check_connected(cloud, sigma)
            modes = _resolved(_modes(cloud, sigma, settings, operator))
        else:
            least = bandwidth.automatic_sigma(cloud, scan.local_sigma)
            sigma, modes = _widen_until_useful(cloud, least, settings, operator)
        modes = _signed(modes, cloud.points)
        shares = independence(modes.stepped, modes.stationary, np.random.default_rng(0))
    return describe(cloud, sigma, modes, shares, scan, settings)


def _widen_until_useful(
    cloud: Cloud, sigma: float, settings: MapSettings, operator: Operator
) -> tuple[float, Modes]:
    """A connected graph may still have a bottleneck, or outliers as its slowest mode."""
    tries_left = WIDENINGS_FOR_OUTLIERS
    while True:
        with suppress(DisconnectedError):
            modes = _resolved(_modes(cloud, sigma, settings, operator))
            if not (tries_left and modes.led_by_outliers):
                return sigma, modes
            tries_left -= 1
        sigma *= WIDENING


def _modes(cloud: Cloud, sigma: float, settings: MapSettings, operator: Operator) -> Modes:
    """In float32 where that is enough, which often shows only once the eigenvalues are known."""
    n = len(cloud.points)
    settings = replace(
        settings,
        n_components=min(settings.n_components, n - 1),
        tolerance=settings.tolerance_for(n),
    )
    method = krylov.solve if settings.method_for(n) == "exact" else low_rank.solve
    rough = None
    # Rounding to float32 may move no point by more than a tenth of the tolerance, in sigmas.
    if cloud.reach * 2.0**-24 < sigma * min(settings.tolerance_for(n), 1e-4) / 10:
        rough = method(cloud.scaled(sigma, np.float32), settings, operator, None)
        if rough.converged:
            return rough
    return method(cloud.scaled(sigma, np.float64), settings, operator, rough)


def _resolved(modes: Modes) -> Modes:
    """Without the components that are lost in rounding."""
    count = int(np.count_nonzero(modes.values > SMALLEST_EIGENVALUE))
    if count == 0:
        raise InputError("sigma is so large that all points look alike: lower it, or leave it out")
    return modes.first(count)


def _signed(modes: Modes, points: Array) -> Modes:
    """Each component's longer tail is negative. A symmetric one is positive at one end."""
    vectors = modes.stepped
    skews = np.einsum("i,ij,ij,ij->j", modes.stationary, vectors, vectors, vectors)
    signs = -np.sign(skews)
    for component in np.flatnonzero(np.abs(skews) < CLEAR_SKEW):
        # This direction and this level are ones that no symmetry singles out.
        along = (points - points[0]) @ np.sqrt(np.pi + np.arange(points.shape[1]))
        clear = np.abs(vectors[:, component]) > 0.4321
        signs[component] = np.sign(vectors[np.where(clear, along, -np.inf).argmax(), component])
    return replace(modes, vectors=modes.vectors * signs, stepped=vectors * signs)
