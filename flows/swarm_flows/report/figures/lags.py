"""How the estimates depend on the lag, and which lags were chosen."""

import math

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from swarm_flows.report.results import Results, known, margin, resolved_times
from swarm_flows.report.sheet import ROW, WIDTH, Sheet
from swarm_flows.report.style import BANDS, BLUE, GREY, SHADE, VERMILION, bars, curve, label
from swarm_flows.report.ticks import logarithmic
from swarm_flows.summary import timed_by_equation

TIMES, CORRELATION = "relaxation_time_by_lag", "slow_mode_correlation"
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
    TIMES: (
        "relaxation time",
        "Relaxation time from the slow mode's decay since the lag before, which levels off if q "
        "is a good coordinate; the best estimate is {}.",
        "relaxation_time",
        "relaxation_lags",
    ),
    CORRELATION: (
        "autocorrelation",
        "Autocorrelation of the slow mode; the best estimate of its exponential decay is {}.",
        "relaxation_time",
        "relaxation_lags",
    ),
}


def plate(results: Results) -> Sheet | None:
    coarse = results.coarse
    if coarse.sizes.get("lag", 0) < 2:
        return None
    coarse = resolved_times(coarse)
    shown = [name for name in PANELS if known(coarse, name)]
    if not shown:
        return None
    columns = min(len(shown), 2)
    size = WIDTH / 2 * columns, ROW * math.ceil(len(shown) / 2)
    sheet = Sheet("Dependence on the lag", *size, lettered=columns > 1)
    lags = coarse["lag"].values
    for name, cell in zip(shown, sheet.whole.split(len(shown), columns), strict=True):
        title, about, best, chosen = PANELS[name]
        about = about.format(_origin(results, best, chosen))
        values = coarse[name].values
        # Behind a high barrier the decay is too slight to show beside 1.
        slight = name == CORRELATION and bool(np.nanmin(values) > 0.99)
        if slight:
            title, values = f"1 − {title}", 1 - values
        axes = sheet.panel(cell, f"lag ({results.step}s)", label(title, coarse[name]), about)
        curve(axes, lags, values, marker="o", linewidth=0.8)
        bars(axes, lags, values, margin(coarse, name), BLUE)
        axes.update_datalim([(lags[0], 0), (lags[-1], 0)], updatey=False)
        if known(coarse, best):
            _mark_best(axes, coarse, name, slight)
        logarithmic(axes, "x")
        if slight or best == "mean_diffusion":
            logarithmic(axes, "y")
    if any(known(coarse, PANELS[name][2]) for name in shown):
        sheet.say("Best estimates are dashed, and the lags that they used are marked in grey.")
    if not coarse[TIMES].equals(results.coarse[TIMES]):
        sheet.say("Relaxation times that are less than their standard error are left out.")
    time = coarse["lag_time"]
    if (units := time.attrs["units"]) != "frames":
        sheet.say(f"One {results.step} is {time.values[0] / lags[0]:.4g} in units of {units}.")
    sheet.say(BANDS)
    return sheet


def _origin(results: Results, best: str, chosen: str) -> str:
    coarse = results.coarse
    if not known(coarse, best):
        return "lacking" if results.earlier else "withheld"
    if chosen == "drift_lags" or timed_by_equation(coarse):
        return results.fit_text()
    return f"measured {results.lag_text(coarse[chosen])}"


def _mark_best(axes: Axes, coarse: xr.Dataset, name: str, slight: bool) -> None:
    *_, best, chosen = PANELS[name]
    lags, (first, last) = coarse["lag"].values, coarse[chosen].values
    if first:
        axes.axvspan(first, last, color=SHADE, zorder=0)
    else:
        axes.axvline(last, color=GREY, linewidth=0.8, zorder=0)
    if name == CORRELATION:
        along = np.geomspace(first or lags[0], lags[-1], 60)
        steps = coarse[best].item() * lags[0] / coarse["lag_time"].values[0]
        # By the last lag of a fit, the correlation may be lost in sampling error.
        through = first if timed_by_equation(coarse) else last
        decay = coarse[name].sel(lag=int(through)).item() * np.exp((through - along) / steps)
        curve(axes, along, 1 - decay if slight else decay, color=VERMILION, ls="--", lw=0.9)
    else:
        level = np.full(len(lags), coarse[best].item())
        curve(axes, lags, level, margin(coarse, best), color=VERMILION, ls="--", lw=0.9)
