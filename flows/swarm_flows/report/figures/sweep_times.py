"""Relaxation, passage and escape times against the swept parameters."""

import math
from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.lines import Line2D

from swarm_flows.report.results import Results, estimate, known, margin, spread
from swarm_flows.report.sheet import KEY_ROW, MOST_KEYS, ROW, WIDTH, Sheet
from swarm_flows.report.style import BANDS, GREY, bars, curve, fitted, label, shades
from swarm_flows.report.sweeps import (
    FAILED,
    KEY,
    arranged,
    failed_points,
    is_numeric,
    missing_mark,
    value_text,
)
from swarm_flows.report.ticks import logarithmic
from swarm_flows.summary import passage_texts


def plate(results: Results) -> Sheet | None:
    if not results.sweep:
        return None
    leading, settings, sweep = arranged(results.sweep)
    panels = [panel for panel in _panels(sweep, results.earlier) if known(panel[0], panel[1])]
    if not panels:
        return None
    shown = [settings[k] for k in spread(len(settings), MOST_KEYS)]
    room, columns = KEY * (len(settings) > 1), min(len(panels), 2)
    width = WIDTH if columns == 2 else WIDTH / 2 + room
    failed = failed_points(sweep)
    top = KEY_ROW * bool(failed.any())
    height = ROW * math.ceil(len(panels) / 2) + top
    sheet = Sheet("Times across the sweep", width, height, columns > 1)
    parameter = sweep[leading]
    x = parameter.values if is_numeric(parameter) else np.arange(parameter.size)
    key: dict[str, Artist] = {}

    cells = sheet.whole.less(top=top, right=room).split(len(panels), columns)
    for (dataset, name, title, about), cell in zip(panels, cells, strict=True):
        axes = sheet.panel(cell, leading, label(title, dataset[name]), about)
        for setting, colour in zip(shown, shades(len(shown)), strict=True):
            line = estimate(dataset, name).sel(setting)
            values, fails = line[name].values, failed.sel(setting).values
            entry = ", ".join(map(value_text, setting.values()))
            passed = np.where(fails, np.nan, values)
            key[entry] = curve(axes, x, passed, color=colour, marker="o", linewidth=0.8)
            bars(axes, x, values, margin(line, name), colour)
            if fails.any():
                axes.plot(x[fails], values[fails], "o", color=colour, markerfacecolor="white")
                unknown = x[fails & np.isnan(values)]
                foot = axes.get_xaxis_transform()
                axes.plot(unknown, 0 * unknown, "x", color=colour, transform=foot, clip_on=False)
        axes.update_datalim([(x[0], 0), (x[-1], 0)], updatey=False)
        logarithmic(axes, "y")
        if not is_numeric(parameter):
            ticks = spread(len(x), 4)
            room_each = (cell.width - 0.5) / len(ticks)
            axes.set_xticks(ticks, [fitted(str(parameter.values[k]), room_each) for k in ticks])
            axes.margins(x=0.15)
        elif x[0] > 0 and x[-1] >= 20 * x[0] and np.median(x) < x[-1] / 3:
            logarithmic(axes, "x")

    if room:
        sheet.key_beside(sheet.whole.less(left=width - room), ", ".join(settings[0]), key)
    if failed.any():
        hollow = Line2D([], [], color=GREY, marker="o", markerfacecolor="white", linestyle="")
        sheet.key_on_top({"failed verdict": hollow, "failed, and no time": missing_mark()})
        sheet.say(
            f"Points that failed their verdict ({FAILED}) are hollow and not joined, or crosses "
            "on the axis where they have no time."
        )
    if len(shown) < len(settings):
        sheet.say(f"Of {len(settings)} settings of the other parameters, {len(shown)} are shown.")
    sheet.say(BANDS)
    return sheet


def _panels(sweep: xr.Dataset, earlier: bool) -> Iterator[tuple[xr.Dataset, str, str, str]]:
    """The data, variable, label and caption of each."""
    how = "between" if earlier else "fitted to or measured between"
    about = f"Relaxation time, {how} the lags that each point's details give."
    yield sweep, "relaxation_time", "relaxation time", about
    for k, way in enumerate(passage_texts(sweep)):
        about = f"Mean passage time {way}."
        yield sweep.isel(direction=k), "passage_time", f"passage {('forward', 'back')[k]}", about
    yield sweep, "escape_time", "escape time", "Mean time to escape for good, where that was seen."
