"""Reads and checks every file before any row is learned, and then gives the rows back as often as asked."""

from __future__ import annotations

import copy
import io
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from prizma.checkpoint import Checkpoint, Reading
from prizma.errors import DataError
from prizma.host.scaling import CALIBRATION_ROWS, spread_over
from prizma.recordings.arrays import ArrayReader
from prizma.recordings.blocks import (
    CUT_SHORT,
    GAPS,
    NO_LABEL,
    NOT_COLUMNS,
    WORDS_IN_A_BLOCK,
    Block,
    Column,
    check_width,
    positions,
)
from prizma.recordings.columns import LABEL, ColumnChooser, Columns
from prizma.recordings.delimited import lines_of, read_table
from prizma.recordings.doubts import check_features, check_guessed_label, check_hidden_label, check_pixel_order
from prizma.recordings.formats import decompressed, format_of
from prizma.recordings.libsvm import Indices, read_libsvm
from prizma.recordings.names import NONE, Names, is_fraction, is_whole, tidy
from prizma.recordings.paths import class_of, naming_note, with_naming
from prizma.recordings.samples import Cutter
from prizma.recordings.spool import Coded, Spool, picked
from prizma.spec.config import Config
from prizma.spec.frames import DETECTOR_CLASSES, input_columns
from prizma.spec.front_ends import FilterBank, FrontEnd, Gradients

MAX_DOMAINS = 1024
_STRIP = 256  # features that are calibrated at a time
_NOT_FOR = {
    ".npz": ("ignore", "feature"),
    **dict.fromkeys(("IDX", "LIBSVM", "WAV"), ("label", "domain", "recording", "ignore", "feature")),
}


