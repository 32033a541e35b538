"""Numbers the classes, or the domains, however their cells are spelled."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from prizma.checkpoint import MAX_NAME
from prizma.errors import DataError
from prizma.recordings.blocks import Column, is_missing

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

    def __init__(self, kind: str, limit: int, case: str | None, gaps_are_empty: bool = False) -> None:
        self.seen: list[str] = []
        self.rows: Counter[str] = Counter()  # of each name in the files
        self._gaps_are_empty, self._known = gaps_are_empty, set[str]()
        self._kind, self._limit, self._case = kind, limit, case
        self._codes: dict[str, int] = {"": NONE}
        self._folded: dict[str, int] = {}

    def codes(self, column: Column) -> NDArray[np.int16]:
        """New names take codes in the order of their rows."""
        table, first_rows = np.empty(len(column.spellings), np.int16), np.full(len(column.spellings), len(column.codes))
        np.minimum.at(first_rows, column.codes, np.arange(len(column.codes)))
        for at in first_rows.argsort():
            table[at] = self._code(tidy(column.spellings[at]))
        for code, rows in zip(table.tolist(), np.bincount(column.codes).tolist(), strict=True):
            self.rows.update({} if code == NONE else {self.seen[code]: rows})
        return table[column.codes]

    def check(self, source: str, *, gaps_are_names: bool) -> None:
        """Refuses a name from the files that may be a gap, or the start of another."""
        for name in self.rows:
            if name in self._known:
                continue
            # `none` is a usual class, so it is in doubt only if no other is written in its style, as Python's None.
            fits_in = name.lower() == "none" and any(
                other != name and (other.islower(), other.isupper()) == (name.islower(), name.isupper())
                for other in self.seen
                if not is_whole(other)
            )
            if is_missing(name) and not fits_in and not gaps_are_names:
                raise DataError(
                    f"{name!r} in {source} may mark a row with no label: pass --na-label empty if it does, "
                    "or --na-label class if it is a class"
                )
            if self._case != "keep" and (slip := self._slip(name)):
                raise DataError(
                    f"the label {name!r} in {source} may be {slip}: correct it, "
                    "or pass --label-case keep if it is a class"
                )

    def _slip(self, name: str) -> str | None:
        """What a rare name may be instead of a class."""
        common = [other for other, rows in self.rows.items() if rows >= 10 * self.rows[name]]
        for other in common:
            if other.startswith(name) and other[len(name) :][:1].isalpha() and self.rows[name] == 1:
                return f"{other!r} cut short"
            if re.match(rf"{re.escape(other)}\s*(#|//)", name):
                return f"{other!r} with a comment"
        alone = common and self.rows[name] == 1 and [other for other in self.rows if not is_whole(other)] == [name]
        return "a total or a note, since the others are numbers" if alone and not is_missing(name) else None

    def _code(self, name: str) -> int:
        if name in self._codes:
            return self._codes[name]
        if self._gaps_are_empty and is_missing(name):
            return NONE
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
        return self._add(name)

    def add_known(self, name: str) -> None:
        """One that a checkpoint has, and so is in no doubt."""
        self._known.add(name)
        self._add(name)

    def _add(self, name: str) -> int:
        self._codes[name] = self._folded[_folded(name)] = len(self.seen)
        self.seen.append(name)
        return self._codes[name]
