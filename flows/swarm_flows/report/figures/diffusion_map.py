"""The diffusion map, its eigenvalues and what its first coordinate means (the paper's Fig. 5)."""

import string
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from swarm_core.arrays import Array
from swarm_flows.report.agents import draw_agents, has_agents
from swarm_flows.report.results import Results, known, observed
from swarm_flows.report.sheet import BOTTOM, TOP, WIDTH, Cell, Sheet
from swarm_flows.report.style import BLUE, INK, ORDERED, fitted, label
from swarm_flows.report.ticks import linear

MOST_POINTS = 6_000
LETTER = 0.06  # the room that one takes, as a share of the axes
HEIGHT, SIDE, BAR, EXAMPLES = 3.6, 2.5, 0.75, 1.15


def plate(results: Results) -> Sheet | None:
    whole = results.map
    if not whole:
        return None
    count, agents = whole.sizes["sample"], has_agents(whole)
    rows = np.random.default_rng(0).choice(count, min(count, MOST_POINTS), replace=False)
    sample = whole.isel(sample=np.sort(rows))
    observable = next(iter(whole.attrs.get("observables", [])), None)
    alone = whole.sizes["component"] == 1
    sheet = Sheet("Diffusion map", WIDTH - SIDE * alone, HEIGHT + EXAMPLES * agents, not alone)
    some = f", of which {len(rows):,} are drawn" if len(rows) < count else ""
    sheet.say(f"A map of {count:,} points{some}, with σ = {whole.attrs['sigma']:.3g}.")

    main = Cell(0, 0, WIDTH - SIDE, HEIGHT)
    upper, lower = Cell(WIDTH - SIDE, 0, SIDE, HEIGHT).split(2, 1)
    if alone:
        _meaning(sheet, main, sample, observable)
        return sheet
    # The paper's curve is Φ(3) against Φ(2). For a user's own points a harmonic shows nothing new.
    second = 1 if observable else 1 + int(whole["harmonic"].values[1:].argmin())
    axes = _embedding(sheet, main, sample, second, observable)
    _meaning(sheet, upper, sample, observable)
    _eigenvalues(sheet, lower, whole)
    if agents:
        points = whole["embedding"].isel(sample=whole["example_sample"].values).values
        names = string.ascii_uppercase[: len(points)]
        _mark(axes, points[:, [0, second]], names)
        cell = Cell(0, HEIGHT, WIDTH, EXAMPLES)
        sheet.letter(cell, f"The group at points {names[0]} to {names[-1]}.")
        cells = cell.less(left=0.3, right=0.1).split(len(names), len(names))
        draw_agents(sheet, list(cells), names, whole)
    return sheet


def _embedding(
    sheet: Sheet, cell: Cell, sample: xr.Dataset, second: int, observable: str | None
) -> Axes:
    points, y = sample["embedding"].values, f"Φ({second + 2})"
    if observable:
        values = sample[observed(observable)]
        colour, name = values.values, label(observable, values)
        about = f"The first two coordinates, coloured by {observable}."
    else:
        colour, name = points[:, 0], "Φ(2)"
        which = "a harmonic of it" if sample["harmonic"][second] else "the next that is no harmonic"
        about = f"The first coordinate and {y}, {which}."
    axes = sheet.panel(cell.less(right=BAR), "Φ(2)", y, about)
    axes.margins(0.05)
    dots = _scatter(axes, points[:, 0], points[:, second], colour, 6)
    bar = Cell(cell.width - BAR - 0.05, TOP, 0.1, cell.height - TOP - BOTTOM)
    scale = sheet.figure.colorbar(dots, cax=sheet.frame(bar))
    scale.set_label(fitted(name, bar.height))
    linear(scale.ax.yaxis, 6)
    return axes


def _mark(axes: Axes, points: Array, names: str) -> None:
    """A letter that would cover another steps toward the middle, on a line."""
    axes.update_datalim(points)
    axes.autoscale_view()
    disc = {"boxstyle": "circle,pad=0.15", "fc": "white", "ec": INK, "lw": 0.5}
    style: dict[str, Any] = {"ha": "center", "va": "center", "size": 7, "bbox": disc}
    line = {"arrowstyle": "-", "lw": 0.5, "shrinkB": 0}
    taken: list[Array] = []
    for name, point in zip(names, points, strict=True):
        place = start = axes.transLimits.transform(point)
        while any(np.hypot(*(place - other)) < LETTER for other in taken):
            place = place + np.array([0, np.copysign(LETTER, 0.5 - start[1])])
        taken.append(place)
        leader = None if place is start else line
        axes.annotate(
            name, point, place.tolist(), textcoords="axes fraction", arrowprops=leader, **style
        )


def _meaning(sheet: Sheet, cell: Cell, sample: xr.Dataset, observable: str | None) -> None:
    first = sample["embedding"].values[:, 0]
    if observable:
        values = sample[observed(observable)]
        about = f"The {values.attrs['long_name']} against Φ(2), the MACHINE coordinate"
        if known(sample, "rank_correlation"):
            about += f": their rank correlation is {sample['rank_correlation'].item():.4f}"
        axes = sheet.panel(cell, "Φ(2)", label(observable, values), about + ".")
        _scatter(axes, first, values.values, values.values, 2)
        return
    features = sample["features"].values
    widest = np.sort(np.argsort(-features.std(axis=0))[:2])
    if len(widest) == 1:
        axes = sheet.panel(cell, "feature 0", "Φ(2)", "The first coordinate against the feature.")
        _scatter(axes, features[:, 0], first, first, 2)
    else:
        about = "The points in their two widest features, coloured by Φ(2) from dark to light."
        axes = sheet.panel(cell, f"feature {widest[0]}", f"feature {widest[1]}", about)
        _scatter(axes, features[:, widest[0]], features[:, widest[1]], first, 2)


def _scatter(axes: Axes, x: Array, y: Array, colour: Array, size: float) -> PathCollection:
    return axes.scatter(x, y, size, colour, cmap=ORDERED, linewidths=0, rasterized=True)


def _eigenvalues(sheet: Sheet, cell: Cell, whole: xr.Dataset) -> None:
    values, harmonic = whole["eigenvalues"].values, whole["harmonic"].values
    about = "Eigenvalues after the trivial one. A harmonic is a function of earlier coordinates."
    axes = sheet.panel(cell, "k", "eigenvalue of Φ(k)", about, key_rows=1)
    index = np.arange(len(values)) + 2
    key: dict[str, Artist] = {
        name: axes.plot(index[which], values[which], "o", color=BLUE, markerfacecolor=face)[0]
        for name, which, face in (("new", ~harmonic, BLUE), ("harmonic", harmonic, "white"))
        if which.any()
    }
    sheet.key_above(axes, key)
    axes.margins(y=0.08)
    axes.set_xlim(1, index[-1] + 1)
    linear(axes.xaxis, 5, integer=True)
