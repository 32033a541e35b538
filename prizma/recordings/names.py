"""Numbers the classes, or the domains, however their cells are spelled."""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from prizma.checkpoint import MAX_NAME
from prizma.errors import DataError
from prizma.recordings.blocks import Column

NONE = -1  # an empty cell
_PLAIN_NUMBER = re.compile(r"[+-]?((0|[1-9]\d{0,17})([.,]\d*)?|\d[.,]\d+e[+-]0\d)", re.IGNORECASE | re.ASCII)


def is_whole(name: str) -> bool:
    return re.fullmatch(r"0|-?[1-9]\d{0,17}", name, re.ASCII) is not None


def is_fraction(name: str) -> bool:
    return not is_whole(name) and _PLAIN_NUMBER.fullmatch(name) is not None


def tidy(spelling: str) -> str:
    """`1`, `+1` and `1.0` are one name. `01` is another, since it may be a code."""
    name = unicodedata.normalize("NFC", spelling.strip())
    if len(name) > 1 and name[0] == name[-1] == '"':  # Padding before a quote keeps it in the cell.
        name = name[1:-1].replace('""', '"').strip()
    if _PLAIN_NUMBER.fullmatch(name) and (number := Decimal(name.replace(",", "."))) == int(number):
        return str(int(number))
    return name


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


class Names:
    """Each name's code is its place in `seen`."""

    def __init__(self, kind: str, limit: int, case: str | None) -> None:
        self.seen: list[str] = []
        self._kind, self._limit, self._case = kind, limit, case
        self._codes: dict[str, int] = {"": NONE}
        self._folded: dict[str, int] = {}

    def codes(self, column: Column) -> NDArray[np.int16]:
        """New names take codes in the order of their rows."""
        table, first_rows = np.empty(len(column.spellings), np.int16), np.full(len(column.spellings), len(column.codes))
        np.minimum.at(first_rows, column.codes, np.arange(len(column.codes)))
        for at in first_rows.argsort():
            table[at] = self._code(tidy(column.spellings[at]))
        return table[column.codes]

    def _code(self, name: str) -> int:
        if name in self._codes:
            return self._codes[name]
        if "\0" in name or len(name) > MAX_NAME:
            raise DataError(f"{self._kind} must be text of at most {MAX_NAME:,} characters, not {name[:40]!r}")
        alike = self._folded.get(_folded(name))
        if alike is not None and self._case == "ignore":
            return alike
        if alike is not None and self._case is None:
            raise DataError(
                f"the {self._kind} {self.seen[alike]!r} and {name!r} differ only in case or a full stop: "
                "pass --label-case ignore if they are one, or --label-case keep if they are two"
            )
        if len(self.seen) == self._limit:
            raise DataError(f"there are more than {self._limit:,} {self._kind}, which is the limit")
        return self.add(name)

    def add(self, name: str) -> int:
        self._codes[name] = self._folded[_folded(name)] = len(self.seen)
        self.seen.append(name)
        return self._codes[name]
