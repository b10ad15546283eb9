"""Read delimited text in blocks: pandas parses, and a block that it refuses is gone through."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swarm_core.errors import InputError
from swarm_flows.readers import dialect
from swarm_flows.readers.decoding import open_text
from swarm_flows.readers.dialect import COMMENT, MISSING, WHITESPACE, filled, split
from swarm_flows.readers.table import Column, Floats, ShapeCheck, counted, quoted, sorted_codes

BLOCK = 2_000_000  # characters
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average)\W*", re.I)


class TextTable:
    def __init__(self, path: Path, check: ShapeCheck) -> None:
        self.path, self._check = path, check
        self.dialect = dialect.sniff(path)
        self.columns = self.dialect.columns
        self.notes = list(self.dialect.notes)
        self._ignored: NDArray[np.intp] = np.empty(0, np.intp)  # lines, from the first of the data

    def read(
        self, numbers: Sequence[Column], labels: Sequence[Column] = ()
    ) -> dict[Column, NDArray[Any]]:
        parts: dict[Column, list[NDArray[Any]]] = {column: [] for column in (*numbers, *labels)}
        codes: dict[Column, dict[str, int]] = {column: {} for column in labels}
        blanks, comments, filled_rows = [], [], 0
        for line, data, commented in self._blocks():
            offset = line - self.dialect.first_line
            blanks.append(offset + self._blank_lines(data, line))
            comments += [offset + row for row in commented]
            frame = self._parse(data, line, numbers, labels)
            # After each block, so that a file far past a limit is not read to its end.
            filled_rows += len(frame) - len(blanks[-1])
            self._check((filled_rows, len(numbers)))
            for column in numbers:
                parts[column].append(frame[column.index].to_numpy(float))
            for column in labels:
                parts[column].append(_encode(frame[column.index], codes[column]))
        self._ignored = self._formatting(np.concatenate(blanks), comments)
        result = {}
        for column in list(parts):
            values = np.concatenate(parts.pop(column))
            values = np.delete(values, self._ignored) if len(self._ignored) else values
            result[column] = sorted_codes(values, codes[column]) if column in codes else values
        return result

    def rows(self) -> list[Floats]:
        # As one long column, since pandas is slow across a million columns and rows may be ragged.
        first = self.columns[0]
        skip = int(not first.numeric or first.role in ("track", "index"))
        tracks = []
        for line, block, _ in self._blocks():
            cells = (split(text, self.dialect.separator) for text in block.decode().split("\n"))
            rows = {n: row[skip : filled(row)] for n, row in enumerate(cells, line) if filled(row)}
            ends = np.cumsum([len(row) for row in rows.values()], dtype=int)
            try:
                data = "\n".join(chain(*rows.values(), [""])).encode()
                values = self._pandas(data, "\x1f", 1, {0: float})[0].to_numpy(copy=True)
                tracks += np.split(values, ends)[:-1]
            except ValueError:
                tracks += [np.array([self._number(c, n) for c in row]) for n, row in rows.items()]
        return tracks

    def where(self, row: int) -> str:
        rows_above = self._ignored - np.arange(len(self._ignored))
        return f"line {self.dialect.first_line + row + np.searchsorted(rows_above, row, 'right')}"

    def _blocks(self) -> Iterator[tuple[int, bytes, list[int]]]:
        """Runs of whole lines with comments blanked: first line's number, text, comments' rows."""
        line = self.dialect.first_line
        with open_text(self.path) as file:
            for _ in range(line - 1):
                file.readline(dialect.LONGEST_LINE)
            following = file.read(BLOCK)
            while following:
                rest = file.readline(dialect.LONGEST_LINE)
                if len(rest) == dialect.LONGEST_LINE:
                    raise InputError(f"a line is over {len(rest):,} characters long; use .npy")
                block, following = following + rest, file.read(BLOCK)
                if "\0" in block:  # pandas would end the cell there
                    line += block.count("\n", 0, block.index("\0"))
                    raise InputError(f"line {line} holds zero bytes; the file is damaged")
                commented = []
                if any(mark in block for mark in "#%`"):
                    commented = [i for i, t in enumerate(block.split("\n")) if COMMENT.match(t)]
                    block = COMMENT.sub("", block) if commented else block
                if not following:
                    block = self._trim_end(block, line)
                data = block.encode()
                yield line, data, commented
                line += _count_lines(data)

    def _trim_end(self, block: str, line: int) -> str:
        end = block.find("\n", len(block.rstrip(" \t\n" + self.dialect.separator)))
        block = block if end < 0 else block[:end]
        last = block[block.rfind("\n") + 1 :][:1000]
        if any(map(_SUMMARY.fullmatch, split(last, self.dialect.separator))):
            line += block.count("\n")
            raise InputError(f"line {line}: {quoted(last)} is a summary, not data; delete it")
        return block + "\n"

    def _blank_lines(self, data: bytes, line: int) -> NDArray[np.intp]:
        """Find the blank lines, and refuse ragged ones, whose cells pandas would shift or pad."""
        separator = self.dialect.separator
        characters = np.frombuffer(data, np.uint8)
        newlines = characters == ord("\n")
        lines, expected = np.count_nonzero(newlines), self.dialect.cells_per_line
        if len(data) > lines * dialect.WIDEST_TABLE:
            raise InputError("the lines are too long for columns; give --layout rows, or use .npy")
        if separator == WHITESPACE:  # mark each cell's end, and the line's end as well
            solid = characters > ord(" ")
            marks = newlines | np.append(solid[:-1] & ~solid[1:], False)
            expected += 1
        else:
            marks = newlines | (characters == ord(separator))
        if np.count_nonzero(marks) == lines * expected:
            if expected == 1:
                regular = not (newlines[1:] & newlines[:-1]).any() and not newlines[0]
            else:
                regular = newlines[np.flatnonzero(marks)[expected - 1 :: expected]].all()
            if regular:
                return np.empty(0, np.intp)
        ends = np.flatnonzero(newlines)
        lengths = np.diff(ends, prepend=-1) - 1
        cells = np.diff(np.flatnonzero(newlines[marks]), prepend=-1)
        blank = lengths == 0
        for row in np.flatnonzero((cells != expected) & ~blank):
            text = data[ends[row] - lengths[row] : ends[row]].decode()
            blank[row] = not filled(self._cells(text, line + int(row)))
        return np.flatnonzero(blank)

    def _cells(self, text: str, line: int) -> list[str]:
        cells, width = split(text, self.dialect.separator), len(self.columns)
        if not filled(cells):
            return [""] * width
        if not filled(cells) <= width <= len(cells):
            raise InputError(
                f"line {line}: {quoted(text)} has {counted(len(cells), 'cell')}, not {width}; "
                "mend or delete it (NaN marks a missing value), or give --layout rows if each row "
                "is a track"
            )
        return cells

    def _formatting(self, blanks: NDArray[np.intp], comments: list[int]) -> NDArray[np.intp]:
        """Those blank lines that stand for no sample."""
        ignored = blanks
        if self.dialect.cells_per_line == 1:
            # A spreadsheet writes an empty cell as a blank line, unless every other line is one.
            gaps = np.setdiff1d(blanks, comments)
            if len(gaps) and (len(gaps) < 3 or (gaps != np.arange(1, 2 * len(gaps), 2)).any()):
                ignored = np.intersect1d(blanks, comments).astype(np.intp)
                self.notes.append(
                    f"{counted(len(gaps), 'blank line')} read as missing values, from line "
                    f"{self.dialect.first_line + gaps[0]}; delete any that are only spacing"
                )
        if len(ignored):
            self.notes.append(
                f"ignored {counted(len(ignored), 'blank or comment line')} among the data, "
                f"from line {self.dialect.first_line + ignored[0]}"
            )
        return ignored

    def _parse(
        self, data: bytes, line: int, numbers: Sequence[Column], labels: Sequence[Column]
    ) -> Any:
        """One row for each line, blank or not, by column index."""
        separator, width = self.dialect.separator, len(self.columns)
        types: dict[int, Any] = {c.index: float if c.numeric else object for c in numbers}
        types |= {column.index: object for column in labels}
        try:
            frame = self._pandas(data, separator, width, types)
            if len(frame) != _count_lines(data):
                raise ValueError("a quote runs past the end of its line")
        except ValueError:
            rows = [self._cells(t, n) for n, t in enumerate(data.decode().split("\n")[:-1], line)]
            cells: dict[int, Any] = {i: [row[i] for row in rows] for i in types}
            for i in (column.index for column in numbers if column.numeric):
                cells[i] = [self._number(cell, n) for n, cell in enumerate(cells[i], line)]
            frame = pd.DataFrame(cells).astype(types)
        for column in numbers:
            if not column.numeric:
                frame[column.index] = _seconds(frame[column.index], line)
        return frame

    def _pandas(self, data: bytes, separator: str, width: int, types: dict[int, Any]) -> Any:
        # A first line of full width keeps pandas from taking the width from the data.
        header = separator.join(map(str, range(width))).encode() + b"\n"
        frame = pd.read_csv(
            io.BytesIO(header + data),
            sep=r"\s+" if separator == WHITESPACE else separator,
            decimal=self.dialect.decimal,
            usecols=list(types),
            dtype={str(index): kind for index, kind in types.items()},
            index_col=False,
            na_values=MISSING,
            keep_default_na=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
        return frame.rename(columns=int)

    def _number(self, cell: str, line: int) -> float:
        if cell in MISSING:
            return np.nan
        decimal = self.dialect.decimal
        try:
            if "_" in cell or (decimal == "," and "." in cell):
                raise ValueError(cell)
            return float(cell.replace(decimal, ".").replace("−", "-"))
        except ValueError:
            raise InputError(
                f"line {line}: {quoted(cell)} is not a plain number; "
                f"write it like -1234{decimal}5, or NaN if it is missing"
            ) from None


def _count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # outruns bytes.count


def _encode(labels: Any, codes: dict[str, int]) -> NDArray[np.int32]:
    indices, written = pd.factorize(labels)
    names = (name.strip().removesuffix(".0") for name in written)
    known = [-1 if name in MISSING else codes.setdefault(name, len(codes)) for name in names]
    result: NDArray[np.int32] = np.array([*known, -1], np.int32)[indices]
    return result


def _seconds(stamps: Any, line: int) -> Any:
    """Clock times or ISO 8601 dates, as seconds."""
    stamps = stamps.fillna("").astype(str).str.strip()
    if stamps.head(100).str.fullmatch(r"\d+:\d\d:\d\d(\.\d+)?").any():
        elapsed = pd.to_timedelta(stamps.where(stamps.str.count(":") == 2), errors="coerce")
    else:
        dates = pd.to_datetime(stamps, format="ISO8601", utc=True, errors="coerce")
        elapsed = dates - pd.Timestamp(0, tz="UTC")
    for row in np.flatnonzero(elapsed.isna() & ~stamps.isin(MISSING))[:1]:
        raise InputError(
            f"line {line + row}: {quoted(stamps.iloc[row])} is not a time; write a number, "
            "12:30:05.25 or 2024-01-31 12:30:05.25, or give --time none"
        )
    return elapsed.dt.total_seconds()
