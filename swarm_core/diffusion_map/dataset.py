"""The map as a Dataset: the store's /diffusion_map group, and all that a later transform needs."""

from typing import Any

import numpy as np
import xarray as xr

from swarm_core.arrays import Array
from swarm_core.attributes import described
from swarm_core.diffusion_map.bandwidth import Scan
from swarm_core.diffusion_map.modes import Modes
from swarm_core.diffusion_map.points import Cloud
from swarm_core.diffusion_map.regression import HARMONIC_BELOW
from swarm_core.diffusion_map.settings import MapSettings

SAMPLE, COMPONENT, FEATURE, SCAN = "sample", "component", "feature", "scan_sigma"
BRIDGING = 20  # an automatic sigma this many times the spacing of the points spans a gap
LENGTH = "feature units"
VARIABLES = {
    "eigenvalues": ((COMPONENT,), "eigenvalue of the walk", "1"),
    "embedding": ((SAMPLE, COMPONENT), "diffusion-map coordinate", "1"),
    "residual": ((COMPONENT,), "norm of Mφ − λφ under the stationary weights", "1"),
    "independence": ((COMPONENT,), "share of the spread that earlier components leave open", "1"),
    "harmonic": ((COMPONENT,), "whether it is a function of earlier components", "1"),
    "carriers": ((COMPONENT,), "about how many points the component lives on", "1"),
    "features": ((SAMPLE, FEATURE), "features of the fitted points", LENGTH),
    "centre": ((FEATURE,), "origin from which the kernel measures the features", LENGTH),
    "degree": ((SAMPLE,), "row sum of the alpha-normalised kernel", "1"),
    "density_weight": ((SAMPLE,), "row sum of the kernel to the power −alpha", "1"),
    "eigenvectors": ((SAMPLE, COMPONENT), "eigenvector φ that the extension averages", "1"),
    "tile_order": ((SAMPLE,), "the samples in an order that keeps neighbours together", "1"),
    "scan_mean_kernel": ((SCAN,), "mean kernel entry", "1"),
    "scan_dimension": ((SCAN,), "slope of log mean kernel entry against log sigma", "1"),
    SCAN: ((SCAN,), "kernel width sigma", LENGTH),
    COMPONENT: ((COMPONENT,), "component, where 0 is Φ(2)", "1"),
}


def describe(
    cloud: Cloud, sigma: float, modes: Modes, independence: Array, scan: Scan, settings: MapSettings
) -> xr.Dataset:
    """Name the results, and put their rows back in the user's order."""
    back = np.empty_like(cloud.rows)
    back[cloud.rows] = np.arange(len(back))
    n, count = modes.vectors.shape
    values = {
        "eigenvalues": modes.values,
        "embedding": modes.stepped[back] * modes.values**settings.diffusion_time,
        "residual": modes.residuals,
        "independence": independence,
        "harmonic": independence < HARMONIC_BELOW,
        "carriers": modes.carriers,
        "features": cloud.points.take(back, axis=0),
        "centre": cloud.centre,
        "degree": (modes.weights * modes.row_sums)[back],
        "density_weight": modes.weights[back],
        "eigenvectors": modes.vectors[back],
        "tile_order": cloud.rows,
        "scan_mean_kernel": scan.mean_kernel,
        "scan_dimension": scan.dimension,
        SCAN: scan.sigmas,
        COMPONENT: np.arange(count),
    }
    attrs = {
        "sigma": sigma,
        "sigma_choice": "given" if settings.sigma else "automatic",
        "alpha": float(settings.alpha),
        "diffusion_time": float(settings.diffusion_time),
        "method": settings.method_for(n),
        "tolerance": settings.tolerance_for(n),
        "seed": int(settings.seed),
        "passes": modes.passes,
        "precision": modes.precision,
    }
    if modes.rank:
        attrs["rank"] = modes.rank
    notes = []
    if count < settings.n_components:
        notes.append(
            f"These points have only {count} of the {settings.n_components} components asked for: "
            "any others are lost in rounding."
        )
    if modes.led_by_outliers:
        row = cloud.rows[np.abs(modes.stepped[:, 0]).argmax()]
        notes.append(
            f"The first component only sets apart outliers, such as row {row}: "
            "drop them, or raise sigma."
        )
    if not settings.sigma and sigma > max(2 * scan.local_sigma, BRIDGING * scan.spacing):
        notes.append(
            f"At their own spacing (sigma {scan.spacing:.3g}) the points are disconnected, so "
            f"sigma was widened to {sigma:.3g} to join them: consider mapping the groups apart."
        )
    if notes:
        attrs["note"] = " ".join(notes)
    variables = {
        name: (dims, values[name], described(long_name, units))
        for name, (dims, long_name, units) in VARIABLES.items()
    }
    return xr.Dataset(variables, attrs=attrs)


def with_feature_names(dataset: xr.Dataset, points: Any) -> xr.Dataset:
    """Keep a DataFrame's column names, so that `transform` can refuse others."""
    names = list(getattr(points, "columns", ()))
    named = names and all(isinstance(name, str) for name in names)
    return dataset.assign_attrs(feature_names=names) if named else dataset
