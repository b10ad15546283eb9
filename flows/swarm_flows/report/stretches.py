"""The slow and the fast stretches of the main trajectory."""

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from swarm_core.arrays import Array
from swarm_flows.report.style import GREY, SHADE, units_text


def regime_names(reference: xr.Dataset) -> tuple[str, str]:
    return ("stick", "slip") if reference.attrs.get("stick_slip") else ("slow", "fast")


def shade_fast(axes: Axes, reference: xr.Dataset, along: Array | None = None) -> dict[str, Artist]:
    """Over the whole height, or only along one curve. Returns the entries of a key."""
    if "fast" not in reference:
        return {}
    steps, fast = reference["step"].values, reference["fast"].values
    if along is None:
        changes = np.flatnonzero(np.diff(fast, prepend=False, append=False))
        ends = steps[changes.clip(max=len(steps) - 1)].reshape(-1, 2)
        spans = [(start, end - start) for start, end in ends]
        axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), color=SHADE, zorder=0)
    else:
        half = np.ptp(axes.get_ylim()) / 20
        axes.fill_between(steps, along - half, along + half, fast.tolist(), color=SHADE, zorder=0)
    return {
        name: Patch(facecolor=colour, edgecolor=GREY, linewidth=0.4)
        for name, colour in zip(regime_names(reference), ("white", SHADE), strict=True)
    }


def stretches_text(reference: xr.Dataset) -> str:
    slow, fast = regime_names(reference)
    threshold = reference["speed_threshold"]
    source = (
        "the barrier in its free energy" if reference.attrs["stick_slip"] else "its median here"
    )
    case = f" of {reference.attrs['main_case']}" if reference.sizes["case"] > 1 else ""
    return (
        f"The {fast} stretches{case} are shaded and the {slow} stretches are white, as the speed "
        f"over {reference.attrs['speed_window']:,} steps is above or below {threshold.item():.2g} "
        f"{units_text(threshold.attrs['units'])}, {source}."
    )
