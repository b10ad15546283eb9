"""What the fitted equation predicts, against what was measured."""

import math

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from swarm_core.arrays import Array
from swarm_flows.report.checks import checks_made
from swarm_flows.report.figures.free_energy import ENERGY
from swarm_flows.report.results import Results, introduced, known, margin, resolved_times
from swarm_flows.report.sheet import KEY_ROW, LEFT, ROW, WIDTH, Cell, Sheet
from swarm_flows.report.style import BANDS, BLUE, INK, VERMILION, bars, curve, hold_to, label
from swarm_flows.report.ticks import logarithmic
from swarm_flows.summary import passage_texts

TINT = "#fdf3ec"


def plate(results: Results) -> Sheet | None:
    coarse = results.coarse
    shown = [panel for panel in PANELS if all(known(coarse, name) for name in panel[1])]
    if not shown:
        return None
    columns = min(len(shown), 2)
    size = WIDTH / 2 * columns, ROW * math.ceil(len(shown) / 2) + KEY_ROW
    sheet = Sheet("Prediction against measurement", *size, lettered=columns > 1)
    dot = Line2D([], [], color=BLUE, marker="o", linestyle="")
    sheet.key_on_top({"measured": dot, "predicted": Line2D([], [], color=INK)})
    sheet.say(f"Dots are measured for {introduced(coarse)}; black is what the equation predicts.")

    failed = {row.name: row for row in checks_made(coarse) if row.failed}
    cells = sheet.whole.less(top=KEY_ROW).split(len(shown), columns)
    for (draw, _, checks), cell in zip(shown, cells, strict=True):
        axes = draw(sheet, cell, results)
        if rows := [failed.pop(name) for name in checks if name in failed]:
            names = ", ".join(row.name for row in rows)
            axes.set_facecolor(TINT)
            sheet.write(cell.x + LEFT, cell.y + 0.15, f"failed: {names}", color=VERMILION, size=7)
            found = "; ".join(f"{row.name} is {row.value}, limit {row.limit}" for row in rows)
            sheet.say(f"Failed: {found}.")
    if failed:
        sheet.say(f"Failed checks that no panel shows: {', '.join(failed)}.")
    sheet.say(BANDS)
    return sheet


def _energy(sheet: Sheet, cell: Cell, results: Results) -> Axes:
    coarse, q = results.coarse, results.coarse["q"]
    about = (
        "Free energy, with any noise left in both. The prediction is smooth and is checked at a "
        "coarser resolution than the bins, so it need not show narrow wells."
    )
    axes = sheet.panel(cell, label(coarse.attrs["variable"], q), ENERGY, about)
    _dots(axes, q.values, coarse, "free_energy_measured", size=2 if q.size > 20 else 3.5)
    name = "free_energy_predicted"
    curve(axes, q.values, coarse[name].values, margin(coarse, name), color=INK, lw=0.9)
    hold_to(axes, coarse["free_energy_measured"].values)
    return axes


def _correlation(sheet: Sheet, cell: Cell, results: Results) -> Axes:
    coarse, title, names = (
        results.coarse,
        "autocorrelation",
        ("correlation", "correlation_predicted"),
    )
    lags = coarse["lag"].values
    first = coarse["lag"][np.isfinite(coarse[names[1]].values)][0]
    about = f"Autocorrelation, predicted from the fit's start, {results.lag_text(first)}."
    # Behind a high barrier the decay is too slight to show beside 1.
    if slight := bool(np.nanmin(coarse[names[0]].values) > 0.99):
        coarse, title = coarse.assign({name: 1 - coarse[name] for name in names}), f"1 − {title}"
    axes = sheet.panel(cell, f"lag ({results.step}s)", title, about)
    _dots(axes, lags, coarse, names[0])
    curve(axes, lags, coarse[names[1]].values, margin(coarse, names[1]), color=INK, lw=0.9)
    logarithmic(axes, "x")
    if slight:
        logarithmic(axes, "y")
    return axes


def _relaxation(sheet: Sheet, cell: Cell, results: Results) -> Axes:
    coarse, name = resolved_times(results.coarse), "relaxation_time_predicted"
    about = (
        "Relaxation time, measured from the slow mode's decay since the lag before, where it "
        "exceeds its standard error. It should level off at the prediction."
    )
    axes = sheet.panel(
        cell, f"lag ({results.step}s)", label("relaxation time", coarse[name]), about
    )
    lags = coarse["lag"].values
    _dots(axes, lags, coarse, "relaxation_time_by_lag")
    level = np.full(len(lags), coarse[name].item())
    curve(axes, lags, level, margin(coarse, name), color=INK, lw=0.9)
    logarithmic(axes, "x")
    times = coarse["relaxation_time_by_lag"].values
    top = np.nanmax([level[0], *times])
    if top > 10 * level[0]:  # the prediction would lie on the axis
        logarithmic(axes, "y")
        axes.set_ylim(np.nanmin([level[0], *times[times > 0]]) / 2, 2 * top)
    else:
        axes.set_ylim(0, min(max(axes.get_ylim()[1], 1.1 * top), 1.5 * top))
    return axes


def _passages(sheet: Sheet, cell: Cell, results: Results) -> Axes:
    coarse = results.coarse
    about = "Mean passage time {} (forward), and back.".format(*passage_texts(coarse))
    if results.recorded:
        about += (
            " Both are counts with the recording's own gaps and noise, so they may differ from "
            "the passage times among the key numbers."
        )
    else:
        about += " The prediction is a range, as fast modes shorten a passage by an unknown amount."
    name = label("passage time", coarse["passage_time_counted"])
    axes = sheet.panel(cell, "direction", name, about)
    x = np.arange(2.0)
    _dots(axes, x - 0.1, coarse, "passage_time_counted")
    least, most = coarse["passage_time_least"].values, coarse["passage_time_most"].values
    for k, ends in enumerate(zip(least, most, strict=True)):
        box = k + np.array([0.02, 0.18, 0.18, 0.02, 0.02])
        axes.plot(box, np.array(ends)[[0, 0, 1, 1, 0]], color=INK, lw=0.9)
    for end in ("passage_time_least", "passage_time_most"):
        bars(axes, x + 0.1, coarse[end].values, margin(coarse, end), INK)
    axes.set_xticks(x, ["forward", "back"])
    axes.set_xlim(-0.5, 1.5)
    if np.nanmax(most) > 10 * np.nanmin(most):
        logarithmic(axes, "y")
    else:
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    return axes


def _dots(axes: Axes, x: Array, coarse: xr.Dataset, name: str, size: float = 3.5) -> None:
    axes.plot(x, coarse[name].values, "o", color=BLUE, markersize=size)
    bars(axes, x, coarse[name].values, margin(coarse, name), BLUE)


PANELS = (  # how each is drawn, what it needs, and the checks that it shows
    (_energy, ("free_energy_measured", "free_energy_predicted"), ("free_energy",)),
    (_correlation, ("correlation", "correlation_predicted"), ("correlation",)),
    (
        _relaxation,
        ("relaxation_time_by_lag", "relaxation_time_predicted"),
        ("relaxation", "timescale"),
    ),
    (
        _passages,
        ("passage_time_counted", "passage_time_most"),
        ("passage", "passage_against_relaxation"),
    ),
)
