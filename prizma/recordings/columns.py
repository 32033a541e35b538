"""Decides which of a table's columns are the features, the label and the domain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from prizma.checkpoint import Reading
from prizma.errors import DataError, unknown
from prizma.recordings.blocks import NO_LABEL, NOT_COLUMNS, check_width, positions
from prizma.recordings.dialect import is_number, is_word
from prizma.spec.front_ends import FilterBank, FrontEnd, Gradients

LABEL_NAMES = "label", "labels", "class", "classes", "target", "targets"
# A column's role. An empty one has neither a name nor values, as a delimiter at the end of each line makes.
FEATURE, LABEL, DOMAIN, IGNORED, EMPTY = "feature", "label", "domain", "ignored", "empty"
RECORDING = "recording"  # in a table of samples
_OPEN = ""
_INDEX_NAMES = "", "Unnamed: 0"  # of a data frame's index, as pandas saves it once and twice


@dataclass(frozen=True)
class Columns:
    roles: tuple[str, ...]
    names: tuple[str, ...] = ()  # none without a header
    chosen: frozenset[int] = frozenset()  # the columns whose roles the user gave
    label_guessed: bool = False  # from its place, since neither an option, its name nor an earlier file gave it
    index: int | None = None  # a data frame's, which is left out unasked

    def having(self, role: str) -> list[int]:
        return [at for at, other in enumerate(self.roles) if other == role]

    def name(self, at: int) -> str:
        return self.names[at] if self.names else ""

    def describe(self, at: int) -> str:
        return f"column {at + 1}" + (f" ({self.name(at)!r})" if self.name(at) else "")


class ColumnChooser:
    """Applies the options to a run's first table, and holds each later one to the same choices."""

    def __init__(
        self,
        options: Reading,
        feature_names: tuple[str, ...] | None,
        features: int | None,
        front_end: FrontEnd | None,
        *,
        needs_labels: bool = True,
    ) -> None:
        """The names and `features` are a checkpoint's. They may be all that it knows of its files."""
        self.first: Columns | None = None
        self._options, self._front_end, self._earlier = options, front_end, None
        self._needs_labels = needs_labels
        if options.roles:
            self._earlier = Columns(options.roles, options.names)
        elif features:
            self._earlier = Columns((FEATURE,) * features, feature_names or ())

    @property
    def known_names(self) -> tuple[str, ...]:
        return self._earlier.names if self._earlier else ()

    def record(self, reading: Reading) -> Reading:
        """With roles in place of the options that led to them, since positions may not hold for the next file."""
        if not self.first or not self._earlier:
            return reading
        label = None if self._earlier.having(LABEL) else reading.label
        roles, names = self._earlier.roles, self._earlier.names
        return replace(
            reading, label=label, domain=None, recording=None, ignore=(), feature=(), roles=roles, names=names
        )

    def choose(self, names: tuple[str, ...], rows: Sequence[Sequence[str]], width: int) -> Columns:
        cells = [[row[at] for row in rows if at < len(row) and row[at]] for at in range(width)]
        filled = [at for at in range(width) if cells[at] or (names and names[at])]
        roles = inherited = self._inherited(names, filled, width)
        if not self.known_names and any(roles[at] == FEATURE for name in LABEL_NAMES for at in positions(name, names)):
            roles = inherited = [_OPEN] * width  # This header says more than the places in a file without one did.
        options = Reading() if self.first and any(inherited) else self._options
        if not self._needs_labels and (label := self._options.label) and _is_a_name(label):  # which any file may lack
            options = replace(options, label=label if positions(label, names) else None)
        given = _given_roles(options, names, filled, width)
        for role in {LABEL, DOMAIN, RECORDING} & set(given.values()) | ({LABEL} if options.label else set()):
            roles = [IGNORED if other == role else other for other in roles]
        roles = [given.get(at) or roles[at] or (_OPEN if at in filled else EMPTY) for at in range(width)]

        def named(*wanted: str) -> list[int]:
            return [at for name in wanted for at in positions(name, names) if roles[at] == _OPEN]

        index = 0 if 0 in named(*_INDEX_NAMES) and any(names[1:]) else None
        if index is not None:
            roles[index] = IGNORED
        for at in named("domain")[: DOMAIN not in roles]:
            roles[at] = DOMAIN
        for at in named("recording")[: RECORDING not in roles and isinstance(self._front_end, FilterBank)]:
            roles[at] = RECORDING
        guessed = False
        if LABEL not in roles and self._options.label not in NOT_COLUMNS:
            usual, free = named(*LABEL_NAMES), [at for at in filled if roles[at] == _OPEN]
            if len(usual) > 1:
                raise DataError(
                    f"columns {usual[0] + 1} and {usual[1] + 1} could each be the label: choose with --label"
                )
            # Beside the features that an earlier header named, a strange column is no stand-in for a missing label.
            labels_known = self._earlier and self._earlier.having(LABEL) and any(inherited)
            if usual:
                roles[usual[0]] = LABEL
            elif free and not labels_known and not self._needs_labels:
                for at in self._spare_column(free, roles.count(FEATURE), cells):
                    roles[at], guessed = LABEL, True
            elif free and not labels_known:
                text = [at for at in free if _is_text(cells[at])]
                roles[free[0] if text == free[:1] else free[-1]], guessed = LABEL, True
        columns = Columns(tuple(role or FEATURE for role in roles), names, frozenset(given), guessed, index)
        check_width(len(columns.having(FEATURE)), self._front_end)
        if not self.first:
            self.first = columns
            # A file with no labels, or no header, says less than the checkpoint does.
            if given or not self._options.roles:
                self._earlier = columns
        return columns

    def _spare_column(self, free: list[int], features: int, cells: list[list[str]]) -> list[int]:
        """Where labels are optional, the first or last column holds them only if it cannot be a feature."""
        ends = sorted((free[-1], free[0]), key=lambda at: (not _is_text(cells[at]), len({*cells[at]})))
        if self._options.label:
            return []
        if self._earlier:
            return ends[: features + len(free) == len(self._earlier.having(FEATURE)) + 1]
        if isinstance(self._front_end, Gradients):
            return ends[: features + len(free) == self._front_end.words + 1]
        words = cells[ends[0]]
        return ends[: _is_text(words) and 2 * len({*words}) <= len(words)]  # A date is text too, but never repeats.

    def _inherited(self, names: tuple[str, ...], filled: list[int], width: int) -> list[str]:
        """The earlier roles: by name if both tables have headers, and otherwise by place."""
        earlier, roles = self._earlier, [_OPEN] * width
        if not earlier:
            return roles
        if len(earlier.roles) == width and (names == earlier.names or not (names and earlier.names)):
            return list(earlier.roles)
        if names and earlier.names:
            exact = dict(zip(earlier.names, earlier.roles, strict=True)) | {"": _OPEN}
            folded = {name.casefold(): role for name, role in exact.items()}
            return [exact.get(name, folded.get(name.casefold(), _OPEN)) for name in names]
        # Unless the user says so, a table that is one column short might lack any column but the label.
        leeway = [{EMPTY}, {EMPTY, LABEL, DOMAIN, RECORDING, IGNORED}] + [{EMPTY, LABEL}] * (
            self._options.label == NO_LABEL
        )
        for absent in leeway:
            if len(rest := [role for role in earlier.roles if role not in absent]) == len(filled):
                return [rest[filled.index(at)] if at in filled else _OPEN for at in range(width)]
        return roles


