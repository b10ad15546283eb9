"""Work out from a text file's first lines how its table is written."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import mode

from swarm_core.errors import InputError
from swarm_flows.readers.decoding import NOT_TEXT, open_text
from swarm_flows.readers.table import Column, NoValuesError, counted, quoted

WHITESPACE = " "
MISSING = frozenset(
    ["", "NaN", "nan", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL", "None"]
)
COMMENT = re.compile(r"^[ \t]*(?:#(?!N/A|[A-Z/0]+[!?])|%|```).*", re.M)  # not #N/A or #DIV/0!
LONGEST_LINE = 50_000_000
WIDEST_TABLE = 1_000_000  # characters of a line that is split into named columns

# Generous on purpose: "1.234,5" and "(12)" must count as data, to be refused by line and value.
_NUMBER_LIKE = re.compile(r"[-+−(]?(?:[.,]?\d[\d.,'\s]*(?:e[-+−]?\d+)?[-)%]?|inf|infinity)", re.I)
_COMMA_NUMBER = re.compile(r"[-+−]?\d+,\d+(?:[eE][-+−]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_FAULTY = re.compile(r"(^|\s)\W?\d+[.,．]\d+$|^#[A-Z/0]+[!?]$")  # "about 1.5", "#DIV/0!"
_UNITS = re.compile(r"|-|[(\[].*[)\]]|([kcmµμun]?m|[mµμu]?s|sec|min|h|px|deg|rad|units?)(/\w+)?")


@dataclass(frozen=True)
class Dialect:
    separator: str
    decimal: str
    first_line: int  # of the data, from 1
    columns: list[Column]
    cells_per_line: int  # as usually written, trailing empty cells included
    notes: list[str]


def split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        if separator == WHITESPACE:
            return line.split()
        cells = line.split(separator)
    else:
        line = line.replace("\t", " ").strip() if separator == WHITESPACE else line
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            raise InputError(f"a quote is not closed in {quoted(line)}; close it") from None
    return list(map(str.strip, cells))


def filled(cells: list[str]) -> int:
    """How many cells there are without the empty ones at the end."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def is_text(cell: str) -> bool:
    return cell not in MISSING and not _NUMBER_LIKE.fullmatch(cell)


def _is_number(cell: str) -> bool:
    return bool(cell) and not is_text(cell)


def _is_value(cell: str) -> bool:
    """A number, or a faulty one that must not pass for a name."""
    return _is_number(cell) or bool(_FAULTY.search(cell[-100:]))


def sniff(path: Path) -> Dialect:
    head, comments = _head(path)
    with_numbers = [line for line in head.values() if re.search(r"(?i)\d|nan|inf", line)]
    if not with_numbers:
        raise NoValuesError("holds no rows of numbers")
    typical = with_numbers[len(with_numbers) // 2 :]  # titles and headers come before these
    separator = _separator([line[:2000] for line in typical])
    if separator == "," and _is_one_column_with_commas(head):
        separator = ";"
    rows = {number: split(line, separator) for number, line in head.items()}
    body = _Body([split(line, separator) for line in typical])
    first_line = body.first_line(rows)

    above = {n: line for n, line in head.items() if n < first_line and filled(rows[n])}
    header_line, headings, units = _header(above, separator, body)
    if last := max((n for n in comments if n < first_line), default=0):
        names = _names(comments[last].lstrip("#% \t"), separator)  # as numpy.savetxt writes them
        better = header_line is None or _has_role(names) > _has_role(headings)
        if better and len(names) == body.width and all(map(is_text, names)):
            header_line, headings = last, names
    # Below a header, or right above the data, a faulty row is data and never a title.
    for number in sorted(above, reverse=True):
        if number == header_line or not any(map(_is_value, rows[number])):
            break
        if header_line in above or (len(rows[number]) == body.cells and number + 1 == first_line):
            first_line = number

    data = {number: cells for number, cells in rows.items() if number >= first_line}
    if separator == "," and header_line is None:
        _refuse_split_decimals(data)
    text = _text_columns(list(data.values()))
    width = max(body.width, filled(headings))
    headings, units = headings + [""] * width, units + [""] * width
    if header_line is not None and not headings[0]:
        headings[0] = "index"  # pandas and R leave it unnamed
    columns = [
        Column.headed(i, headings[i], units=units[i].strip("()[]-"), numeric=i not in text)
        for i in range(width)
    ]
    decimal = _decimal(data, separator)
    notes = ["decimal commas"] if decimal == "," else []
    if skipped := [n for n in above if n < first_line and n != header_line]:
        notes.append(
            f"skipped {counted(len(skipped), 'line')} above the data, "
            f"from line {skipped[0]} ({quoted(head[skipped[0]])})"
        )
    if header_line is None and _are_default_headings(rows[first_line], body):
        notes.append(f"line {first_line} ({head[first_line]!r}) is data; delete it if it is names")
    return Dialect(separator, decimal, first_line, columns, max(body.cells, width), notes)


def _head(path: Path) -> tuple[dict[int, str], dict[int, str]]:
    """The first lines that hold anything, and the comments among them, by line number."""
    lines: dict[int, str] = {}
    comments: dict[int, str] = {}
    size = 0
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), 1):
            line = line[:WIDEST_TABLE].rstrip("\n")
            if "\0" in line:
                raise InputError(NOT_TEXT)
            if COMMENT.match(line):
                if len(lines) < 10:
                    comments[number] = line
            elif line.strip(" \t,;"):
                lines[number] = line
                size += len(line)
            if len(lines) >= 1000 or (size > 200_000 and len(lines) >= 6):
                break
    return lines, comments


