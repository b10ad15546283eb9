"""The bifurcation diagram: the wells and barriers against the swept parameter."""

import math
from collections.abc import Iterator
from itertools import groupby

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from swarm_core.arrays import Array
from swarm_flows.report.results import Results, known, spread
from swarm_flows.report.sheet import KEY_ROW, LEFT, ROW, WIDTH, Sheet
from swarm_flows.report.style import BLUE, GREY, SHADE, VERMILION, bars, fitted, label
from swarm_flows.report.sweeps import (
    MOST_PANELS,
    arranged,
    is_numeric,
    missing_mark,
    setting_text,
    value_text,
)

WELL = {"color": BLUE, "marker": "o"}
BARRIER = {"color": VERMILION, "marker": "o", "markerfacecolor": "white"}


def plate(results: Results) -> Sheet | None:
    if not known(results.sweep, "well_position"):
        return None
    leading, settings, sweep = arranged(results.sweep)
    if not is_numeric(sweep[leading]) or sweep.sizes[leading] < 2:
        return None
    filled = [one for one in settings if known(sweep.sel(one), "well_position")]
    shown = [filled[k] for k in spread(len(filled), MOST_PANELS)]
    alone = len(shown) == 1
    width, height = (5.4, 3.2) if alone else (WIDTH, ROW * math.ceil(len(shown) / 2))
    sheet = Sheet("Bifurcation diagram", width, height + KEY_ROW, lettered=not alone)
    sheet.say(
        "The wells of the free energy that its errors support, and the barriers between them."
    )

    key: dict[str, Artist] = {}
    everywhere = sweep["well_position"]
    cells = sheet.whole.less(top=KEY_ROW).split(len(shown), 1 if alone else 2)
    for setting, cell in zip(shown, cells, strict=True):
        line, y = sweep.sel(setting), label(sweep.attrs["variable"], sweep["q"])
        x, counts = line[leading].values, line["well_position"].count("well").values
        spans = list(bistable_spans(counts))
        axes = sheet.panel(cell, leading, y, _range_text(leading, x, counts, spans))
        heading = fitted(setting_text(setting), cell.width - LEFT)
        sheet.write(cell.x + LEFT, cell.y + 0.15, heading, size=7)
        key["well"] = _branches(axes, x, line, "well_position", WELL, "-")
        if known(line, "barrier_position"):
            key["barrier"] = _branches(axes, x, line, "barrier_position", BARRIER, "--")
        for first, last in spans:
            axes.axvspan(x[first], x[last], color=SHADE, linewidth=3, zorder=0)
            key["two or more wells"] = Patch(color=SHADE)
        if (none := x[counts == 0]).size:
            foot = axes.get_xaxis_transform()
            axes.plot(none, 0 * none, "x", color=GREY, transform=foot, clip_on=False)
            key["no sure well"] = missing_mark()
        # With all the wells of the sweep in view, no panel magnifies mere noise.
        axes.update_datalim([(x[0], everywhere.min().item()), (x[-1], everywhere.max().item())])
    sheet.key_on_top(key)
    if len(shown) < len(filled):
        sheet.say(f"Of {len(filled)} settings of the other parameters, {len(shown)} are shown.")
    sheet.say("Bars are 95% Student-t intervals. Lines join each point to the nearest of its kind.")
    return sheet


def bistable_spans(counts: Array) -> Iterator[tuple[int, int]]:
    """The first and last point of each run with more than one well."""
    for several, run in groupby(range(len(counts)), lambda k: counts[k] > 1):
        if several:
            points = list(run)
            yield points[0], points[-1]


def _range_text(name: str, x: Array, counts: Array, spans: list[tuple[int, int]]) -> str:
    if not spans:
        return "No point has two wells."
    ranges = " and ".join(
        f"at {value_text(x[first].item())}"
        if first == last
        else f"from {value_text(x[first].item())} to {value_text(x[last].item())}"
        for first, last in spans
    )
    beside = sorted({k for first, last in spans for k in (first - 1, last + 1)})
    single = [value_text(x[k].item()) for k in beside if 0 <= k < len(x) and counts[k] == 1]
    ending = f" At {' and '.join(single)} all but one are gone, or too shallow to tell." * bool(
        single
    )
    return f"There are two or more wells for {name} {ranges}.{ending}"


def _branches(
    axes: Axes, x: Array, line: xr.Dataset, name: str, style: dict[str, str], dashes: str
) -> Line2D:
    """Points at neighbouring values of the parameter are joined if each is the other's nearest."""
    values, margins = (
        by.transpose(line["interval_factor"].dims[0], ...).values.reshape(len(x), -1)
        for by in (line[name], line[f"{name}_stderr"] * line["interval_factor"])
    )
    places = np.repeat(x, values.shape[1])
    axes.plot(places, values.ravel(), linestyle="", zorder=3, **style)  # type: ignore[arg-type]
    bars(axes, places, values.ravel(), margins.ravel(), style["color"])
    points = [np.unique(row[np.isfinite(row)]) for row in values]
    for k in range(len(x) - 1):
        if (apart := np.abs(points[k][:, None] - points[k + 1])).size:
            for left, right in enumerate(apart.argmin(axis=1)):
                if apart[:, right].argmin() == left:
                    ends = points[k][left], points[k + 1][right]
                    axes.plot(x[k : k + 2], ends, dashes, color=style["color"], linewidth=0.8)
    return Line2D([], [], linestyle=dashes, **style)  # type: ignore[arg-type]