class Recordings:
    """Training and test rows, with their features in one order and their labels and domains as codes.

    For a front end, the rows are samples or images, and their features are channels or pixels.
    """

    def __init__(
        self,
        files: ExitStack,
        options: Reading,
        config: Config | None,
        saved: Checkpoint | None,
        front_end: FrontEnd | None,
        detects: bool,
    ) -> None:
        self._files, self._saved, self.front_end, self.detects = files, saved, front_end, detects
        self.paths: tuple[Sequence[Path], Sequence[Path]] = (), ()  # of the training files, and the test files
        self._options = options = options.over(saved.reading) if saved and saved.reading else options
        self.train, self.test = Spool(self._scratch()), Spool(self._scratch())
        self.feature_names, self.label_source = saved.feature_names if saved else None, ""
        self.labels = Names("labels", Config.highest("classes"), options.label_case, options.na_label == "empty")
        self.domains = Names("domains", MAX_DOMAINS, options.label_case)
        self.skipped: Counter[str] = Counter()  # lines, by the reason
        config = saved.config if saved else config
        self._width = input_columns(config) if config else front_end.words if isinstance(front_end, Gradients) else None
        self._width_source = "the checkpoint" if saved else "the config"
        self._chooser = ColumnChooser(
            options, self.feature_names, self._width if saved else None, front_end, needs_labels=not detects
        )
        has_rate = config is not None and isinstance(config.front_end, FilterBank) and config.front_end.sample_rate
        rate_source = self._width_source if has_rate else "--sample-rate"
        self._cutter = Cutter(front_end, rate_source, self.skipped) if isinstance(front_end, FilterBank) else None
        self.recording_names = self._cutter.names if self._cutter else []
        self._indices, self._dense, self._taught = Indices(options.first_index), False, 0
        self._pipes: dict[Path, IO[bytes]] = {}
        for name in saved.classes.tolist() if saved and not detects else ():
            self.labels.add_known(tidy(str(name)))

    @classmethod
    @contextmanager
    def read(
        cls,
        train: Sequence[Path],
        test: Sequence[Path],
        options: Reading,
        config: Config | None = None,
        saved: Checkpoint | None = None,
        front_end: FrontEnd | None = None,
        *,
        detects: bool = False,
    ) -> Iterator[Recordings]:
        """`config` is one that the files must match. Files for a `saved` learner are read as its first ones were.

        For one that `detects`, any file may lack labels.
        """
        with ExitStack() as files:
            self = cls(files, options, config, saved, front_end, detects)
            if detects and self._options.label:
                self._options = with_naming(self._options, [*train, *test], ())
            elif self._cutter and not detects:
                self._options = with_naming(self._options, train, self.labels.seen)
            marked = [path for at, path in enumerate(train) if self._add(path, at, self.train)]
            self._taught = len(self.labels.seen)
            if train:
                self._check_columns(train[0], self.train)
            self.paths = train, test or marked
            for at, path in enumerate(test or marked):
                self._add(path, at, self.test)
            if not train:
                self._check_columns(test[0], self.test)
            if detects and options.label not in (None, NO_LABEL) and not self.label_source:
                raise DataError(f"no file has labels in {options.label!r}, which --label names")
            self.labels.check(self.label_source, gaps_are_names=self._options.na_label == "class")
            self._indices.settle(self._width, fixed_elsewhere=bool(saved) or self._dense)
            yield self

    def with_rows(self, train: Iterable[Coded], test: Iterable[Coded], features: int) -> Recordings:
        """Other rows that were made from these, with the same labels and domains."""
        other = copy.copy(self)
        other.train, other.test, other._width = Spool(self._scratch()), Spool(self._scratch()), features
        for spool, blocks in (other.train, train), (other.test, test):
            for block in blocks:
                spool.append(block)
        return other

    def _scratch(self) -> IO[bytes]:
        return self._files.enter_context(tempfile.TemporaryFile())

    @contextmanager
    def _opened(self, path: Path) -> Iterator[Any]:
        """A pipe is copied first, since the readers go back to the start."""
        with ExitStack() as stack:
            if path not in self._pipes:
                file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb", 1 << 16))
                if str(path) == "-" or not file.seekable():
                    self._pipes[path] = self._scratch()
                    shutil.copyfileobj(file, self._pipes[path])
            yield stack.enter_context(decompressed(self._pipes.get(path) or file))

    def _blocks(self, path: Path, spool: Spool) -> Iterator[Block]:
        options = self._options
        arrays = ArrayReader(options, self.skipped, self.front_end, needs_labels=not self.detects)
        with self._opened(path) as file:
            kind = format_of(file)
            for option in _NOT_FOR.get(kind, ()):
                value = getattr(options, option)
                if value and value not in (*NOT_COLUMNS, *("first", "1") * (kind == "LIBSVM")):
                    raise DataError(f"--{option} does not apply to {kind} files")
            text = io.TextIOWrapper(file, encoding="utf-8-sig")
            if kind == ".npz":
                yield from arrays.npz(file, for_testing=spool is self.test)
            elif kind == ".npy":
                yield from arrays.npy(file, self._chooser)
            elif kind == "IDX":
                yield from arrays.idx(path, file, self._opened)
            elif kind == "WAV":
                from prizma.recordings.wav import read_wav

                if not self._cutter:
                    raise DataError("it is WAV audio, which needs a filter bank: pass --window")
                yield from read_wav(file, self.skipped)
            elif kind == "LIBSVM":
                if self._cutter:
                    raise DataError("it is LIBSVM, which holds rows of features and not samples")
                yield from read_libsvm(text, self.skipped, skip_gaps=options.gaps == "skip")
            elif kind == "ARFF":
                from prizma.recordings.weka import as_csv

                options = replace(options, header="yes", decimal="point", comments="no")
                yield from read_table(as_csv(text), options, self._chooser, self.skipped)
            else:
                yield from read_table(lines_of(text), options, self._chooser, self.skipped)
            text.detach()  # which would otherwise close a pipe's copy

    def _add(self, path: Path, place: int, spool: Spool) -> bool:
        """Returns whether the file marks other rows for the other spool."""
        before, left_out = spool.rows, False
        if cutter := self._cutter:
            cutter.start_file(path)
        try:
            for block in self._blocks(path, spool):
                if block.held_out in (None, spool is self.test):
                    features = self._arranged(block, path)
                    coded = Coded(features, *self._coded(self._labelled(block, path, spool)), place)
                    for piece in cutter.cut(block, coded) if cutter else [coded]:
                        spool.append(piece)
                else:
                    left_out = True
            if spool.rows == before:
                raise DataError(f"it holds no {'test' if spool is self.test else 'training'} rows")
            if cutter:
                cutter.end_file()
        except UnicodeError:
            raise DataError(f"{path}: it is not UTF-8 text: save it as CSV UTF-8") from None
        except (DataError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise DataError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
        return left_out

    def _arranged(self, block: Block, path: Path) -> Any:
        rows, names, wanted = block.features, block.feature_names, self.feature_names
        if not isinstance(rows, np.ndarray):
            self._indices.add(rows)
            return rows
        if self._width is None:
            self._width, self._width_source = rows.shape[1], str(path)
        if names and wanted and names != wanted:
            rows = rows[:, _order(names, wanted)]
        self.feature_names, self._dense = wanted or names, True
        if rows.shape[1] != self._width:
            advice = ": pass --label none if it has no labels" * (rows.shape[1] == self._width - 1)
            advice *= bool(block.labels or not self._cutter)
            found = f"{rows.shape[1]} {'channels' if self._cutter else 'features'}"
            raise DataError(f"it has {found}, but {self._width_source} has {self._width}{advice}")
        return rows

    def _labelled(self, block: Block, path: Path, spool: Spool) -> Block:
        label, first = self._options.label, self._chooser.first
        if label in NOT_COLUMNS and not (first and positions(label, first.names)):
            name = "" if label == NO_LABEL else class_of(path, self._options)
            labels = Column([name], np.zeros(block.features.shape[0], np.intp))
            return block._replace(labels=labels, label_source=f"the {label}s' names" if name else "")
        if block.labels is None and spool is self.train and not self.detects:
            raise DataError(
                "it has no labels: give it after --test to predict them, say where they are with --label, "
                "or learn it as normal with --unlabelled"
            )
        return block

    def _coded(self, block: Block) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
        self.label_source = self.label_source or block.label_source
        none = np.full(block.features.shape[0], NONE, np.int16)
        try:
            for name in map(tidy, block.labels.spellings if block.labels else ()):
                if is_fraction(name) and self._options.label not in NOT_COLUMNS:
                    raise DataError(f"the label {name} is neither a whole number nor text")
            labels = self.labels.codes(block.labels) if block.labels else none
        except DataError as error:
            advice = "--label chooses another place, and --label file takes each file as one class"
            advice += ". With no labels at all, pass --unlabelled" * (not self.detects)
            raise DataError(f"{error}. Are the labels in {block.label_source}? {advice}") from None
        return labels, self.domains.codes(block.domains) if block.domains else none

    def _check_columns(self, path: Path, spool: Spool) -> None:
        try:
            if columns := self._chooser.first:
                self._raise_doubts(columns, spool)
            if self._cutter:
                self.front_end = self._cutter.bank(self.features)
        except DataError as error:
            raise DataError(f"{path}: {error}") from None

    def _raise_doubts(self, columns: Columns, spool: Spool) -> None:
        self._indices.settle(self._width, fixed_elsewhere=True)
        most, saved = 2 * WORDS_IN_A_BLOCK // self.features, self._saved

        def sample() -> NDArray[Any]:
            return np.concatenate([*self._sample(self.blocks(spool), spread_over(spool.rows, most))])

        if columns.label_guessed:
            known = set(self.labels.seen[: len(saved.classes)]) if saved and not self.detects else None
            check_guessed_label(columns, set(self.labels.rows), sample(), known)
        if not saved:  # whose features are settled
            first = np.concatenate([*self._sample(self.blocks(spool), np.arange(most))])
            check_features(columns, first, are_samples=bool(self._cutter))
            if isinstance(self.front_end, Gradients):
                check_pixel_order(columns)
            elif self.detects and not columns.having(LABEL) and self._options.label != NO_LABEL:
                check_hidden_label(columns, sample())

    @staticmethod
    def _sample(blocks: Iterator[Coded], numbers: NDArray[np.int64]) -> Iterator[Any]:
        return (block.features for block in picked(blocks, numbers))

    @property
    def features(self) -> int:
        width = self._width or self._indices.features
        if not self.front_end:
            check_width(width)
        return width

    @property
    def training_labels(self) -> list[str]:
        """After those of a classifier's checkpoint."""
        return self.labels.seen[: self._taught]

    @property
    def skipped_rows(self) -> int:
        return self.skipped[GAPS] + self.skipped[CUT_SHORT]

    @property
    def names_takes(self) -> bool:
        """Whether each file is a recording of one class."""
        return bool(self._cutter) and self.label_source == f"the {self._options.label}s' names"

    @property
    def longest_window(self) -> int:
        """That each file of samples has room for."""
        return self._cutter.longest_window if self._cutter else 0

    def notes(self) -> list[str]:
        """What was left out without being asked for by name, and which classes the files' names gave."""
        notes = [f"Skipped {reason}: {count:,}" for reason, count in self.skipped.items() if count]
        if (first := self._chooser.first) and first.index is not None:
            notes.append(f"Left out {first.describe(first.index)} as a data frame's index (--feature 1 keeps it)")
        if self.names_takes and self.paths[0] and not self.detects:
            notes.append(naming_note(self._options, self.paths[0]))
        return notes

    def reading(self) -> Reading:
        """How these files were read, for a checkpoint."""
        options = self._chooser.record(self._options)
        learned = (
            {code for block in self.train for code in np.unique(block.domains).tolist()} if self.domains.seen else ()
        )
        domains = *self._options.domains, *(self.domains.seen[code] for code in sorted(learned) if code != NONE)
        return replace(
            options,
            label=None if options.label == NO_LABEL else options.label,
            header=None if options.header == "yes" else options.header,  # The names tell a later header from a row.
            first_index=self._indices.first,
            domains=tuple(dict.fromkeys(domains))[-MAX_DOMAINS:],
        )

    def classes(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """The classes to learn, in the core's order, and each one's code. A checkpoint's keep their numbers."""
        if self.detects:
            return DETECTOR_CLASSES, np.arange(len(DETECTOR_CLASSES))
        names = self.training_labels
        if not self._saved:
            if not names:
                where = f" in {self.label_source}" * bool(self.label_source)
                raise DataError(f"no training row has a label{where}: --unlabelled learns such rows as normal")
            classes = np.array([int(name) for name in names] if all(map(is_whole, names)) else names)
            return np.sort(classes), classes.argsort()
        known = self._saved.classes
        new, as_text = names[len(known) :], known.dtype.kind == "U"
        if not as_text and (word := next((name for name in new if not is_whole(name)), None)):
            raise DataError(f"the label {word!r} is text, but the checkpoint's classes are numbers")
        classes = np.concatenate([known, new if as_text else [int(name) for name in new]]) if new else known
        return classes, np.arange(len(names))

    def blocks(self, spool: Spool) -> Iterator[Coded]:
        every_feature = slice(self.features)
        return (block._replace(features=self._filled(block.features, every_feature)) for block in spool)

    def _filled(self, rows: Any, features: slice) -> Any:
        return rows[:, features] if isinstance(rows, np.ndarray) else self._indices.dense(rows, features)

    def calibration_strips(self) -> Iterator[NDArray[Any]]:
        """The rows that `Scaling.calibrate` would take, a few features at a time, since wide ones fill gigabytes."""
        parts = [*self._sample(iter(self.train), spread_over(self.train.rows, CALIBRATION_ROWS))]
        for strip in np.array_split(np.arange(self.features), -(-self.features // _STRIP)):
            yield np.concatenate([self._filled(rows, slice(strip[0], strip[-1] + 1)) for rows in parts])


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
        raise DataError(f"its column {extra[0]!r} is not one of the features: see --ignore and --label")
    return order
