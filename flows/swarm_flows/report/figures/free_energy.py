"""The free energy of the coarse variable, and the group's speed (the paper's Fig. 4)."""

import math
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.lines import Line2D

from swarm_core.inference.jackknife import interval_factor
from swarm_flows.config import REFERENCE_BATCHES
from swarm_flows.report.results import Results, introduced, known, margin
from swarm_flows.report.sheet import WIDTH, Cell, Sheet
from swarm_flows.report.stretches import regime_names
from swarm_flows.report.style import (
    BANDS,
    BLUE,
    DISTINCT,
    GREEN,
    GREY,
    INK,
    ORANGE,
    curve,
    hold_to,
    label,
)

ENERGY = "free energy βΦ (kT)"
CHECKS = {  # by the end of the variable's name: name, words, colour and line
    "transitions": (
        "transitions",
        "the stationary state of the bin-to-bin transitions",
        ORANGE,
        "--",
    ),
    "fokker_planck": ("Eq. 7", "from the plain drift and diffusion", GREEN, "-."),
}


def plate(results: Results) -> Sheet | None:
    reference = results.reference.assign(interval_factor=interval_factor(REFERENCE_BATCHES))
    profile = known(results.coarse, "free_energy") or known(reference, "free_energy")
    speeds = [
        draw
        for name, draw in (("speed_by_q", _speed_by_q), ("speed_free_energy", _speed_energy))
        if known(reference, name)
    ]
    if not (profile or speeds):
        return None
    if profile and speeds:
        sheet = Sheet("Free energy and speed", WIDTH, 3.9)
        _profiles(sheet, sheet.whole.less(right=2.9), results, reference)
        cells = sheet.whole.less(left=WIDTH - 2.9).split(len(speeds), 1)
    elif profile:
        sheet = Sheet("Free energy", 4.6, 3.0, lettered=False)
        _profiles(sheet, sheet.whole, results, reference)
        cells = iter(())
    else:
        sheet = Sheet("Speed", WIDTH / 2 * len(speeds), 2.4)
        cells = sheet.whole.split(len(speeds), len(speeds))
    for draw, cell in zip(speeds, cells, strict=True):
        draw(sheet, cell, reference)
    sheet.say(BANDS)
    return sheet


def _profiles(sheet: Sheet, cell: Cell, results: Results, reference: xr.Dataset) -> None:
    coarse = results.coarse
    source = coarse or reference
    q, about = source["q"], f"Free energy of {introduced(source)}, zero at its minimum."
    axes = sheet.panel(cell, label(source.attrs["variable"], q), ENERGY, about, key_rows=1)
    key: dict[str, Line2D] = {}

    def show(name: str, dataset: xr.Dataset, variable: str, **style: Any) -> None:
        values = dataset[variable].values
        key[name] = curve(axes, q.values, values, margin(dataset, variable), **style)

    if known(coarse, "free_energy"):
        name = "recording" if results.recorded else "coarse"
        show(name, coarse, "free_energy", lw=1.6, color=BLUE)
        sheet.say(f"The best estimate (blue) is from {_origin(results)}.")
        if not coarse["converged"]:
            sheet.say("It has not converged; see the verdict.")
    elif coarse:
        sheet.say("The coarse estimate is withheld; the verdict says why.")
    for ending, (name, words, colour, line) in CHECKS.items():
        if known(coarse, f"free_energy_{ending}"):
            show(name, coarse, f"free_energy_{ending}", color=colour, ls=line, lw=0.9, zorder=3)
            sheet.say(
                f"“{name.capitalize()}” is {words} {results.lag_text(coarse[f'{ending}_lag'])}."
            )
    if len(key) > 1 and coarse.sizes["lag"] > 1:
        sheet.say(_choice_of_lags(results))
    if known(reference, "free_energy"):
        show("direct", reference, "free_energy", color=INK, ls="", marker=".", zorder=4)
        where = " at the unswept parameters" if results.sweep else ""
        sheet.say(f"Dots are from binning a long direct simulation{where}.")
    sheet.key_above(axes, key)
    hold_to(axes, np.concatenate([line.get_ydata() for line in key.values()]))


def _origin(results: Results) -> str:
    if not results.recorded:
        return "the weighted populations, and needs no lag"
    best = results.coarse["free_energy"]
    if results.earlier or best.equals(results.coarse["free_energy_measured"]):
        return "the time spent in each bin, with any noise left in"
    return (
        "the time spent in each bin, less the blur that the fitted equation puts down to noise, "
        "which stays in the other curves"
    )


def _choice_of_lags(results: Results) -> str:
    if results.earlier:
        return "Each check is shown at the lag where it comes closest to the best estimate."
    first = "the fit's first" if known(results.coarse, "correlation_predicted") else "the shortest"
    return f"The lag of the transitions is the most precise one, and that of Eq. 7 is {first}."


def _speed_by_q(sheet: Sheet, cell: Cell, reference: xr.Dataset) -> None:
    name, q, windows = reference.attrs["variable"], reference["q"], reference["window"].values
    position = reference.attrs["position"]
    about = f"Mean speed of the {position} over windows centred on each value of {name}."
    speed = label("speed", reference["speed"])
    axes = sheet.panel(cell, label(name, q), speed, about, key_rows=math.ceil(len(windows) / 2))
    rows = reference["speed_by_q"].values, margin(reference, "speed_by_q")
    key: dict[str, Artist] = {
        f"{window:,} steps": curve(axes, q.values, values, error, color=colour)
        for window, values, error, colour in zip(windows, *rows, cycle(DISTINCT), strict=False)
    }
    sheet.key_above(axes, key, columns=2)


def _speed_energy(sheet: Sheet, cell: Cell, reference: xr.Dataset) -> None:
    speed = reference["speed"]
    about = f"Free energy of that speed over {reference.attrs['speed_window']:,} steps, by binning."
    axes = sheet.panel(cell, label("speed", speed), ENERGY, about, key_rows=1)
    energy, error = reference["speed_free_energy"].values, margin(reference, "speed_free_energy")
    key: dict[str, Artist] = {"binned": curve(axes, speed.values, energy, error)}
    if known(reference, "speed_free_energy_fit"):
        fit = reference["speed_free_energy_fit"].values
        key["fit"] = curve(axes, speed.values, fit, color=INK, linewidth=0.8)
        sheet.say(f"The fit is a polynomial of degree {reference.attrs['fit_degree']}.")
    if reference.attrs.get("stick_slip"):
        barrier = speed.values[
            abs(abs(speed.values) - reference["speed_threshold"].item()).argmin()
        ]
        axes.axvline(barrier, color=GREY, linewidth=0.6, linestyle=":")
        sheet.say("The dotted line parts {} from {}.".format(*regime_names(reference)))
    sheet.key_above(axes, key)
