"""Decides which of a table's columns are the features, the label and the domain."""

from __future__ import annotations

from dataclasses import dataclass

from prizma.errors import DataError, unknown
from prizma.recordings.blocks import Hints, check_width, positions
from prizma.recordings.dialect import Line, is_number

LABEL_NAMES = "label", "class", "target"


@dataclass(frozen=True)
class Columns:
    width: int
    names: tuple[str, ...] | None
    label: int
    domain: int | None
    ignored: tuple[int, ...]
    empty: tuple[int, ...]  # such as a delimiter at the end of each line makes

    @property
    def features(self) -> list[int]:
        others = {self.label, self.domain, *self.ignored, *self.empty}
        return [at for at in range(self.width) if at not in others]

    def describe(self, at: int) -> str:
        return f"column {at + 1}" + (f" ({self.names[at]!r})" if self.names and self.names[at] else "")


def choose_columns(hints: Hints, names: tuple[str, ...] | None, rows: list[Line], first: Columns | None) -> Columns:
    """`first` is from an earlier file, whose choices hold for this one wherever their names now stand."""
    width = len(rows[0].cells) if names is None else len(names)
    if first and first.width == width and names in (None, first.names):
        return first
    cells = [[row.cells[at] for row in rows if row.cells[at:] and row.cells[at]] for at in range(width)]
    empty = tuple(at for at in range(width) if not cells[at] and not (names and names[at]))
    # An unnamed first column that counts up is a data frame's index.
    index = bool(names and not names[0] and cells[0] and all(names[1:]) and len(set(cells[0])) == len(cells[0]))
    filled = [at for at in range(index, width) if at not in empty]

    def named(name: str) -> list[int]:
        return positions(name, names or ())

    def find(wanted: str) -> int:
        if len(found := named(wanted)) > 1:
            raise DataError(f"{len(found)} columns are named {wanted!r}: give a position instead")
        place = {"first": filled[0], "last": filled[-1]}.get(wanted.lower())
        if found or place is not None:
            return found[0] if found else place or 0
        if not wanted.removeprefix("-").isdecimal():
            raise DataError(unknown("column", wanted, names) if names else f"there is no header to find {wanted!r} in")
        if not 0 < abs(int(wanted)) <= width:
            raise DataError(f"there is no column {wanted}: columns count from 1 to {width}, or are `first` or `last`")
        return int(wanted) - 1 if int(wanted) > 0 else width + int(wanted)

    label_name, domain_name, ignore = hints.label, hints.domain, hints.ignore
    if first and first.names and names:
        label_name = first.names[first.label] or label_name
        domain_name = None if first.domain is None else first.names[first.domain]
        domain_name = domain_name if domain_name and named(domain_name) else None
        ignore = tuple(name for at in first.ignored if (name := first.names[at]) and named(name))
    elif domain_name is None and named("domain") and "domain" not in map(str.lower, (label_name or "", *ignore)):
        domain_name = "domain"
    domain = None if domain_name is None else find(domain_name)
    ignored = (*map(find, ignore), *([0] if index else []))

    if label_name is not None:
        label = find(label_name)
    else:
        free = [at for at in filled if at != domain and at not in ignored] or filled
        usual = [at for name in LABEL_NAMES for at in named(name) if at in free]
        if len(usual) > 1:
            raise DataError(f"columns {usual[0] + 1} and {usual[1] + 1} could each be the label: choose with --label")
        text = [at for at in free if cells[at] and not any(map(is_number, cells[at]))]
        label = usual[0] if usual else free[0] if text == free[:1] else free[-1]
    columns = Columns(
        width, names, label, domain, ignored, tuple(at for at in empty if at not in (label, domain, *ignored))
    )
    check_width(len(columns.features))
    return columns