def _separator(lines: list[str]) -> str:
    def most(votes: list[bool]) -> bool:
        return 2 * sum(votes) >= len(votes)

    def parts(cells: list[str], numbers: int) -> bool:
        clean = not any(cell.endswith(",") for cell in cells[:-1])
        return len(cells) > 1 and clean and sum(not is_text(cell) for cell in cells) >= numbers

    for separator in ";|\t":
        if most([parts(split(line, separator), 1) for line in lines]):
            return separator
    words = [split(line, WHITESPACE) for line in lines]
    if 10 * sum(len(split(line, ",")) > 1 for line in lines) < len(lines):
        return WHITESPACE if most([len(cells) > 1 for cells in words]) else ";"
    with_commas = (word for cells in words for word in cells if "," in word)
    if most([parts(cells, 2) for cells in words]) and all(
        map(_COMMA_NUMBER.fullmatch, with_commas)
    ):
        return WHITESPACE
    return ","


def _is_one_column_with_commas(head: dict[int, str]) -> bool:
    """Tell decimal commas from two columns of integers, or refuse to guess."""
    pairs = {n: line.strip() for n, line in head.items() if _COMMA_NUMBER.fullmatch(line.strip())}
    if not pairs:
        return False
    first = min(pairs)
    others = [line for n, line in head.items() if n > first and n not in pairs and "," in line]
    if 10 * len(others) > len(pairs):
        return False
    header_line = max((n for n in head if n < first and is_text(head[n].strip())), default=0)
    header = head.get(header_line, "")
    two_names = len(split(header, ",")) > 1
    if any(re.search(r",0\d|^[-−]0,|[eE]", pair) for pair in pairs.values()):  # no integer's look
        return not two_names or ", " in header  # "Speed, cm/s" is one name
    if two_names or others:
        return False
    if len(pairs) >= 200 and any(re.search(r",\d\d", pair) for pair in pairs.values()):
        return False  # a tenth of so many fractions would start with 0
    if header and header_line + 1 in head:
        return True
    raise InputError(
        f"line {first}: {pairs[first]!r} is one number with a decimal comma or two integers; "
        "add a header line such as 'x' for one column or 'a,b' for two"
    )


def _text_columns(rows: list[list[str]]) -> set[int]:
    votes: Counter[int] = Counter()
    for cells in rows:
        votes.update({i: 1 if is_text(cell) else -1 for i, cell in enumerate(cells) if cell})
    return {index for index, vote in votes.items() if vote > 0}


