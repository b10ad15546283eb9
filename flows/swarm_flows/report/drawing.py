"""Draw every figure that a store has the data for."""

import warnings
from importlib import import_module
from io import BytesIO
from typing import Any

import matplotlib
import xarray as xr

from swarm_flows.report.contents import FIGURES, FORMATS, Picture
from swarm_flows.report.fonts import families, small_font
from swarm_flows.report.results import Results
from swarm_flows.report.sheet import Sheet
from swarm_flows.report.style import STYLE

SAVING: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 1}},
    "pdf": {"metadata": {"CreationDate": None}},
}


def draw(tree: xr.DataTree) -> list[Picture]:
    results, pictures = Results.of(tree), []
    with matplotlib.rc_context(), warnings.catch_warnings(), small_font() as use_small_font:
        # A character that no font here has is drawn as a box; the captions still show it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE | {"font.family": families()})
        for name in FIGURES:
            sheet = import_module(f"swarm_flows.report.figures.{name}").plate(results)
            if sheet:
                sheet.align_labels()
                use_small_font(sheet.figure)
                files = {ending: _saved(sheet, ending) for ending in FORMATS}
                pictures.append(Picture(name, sheet.title, sheet.caption, sheet.inches, files))
    return pictures


def _saved(sheet: Sheet, ending: str) -> bytes:
    sheet.figure.savefig(file := BytesIO(), format=ending, **SAVING[ending])
    return file.getvalue()
