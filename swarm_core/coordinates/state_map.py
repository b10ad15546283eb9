"""A diffusion map of a model's states, with what the model knows about each sample."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr

from swarm_core.arrays import Array
from swarm_core.attributes import described
from swarm_core.diffusion_map.extension import Extension
from swarm_core.diffusion_map.settings import (
    MAP_BURN_IN,
    MAP_EVERY,
    MAP_SAMPLES,
    MapSettings,
    map_batches,
)
from swarm_core.diffusion_map.solver import solve
from swarm_core.models.protocol import Model, State, features, join, replicas, take
from swarm_core.sampling.snapshots import configurations, observed, sample_states, with_observables
from swarm_core.sampling.streams import stream

EXAMPLES = 6
REACH = 1 / 3  # of the RMS distance between states
LEAST_CARRIERS, MOST_REFITS = 20, 8


def default_extension(model: Model, seed: int) -> Extension:
    """Φ(2) of a model's states, as a run with no [diffusion_map] table finds it."""
    batches = map_batches(MAP_SAMPLES)
    streams = (stream(seed, "map states", batch) for batch in range(batches))
    states = join(
        [sample_states(model, MAP_SAMPLES // batches, MAP_EVERY, MAP_BURN_IN, by) for by in streams]
    )
    return Extension(map_states(model, states, MapSettings(seed=seed), solve, True), components=1)


def map_states(
    model: Model,
    states: State,
    settings: MapSettings,
    solve: Callable[[Array, MapSettings], xr.Dataset],
    as_coordinate: bool,
) -> xr.Dataset:
    """A few rare states can be the walk's slowest mode, and hide the group's. They are left out.

    A map that serves `as_coordinate` gets an automatic sigma wide enough to reach the rare states
    that walkers visit and the sample lacks.
    """
    sampled, points = replicas(states), features(model, states)
    fitted = solve(points, settings)
    reaching = REACH * float(np.sqrt(2 * points.var(axis=0).sum()))
    if as_coordinate and not settings.sigma and fitted.attrs["sigma"] < reaching:
        settings = replace(settings, sigma=reaching)
        fitted = solve(points, settings).assign_attrs(sigma_choice="automatic")
    for _ in range(MOST_REFITS):
        if fitted["carriers"][0] >= min(LEAST_CARRIERS, sampled / 50):
            break
        distance = np.abs(fitted["embedding"].values[:, 0])
        states = take(states, np.flatnonzero(distance < distance.max() / 4))
        fitted = solve(features(model, states), settings)
    if dropped := sampled - replicas(states):
        note = f"{dropped} isolated states of {sampled:,} were left out."
        fitted.attrs["note"] = f"{note} {fitted.attrs.get('note', '')}".strip()
    return _annotate(fitted, model, states)


def _annotate(fitted: xr.Dataset, model: Model, states: State) -> xr.Dataset:
    """Add the observables and examples along the curve. Φ(2) rises with the first observable."""
    observables = observed(model, states, {"sample": fitted.sizes["sample"]})
    first = next(iter(observables.values())).values
    signs = np.ones(fitted.sizes["component"])
    signs[0] = np.copysign(1, (first - first.mean()) @ fitted["embedding"].values[:, 0])
    flipped = {
        name: fitted[name].copy(data=fitted[name].values * signs)
        for name in ("embedding", "eigenvectors")
    }
    machine = flipped["embedding"].values[:, 0]
    examples = _evenly_along(machine)
    shown = configurations(model, take(states, examples), "example")
    annotated = fitted.assign({**flipped, **shown}).assign(
        example_sample=xr.Variable("example", examples, described("sample shown as an example")),
        rank_correlation=xr.Variable(
            (),
            np.corrcoef(_ranks(first), _ranks(machine))[0, 1] if np.ptp(first) else np.nan,
            described(f"rank correlation of Φ(2) with {next(iter(observables))}"),
        ),
    )
    return with_observables(annotated, observables)


def _evenly_along(values: Array) -> Array:
    """Different samples, even where outliers leave gaps, in rising order."""
    chosen: list[int] = []
    low, high = np.quantile(values, [0.01, 0.99])
    for target in np.linspace(low, high, EXAMPLES):
        distance = np.abs(values - target)
        distance[chosen] = np.inf
        chosen.append(int(distance.argmin()))
    return np.array(sorted(chosen, key=values.__getitem__))


def _ranks(values: Array) -> Array:
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
