"""The checks behind a verdict, in plain words."""

import math
from typing import NamedTuple

import xarray as xr

MEANINGS = {
    "unjoined_weight": "weight of wells that nothing crossed between",
    "bins_lacking": "how many short of two filled bins",
    "escape_rate": "relaxation time over lifetime",
    "trend": "shift of the mean at the start (SD)",
    "record_length": "relaxation time over the recording's length",
    "rare_visits": "share of the time spent where few parts of the recording go",
    "halves": "free energy of the first half against the second (kT)",
    "unlike_means": "scatter of the mean among parts of the recording (SD)",
    "unlike_steps": "relative scatter of the diffusion among parts of the recording",
    "track_length": "relaxation time over the longest lag",
    "free_energy_error": "standard error of the free energy (kT)",
    "creep": "time of any slow creep in long runs, over the relaxation time",
    "equation_lacking": "1 if no equation could be fitted",
    "fast_share": "share of the signal lost to faster modes",
    "correlation": "largest gap between measured and predicted correlation",
    "inertia": "excess of the slow signal that inertia or smoothing leaves",
    "saturation": "share of the values at the very least or greatest",
    "slow_camera": "first lag over the time to settle in a well",
    "lag_dependence": "relative change of the equation with its first lag",
    "shared_lag": "1 if the equation cannot be compared with those of the sweep's other points",
    "timescale": "change of the measured relaxation time with the lag (log ratio)",
    "relaxation": "predicted against measured relaxation time (log ratio)",
    "free_energy": "predicted against measured free energy (kT)",
    "passage": "predicted against counted passage times (log ratio)",
    "passage_against_relaxation": "passage times against the relaxation time (log ratio)",
    "relaxation_error": "relative standard error of the relaxation time",
    "diffusion_error": "relative standard error of the diffusion",
}


class Row(NamedTuple):
    name: str
    meaning: str
    value: str
    limit: str
    failed: bool


def checks_made(point: xr.Dataset) -> list[Row]:
    """Of one result. Format 1 stored none."""
    if "check" not in point.dims:
        return []
    names = ("check", "check_value", "check_limit", "check_failed")
    return [
        Row(name, MEANINGS.get(name, ""), _text(value, limit), f"{limit:g}", failed)
        for name, value, limit, failed in zip(
            *(point[name].values.tolist() for name in names), strict=True
        )
        if failed or not math.isnan(value)
    ]


def _text(value: float, limit: float) -> str:
    """With enough digits that a value just past its limit does not read as equal to it."""
    if math.isnan(value):
        return "unknown"
    digits = next((n for n in range(2, 9) if float(f"{value:.{n}g}") != limit), 2)
    return f"{float(f'{value:.{digits}g}') + 0:.9g}"
