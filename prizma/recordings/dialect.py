"""Works out from a table's first lines how it is written: its delimiter, its header, and where its rows start."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from prizma.errors import DataError
from prizma.recordings.blocks import is_missing

_DELIMITERS = "\t;|, "  # A tie goes to the first.
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d+|\.)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
COMMENT = re.compile(r"[\s\ufeff]*(#(?!N/?A\b|[A-Z/0]+[!?])|%|//)+")  # but not a spreadsheet's #N/A or #DIV/0!


class Line(NamedTuple):
    number: int  # in the file, from 1
    cells: list[str]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return bool(cell) and not is_number(cell) and not is_missing(cell)


def split(lines: Iterable[str], delimiter: str, first_number: int = 1) -> Iterator[Line]:
    """The lines that are not blank, with no padding around their cells."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader, number = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), first_number
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield Line(number, cells)
            number = first_number + reader.line_num
    except csv.Error as error:
        raise DataError(f"row {number}: {error}") from None


def _words(line: str) -> list[str]:
    """Between tabs, a number among other words belongs to a name, as in `walk 5 km`, and is no column."""
    cells = line.strip().split("\t")
    if len(cells) < 3:
        return line.split()
    return [word for cell in cells for word in (cell.split() if all(map(is_number, cell.split())) else [cell])]


def find_delimiter(head: list[str]) -> str:
    """The one that cuts out the most numbers."""

    def numbers(delimiter: str) -> int:
        rows = (_words(line) if delimiter == " " else line.split(delimiter) for line in sample)
        return sum(is_number(cell.strip().strip('"')) for cells in rows if len(cells) > 1 for cell in cells[:64])

    sample = [line for line in head if line.strip()][-16:]
    # Spaces also pad other delimiters, as in `1 , 2`, where they cut out no more numbers than those do.
    best = max(_DELIMITERS, key=numbers)
    if numbers(best):
        return best
    if all(is_number(line.strip()) for line in sample[-2:]):
        return ","  # A single column.
    raise DataError("it has no rows, or no columns of numbers: expected CSV, TSV, ARFF, LIBSVM, IDX, .npy or .npz")


def usual_width(lines: list[Line]) -> int:
    return median_high(len(line.cells) for line in lines[len(lines) // 2 :][-16:])


class Head:
    """The first lines. Each is judged by what it holds in the columns that further down are numbers."""

    def __init__(self, lines: list[Line]) -> None:
        self._lines, self._width = lines, usual_width(lines)
        last = [line.cells for line in lines[len(lines) // 2 :][-16:] if len(line.cells) == self._width]
        self._numeric = [sum(map(is_number, cells)) > sum(map(is_word, cells)) for cells in zip(*last, strict=True)]
        self._filled = median_high(sum(map(bool, cells)) for cells in last)

    def _over_numbers(self, line: Line) -> list[str]:
        return [cell for cell, numeric in zip(line.cells, self._numeric, strict=False) if numeric]

    def _is_text(self, line: Line) -> bool:
        cells = self._over_numbers(line)
        return sum(map(is_word, cells)) > sum(map(is_number, cells))

    def _is_wide(self, line: Line) -> bool:
        return 2 * sum(map(bool, line.cells)) > self._filled

    def _is_title(self, line: Line) -> bool:
        """Unlike a row with gaps, it has a word where a number belongs, or it is a few words alone."""
        narrow = len(line.cells) < self._width
        if any(map(is_word, self._over_numbers(line))):
            return narrow or not self._is_wide(line)
        return narrow and is_word(line.cells[0]) and not any(map(is_number, line.cells))

    def _is_units(self, line: Line) -> bool:
        """Where a column has no unit, people write `1`, a dash or nothing."""
        cells = set(line.cells)
        return cells <= {"", "-"} or (self._is_text(line) and set(filter(is_number, cells)) <= {"1"})

    def _could_be_either(self, line: Line) -> bool:
        """As a header of channel numbers or wavelengths could."""
        numbers = [float(cell.replace(",", ".")) for cell in self._over_numbers(line) if is_number(cell)]
        if any(map(is_word, self._over_numbers(line))) or numbers in ([0, 1, 2], [0, 1, 2, 3], [1, 2, 3, 4]):
            return True
        for names in numbers[1:], numbers[:-1]:  # The label's column may break the pattern.
            steps = {round(after - before, 9) for before, after in pairwise(names)}
            if len(steps) == 1 and min(steps) > 0 and len(names) > 3:
                return True
        # Failing that, rising numbers beside a word that no row has for its label.
        below = {cell for other in self._lines if other is not line for cell in other.cells if is_word(cell)}
        rising = len(numbers) > 2 and all(before < after for before, after in pairwise(numbers))
        return rising and 2 * len(below) < len(self._lines) and any(map(is_word, set(line.cells) - below))

    def divide(
        self, comments: list[Line], header: str | None, label_names: Iterable[str], known: tuple[str, ...]
    ) -> tuple[list[str], list[Line]]:
        """The header's cells, if there is one, and the rows. `known` is the header of an earlier file."""
        lines, label_names = self._lines, {name.casefold() for name in label_names}

        def names_columns(line: Line) -> bool:
            if known and len(set(line.cells) & set(known)) == len(line.cells) >= max(len(known) - 1, 2):
                return True
            found = {cell for cell in line.cells if cell.casefold() in label_names and not is_number(cell)}
            return bool(found.difference(*(other.cells for other in lines if other.cells != line.cells)))

        def is_row(line: Line) -> bool:
            return len(line.cells) >= self._filled and all(map(is_number, self._over_numbers(line)))

        top = lines[: next((at for at, line in enumerate(lines) if is_row(line)), len(lines)) + 1]
        offers = [line for line in top if self._is_wide(line) and (self._is_text(line) or names_columns(line))]
        offers = [line for line in offers if len(line.cells) >= self._filled - 1 and header != "no"]
        start = next((at for at, line in enumerate(lines) if not self._is_title(line)), 0)
        if offers:
            best = max(offers, key=lambda line: (names_columns(line), -abs(sum(map(bool, line.cells)) - self._filled)))
            start = lines.index(best)
        elif header != "yes":
            if header is None and self._could_be_either(lines[start]):
                number = lines[start].number
                raise DataError(f"row {number} could be a header or data: say which with --header yes or --header no")
            return [] if header else self._commented_header(comments, lines[start].number), lines[start:]
        elif commented := self._commented_header(comments, lines[start].number):
            return commented, lines[start:]
        rows = lines[start + 1 :]
        while rows and self._is_units(rows[0]):
            rows = rows[1:]
        return lines[start].cells, rows

    def _commented_header(self, comments: list[Line], first_row: int) -> list[str]:
        """As numpy.savetxt writes one."""
        for number, cells in reversed(comments):
            fits = len(set(cells)) == len(cells) and self._filled <= len(cells) <= self._width
            if number < first_row and fits and not any(map(is_number, cells)):
                return cells
        return []