def _is_text(cells: list[str]) -> bool:
    return any(map(is_word, cells)) and not any(map(is_number, cells))


def _is_a_name(label: str) -> bool:
    return label.lower() not in (*NOT_COLUMNS, "first", "last") and not label.removeprefix("-").isdecimal()


def _given_roles(options: Reading, names: tuple[str, ...], filled: list[int], width: int) -> dict[int, str]:
    def find(wanted: str) -> int:
        if len(found := positions(wanted, names)) > 1:
            raise DataError(f"{len(found)} columns are named {wanted!r}: give a position instead")
        if found:
            return found[0]
        if wanted.lower() in ("first", "last"):
            past_index = filled[1:] if names and names[0] in _INDEX_NAMES and filled[0] == 0 else filled
            return filled[-1] if wanted.lower() == "last" else past_index[0]
        if not wanted.removeprefix("-").isdecimal():
            raise DataError(unknown("column", wanted, names) if names else f"there is no header to find {wanted!r} in")
        if not 0 < abs(int(wanted)) <= width:
            raise DataError(f"there is no column {wanted}: columns count from 1 to {width}, or are `first` or `last`")
        return int(wanted) - 1 if int(wanted) > 0 else width + int(wanted)

    label = options.label
    if label in NOT_COLUMNS and not positions(label, names):
        label = None
    wanted = {FEATURE: options.feature, IGNORED: options.ignore, DOMAIN: [options.domain], LABEL: [label]}
    wanted[RECORDING] = [options.recording]
    given: dict[int, str] = {}
    for role, name in ((role, name) for role, listed in wanted.items() for name in listed if name is not None):
        at = find(name)
        if given.setdefault(at, role) != role:
            raise DataError(f"the options make column {at + 1} both {given[at]} and {role}: give it one role")
    return given
