"""Draw every figure that a store has the data for."""

import warnings
from importlib import import_module
from io import BytesIO

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from swarm_flows.report.contents import FIGURES, FORMATS, Picture
from swarm_flows.report.fonts import families, small_font
from swarm_flows.report.results import Results
from swarm_flows.report.style import STYLE


def draw(results: Results) -> list[Picture]:
    pictures = []
    with matplotlib.rc_context(), warnings.catch_warnings(), small_font() as use_small_font:
        # A character that no font here has is drawn as a box; the captions still show it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE | {"font.family": families()})
        for name in FIGURES:
            sheet = import_module(f"swarm_flows.report.figures.{name}").plate(results)
            if sheet:
                sheet.finish()
                use_small_font(sheet.figure)
                files = dict(zip(FORMATS, (_png(sheet.figure), _pdf(sheet.figure)), strict=True))
                pictures.append(Picture(name, sheet.title, sheet.caption, sheet.inches, files))
    return pictures


def _png(figure: Figure) -> bytes:
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    # Journals want no alpha channel, and it is a third of the time.
    image = Image.frombytes("RGB", size, pixels, "raw", "RGBX")
    image.save(file := BytesIO(), "png", compress_level=1, dpi=(figure.dpi, figure.dpi))
    return file.getvalue()


def _pdf(figure: Figure) -> bytes:
    figure.savefig(file := BytesIO(), format="pdf", metadata={"CreationDate": None})
    return file.getvalue()
