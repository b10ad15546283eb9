"""The group's position in each case, with a close-up and configurations (the paper's Fig. 2)."""

import math
from itertools import cycle

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from swarm_flows.report.agents import draw_agents, has_agents
from swarm_flows.report.results import Results, known, observed
from swarm_flows.report.sheet import WIDTH, Cell, Sheet
from swarm_flows.report.stretches import regime_names, shade_fast, stretches_text
from swarm_flows.report.style import DISTINCT, INK, label

THIN = 0.4
MARKERS = (("s", "□"), ("o", "○"))  # the slowest moment, and the fastest


def plate(results: Results) -> Sheet | None:
    reference = results.reference
    name = reference.attrs.get("position", "")
    if not known(reference, observed(name)):
        return None
    others = [
        other
        for other in reference.attrs["observables"]
        if other.endswith("_position") and other != name
    ]
    cases = reference["case"].values.tolist()
    colours = dict(zip(cases, cycle(DISTINCT), strict=False))
    main, agents = reference.sel(case=reference.attrs["main_case"]), has_agents(reference)
    sheet = Sheet("Trajectories", WIDTH, 3.5 if agents else 2.8)
    position = label(name, reference[observed(name)])

    beside = "".join(
        f", and {reference[observed(other)].attrs['long_name']} (black)" for other in others
    )
    about = f"Direct simulation: {reference[observed(name)].attrs['long_name']} (colour){beside}."
    columns = 3 if max(map(len, cases)) <= 16 else 2
    rows = math.ceil((len(cases) + 2 + bool(others)) / columns)
    axes = sheet.panel(sheet.whole.less(right=2.5), "time step", position, about, key_rows=rows)
    key: dict[str, Artist] = {}
    for case, colour in colours.items():
        key[case if cases[1:] else name] = _track(axes, reference.sel(case=case), others, colour)
    if others:
        key[", ".join(others)] = Line2D([], [], color=INK, linewidth=THIN)
    key |= shade_fast(axes, reference, main[observed(name)].values if cases[1:] else None)
    sheet.key_above(axes, key, columns=columns)
    axes.margins(x=0)
    if "fast" in reference:
        sheet.say(stretches_text(reference))

    close = main.isel(step=_turning_point(main))
    cell = Cell(WIDTH - 2.5, 0, 2.5, 2.2 if agents else sheet.whole.height)
    zoom = sheet.panel(cell, "time step", position, "Close-up of the boxed part.")
    _track(zoom, close, others, colours[reference.attrs["main_case"]])
    zoom.margins(x=0)
    (left, right), (low, high) = zoom.get_xlim(), zoom.get_ylim()
    axes.plot([left, right, right, left, left], [low, low, high, high, low], color=INK, lw=0.6)
    shade_fast(zoom, close)

    if agents:
        moments = main[observed(name)].sel(step=main["regime_step"])
        for step, value, (marker, _) in zip(moments["step"], moments.values, MARKERS, strict=True):
            axes.plot(step, value, marker, color=INK, markerfacecolor="white", markersize=6)
        cell = Cell(WIDTH - 2.5, 2.2, 2.5, 1.3)
        sheet.letter(cell, "The group at the slowest (□) and fastest (○) moments marked in (a).")
        names = [
            f"{sign} {regime}"
            for (_, sign), regime in zip(MARKERS, regime_names(main), strict=True)
        ]
        draw_agents(sheet, list(cell.less(0.25, 0.05, 0.1, 0.1).split(2, 2)), names, main)
    return sheet


def _track(axes: Axes, case: xr.Dataset, others: list[str], colour: str) -> Line2D:
    steps = case["step"].values
    for other in others:
        axes.plot(steps, case[observed(other)].values, color=INK, linewidth=THIN)
    return axes.plot(steps, case[observed(case.attrs["position"])].values, color=colour)[0]


def _turning_point(main: xr.Dataset) -> slice:
    """A twelfth of the trajectory, around its clearest change between slow and fast."""
    half = max(main.sizes["step"] // 24, 2)
    if "fast" not in main:
        return slice(0, 2 * half)
    change = np.convolve(main["fast"].values, np.repeat([1, -1], half), "valid")
    start = int(np.abs(change).argmax())
    return slice(start, start + 2 * half)
