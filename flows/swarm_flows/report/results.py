"""The groups of a store that figures are drawn from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from swarm_core.arrays import Array


@dataclass(frozen=True)
class Results:
    """A group that the store lacks is empty. The coarse one is either `coarse` or `sweep`."""

    coarse: xr.Dataset
    sweep: xr.Dataset
    reference: xr.Dataset
    map: xr.Dataset
    step: str  # what lags are counted in

    @classmethod
    def of(cls, tree: xr.DataTree) -> Self:
        def group(name: str) -> xr.Dataset:
            found = tree[name].to_dataset() if name in tree.children else xr.Dataset()
            mapped = found.attrs.get("variable") == "diffusion_map"
            return found.assign_attrs(variable="Φ(2)") if mapped else found

        coarse, empty = group("coarse").load(), xr.Dataset()
        single, sweep = (empty, coarse) if coarse.attrs.get("sweep") else (coarse, empty)
        step = "frame" if tree.attrs["kind"] == "estimate" else "step"
        return cls(single, sweep, group("reference").load(), group("diffusion_map"), step)

    def lag_text(self, lags: xr.DataArray) -> str:
        """For one lag, or a pair of them whose first may be 0."""
        *first, last = np.atleast_1d(lags.values)
        if any(first):
            return f"between lags of {first[0]:,.0f} and {last:,.0f} {self.step}s"
        return f"at a lag of {last:,.0f} {self.step}{'s' * (int(last) != 1)}"


def known(dataset: xr.Dataset, name: str) -> bool:
    return name in dataset and bool(np.isfinite(dataset[name].values).any())


def estimate(dataset: xr.Dataset, name: str) -> xr.Dataset:
    """Only what `margin` needs, which is quicker to select from."""
    return dataset[[name, f"{name}_stderr", "interval_factor"]]


def margin(dataset: xr.Dataset, name: str) -> Array:
    """Half of the 95% interval."""
    return np.asarray(dataset[f"{name}_stderr"].values * dataset["interval_factor"].values)


def introduced(dataset: xr.Dataset) -> str:
    """The coarse variable's name, with what it stands for."""
    name, meaning = dataset.attrs["variable"], dataset["q"].long_name
    return str(meaning if name in meaning.split() else f"{name} ({meaning})")


def spread(count: int, most: int) -> list[int]:
    """At most that many indices, evenly from the first to the last."""
    return [round(index) for index in np.linspace(0, count - 1, min(count, most))]