class _Body:
    """What the typical rows look like."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.cells = mode(len(cells) for cells in rows)
        self.rows = [cells for cells in rows if len(cells) == self.cells]
        self.width = max(map(filled, self.rows))
        self.text = _text_columns(self.rows)

    def is_numeric(self, index: int) -> bool:
        return index not in self.text

    def numbers(self, cells: list[str]) -> int:
        return sum(self.is_numeric(i) and _is_value(cell) for i, cell in enumerate(cells))

    def is_header(self, cells: list[str]) -> bool:
        if len(cells) > 2 and _are_default_headings(cells, self):
            return True
        if cells in (["", "0"], ["", "0", "1"]):
            return self.rows[0][0] != ""
        names_first = _has_role(cells[:1]) and all(cells[0] != r[0] for r in self.rows)
        return names_first or not self.numbers(cells)

    def first_line(self, rows: dict[int, list[str]]) -> int:
        """The first line that is surely data. "fps,30" is not."""
        for number, cells in rows.items():
            if not filled(cells) or self.is_header(cells):
                continue
            if self.is_numeric(0):
                if not is_text(cells[0]):
                    return number
            elif not any(is_text(cell) and self.is_numeric(i) for i, cell in enumerate(cells)) and (
                filled(cells) >= self.width or self.numbers(cells) > 2
            ):
                return number
        line = list(rows.values())[-1]
        refusal = NoValuesError if len(rows) == 1 else InputError  # a header such as "x1,y1"
        raise refusal(f"holds no rows of plain numbers, only such as {quoted(' '.join(line))}")


def _are_default_headings(cells: list[str], body: _Body) -> bool:
    """Whether these are the 0, 1, 2, ... that pandas writes above unnamed columns of floats."""
    cells = cells if cells[0] else cells[1:]
    counting = bool(cells) and all(cell == str(i) for i, cell in enumerate(cells))
    return counting and any("." in cell or "," in cell for cell in body.rows[-1])


def _has_role(names: list[str]) -> bool:
    return any(Column.headed(0, name).role for name in names[:100])


def _names(line: str, separator: str) -> list[str]:
    if separator == WHITESPACE and '"' not in line:
        return re.findall(r"\S+(?:\s+[(\[][^()\[\]]*[)\]])?", line)  # "x (cm)" is one name
    return split(line, separator)


def _header(
    above: dict[int, str], separator: str, body: _Body
) -> tuple[int | None, list[str], list[str]]:
    """The line that names the columns, its names, and the units in a row below it."""
    rows = {n: _names(line, separator) for n, line in above.items()}
    rows = {n: cells for n, cells in rows.items() if body.is_header(cells)}
    for number, cells in rows.items():
        if len(cells) == body.width - 1 and above[number].startswith('"'):
            cells.insert(0, "")  # R's write.table gives the row names no heading

    def are_units(cells: list[str]) -> bool:
        return all(_UNITS.fullmatch(cell) for i, cell in enumerate(cells) if body.is_numeric(i))

    def fits(cells: list[str]) -> bool:
        if separator == WHITESPACE or body.cells == 1:
            return len(cells) == body.width
        return len(cells) >= body.width and filled(cells) >= min(body.width, 2)

    def merit(number: int) -> tuple[bool, bool, bool, int, int]:
        cells = rows[number]
        narrow = filled(cells) <= body.cells
        return narrow, _has_role(cells), not are_units(cells), len({*cells, ""}), number

    best = max((n for n, cells in rows.items() if fits(cells)), key=merit, default=None)
    if best is not None:
        below = (cells for n, cells in rows.items() if n > best and are_units(cells))
        return best, rows[best], next(below, [])
    last = max(above, default=0)
    if separator != WHITESPACE and (names := filled(rows.get(last, []))) > 1:
        raise InputError(
            f"line {last} has {names} names but the rows have {counted(body.width, 'cell')}, as in "
            f"{quoted(separator.join(body.rows[0]))}; name each column and use decimal points"
        )
    return None, [], []


def _refuse_split_decimals(rows: dict[int, list[str]]) -> None:
    """Commas as both separator and decimal mark leave integers, some of which look like 05."""
    if any("." in cell for cells in rows.values() for cell in cells):
        return
    for number, cells in rows.items():
        if any(re.fullmatch(r"0\d+", cell) for cell in cells[1:]):
            raise InputError(
                f"line {number}: {quoted(','.join(cells))} seems to use commas for both decimals "
                "and columns; save it with decimal points, or add a header line"
            )


def _decimal(rows: dict[int, list[str]], separator: str) -> str:
    cells = [(number, cell) for number, row in rows.items() for cell in row[:200]]
    commas = [(number, cell) for number, cell in cells if _COMMA_NUMBER.fullmatch(cell)]
    if len(commas) <= sum(bool(re.fullmatch(r"[-+−]?\d*\.\d+\S*", cell)) for _, cell in cells):
        return "."
    semicolons = separator == ";" and any(len(row) > 1 for row in rows.values())
    if not semicolons and all(_THOUSANDS.fullmatch(cell) for _, cell in commas):
        raise InputError(
            f"line {commas[0][0]}: the comma in {commas[0][1]!r} may mark decimals or thousands; "
            "save with decimal points and no thousands separators"
        )
    return ","
