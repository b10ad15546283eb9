"""Drift and diffusion: the best estimate, and the plain one at each lag."""

import numpy as np
import xarray as xr
from matplotlib.artist import Artist

from swarm_flows.report.results import Results, introduced, known, margin
from swarm_flows.report.sheet import LEFT, ROW, WIDTH, Cell, Sheet
from swarm_flows.report.style import BANDS, GREY, curve, label, shades, zero_line
from swarm_flows.report.ticks import logarithmic

NAMES = {"drift": "drift V", "diffusion": "diffusion D"}
FORMULAS = {"drift": "⟨Δq⟩/τ", "diffusion": "⟨Δq²⟩/2τ"}
KEY = 0.8


def plate(results: Results) -> Sheet | None:
    coarse, omitted = without_vague_bins(results.coarse)
    best = [name for name in NAMES if known(coarse, name)]
    by_lag = known(coarse, "drift_by_lag") and (coarse.sizes["lag"] > 1 or not best)
    if not (best or by_lag):
        return None
    rows = bool(best) + by_lag
    sheet = Sheet("Drift and diffusion", WIDTH, ROW * rows)
    cells = sheet.whole.less(right=KEY * by_lag).split(2 * rows, 2)
    q = coarse["q"]
    x = label(coarse.attrs["variable"], q)
    sheet.say(f"The coarse variable q is {introduced(coarse)}.")

    for name, cell in zip(NAMES if best else (), cells, strict=False):
        if name in best:
            about = f"The {name}, {results.fit_text()}."
            axes = sheet.panel(cell, x, label(NAMES[name], coarse[name]), about)
            curve(axes, q.values, coarse[name].values, margin(coarse, name))
            zero_line(axes)
        else:
            middle = cell.x + (cell.width + LEFT) / 2, cell.y + cell.height / 2
            sheet.write(*middle, f"no {name}: see the verdict", ha="center", color=GREY)
    if lacking := [name for name in NAMES if name not in best]:
        sheet.say(f"There is no best estimate of {' or '.join(lacking)}; the verdict says why.")
    if best:
        sheet.say(_corrections(results) + omitted)

    if by_lag:
        key: dict[str, Artist] = {}
        lags = coarse["lag"].values
        for name, cell in zip(NAMES, cells, strict=True):
            profiles = coarse[f"{name}_by_lag"]
            about = f"The plain estimate {FORMULAS[name]} at each lag τ."
            axes = sheet.panel(cell, x, label(FORMULAS[name], profiles), about)
            for lag, values, colour in zip(lags, profiles.values, shades(len(lags)), strict=True):
                if np.isfinite(values).any():
                    key[f"{lag:,}"] = curve(axes, q.values, values, color=colour, linewidth=0.9)
            zero_line(axes) if name == "drift" else logarithmic(axes, "y")
        sheet.key_beside(
            Cell(WIDTH - KEY, ROW * (rows - 1), KEY, ROW), f"lag ({results.step}s)", key
        )
    if best:
        sheet.say(BANDS)
    return sheet


def without_vague_bins(coarse: xr.Dataset) -> tuple[xr.Dataset, str]:
    """Their bands would set the scale and flatten all the rest. Also gives a caption's remark."""
    if not known(coarse, "diffusion"):
        return coarse, ""
    vague = coarse["interval_factor"] * coarse["diffusion_stderr"] > coarse["diffusion"]
    if not vague.any() or vague.sum() == coarse["diffusion"].count():
        return coarse, ""
    remark = " Bins where the interval for D reaches zero are left out; the store has them."
    return coarse.assign({name: coarse[name].where(~vague) for name in NAMES}), remark


def _corrections(results: Results) -> str:
    """How the best estimates differ from the plain ones."""
    if results.coarse.sizes["lag"] == 1:
        return "With one lag, any noise or fast vibration is left in."
    if not results.earlier:
        return "The fit allows for noise, fast vibration and relaxation during a lag."
    slowing = "The slowing of the increments by relaxation is divided out."
    cancelling = " Taking the growth between two lags cancels noise and fast vibration."
    return slowing + cancelling * bool(results.coarse["drift_lags"].values[0])
