"""CSV, TSV and their kin. NumPy parses the rows, and only a block that it refuses is searched for the cause."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from typing import Any, TextIO

import numpy as np

from prizma.checkpoint import Reading
from prizma.errors import DataError
from prizma.recordings.blocks import CHARACTERS_IN_A_BLOCK, COMMENTS, CUT_SHORT, GAPS, SKIP_ADVICE, Block, Column
from prizma.recordings.columns import (
    DOMAIN,
    EMPTY,
    FEATURE,
    IGNORED,
    LABEL,
    LABEL_NAMES,
    RECORDING,
    ColumnChooser,
    Columns,
)
from prizma.recordings.dialect import COMMENT, Head, Line, find_delimiter, is_number, is_word, split, usual_width
from prizma.recordings.doubts import tick_of

_HEAD_LINES = 100
_LONGEST_LINE = 1 << 20
_ODD_STARTS = "#%/\ufeff"  # that start a comment, or a file that was joined on
_SWAP_MARKS = str.maketrans(",.", ".,")
# A point needs no search unless semicolons divide the cells, and a comma none unless it may be inside a number.
_COMMA = re.compile(r",\d")
_SIGNS_OF_A_MARK = {",": re.compile(r'"[ +-]*\d*,\d[^",\n]*"'), ";": re.compile(r"[.,]\d")}
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def lines_of(file: TextIO) -> Iterator[str]:
    """The first are read with a limit, so that a huge file with no line breaks is refused quickly."""
    return itertools.chain(itertools.islice(iter(partial(file.readline, _LONGEST_LINE), ""), _HEAD_LINES), file)


def read_table(file: Iterator[str], options: Reading, chooser: ColumnChooser, skipped: Counter[str]) -> Iterator[Block]:
    head = _head(file)
    marks = [options.comments != "no" and COMMENT.match(line) for line in head]
    plain = ["\n" if mark else line for line, mark in zip(head, marks, strict=True)]
    if not "".join(plain).strip(",;\t \n"):
        raise DataError("it holds no rows" + ", but only comments: --comments no reads them as rows" * any(marks))
    delimiter = find_delimiter(plain)
    if delimiter != ";" and any(line.endswith(";\n") for line in plain):
        plain, head = ([*map(_without_semicolon, lines)] for lines in (plain, head))
        file = map(_without_semicolon, file)
    comments = [
        line
        for at, mark in enumerate(marks)
        if mark
        for line in split([head[at][mark.end() :]], delimiter, first_number=at + 1)
    ]
    label_names = [options.label] if options.label else LABEL_NAMES
    names, rows = Head([*split(plain, delimiter)]).divide(comments, options.header, label_names, chooser.known_names)
    if not rows:
        return
    width = usual_width(rows)
    if names and not any(cell for row in rows for cell in row.cells[len(names) :]):
        names = names + [""] * (width - len(names))
    while len(names) > width and not names[-1]:
        names = names[:-1]
    columns = chooser.choose(tuple(names), [row.cells for row in rows], len(names) or width)
    number = rows[0].number
    # A comment above the first row may be a row too, so it is counted.
    skipped[COMMENTS] += sum(line.number < number and sum(map(is_number, line.cells)) > 1 for line in comments)
    table = _Table(columns, delimiter, options, head[: number - 1], skipped)
    file, size = itertools.chain(head[number - 1 :], file), CHARACTERS_IN_A_BLOCK // len(head[-1] + head[number - 1])
    while text := list(itertools.islice(file, 2 * size + 1)):
        if "".join(text).count('"') % 2:
            text += _rest_of_quote(file)
        yield from table.parse(text, number)
        number += len(text)


def _without_semicolon(line: str) -> str:
    return line.replace(";\n", "\n").removesuffix(";") or "\n"


def _head(file: Iterator[str]) -> list[str]:
    head: list[str] = []
    filled = 0
    while filled < _HEAD_LINES and (line := next(file, "")):
        head.append(line)
        filled += bool(line.strip(",;\t \n")) and (len(head) > 100 * _HEAD_LINES or not COMMENT.match(line))
        if len(line) >= _LONGEST_LINE:
            raise DataError(f"row {len(head)} is past the limit of {_LONGEST_LINE:,} characters")
    return head


def _rest_of_quote(file: Iterator[str]) -> list[str]:
    """The lines that finish a quoted cell which has line breaks in it."""
    lines = []
    for line in itertools.islice(file, _HEAD_LINES):
        lines.append(line)
        if line.count('"') % 2:
            break
    return lines


class _Table:
    def __init__(
        self, columns: Columns, delimiter: str, options: Reading, preamble: list[str], skipped: Counter[str]
    ) -> None:
        self._columns, self._features, self._delimiter = columns, columns.having(FEATURE), delimiter
        self._options, self._skipped, self._empty = options, skipped, columns.having(EMPTY)
        self._preamble = set(preamble)  # which a logger writes again when it restarts
        self._decimal = {"point": ".", "comma": ","}.get(options.decimal or "")  # None until a number shows it
        self._names = tuple(map(columns.name, self._features)) if columns.names else None
        self._whole_numbers = True  # so far
        self._latest: list[str] = []  # the last few lines that were parsed
        self._spellings: set[str] = set()  # of the labels and domains so far
        self._rows_before = 0  # with those that were skipped, and repeated headers

    def parse(self, text: list[str], number: int) -> Iterator[Block]:
        """`number` is that of the first line. A line that is no row is blanked, so that the others keep theirs."""
        blank, preamble = f'{self._delimiter} \t\n"', self._preamble
        if not set(blank + _ODD_STARTS).isdisjoint(map(itemgetter(0), text)):  # which spares most files a closer look
            text = [self._if_a_row(line, blank) if line.lstrip(blank)[:1] in _ODD_STARTS else line for line in text]
        if not preamble.isdisjoint(text):
            restarts = [at for at, line in enumerate(text) if line in preamble and line.strip()]
            text = ["\n" if line in preamble else line for line in text]
            for start, end in itertools.pairwise([0, *restarts]):
                yield from self._rows(text[start:end], number + start)
                self._rows_before += 1  # so that no window spans the restart
            text, number = text[max(restarts, default=0) :], number + max(restarts, default=0)
        if text[-1].endswith("\n"):
            yield from self._rows(text, number)
            return
        yield from self._rows(text[:-1], number)
        if self._is_cut(text[-1]):
            self._skipped[CUT_SHORT] += 1
        else:
            yield from self._rows(text[-1:], number + len(text) - 1)

    def _if_a_row(self, line: str, blank: str) -> str:
        line = line.removeprefix("\ufeff")  # Joining files leaves their byte-order marks inside.
        if self._options.comments != "no" and COMMENT.match(line):
            self._skipped[COMMENTS] += 1
            return "\n"
        return line if line.lstrip(blank) or line.count('"') % 2 else "\n"

    def _is_cut(self, line: str) -> bool:
        """Of a last line with no line break, which a logger leaves if it is stopped and many editors always do."""
        *above, cells = (row.cells for row in split([*self._latest, line], self._delimiter))
        last, roles = cells[-1], self._columns.roles
        if not above or len(cells) != len(roles) or "\0" in line or line.count('"') % 2:
            return bool(above) and len(cells) <= len(roles)
        earlier = [row[-1] for row in above]
        if roles[-1] == FEATURE:
            decimals = [len(cell.replace(",", ".").partition(".")[2]) for cell in (last, *earlier)]
            too_few = len(above) >= 10 and decimals[0] < 2 * min(decimals[1:]) - max(decimals[1:])
            return too_few or not is_number(last)
        if roles[-1] not in (LABEL, DOMAIN):
            return False
        if last not in self._spellings:
            return len(above) >= 20 or any(spelling.startswith(last) for spelling in self._spellings)
        return len(above) >= 5 and all(cell.startswith(last) and cell != last for cell in earlier[-5:]) and bool(last)

    def _rows(self, text: list[str], number: int, numbers: list[int] | None = None) -> Iterator[Block]:
        """`numbers` are the rows' places in the file, once some among them have been skipped."""
        if not (joined := "".join(text)).strip():
            return
        if self._decimal is None and _SIGNS_OF_A_MARK.get(self._delimiter, _COMMA).search(joined):
            self._decimal = self._find_decimal(text, number)
        try:
            block = self._block(text)
        except ValueError as error:
            whole, numbers = self._whole_rows(text, number)
            if len(whole) == len(text):
                raise DataError(f"in the rows from {number} on: {error}") from None
            yield from self._rows(whole, number, numbers)
            return
        self._latest = (self._latest + text[-_HEAD_LINES:])[-_HEAD_LINES:]
        if numbers is None:
            self._rows_before += len(block.features)
            yield block._replace(numbers=np.arange(self._rows_before - len(block.features), self._rows_before))
        else:
            yield block._replace(numbers=np.array(numbers))

    def _record(self, number: type) -> np.dtype[Any]:
        """A field for each run of features, since NumPy is slow to gather thousands of single ones."""
        fields: list[Any] = []
        roles = self._columns.roles
        for role, run in itertools.groupby(range(len(roles)), roles.__getitem__):
            places = list(run)
            if role == FEATURE:
                fields.append((f"run {places[0]}", number, (len(places),)))
            else:
                fields += [(str(at), "O") for at in places]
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
        if not np.isfinite(features).all() or any("".join(records[str(at)]).strip() for at in self._empty):
            raise ValueError("a cell is not a finite number")

        def column(role: str) -> Column | None:
            for at in columns.having(role):
                spellings, codes = Column.of(records[str(at)])
                if any("\n" in spelling.strip() for spelling in spellings):
                    raise ValueError(f"a quote in {columns.describe(at)} is not closed on its line")
                spellings = [spelling.translate(swap) for spelling in spellings]
                self._spellings.update(spelling.strip().strip('"') for spelling in spellings)
                return Column(spellings, codes)
            return None

        source = "".join(map(columns.describe, columns.having(LABEL)))
        ticks = (tick_of(columns.name(at), records[str(at)]) for at in columns.having(IGNORED) if not self._latest)
        block = Block(features, column(LABEL), source, column(DOMAIN), self._names, recordings=column(RECORDING))
        return block._replace(tick=next(filter(None, ticks), 0))

    def _find_decimal(self, text: list[str], number: int) -> str | None:
        doubt = None
        for row, cells in split(text, self._delimiter, number):
            for at in self._features if len(cells) == len(self._columns.roles) else ():
                cell = cells[at]
                mark = "," if "," in cell else "." if "." in cell else None
                if mark is None or not is_number(cell):
                    continue
                if not _MAYBE_THOUSANDS.fullmatch(cell) or (mark == "." and self._delimiter != ";"):
                    return mark
                doubt = doubt or f"row {row}, {self._columns.describe(at)}: {cell!r} could be a fraction or thousands"
        if doubt:
            raise DataError(f"{doubt}: pass --decimal point or --decimal comma, and save without thousands separators")
        return None

    def _whole_rows(self, text: list[str], number: int) -> tuple[list[str], list[int]]:
        """The lines without the rows that have gaps, if those may be skipped, and the other rows' places."""
        rows, kept, numbers, first_gap = list(split(text, self._delimiter, number)), [], [], None
        for row, end in zip(rows, [*(row.number for row in rows[1:]), number + len(text)], strict=False):
            if row.cells == list(self._columns.names):  # The header again, but padded or quoted otherwise.
                continue
            self._rows_before += 1
            if not (gap := self._gap(row)):
                numbers.append(self._rows_before - 1)
                kept += text[row.number - number : end - number]
                continue
            first_gap = first_gap or gap
            if self._options.gaps != "skip":
                raise DataError(f"{gap}. {SKIP_ADVICE}")
            self._skipped[GAPS] += 1
        if first_gap and not kept and not self._latest:
            raise DataError(f"{first_gap}, and no row near it is whole")
        return kept, numbers

    def _gap(self, row: Line) -> str | None:
        """What the row lacks. A fault that skipping it would only hide is raised instead."""
        columns, (number, cells) = self._columns, row
        if len(cells) != len(columns.roles):
            wanted = "the header has" if columns.names else "the other rows have"
            return f"row {number} has {len(cells)} columns, but {wanted} {len(columns.roles)}"
        if columns.names and set(cells) == set(columns.names):
            raise DataError(f"row {number} is a header with the columns in another order: split the file there")
        for at in self._empty:
            if cells[at]:
                raise DataError(
                    f"row {number}, {columns.describe(at)} holds {cells[at]!r}, but the column has no name and "
                    "starts empty: name it with --label, --ignore or --feature"
                )
        for at in self._features:
            cell = cells[at]
            if not cell:
                fault = " is empty: every feature needs a value"
            elif not (is_number(cell) and cell.isascii()):
                fault = f": {cell[:40]!r} is not a number"
                fault += ". If the column is no feature, see --label and --ignore" * is_word(cell)
            elif ("." if self._decimal == "," else ",") in cell:
                mark = self._decimal or "."
                raise DataError(
                    f"row {number}, {columns.describe(at)}: {cell!r} does not have the file's decimal mark, {mark!r}"
                )
            elif not math.isfinite(float(cell.replace(",", "."))):
                fault = f": {cell!r} is too large"
            else:
                continue
            return f"row {number}, {columns.describe(at)}{fault}"
        return None
