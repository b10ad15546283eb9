"""How every figure looks: colours, lines and labels."""

import textwrap
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from swarm_core.arrays import Array

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
DISTINCT = (BLUE, VERMILION, GREEN, ORANGE, "#CC79A7", "#56B4E9", "#000000", "#999999")
INK, GREY, SHADE = "#1a1a1a", "#8c8c8c", "#e4e4e4"
ORDERED = "viridis"
BANDS = "Bands and bars are 95% Student-t intervals."
CHARACTERS_PER_INCH = 15

STYLE: dict[Any, Any] = {
    "font.size": 8,
    "text.parse_math": False,
    "text.hinting": "none",
    "pdf.fonttype": 42,
    "figure.dpi": 300,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "axes.xmargin": 0.03,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "lines.markeredgewidth": 0.8,
    "patch.linewidth": 0,
    "legend.fontsize": 7,
    "legend.title_fontsize": 7,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.3,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.8,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in {"labelsize": 7, "major.size": 2.5, "major.width": 0.6}.items()
    },
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
}


def shades(count: int) -> list[Any]:
    """Colours for things that come in an order."""
    return list(colormaps[ORDERED](np.linspace(0, 0.8, count))) if count > 1 else [BLUE]


def units_text(units: str) -> str:
    return units.replace("^2", "²").replace("/(model time)", "/model time")


def label(name: str, variable: xr.DataArray) -> str:
    return (
        name
        if variable.attrs["units"] == "1"
        else f"{name} ({units_text(variable.attrs['units'])})"
    )


def fitted(text: str, inches: float, lines: int = 1) -> str:
    """Wrapped, and cut short if need be."""
    width = int(inches * CHARACTERS_PER_INCH)
    wrapped = textwrap.wrap(text, width)
    if len(wrapped) > lines:
        wrapped[lines - 1 :] = [" ".join(wrapped[lines - 1 :])[: width - 1] + "…"]
    return "\n".join(wrapped)


def curve(
    axes: Axes, x: Array, y: Array, margin: Array | None = None, *, color: Any = BLUE, **style: Any
) -> Line2D:
    """A line with its band. A value between two gaps gets a dot, or it would not show."""
    present = np.pad(np.isfinite(y), 1)
    alone = present[1:-1] & ~present[:-2] & ~present[2:]
    if margin is not None:
        alpha = 0.1 if style.get("ls") else 0.22  # a broken line is a side show
        axes.fill_between(x, y - margin, y + margin, color=color, alpha=alpha, linewidth=0)
    if alone.any() and "marker" not in style:
        style |= {"marker": "o", "markersize": 2, "markevery": alone.tolist()}
        if margin is not None:
            bars(axes, x[alone], y[alone], margin[alone], color)
    return axes.plot(x, y, color=color, **style)[0]


def bars(axes: Axes, x: Array, y: Array, margin: Array, color: Any) -> None:
    ends = np.stack([y - margin, y + margin, np.full(len(y), np.nan)], axis=1)
    axes.plot(np.repeat(x, 3), ends.ravel(), color=color, linewidth=0.7)


def hold_to(axes: Axes, energies: Array) -> None:
    """One wide band must not squash the free energies."""
    top = np.nanmax(energies)
    slack, (low, high) = max(1, top / 10), axes.get_ylim()
    axes.set_ylim(max(low, -slack), min(high, top + slack))


def zero_line(axes: Axes) -> None:
    axes.axhline(0, color=GREY, linewidth=0.5, zorder=0)
