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
    colours, drawn = shades(len(values)), set()
    cells = sheet.whole.less(right=KEY).split(len(panels), 1 if alone else 2)
    q = sweep["q"]
    for (setting, name), cell in zip(panels, cells, strict=True):
        y = label(names[name], sweep[name])
        axes = sheet.panel(cell, label(sweep.variable, q), y)
        heading = fitted(setting_text(setting), cell.width - LEFT)
        sheet.write(cell.x + LEFT, cell.y + 0.15, heading, size=7)
        line = estimate(sweep, name).sel(setting)
        for k, value in enumerate(values):
            if known(point := line.isel({leading: k}), name):
                band = margin(point, name) if len(values) <= MOST_KEYS else None
                curve(axes, q.values, point[name].values, band, color=colours[k], linewidth=1)
                drawn.add(value)

    key: dict[str, Artist] = {
        value_text(value) + " (none)" * (value not in drawn): (
            Line2D([], [], color=colour) if value in drawn else missing_mark()
        )
        for value, colour in zip(values, colours, strict=True)
    }
    sheet.key_beside(sheet.whole.less(left=sheet.whole.width - KEY), leading, key)
    lacking = int(sweep[next(iter(names))].isnull().all("q").sum())
    if lacking:
        sheet.say(f"Points with no curve: {lacking}; the table of verdicts says why.")
    if len(shown) < len(filled):
        sheet.say(f"Of {len(filled)} settings of the other parameters, {len(shown)} are shown.")
    if len(values) <= MOST_KEYS:
        sheet.say(BANDS)
    return sheet


def missing_mark() -> Line2D:
    return Line2D([], [], color=GREY, marker="x", linestyle="")
