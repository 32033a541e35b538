"""LIBSVM text: `label index:value ...`. NumPy parses it, since scikit-learn's reader takes a second to import."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.recordings.blocks import (
    CHARACTERS_IN_A_BLOCK,
    CUT_SHORT,
    GAPS,
    MAX_FEATURES,
    SKIP_ADVICE,
    WORDS_IN_A_BLOCK,
    Block,
    Column,
)

_PAIR = np.dtype([("index", np.int64), ("value", float)])
_FIELD = re.compile(r"\d{1,18}:[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_GAP = re.compile(r"[^#]*:[+-]?(nan|inf|na\b|\?)", re.IGNORECASE)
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
        advice = f". {SKIP_ADVICE}" if _GAP.match(half[0]) else ""
        return f"row {number} is not valid LIBSVM: {error}{advice}" if len(half) == 1 else _fault(half, number)
    return _fault(lines[len(half) :], number + len(half))


def _is_cut(lines: list[str]) -> bool:
    """Whether the last line has no line break, and ends inside a field or before as many as all the others have."""
    *above, last = (line.partition("#")[0].split() for line in lines[-100:])
    if lines[-1].endswith("\n") or not above or not last:
        return False
    counts = {len(fields) for fields in above}
    shorter = len(above) >= 10 and len(counts) == 1 and len(last) < min(counts)
    return shorter or (len(last) > 1 and not _FIELD.fullmatch(last[-1])) or (len(last) == 1 and 1 not in counts)


def read_libsvm(file: TextIO, skipped: Counter[str], *, skip_gaps: bool) -> Iterator[Block]:
    from scipy.sparse import csr_array  # Other formats start sooner without it.

    number = 1
    while lines := file.readlines(CHARACTERS_IN_A_BLOCK):
        if _is_cut(lines):
            skipped[CUT_SHORT] += 1
            lines.pop()
        for at in [at for at, line in enumerate(lines) if _GAP.match(line)] if skip_gaps else ():
            skipped[GAPS] += 1
            lines[at] = ""
        try:
            labels, rows, pairs = _parse(lines)
        except ValueError:
            raise DataError(_fault(lines, number)) from None
        shape = len(labels), int(pairs["index"].max(initial=0)) + 1
        features = csr_array((pairs["value"], (rows, pairs["index"])), shape)
        size = max(WORDS_IN_A_BLOCK // shape[1], 1)
        for start in range(0, len(labels), size):
            part = slice(start, start + size)
            yield Block(features[part], Column.of(labels[part]), "each row's first field")
        number += len(lines)


class Indices:
    """Whether the features count from 0 or from 1. A file shows that only if it uses the first index or the last."""

    def __init__(self, first: str | None) -> None:
        self.first, self._uses_zero, self._highest = first, False, -1

    def add(self, rows: Any) -> None:
        self._uses_zero = self._uses_zero or 0 in rows.indices
        self._highest = max(self._highest, rows.shape[1] - 1)

    @property
    def features(self) -> int:
        return self._highest + 1 - int(self.first or 1)

    def settle(self, width: int | None, *, fixed_elsewhere: bool) -> None:
        """`fixed_elsewhere` says that a checkpoint or another format has already given each feature its place."""
        if self._highest < 0:
            return
        if self.first is None and fixed_elsewhere and not self._uses_zero and self._highest < (width or 0):
            raise DataError("the LIBSVM indices could count from 0 or from 1: pass --first-index 0 or --first-index 1")
        self.first = self.first or ("0" if self._uses_zero else "1")
        if self._uses_zero and self.first == "1":
            raise DataError("a LIBSVM row has index 0, but the indices were to count from 1: see --first-index")
        if width and self.features > width:
            raise DataError(
                f"the LIBSVM rows have {self.features} features from index {self.first}, but {width} are needed"
            )

    def dense(self, rows: Any, features: slice) -> NDArray[Any]:
        start, stop = (int(self.first or 1) + end for end in (features.start or 0, features.stop))
        part = rows[:, start:stop].toarray()
        return np.pad(part, [(0, 0), (0, stop - start - part.shape[1])])
