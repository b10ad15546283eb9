"""Relaxation, passage and escape times against the swept parameters."""

import math
from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.artist import Artist

from swarm_flows.report.results import Results, estimate, known, margin, spread
from swarm_flows.report.sheet import MOST_KEYS, ROW, WIDTH, Sheet
from swarm_flows.report.style import BANDS, bars, curve, fitted, label, shades
from swarm_flows.report.sweeps import KEY, arranged, is_numeric, value_text
from swarm_flows.report.ticks import logarithmic
from swarm_flows.summary import range_text


def plate(results: Results) -> Sheet | None:
    if not results.sweep:
        return None
    leading, settings, sweep = arranged(results.sweep)
    panels = [panel for panel in _panels(sweep) if known(panel[0], panel[1])]
    if not panels:
        return None
    shown = [settings[k] for k in spread(len(settings), MOST_KEYS)]
    room, columns = KEY * (len(settings) > 1), min(len(panels), 2)
    width = WIDTH if columns == 2 else WIDTH / 2 + room
    sheet = Sheet("Times across the sweep", width, ROW * math.ceil(len(panels) / 2), columns > 1)
    parameter = sweep[leading]
    x = parameter.values if is_numeric(parameter) else np.arange(parameter.size)
    lacking = sweep["free_energy"].isnull().all("q")
    key: dict[str, Artist] = {}

    cells = sheet.whole.less(right=room).split(len(panels), columns)
    for (dataset, name, title, about), cell in zip(panels, cells, strict=True):
        axes = sheet.panel(cell, leading, label(title, dataset[name]), about)
        for setting, colour in zip(shown, shades(len(shown)), strict=True):
            line = estimate(dataset, name).sel(setting)
            values, without = line[name].values, lacking.sel(setting).values
            entry = ", ".join(map(value_text, setting.values()))
            key[entry] = curve(axes, x, values, color=colour, marker="o", linewidth=0.8)
            bars(axes, x, values, margin(line, name), colour)
            if without.any():
                axes.plot(x[without], values[without], "o", color=colour, markerfacecolor="white")
                unknown = x[without & np.isnan(values)]
                foot = axes.get_xaxis_transform()
                axes.plot(unknown, 0 * unknown + 0.04, "x", color=colour, transform=foot)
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
    if lacking.any():
        sheet.say(
            "Points with no free energy are hollow, or crosses where the time is unknown too."
        )
    if len(shown) < len(settings):
        sheet.say(f"Of {len(settings)} settings of the other parameters, {len(shown)} are shown.")
    sheet.say(BANDS)
    return sheet


def _panels(sweep: xr.Dataset) -> Iterator[tuple[xr.Dataset, str, str, str]]:
    """The data, variable, label and caption of each."""
    about = "Relaxation time, between the lags that each point's details give."
    yield sweep, "relaxation_time", "relaxation time", about
    ranges = [range_text(sweep.variable, *map(float, by)) for by in sweep.attrs.get("passage", [])]
    for k, start in enumerate(ranges):
        about = f"Mean passage time from {start} to {ranges[1 - k]}."
        yield sweep.isel(direction=k), "passage_time", f"passage {('forward', 'back')[k]}", about
    yield sweep, "escape_time", "escape time", "Mean time to escape for good, where that was seen."
