"""What every reader gives."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.spec.config import Config
from prizma.spec.front_ends import FrontEnd, Gradients

WORDS_IN_A_BLOCK = 1 << 18
CHARACTERS_IN_A_BLOCK = 1 << 20
MAX_FEATURES = Config.highest("features")
LABEL_FROM_FILE, LABEL_FROM_FOLDER, NO_LABEL = NOT_COLUMNS = "file", "folder", "none"  # values of --label
SKIP_ADVICE = "--gaps skip leaves such rows out, and counts them"
# What the readers count as they leave it out.
GAPS, CUT_SHORT = "rows with gaps", "last lines that seem cut short (end the file with a line break if it is whole)"
COMMENTS = "lines that start with #, % or // (--comments no reads them as rows)"
# As pandas, R, Weka, SQL, Python and spreadsheets spell a gap.
_MISSING = {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "nil", "none", "\\n", "?", "-", "--", "."}
_MISSING |= {"missing", "undefined", "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}


class Column(NamedTuple):
    """Row i holds `spellings[codes[i]]`, as the file has it."""

    spellings: list[str]
    codes: NDArray[np.intp]

    @classmethod
    def of(cls, cells: NDArray[Any]) -> Column:
        if cells.dtype != object:
            distinct, codes = np.unique(cells, return_inverse=True)
            return cls(distinct.astype(str).tolist(), codes)
        texts = cells.tolist()
        code = {text: at for at, text in enumerate(dict.fromkeys(texts))}
        return cls(list(code), np.fromiter(map(code.__getitem__, texts), np.intp, len(texts)))

    def pick(self, rows: NDArray[np.bool_]) -> Column:
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Column([self.spellings[code] for code in used], codes)


class Block(NamedTuple):
    features: Any  # an array of finite numbers, or from LIBSVM a sparse one whose column i is index i
    labels: Column | None
    label_source: str  # where in the file the labels are, for people
    domains: Column | None = None
    feature_names: tuple[str, ...] | None = None
    held_out: bool | None = None  # whether the file marks these as test rows, if it marks any
    recordings: Column | None = None
    numbers: NDArray[np.intp] | None = None  # each row's place in the file, which counts the rows that were skipped
    sample_rate: float = 0  # in Hz, if the file says
    tick: float = 0  # a time column's step from row to row, in its own unit, if there is one

    def pick(self, rows: NDArray[np.bool_]) -> Block:
        labels, domains, marks = (each and each.pick(rows) for each in (self.labels, self.domains, self.recordings))
        numbers = None if self.numbers is None else self.numbers[rows]
        return self._replace(
            features=self.features[rows], labels=labels, domains=domains, recordings=marks, numbers=numbers
        )


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def check_width(features: int, front_end: FrontEnd | None = None) -> None:
    if isinstance(front_end, Gradients):
        if features != front_end.words:
            size = f"{front_end.height} x {front_end.width}"
            raise DataError(f"its rows have {features:,} pixels, but an image of {size} has {front_end.words:,}")
    elif not 0 < features <= MAX_FEATURES:
        raise DataError(f"it has {features:,} features, and the limits are 1 to {MAX_FEATURES:,}")


def positions(name: str, names: Iterable[str]) -> list[int]:
    """Where `name` stands among `names`. Letter case counts only if it has to."""
    names = list(names)
    exact = [at for at, other in enumerate(names) if other == name]
    return exact or [at for at, other in enumerate(names) if other.casefold() == name.casefold()]
