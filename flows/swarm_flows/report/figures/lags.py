"""How the estimates depend on the lag, and which lags were chosen."""

import math

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from swarm_flows.report.results import Results, known, margin
from swarm_flows.report.sheet import ROW, WIDTH, Sheet
from swarm_flows.report.style import (
    BANDS,
    BLUE,
    GREY,
    SHADE,
    VERMILION,
    bars,
    curve,
    label,
    logarithmic,
)

PANELS = {  # the label, the caption, the best estimate and the lags that it used
    "drift_slope_by_lag": (
        "slope of V",
        "Slope of the plain drift against q; the best estimate is {}.",
        "drift_slope",
        "drift_lags",
    ),
    "mean_diffusion_by_lag": (
        "mean D",
        "Mean of the plain diffusion; the best estimate is {}.",
        "mean_diffusion",
        "drift_lags",
    ),
    "relaxation_time_by_lag": (
        "relaxation time",
        "Relaxation time from the slow mode's decay since the lag before, which levels off if q "
        "is a good coordinate; the best estimate is {}.",
        "relaxation_time",
        "relaxation_lags",
    ),
    "slow_mode_correlation": (
        "autocorrelation",
        "Autocorrelation of the slow mode; the best estimate of its exponential decay is {}.",
        "relaxation_time",
        "relaxation_lags",
    ),
}


def plate(results: Results) -> Sheet | None:
    coarse = results.coarse
    shown = [name for name in PANELS if known(coarse, name)]
    if not shown or coarse.sizes["lag"] < 2:
        return None
    sheet = Sheet("Dependence on the lag", WIDTH, ROW * math.ceil(len(shown) / 2))
    lags = coarse["lag"].values
    for name, cell in zip(shown, sheet.whole.split(len(shown), 2), strict=True):
        title, about, best, chosen = PANELS[name]
        about = about.format(results.lag_text(coarse[chosen]) if known(coarse, best) else "lacking")
        axes = sheet.panel(cell, f"lag ({results.step}s)", label(title, coarse[name]), about)
        values = coarse[name].values
        curve(axes, lags, values, marker="o", linewidth=0.8)
        bars(axes, lags, values, margin(coarse, name), BLUE)
        axes.update_datalim([(lags[0], 0), (lags[-1], 0)], updatey=False)
        if known(coarse, best):
            _mark_best(axes, coarse, name)
        logarithmic(axes, "x")
        if name == "mean_diffusion_by_lag":
            logarithmic(axes, "y")
    if any(known(coarse, PANELS[name][2]) for name in shown):
        sheet.say("Best estimates are dashed, and the lags that they used are marked in grey.")
    time = coarse["lag_time"]
    if time.units != "frames":
        sheet.say(f"One {results.step} is {time.values[0] / lags[0]:.4g} in units of {time.units}.")
    sheet.say(BANDS)
    return sheet


def _mark_best(axes: Axes, coarse: xr.Dataset, name: str) -> None:
    *_, best, chosen = PANELS[name]
    lags, (first, last) = coarse["lag"].values, coarse[chosen].values
    if first:
        axes.axvspan(first, last, color=SHADE, zorder=0)
    else:
        axes.axvline(last, color=GREY, linewidth=0.8, zorder=0)
    along = np.geomspace(lags[0], lags[-1], 60)
    if name == "slow_mode_correlation":
        steps = coarse[best].item() * lags[0] / coarse["lag_time"].values[0]
        decay = coarse[name].sel(lag=int(last)).item() * np.exp((last - along) / steps)
        curve(axes, along, decay, color=VERMILION, ls="--", lw=0.9)
    else:
        level = np.full(len(along), coarse[best].item())
        curve(axes, along, level, margin(coarse, best), color=VERMILION, ls="--", lw=0.9)
