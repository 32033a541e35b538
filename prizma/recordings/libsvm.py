"""LIBSVM text: `label index:value ...`. NumPy parses it, since scikit-learn's reader takes a second to import."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.recordings.blocks import MAX_FEATURES, WORDS_IN_A_BLOCK, Block, Column

_CHARACTERS_IN_A_BLOCK = 1 << 20
_PAIR = np.dtype([("index", np.int64), ("value", float)])
_FIELD = re.compile(r"\d{1,18}:[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_QUERY = re.compile(r"\sqid:\d+")
_ROW = re.compile(rb"^\W*[^\s,]+[ \t]+(qid:\d+[ \t]+)?\d+:[^\s,;:]+([ \t]+\d+:|[ \t]*(#|\r|$))", re.MULTILINE)


def is_libsvm(start: bytes) -> bool:
    """Of the rows in `start`, and not only of a title such as `Recorded 10:30`."""
    rows = [row for row in start.splitlines()[:20] if len(row.split()) > 1 or b"," in row or b";" in row]
    rows = [row for row in rows if not row.lstrip(b"\xef\xbb\xbf").startswith(b"#")]
    return 2 * sum(bool(_ROW.match(row)) for row in rows) > len(rows)


def _parse(lines: list[str]) -> tuple[NDArray[Any], NDArray[np.intp], NDArray[Any]]:
    """The labels, the row of each pair, and the pairs."""
    labels, counts, fields = [], [], []
    for line in lines:
        if cells := (_QUERY.sub("", line) if "qid" in line else line).partition("#")[0].split():
            labels.append("" if ":" in cells[0] else cells.pop(0))
            counts.append(len(cells))
            fields += cells
    try:
        pairs = np.loadtxt(fields, _PAIR, delimiter=":", ndmin=1) if fields else np.empty(0, _PAIR)
    except ValueError:
        field = next((field for field in fields if not _FIELD.fullmatch(field)), "an index")
        raise ValueError(f"{field[:40]!r} is not an index, a colon and a number") from None
    rows, indices = np.arange(len(labels)).repeat(counts), pairs["index"]
    if any("," in label or ";" in label for label in set(labels)):
        raise ValueError("it has more than one label")
    for bad, fault in (
        ((indices < 0) | (indices > MAX_FEATURES), f"is outside the limits of 0 to {MAX_FEATURES:,}"),
        (~np.isfinite(pairs["value"]), "has no finite value"),
        (np.diff(rows * (MAX_FEATURES + 1) + indices, prepend=-1) <= 0, "is repeated or out of order"),
    ):
        if bad.any():
            raise ValueError(f"index {indices[bad][0]:,} {fault}")
    return np.array(labels, object), rows, pairs


def _fault(lines: list[str], number: int) -> str:
    """The first line that cannot be parsed, found by halving."""
    half = lines[: max(1, len(lines) // 2)]
    try:
        _parse(half)
    except ValueError as error:
        return f"row {number} is not valid LIBSVM: {error}" if len(half) == 1 else _fault(half, number)
    return _fault(lines[len(half) :], number + len(half))


def read_libsvm(file: TextIO) -> Iterator[Block]:
    number = 1
    while lines := file.readlines(_CHARACTERS_IN_A_BLOCK):
        try:
            labels, rows, pairs = _parse(lines)
        except ValueError:
            raise DataError(_fault(lines, number)) from None
        width = int(pairs["index"].max(initial=0)) + 1
        size = WORDS_IN_A_BLOCK // width
        for start in range(0, len(labels), size):
            column, part = Column.of(labels[start : start + size]), slice(*rows.searchsorted([start, start + size]))
            features = np.zeros((len(column.codes), width))
            features[rows[part] - start, pairs["index"][part]] = pairs["value"][part]
            yield Block(features, column, "each row's first field", sparse=True)
        number += len(lines)
