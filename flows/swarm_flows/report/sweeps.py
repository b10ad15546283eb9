"""What the figures of a sweep share: its leading parameter, and panels of profiles."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import xarray as xr
from matplotlib.artist import Artist
from matplotlib.lines import Line2D

from swarm_flows.report.results import estimate, known, margin, spread
from swarm_flows.report.sheet import LEFT, MOST_KEYS, ROW, WIDTH, Sheet
from swarm_flows.report.style import BANDS, GREY, curve, fitted, label, shades

KEY, MOST_PANELS = 1.2, 8
FAILED = "not converged, or not shown to be a good coordinate"
DOTTED = (0, (1, 1.5))


def is_numeric(parameter: xr.DataArray) -> bool:
    return parameter.dtype.kind in "iuf"


def arranged(sweep: xr.Dataset) -> tuple[str, list[dict[str, Any]], xr.Dataset]:
    """The parameter with the most values, each setting of the others, and the sweep in order."""
    names = sweep.attrs["sweep"]
    sweep = sweep.sortby([name for name in names if is_numeric(sweep[name])])
    leading = max(names, key=lambda name: sweep.sizes[name])
    others = [name for name in names if name != leading]
    grid = itertools.product(*(sweep[name].values.tolist() for name in others))
    return leading, [dict(zip(others, values, strict=True)) for values in grid], sweep


def failed_points(sweep: xr.Dataset) -> xr.DataArray:
    return ~(sweep["converged"].astype(bool) & sweep["good_coordinate"].astype(bool))


def setting_text(setting: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value_text(value)}" for name, value in setting.items())


def value_text(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def profiles(sweep: xr.Dataset, title: str, about: str, names: Mapping[str, str]) -> Sheet | None:
    """A panel for each named variable and setting, with a curve for each leading value."""
    if not any(known(sweep, name) for name in names):
        return None
    leading, settings, sweep = arranged(sweep)
    filled = [one for one in settings if any(known(sweep.sel(one), name) for name in names)]
    shown = [filled[k] for k in spread(len(filled), MOST_PANELS // len(names))]
    panels = [(one, name) for one in shown for name in names if known(sweep.sel(one), name)]
    alone = len(panels) == 1
    width, height = (5.4, 3.2) if alone else (WIDTH, ROW * math.ceil(len(panels) / 2))
    sheet = Sheet(title, width, height, lettered=not alone)
    sheet.say(about)
    values = sweep[leading].values.tolist()
    colours, failed = shades(len(values)), failed_points(sweep)
    good: set[Any] = set()  # the values that have such a curve
    bad: set[Any] = set()
    cells = sheet.whole.less(right=KEY).split(len(panels), 1 if alone else 2)
    q = sweep["q"]
    for (setting, name), cell in zip(panels, cells, strict=True):
        y = label(names[name], sweep[name])
        axes = sheet.panel(cell, label(sweep.attrs["variable"], q), y)
        heading = fitted(setting_text(setting), cell.width - LEFT)
        sheet.write(cell.x + LEFT, cell.y + 0.15, heading, size=7)
        line, fails = estimate(sweep, name).sel(setting), failed.sel(setting).values
        for k, value in enumerate(values):
            if not known(point := line.isel({leading: k}), name):
                continue
            if "sde_discrete" in sweep and sweep["sde_discrete"].sel(setting).values[k] == 1:
                point = point.dropna("q", subset=[name])  # those are other points' levels
            band = margin(point, name) if len(values) <= MOST_KEYS and not fails[k] else None
            style: dict[str, Any] = {"ls": DOTTED, "mfc": "white"} if fails[k] else {}
            curve(
                axes, point["q"].values, point[name].values, band, color=colours[k], lw=1, **style
            )
            (bad if fails[k] else good).add(value)

    key: dict[str, Artist] = {}
    for value, colour in zip(values, colours, strict=True):
        if value in good | bad:
            key[value_text(value)] = Line2D(
                [], [], color=colour, ls="-" if value in good else DOTTED
            )
        else:
            key[f"{value_text(value)} (none)"] = missing_mark()
    marks = {"failed verdict": Line2D([], [], color=GREY, ls=DOTTED)} if bad else {}
    sheet.key_beside(sheet.whole.less(left=sheet.whole.width - KEY), leading, key, marks)
    if bad:
        sheet.say(
            f"Dotted curves, with no band, are of points that failed their verdict: {FAILED}."
        )
    lacking = int(sweep[next(iter(names))].isnull().all("q").sum())
    if lacking:
        sheet.say(f"Points with no curve: {lacking}; the table of verdicts says why.")
    if len(shown) < len(filled):
        sheet.say(f"Of {len(filled)} settings of the other parameters, {len(shown)} are shown.")
    if good and len(values) <= MOST_KEYS:
        sheet.say(BANDS)
    return sheet


def missing_mark() -> Line2D:
    return Line2D([], [], color=GREY, marker="x", linestyle="")
