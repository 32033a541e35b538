"""What every reader is told, and what it gives."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.spec.config import Config

WORDS_IN_A_BLOCK = 1 << 18
MISSING = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "?", "-"})  # as programs spell a gap
MAX_FEATURES = Config.highest("features")


@dataclass(frozen=True)
class Hints:
    """What the user has said about the files. None leaves a matter to the reader."""

    label: str | None = None
    domain: str | None = None
    ignore: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None
    label_case: str | None = None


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
    features: NDArray[Any]  # finite numbers
    labels: Column
    label_source: str  # where in the file the labels are, for people
    domains: Column | None = None
    feature_names: tuple[str, ...] | None = None
    sparse: bool = False  # column i is index i, and columns past the last are zero
    held_out: bool | None = None  # whether the file marks these as test rows, if it marks any


def check_width(features: int) -> None:
    if not 0 < features <= MAX_FEATURES:
        raise DataError(f"it has {features:,} features, and the limits are 1 to {MAX_FEATURES:,}")


def positions(name: str, names: Iterable[str]) -> list[int]:
    """Where `name` stands among `names`. Letter case counts only if it has to."""
    names = list(names)
    exact = [at for at, other in enumerate(names) if other == name]
    return exact or [at for at, other in enumerate(names) if other.casefold() == name.casefold()]
