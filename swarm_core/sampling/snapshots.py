"""Whole states from plain runs, and what a model can say about them."""

import math
from collections.abc import Mapping

import numpy as np
import xarray as xr

from swarm_core.arrays import Array
from swarm_core.attributes import described
from swarm_core.models.protocol import Model, Records, State, advance, join, label, replicas, take
from swarm_core.sampling.long_runs import in_pieces

MOST_REPLICAS = 512


def frames(
    model: Model, runs: int, count: int, every: int, burn_in: int, rng: np.random.Generator
) -> State:
    """`count` states of each run, `every` steps apart; the runs vary fastest."""

    def run(state: State, at: Array) -> tuple[State, Records]:
        kept = []
        for steps in np.diff(at, prepend=0):
            state, _ = advance(model, state, np.array([steps]), [], rng)
            kept.append(take(state, np.arange(runs)[None]))
        return state, join(kept)

    _, kept = in_pieces(run, model.initial(runs, rng), burn_in + every * np.arange(count), rng)
    return {name: by.reshape(count * runs, *by.shape[2:]) for name, by in kept.items()}


def sample_states(
    model: Model, samples: int, every: int, burn_in: int, rng: np.random.Generator
) -> State:
    runs = min(samples, MOST_REPLICAS)
    states = frames(model, runs, math.ceil(samples / runs), every, burn_in, rng)
    return take(states, np.arange(samples))


def observed(model: Model, state: State, sizes: Mapping[str, int]) -> dict[str, xr.Variable]:
    """Each observable, with the replicas laid out over those dimensions."""
    return {
        name: xr.Variable(
            list(sizes),
            np.asarray(values, dtype=float).reshape(list(sizes.values())),
            described(*label(model, name)),
        )
        for name, values in model.observe(state).items()
    }


def configurations(model: Model, state: State, dimension: str) -> dict[str, xr.Variable]:
    """Where the agents are, if the model says."""
    if not (agents := getattr(model, "agents", None)) or not replicas(state):
        return {}
    return {
        f"agent_{name}": xr.Variable(
            (dimension, "agent", "axis")[: values.ndim], values, described(f"agents' {name}")
        )
        for name, values in agents(state).items()
    }


def with_observables(dataset: xr.Dataset, observables: dict[str, xr.Variable]) -> xr.Dataset:
    """An observable whose name is taken gets the prefix `observed_`. An attribute lists them."""
    taken, named = {*dataset.variables, *dataset.dims}, {}
    for name, values in observables.items():
        stored = name
        while stored in taken or (stored != name and stored in observables):
            stored = f"observed_{stored}"
        taken.add(stored)
        named[stored] = xr.Variable(values.dims, values.data, values.attrs | {"observable": name})
    return dataset.assign(named).assign_attrs(observables=list(named))
