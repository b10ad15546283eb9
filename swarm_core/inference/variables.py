"""Every variable of a coarse result: its dimensions, meaning and units, declared once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from swarm_core.arrays import Array
from swarm_core.attributes import described
from swarm_core.coordinates.binning import Binning
from swarm_core.coordinates.coordinate import Quantity
from swarm_core.inference.checks import RULES
from swarm_core.inference.jackknife import stderr


class Variable(NamedTuple):
    dims: tuple[str, ...]
    long_name: str
    units: str  # {q} and {t} stand for the units of q and of time


ESTIMATES = {
    "drift": Variable(("q",), "drift V", "{q}/{t}"),
    "diffusion": Variable(("q",), "diffusion D", "{q}^2/{t}"),
    "drift_slope": Variable((), "slope of the drift", "1/{t}"),
    "mean_diffusion": Variable((), "mean diffusion", "{q}^2/{t}"),
    "drift_by_lag": Variable(("lag", "q"), "drift <dq>/tau", "{q}/{t}"),
    "diffusion_by_lag": Variable(("lag", "q"), "diffusion <dq^2>/(2 tau)", "{q}^2/{t}"),
    "drift_slope_by_lag": Variable(("lag",), "slope of the drift", "1/{t}"),
    "mean_diffusion_by_lag": Variable(("lag",), "mean diffusion", "{q}^2/{t}"),
    "noise": Variable((), "noise or fast vibration (SD)", "{q}"),
    "free_energy": Variable(("q",), "free energy", "kT"),
    "free_energy_fokker_planck": Variable(("q",), "free energy from V and D (Eq. 7)", "kT"),
    "free_energy_transitions": Variable(("q",), "free energy from bin-to-bin transitions", "kT"),
    "free_energy_measured": Variable(("q",), "free energy as measured, with any noise", "kT"),
    "free_energy_predicted": Variable(("q",), "free energy that the equation predicts", "kT"),
    "correlation": Variable(("lag",), "autocorrelation", "1"),
    "correlation_predicted": Variable(("lag",), "autocorrelation that the equation predicts", "1"),
    "relaxation_time_predicted": Variable((), "relaxation time that the equation predicts", "{t}"),
    "passage_time_counted": Variable(("direction",), "passage time as counted", "{t}"),
    "passage_time_least": Variable(("direction",), "least count that the equation allows", "{t}"),
    "passage_time_most": Variable(("direction",), "greatest count that the equation allows", "{t}"),
    "q_mean": Variable((), "mean within the range", "{q}"),
    "probability_outside": Variable((), "probability outside the range", "1"),
    "relaxation_time": Variable((), "relaxation time", "{t}"),
    "relaxation_time_by_lag": Variable(("lag",), "relaxation time since the lag before", "{t}"),
    "slow_mode_correlation": Variable(("lag",), "autocorrelation of the slow mode", "1"),
    "slow_mode_amplitude": Variable((), "share of the signal in the slow mode", "1"),
    "passage_time": Variable(("direction",), "mean passage time", "{t}"),
    "escape_time": Variable((), "mean time to escape for good", "{t}"),
    "escape_above": Variable((), "chance of escaping by the upper end", "1"),
    "lifetime": Variable((), "late-time lifetime", "{t}"),
    "well_position": Variable(("well",), "position of the well", "{q}"),
    "well_probability": Variable(("well",), "probability of the well", "1"),
    "well_lifetime": Variable(("well",), "mean time to reach another well", "{t}"),
    "barrier_position": Variable(("well", "to_well"), "position of the barrier", "{q}"),
    "barrier_height": Variable(("well", "to_well"), "height of the barrier", "kT"),
}
FACTS = {
    "count": Variable(("lag", "q"), "number of increments", "1"),
    "lag_time": Variable(("lag",), "lag", "{t}"),
    "drift_lags": Variable(("end",), "first and last lag of the fitted equation", "steps"),
    "first_lag_passes": Variable(("lag",), "whether a model's equation passes from that lag", "1"),
    "relaxation_lags": Variable(("end",), "lags between which relaxation is timed", "steps"),
    "fokker_planck_lag": Variable((), "lag of free_energy_fokker_planck", "steps"),
    "transitions_lag": Variable((), "lag of free_energy_transitions", "steps"),
    "fokker_planck_misfit": Variable(("lag",), "RMS difference of Eq. 7 from free_energy", "kT"),
    "interval_factor": Variable((), "standard errors in half of a 95% Student-t interval", "1"),
    "check_value": Variable(("check",), "value of each check; NaN if not made", "1"),
    "check_limit": Variable(("check",), "greatest value that passes", "1"),
    "check_failed": Variable(("check",), "whether the check was made and failed", "1"),
    "sde_q": Variable(("node",), "nodes of the fitted equation", "{q}"),
    "sde_rise": Variable(("replicate", "node"), "its free energy's rise to the next node", "kT"),
    "sde_diffusion": Variable(("replicate", "node"), "its D up to the next node", "{q}^2/{t}"),
    "sde_period": Variable((), "its period, if q is an angle", "{q}"),
    "sde_discrete": Variable((), "1 if q takes the values of the nodes alone", "1"),
    "sde_step": Variable((), "the step that drift and diffusion are over; 0 if none", "{t}"),
    "converged": Variable((), "whether the sampling converged", "1"),
    "good_coordinate": Variable((), "whether q was shown to be a good coordinate", "1"),
    "verdict": Variable((), "verdict, one finding a line", "1"),
}


@dataclass(frozen=True)
class Axes:
    """What a result is laid out over."""

    binning: Binning
    lags: Array
    dt: float
    quantity: Quantity
    time_units: str = "model time"

    @property
    def name(self) -> str:
        return self.quantity.name

    @property
    def units(self) -> str:
        return self.quantity.units

    def describe(self, long_name: str, units: str) -> dict[str, str]:
        def grouped(unit: str) -> str:
            return unit if unit.isalnum() else f"({unit})"

        filled = units.format(q=grouped(self.units), t=grouped(self.time_units))
        whole = {"{q}": self.units, "{t}": self.time_units}
        return described(long_name, whole.get(units, filled.replace("1^2/", "1/")))

    def q(self) -> xr.Variable:
        return xr.Variable("q", self.binning.q, self.describe(self.quantity.long_name, "{q}"))


def with_stderr(replicates: Mapping[str, Array]) -> dict[str, Array]:
    """Estimates and their twins. One whose error is unknown is itself withheld."""
    values = {}
    for name, by in replicates.items():
        known = np.isfinite(by).all(axis=0)
        values[name] = np.where(known, by[0], np.nan)
        values[f"{name}_stderr"] = np.where(known, stderr(by), np.nan)
    return values


def on_shared_lags(results: list[xr.Dataset]) -> list[xr.Dataset]:
    """The points of a sweep, on the lags of the one that has most."""
    lags = max((result["lag"] for result in results), key=len)

    def padded(result: xr.Dataset) -> xr.Dataset:
        wide = result.reindex(lag=lags, fill_value={"first_lag_passes": False, "count": 0})
        dt = result["lag_time"].values[0] / result["lag"].values[0]
        return wide.assign(lag_time=wide["lag_time"].copy(data=lags.values * dt))

    return [one if one.sizes["lag"] == len(lags) else padded(one) for one in results]


def assemble(axes: Axes, values: Mapping[str, Any]) -> xr.Dataset:
    """A whole result, with NaN for whatever `values` lacks."""
    direction = np.array(["forward", "backward"], dtype=object)
    coords = {
        "q": axes.q(),
        "lag": xr.Variable("lag", axes.lags, axes.describe("lag", "steps")),
        "direction": xr.Variable(
            "direction",
            direction,
            axes.describe("from the first range to the second, or back", "1"),
        ),
        "check": xr.Variable("check", np.array(list(RULES), dtype=object), described("check")),
    }
    replicates, nodes = np.shape(values.get("sde_rise", [[np.nan]]))
    sizes = {name: len(coord) for name, coord in coords.items()}
    wells = len(values.get("well_position", [np.nan]))
    sizes |= {"end": 2, "replicate": replicates, "node": nodes, "well": wells, "to_well": wells}
    declared = dict(FACTS)
    for name, variable in ESTIMATES.items():
        twin = variable._replace(long_name=f"standard error of {variable.long_name}")
        declared |= {name: variable, f"{name}_stderr": twin}
    values = {
        "lag_time": axes.lags * axes.dt,
        "check_limit": np.array([rule.limit for rule in RULES.values()], dtype=float),
        "check_failed": np.zeros(len(RULES), dtype=bool),
        "first_lag_passes": np.zeros(len(axes.lags), dtype=bool),
        **values,
    }
    variables = {
        name: xr.Variable(
            dims,
            values.get(name, np.full([sizes[dim] for dim in dims], np.nan)),
            axes.describe(long_name, units),
        )
        for name, (dims, long_name, units) in sorted(declared.items())
    }
    return xr.Dataset(variables, coords, {"variable": axes.name})
