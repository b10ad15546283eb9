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
    recorded: bool
    earlier: bool  # of format 1, whose estimates came from pairs of lags and not from a fit

    @classmethod
    def of(cls, tree: xr.DataTree) -> Self:
        def group(name: str) -> xr.Dataset:
            found = tree[name].to_dataset() if name in tree.children else xr.Dataset()
            found = _observables_apart(found)
            mapped = found.attrs.get("variable") == "diffusion_map"
            return found.assign_attrs(variable="Φ(2)") if mapped else found

        coarse, empty = group("coarse").load(), xr.Dataset()
        single, sweep = (empty, coarse) if coarse.attrs.get("sweep") else (coarse, empty)
        return cls(
            single,
            sweep,
            group("reference").load(),
            group("diffusion_map"),
            recorded=tree.attrs["kind"] == "estimate",
            earlier=tree.attrs["format_version"] == 1 and bool(coarse),
        )

    @property
    def step(self) -> str:
        """What lags are counted in."""
        return "frame" if self.recorded else "step"

    def fit_text(self) -> str:
        """Where the best drift and diffusion come from."""
        first, last = self.coarse["drift_lags"].values
        if self.earlier or not first:
            return self.lag_text(self.coarse["drift_lags"])
        return f"from one equation fitted to all lags from {first:,.0f} to {last:,.0f} {self.step}s"

    def lag_text(self, lags: xr.DataArray) -> str:
        """For one lag, or a pair of them whose first may be 0."""
        *first, last = np.atleast_1d(lags.values)
        if any(first):
            return f"between lags of {first[0]:,.0f} and {last:,.0f} {self.step}s"
        return f"at a lag of {last:,.0f} {self.step}{'s' * (int(last) != 1)}"


def observed(name: str) -> str:
    """The key of the model's observable in a group of `Results`. No result has such a name."""
    return f"observed: {name}"


def _observables_apart(group: xr.Dataset) -> xr.Dataset:
    """Key them by `observed`, so that one called `fast`, say, is not taken for that result."""
    if "observables" not in group.attrs:
        return group
    taken, names = {*group.variables, *group.dims}, {}
    for stored in group.attrs["observables"]:
        bare = stored.removeprefix("observed_")  # format 1 kept no other record of the name
        names[stored] = group[stored].attrs.get("observable", bare if bare in taken else stored)
    renamed = group.rename_vars({stored: observed(name) for stored, name in names.items()})
    return renamed.assign_attrs(observables=list(names.values()))


def known(dataset: xr.Dataset, name: str) -> bool:
    return name in dataset and bool(np.isfinite(dataset[name].values).any())


def estimate(dataset: xr.Dataset, name: str) -> xr.Dataset:
    """Only what `margin` needs, which is quicker to select from."""
    return dataset[[name, f"{name}_stderr", "interval_factor"]]


def margin(dataset: xr.Dataset, name: str) -> Array:
    """Half of the 95% interval."""
    return np.asarray(dataset[f"{name}_stderr"].values * dataset["interval_factor"].values)


def resolved_times(coarse: xr.Dataset) -> xr.Dataset:
    """Without the relaxation times by lag that are less than their standard error."""
    times = coarse["relaxation_time_by_lag"]
    lost = coarse["relaxation_time_by_lag_stderr"].values > times.values
    return coarse.assign(relaxation_time_by_lag=times.copy(data=np.where(lost, np.nan, times)))


def introduced(dataset: xr.Dataset) -> str:
    """The coarse variable's name, with what it stands for."""
    name, meaning = dataset.attrs["variable"], dataset["q"].attrs["long_name"]
    return str(meaning if name in meaning.split() else f"{name} ({meaning})")


def spread(count: int, most: int) -> list[int]:
    """At most that many indices, evenly from the first to the last."""
    return [round(index) for index in np.linspace(0, count - 1, min(count, most))]
