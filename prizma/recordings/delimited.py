"""CSV, TSV and their kin. NumPy parses the rows, and only a block that it refuses is searched for the cause."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, TextIO

import numpy as np

from prizma.errors import DataError
from prizma.recordings.blocks import Block, Column, Hints
from prizma.recordings.columns import LABEL_NAMES, Columns, choose_columns
from prizma.recordings.dialect import find_delimiter, has_header, is_number, split, without_title

_HEAD_LINES = 100
_LONGEST_LINE = 1 << 20
_CHARACTERS_IN_A_BLOCK = 1 << 20
_SWAP_MARKS = str.maketrans(",.", ".,")
# A point needs no search unless semicolons divide the cells, and a comma none unless it may be inside a number.
_COMMA = re.compile(r",\d")
_SIGNS_OF_A_MARK = {",": re.compile(r'"[ +-]*\d*,\d[^",\n]*"'), ";": re.compile(r"[.,]\d")}
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class TableReader:
    """Reads one file after another, and holds each to the columns that were chosen in the first."""

    def __init__(self, hints: Hints) -> None:
        self._hints = hints
        self._first: Columns | None = None

    def read(self, file: TextIO) -> Iterator[Block]:
        hints, head = self._hints, _head(file)
        delimiter = find_delimiter(head)
        lines = without_title(list(split(head, delimiter)))
        usual_names = LABEL_NAMES if hints.label is None else [hints.label]
        names = None
        if has_header(lines, usual_names) if hints.header is None else hints.header:
            cells = lines.pop(0).cells
            cells[0] = cells[0].removeprefix("#").strip()  # as numpy.savetxt writes a header
            names = tuple(cells[1:] if delimiter == " " and not cells[0] else cells)
        if not lines:
            return
        if names and len(lines[0].cells) > len(names) and not any(lines[0].cells[len(names) :]):
            names += ("",) * (len(lines[0].cells) - len(names))
        columns = choose_columns(hints, names, lines, self._first)
        self._first = self._first or columns
        table, number = _Table(columns, delimiter, hints.decimal), lines[0].number
        text = head[number - 1 :]
        while text := text + file.readlines(_CHARACTERS_IN_A_BLOCK):
            if "".join(text).count('"') % 2:
                text += _rest_of_quote(file)
            yield from table.parse(text, number)
            text, number = [], number + len(text)


def _head(file: TextIO) -> list[str]:
    head: list[str] = []
    filled = 0
    while filled < _HEAD_LINES and (line := file.readline(_LONGEST_LINE)):
        head.append(line)
        filled += bool(line.strip(",;\t \n"))
        if len(line) == _LONGEST_LINE:
            raise DataError(f"row {len(head)} is past the limit of {_LONGEST_LINE:,} characters")
    if not filled:
        raise DataError("it holds no rows")
    return head


def _rest_of_quote(file: TextIO) -> list[str]:
    """The lines that finish a quoted cell which has line breaks in it."""
    lines = []
    for line in itertools.islice(file, _HEAD_LINES):
        lines.append(line)
        if line.count('"') % 2:
            break
    return lines


class _Table:
    def __init__(self, columns: Columns, delimiter: str, decimal: str | None) -> None:
        self._columns, self._features, self._delimiter = columns, columns.features, delimiter
        self._decimal = decimal  # None until a number shows it
        self._names = columns.names and tuple(columns.names[at] for at in self._features)
        self._whole_numbers = True  # so far

    def parse(self, text: list[str], number: int) -> Iterator[Block]:
        """`number` is that of the first line."""
        blank = f'{self._delimiter} \t\n"'
        lines = [line for line in text if line.lstrip(blank) or line.count('"') % 2]
        if not lines:
            return
        if self._decimal is None and _SIGNS_OF_A_MARK.get(self._delimiter, _COMMA).search("".join(lines)):
            self._decimal = self._find_decimal(text, number)
        try:
            yield self._block(lines)
        except ValueError as error:
            raise DataError(self._find_fault(text, number) or f"in the rows from {number} on: {error}") from None

    def _record(self, number: type) -> np.dtype[Any]:
        """A field for each run of features, since NumPy is slow to gather thousands of single ones."""
        fields: list[Any] = []
        for is_feature, run in itertools.groupby(range(self._columns.width), set(self._features).__contains__):
            places = list(run)
            fields += (
                [(f"run {places[0]}", number, (len(places),))] if is_feature else [(str(at), "O") for at in places]
            )
        return np.dtype(fields)

    def _block(self, lines: list[str]) -> Block:
        swap, columns = _SWAP_MARKS if self._decimal == "," else {}, self._columns
        if swap:
            lines = "".join(lines).translate(swap).split("\n")
        delimiter = None if self._delimiter == " " else self._delimiter.translate(swap)
        load = partial(np.loadtxt, lines, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
        records: Any
        try:
            records = load(self._record(np.int64 if self._whole_numbers else float))  # Integers parse far sooner.
        except ValueError:
            records, self._whole_numbers = load(self._record(float)), False
        features = np.concatenate([records[name] for name in records.dtype.names if name.startswith("run")], 1)
        if not np.isfinite(features).all() or any("".join(records[str(at)]).strip() for at in columns.empty):
            raise ValueError("a cell is not a finite number")

        def column(at: int) -> Column:
            spellings, codes = Column.of(records[str(at)])
            if any("\n" in spelling.strip() for spelling in spellings):
                raise ValueError(f"a quote in {columns.describe(at)} is not closed on its line")
            return Column([spelling.translate(swap) for spelling in spellings], codes)

        domains = None if columns.domain is None else column(columns.domain)
        return Block(features, column(columns.label), columns.describe(columns.label), domains, self._names or None)

    def _cells(self, text: list[str], number: int) -> Iterator[tuple[str, str]]:
        """Each feature's cell, after the words that say where it is."""
        columns = self._columns
        places = {at: columns.describe(at) for at in self._features}
        for row, cells in split(text, self._delimiter, number):
            if len(cells) != columns.width:
                wanted = "the header has" if columns.names else "the first row has"
                raise DataError(f"row {row} has {len(cells)} columns, but {wanted} {columns.width}")
            for at in columns.empty:
                if cells[at]:
                    raise DataError(
                        f"row {row}, {columns.describe(at)} holds {cells[at]!r}, but the column has no name and "
                        "starts empty: name it with --label or --ignore"
                    )
            yield from ((f"row {row}, {place}", cells[at]) for at, place in places.items())

    def _find_decimal(self, text: list[str], number: int) -> str | None:
        doubt = None
        for place, cell in self._cells(text, number):
            mark = "," if "," in cell else "." if "." in cell else None
            if mark is None or not is_number(cell):
                continue
            if not _MAYBE_THOUSANDS.fullmatch(cell) or (mark == "." and self._delimiter != ";"):
                return mark
            doubt = doubt or f"{place}: {cell!r} could be a fraction or thousands"
        if doubt:
            raise DataError(f"{doubt}: pass --decimal point or --decimal comma, and save without thousands separators")
        return None

    def _find_fault(self, text: list[str], number: int) -> str | None:
        for place, cell in self._cells(text, number):
            if not cell:
                return f"{place} is empty: every feature needs a value"
            if not (is_number(cell) and cell.isascii()):
                return f"{place}: {cell[:40]!r} is not a number. If the column is no feature, see --label and --ignore"
            if ("." if self._decimal == "," else ",") in cell:
                return f"{place}: {cell!r} does not have the file's decimal mark, {self._decimal or '.'!r}"
            if not math.isfinite(float(cell.replace(",", "."))):
                return f"{place}: {cell!r} is too large"
        return None
