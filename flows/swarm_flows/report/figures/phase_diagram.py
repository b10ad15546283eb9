"""The phase diagram: the number of wells over two swept parameters."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from swarm_core.arrays import Array
from swarm_core.coordinates.binning import edges_around
from swarm_flows.report.results import Results, known
from swarm_flows.report.sheet import Sheet
from swarm_flows.report.style import INK, SHADE, shades
from swarm_flows.report.sweeps import KEY, arranged, is_numeric


def plate(results: Results) -> Sheet | None:
    if not known(results.sweep, "well_position"):
        return None
    across, _, sweep = arranged(results.sweep)
    varied = [name for name in sweep.attrs["sweep"] if sweep.sizes[name] > 1]
    if len(varied) != 2 or not all(is_numeric(sweep[name]) for name in varied):
        return None
    (up,) = set(varied) - {across}
    counts = sweep["well_position"].count("well").squeeze().transpose(up, across).values
    sheet = Sheet("Phase diagram", 5.4, 3.2, lettered=False)
    axes = sheet.panel(sheet.whole.less(right=KEY), across, up)
    x, y = sweep[across].values, sweep[up].values
    colours = [SHADE, *shades(max(counts.max(), 2))[::-1]]
    axes.pcolormesh(
        _edges(x),
        _edges(y),
        counts,
        cmap=ListedColormap(colours),
        vmin=-0.5,
        vmax=len(colours) - 0.5,
    )
    axes.plot(
        *(by.ravel() for by in np.meshgrid(x, y)), "o", color=INK, mfc="white", markersize=2.5
    )
    key: dict[str, Artist] = {
        str(count or "none sure"): Patch(color=colours[count]) for count in np.unique(counts)
    }
    sheet.key_beside(sheet.whole.less(left=sheet.whole.width - KEY), "wells", key)
    sheet.say(
        f"The number of wells in the free energy of {sweep.attrs['variable']} that its errors "
        "support. Dots are the points of the sweep, and each colour reaches halfway to the next."
    )
    return sheet


def _edges(values: Array) -> Array:
    return edges_around(values.astype(float))
