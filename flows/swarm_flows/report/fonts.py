"""The figures' fonts."""

import string
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset  # type: ignore[import-untyped]
from matplotlib import get_data_path
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text

USUAL = frozenset(string.printable + "βλστΔΦ−×□○≤≥…⟨⟩⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
OTHER_SCRIPTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Droid Sans Fallback", "Microsoft YaHei")


def families() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in OTHER_SCRIPTS if name in installed)]


@contextmanager
def small_font() -> Iterator[Callable[[Figure], None]]:
    """Gives a function that sets a figure's text in a copy of the font with the usual characters.

    Embedding the whole font in a PDF parses all of its tables, which takes longer than drawing.
    """
    with TemporaryDirectory() as folder:
        yield partial(_use, cache(partial(_cut_down, Path(folder) / "small.ttf")))


def _cut_down(path: Path) -> Path:
    options = subset.Options(legacy_kern=True, hinting=False)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text="".join(USUAL))
    with subset.load_font(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", options) as font:
        subsetter.subset(font)
        font.save(path)
    return path


def _use(font: Callable[[], Path], figure: Figure) -> None:
    for text in figure.findobj(Text):
        if USUAL.issuperset(text.get_text()):
            text.get_fontproperties().set_file(font())
