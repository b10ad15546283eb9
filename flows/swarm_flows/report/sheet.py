"""A figure laid out in inches, so that no layout pass is needed, with its caption."""

import math
import re
import string
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from swarm_flows.report.results import spread
from swarm_flows.report.style import fitted
from swarm_flows.report.ticks import linear, settle

WIDTH, ROW = 7.0, 2.15  # a page of two columns, and a panel's usual height
LEFT, TOP, RIGHT, BOTTOM = 0.76, 0.2, 0.16, 0.4  # a panel's margins
DIGIT, LINE, KEY_ROW = 0.058, 0.13, 0.15  # the room that text takes
MOST_KEYS = 12


class Cell(NamedTuple):
    """From the top left corner of the sheet."""

    x: float
    y: float
    width: float
    height: float

    def split(self, count: int, columns: int) -> Iterator["Cell"]:
        width, height = self.width / columns, self.height / math.ceil(count / columns)
        for row, column in (divmod(index, columns) for index in range(count)):
            yield Cell(self.x + column * width, self.y + row * height, width, height)

    def less(self, left: float = 0, top: float = 0, right: float = 0, bottom: float = 0) -> "Cell":
        width, height = self.width - left - right, self.height - top - bottom
        return Cell(self.x + left, self.y + top, width, height)


class Sheet:
    def __init__(self, title: str, width: float, height: float, lettered: bool = True) -> None:
        self.title, self.inches, self.lettered = title, (width, height), lettered
        self.figure = Figure(self.inches)
        self.whole = Cell(0, 0, width, height)
        self._sentences: list[str] = []
        self._columns: dict[float, list[Axes]] = {}
        self._letters = iter(string.ascii_lowercase)

    @property
    def caption(self) -> str:
        return " ".join(self._sentences)

    def say(self, sentence: str) -> None:
        self._sentences.append(sentence)

    def letter(self, cell: Cell, about: str = "") -> None:
        """Name a part of the figure, there and in the caption."""
        name = ""
        if self.lettered:
            name = f"({next(self._letters)})"
            self.write(cell.x + 0.03, cell.y + 0.03, name, va="top", size=9)
        if about:
            self.say(f"{name} {about}".strip())

    def write(self, x: float, y: float, text: str, **style: Any) -> None:
        self.figure.text(*self._fraction(x, y), text, **style)

    def frame(self, cell: Cell) -> Axes:
        width, height = self.inches
        corner = self._fraction(cell.x, cell.y + cell.height)
        return self.figure.add_axes((*corner, cell.width / width, cell.height / height))

    def panel(self, cell: Cell, x: str, y: str, about: str = "", *, key_rows: int = 0) -> Axes:
        """Lettered axes with these labels. With no `x` the axis is that of the panel below."""
        self.letter(cell, about)
        inner = cell.less(LEFT, max(TOP, 0.06 + key_rows * KEY_ROW), RIGHT, BOTTOM if x else 0.06)
        axes = self.frame(inner)
        axes.set_xlabel(fitted(x, inner.width + RIGHT))
        room = inner.height + 0.25
        parts = [y] if fitted(y, room) == y else re.split(r" (?=\()", y, maxsplit=1)
        axes.set_ylabel("\n".join(fitted(part, room, lines=3 - len(parts)) for part in parts))
        self._columns.setdefault(round(inner.x, 3), []).append(axes)
        axes.xaxis.set_label_coords(0.5, -0.21 / inner.height)
        linear(axes.xaxis, min(max(int(inner.width * 2.3), 3), 8))
        linear(axes.yaxis, min(max(int(inner.height * 3.6), 3), 7))
        if not x:
            axes.tick_params(labelbottom=False)
        return axes

    def finish(self) -> None:
        """Fix the ticks, and put each column's y labels in a line just clear of them."""
        ticks = {axes: settle(axes.yaxis) for axes in self.figure.axes}
        for axes in ticks:
            settle(axes.xaxis)
        for column in self._columns.values():
            longest = max((len(tick) for axes in column for tick in ticks[axes]), default=0)
            inches = 0.1 + DIGIT * longest
            for axes in column:
                clear = min(inches, LEFT - 0.02 - LINE * len(axes.get_ylabel().splitlines()))
                axes.yaxis.set_label_coords(-clear / self._width(axes), 0.5)

    def key_above(self, axes: Axes, entries: Mapping[str, Artist], columns: int = 4) -> None:
        inches = self._width(axes) / min(columns, len(entries))
        _legend(axes, entries, inches, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns)

    def key_on_top(self, entries: Mapping[str, Artist]) -> None:
        """For all the panels, in a row that they leave free."""
        inches = self.inches[0] / len(entries)
        _legend(self.figure, entries, inches, loc="upper center", ncols=len(entries))

    def key_beside(
        self,
        cell: Cell,
        title: str,
        entries: Mapping[str, Artist],
        marks: Mapping[str, Artist] | None = None,
    ) -> None:
        """Of a long series of entries, only some are named. All `marks` follow them."""
        names = list(entries)
        some = {names[k]: entries[names[k]] for k in spread(len(names), MOST_KEYS)}
        _legend(
            self.figure,
            {**some, **(marks or {})},
            cell.width - 0.2,
            loc="upper left",
            bbox_to_anchor=self._fraction(cell.x, cell.y + 0.1),
            title=fitted(title, cell.width, lines=2),
            alignment="left",
        )

    def _width(self, axes: Axes) -> float:
        return axes.get_position().width * self.inches[0]

    def _fraction(self, x: float, y: float) -> tuple[float, float]:
        return x / self.inches[0], 1 - y / self.inches[1]


def _legend(on: Axes | Figure, entries: Mapping[str, Artist], inches: float, **place: Any) -> None:
    # The names go in afterwards, as matplotlib may drop one that starts with an underscore.
    legend = on.legend(list(entries.values()), [""] * len(entries), **place)
    for text, name in zip(legend.get_texts(), entries, strict=True):
        text.set_text(fitted(name, inches))
