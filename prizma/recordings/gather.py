"""Reads and checks every file before any row is learned, and then gives the rows back as often as asked."""

from __future__ import annotations

import gzip
import io
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.host.scaling import CALIBRATION_ROWS, spread_over
from prizma.recordings.arrays import is_idx, read_idx, read_npz
from prizma.recordings.blocks import MISSING, Block, Hints, check_width, positions
from prizma.recordings.delimited import TableReader
from prizma.recordings.libsvm import is_libsvm, read_libsvm
from prizma.recordings.names import NONE, Names, is_fraction, is_whole, tidy
from prizma.recordings.spool import Coded, Spool, picked
from prizma.spec.config import Config

MAX_DOMAINS = 1024


def _opened(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb", buffering=1 << 16)


class Recordings:
    """Training and test rows, with their features in one order and their labels and domains as codes."""

    def __init__(
        self,
        hints: Hints,
        spools: tuple[Spool, Spool],
        features: int | None,
        feature_names: tuple[str, ...] | None,
        classes: NDArray[Any] | None,
    ) -> None:
        self.train, self.test = spools
        self.feature_names, self.label_source = feature_names, ""
        self.labels = Names("labels", Config.highest("classes"), hints.label_case)
        self.domains = Names("domains", MAX_DOMAINS, hints.label_case)
        self._hints, self._tables, self._known_classes = hints, TableReader(hints), classes
        self._width, self._width_source = features, "the config"
        self._sparse_width, self._first_index, self._taught = 0, 1, 0
        for name in () if classes is None else classes.tolist():
            self.labels.add(tidy(str(name)))

    @classmethod
    @contextmanager
    def read(
        cls,
        train: Sequence[Path],
        test: Sequence[Path],
        hints: Hints,
        features: int | None = None,
        feature_names: tuple[str, ...] | None = None,
        classes: NDArray[Any] | None = None,
    ) -> Iterator[Recordings]:
        """The last three are what a config or a checkpoint has already fixed."""
        with ExitStack() as files:
            first, second = (Spool(files.enter_context(tempfile.TemporaryFile())) for _ in range(2))
            self = cls(hints, (first, second), features, feature_names, classes)
            marked = [path for at, path in enumerate(train) if self._add(path, at, self.train)]
            self._taught = len(self.labels.seen)
            for at, path in enumerate(test or marked):
                self._add(path, at, self.test)
            yield self

    def _blocks(self, path: Path) -> Iterator[Block]:
        with _opened(path) as file:
            start = file.peek(1 << 16)
            text = io.TextIOWrapper(file, encoding="utf-8-sig")
            if start.startswith(b"PK\3\4"):
                self._refuse_hints(".npz", "ignore")
                yield from read_npz(file, self._hints)
            elif is_idx(start):
                self._refuse_hints("IDX", "label", "domain", "ignore")
                yield from read_idx(path, file, _opened)
            elif is_libsvm(start):
                self._refuse_hints("LIBSVM", "domain", "ignore", *["label"] * (self._hints.label not in ("first", "1")))
                yield from read_libsvm(text)
            else:
                yield from self._tables.read(text)

    def _refuse_hints(self, kind: str, *options: str) -> None:
        for option in options:
            if getattr(self._hints, option):
                raise DataError(f"--{option} does not apply to {kind} files")

    def _add(self, path: Path, place: int, spool: Spool) -> bool:
        """Returns whether the file marks other rows for the other spool."""
        before, left_out = spool.rows, False
        try:
            for block in self._blocks(path):
                if block.held_out in (None, spool is self.test):
                    spool.append(Coded(self._arranged(block, path), *self._coded(block), place, block.sparse))
                else:
                    left_out = True
            if spool.rows == before:
                raise DataError(f"it holds no {'test' if spool is self.test else 'training'} rows")
        except UnicodeError:
            raise DataError(f"{path}: it is not UTF-8 text: save it as CSV UTF-8") from None
        except (DataError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise DataError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
        return left_out

    def _arranged(self, block: Block, path: Path) -> NDArray[Any]:
        rows, names, wanted = block.features, block.feature_names, self.feature_names
        if block.sparse:
            self._sparse_width = max(self._sparse_width, rows.shape[1])
            self._first_index = min(self._first_index, int(not rows[:, 0].any()))
        elif self._width is None:
            self._width, self._width_source = rows.shape[1], str(path)
        if names and wanted and names != wanted:
            rows = rows[:, _order(names, wanted)]
        self.feature_names = wanted or names
        if self._width is not None:
            width = rows.shape[1] if not block.sparse else self._width
            width = max(width, self._sparse_width - self._first_index) if width == self._width else width
            if width != self._width:
                raise DataError(f"it has {width} features, but {self._width_source} has {self._width}")
        return rows

    def _coded(self, block: Block) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
        self.label_source = self.label_source or block.label_source
        advice = f"Are the labels in {block.label_source}? --label chooses another place"
        if fraction := next(filter(is_fraction, map(tidy, block.labels.spellings)), None):
            raise DataError(f"the label {fraction} is neither a whole number nor text. {advice}")
        try:
            labels = self.labels.codes(block.labels)
        except DataError as error:
            raise DataError(f"{error}. {advice}") from None
        words = [name for name in self.labels.seen if not is_whole(name)]
        if 0 < len(words) < len(self.labels.seen) and MISSING.issuperset(map(str.lower, words)):
            raise DataError(f"{words[0]!r} stands among numbered labels: leave the cell empty if a row has no label")
        return labels, self.domains.codes(block.domains) if block.domains else np.full_like(labels, NONE)

    @property
    def features(self) -> int:
        width = self._width or self._sparse_width - self._first_index
        check_width(width)
        return width

    def classes(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """The classes to learn, in the core's order, and each one's code. A checkpoint's keep their numbers."""
        names, known = self.labels.seen[: self._taught], self._known_classes
        if known is None:
            if not names:
                raise DataError(f"no training row has a label in {self.label_source}")
            classes = np.array([int(name) for name in names] if all(map(is_whole, names)) else names)
            return np.sort(classes), classes.argsort()
        new, as_text = names[len(known) :], known.dtype.kind == "U"
        if not as_text and (word := next((name for name in new if not is_whole(name)), None)):
            raise DataError(f"the label {word!r} is text, but the checkpoint's classes are numbers")
        classes = np.concatenate([known, new if as_text else [int(name) for name in new]]) if new else known
        return classes, np.arange(len(names))

    def blocks(self, spool: Spool) -> Iterator[Coded]:
        for block in spool:
            if block.sparse:
                rows = block.features[:, self._first_index :]
                block = block._replace(features=np.pad(rows, [(0, 0), (0, self.features - rows.shape[1])]))
            yield block

    def calibration_rows(self) -> NDArray[Any]:
        """Those that `Scaling.calibrate` would take from all the training rows."""
        numbers = spread_over(self.train.rows, CALIBRATION_ROWS)
        return np.concatenate([block.features for block in picked(self.blocks(self.train), numbers)])


def _order(names: tuple[str, ...], wanted: tuple[str, ...]) -> list[int]:
    """Where each wanted feature stands among a file's."""
    order = []
    for name in wanted:
        if len(found := positions(name, names)) != 1:
            raise DataError(f"it has {len(found) or 'no'} columns named {name!r}, which is one of the features")
        order += found
    if len(set(order)) != len(order):
        raise DataError("its columns differ from the earlier ones, whose names are too alike to match them by")
    if extra := [name for at, name in enumerate(names) if at not in set(order)]:
        raise DataError(f"its column {extra[0]!r} is not one of the features")
    return order
