"""NumPy's .npy and .npz, and IDX as MNIST is published. All hold plain arrays, which are read a block at a time."""

from __future__ import annotations

import math
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from prizma.checkpoint import Reading
from prizma.errors import DataError, unknown
from prizma.recordings.blocks import (
    GAPS,
    NOT_COLUMNS,
    SKIP_ADVICE,
    WORDS_IN_A_BLOCK,
    Block,
    Column,
    check_width,
    positions,
)
from prizma.recordings.columns import DOMAIN, FEATURE, LABEL, RECORDING, ColumnChooser
from prizma.recordings.formats import not_read
from prizma.spec.front_ends import MAX_CHANNELS, FilterBank, FrontEnd, Gradients

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_WORKBOOKS = {"xl/workbook.xml": "an Excel .xlsx workbook", "content.xml": "an OpenDocument spreadsheet"}
_MOST_READ_WHOLE = 1 << 30  # bytes
_LONGEST_NAME = 1 << 14  # bytes


class _Array:
    def __init__(self, name: str, file: IO[bytes], shape: tuple[int, ...], by_column: bool, dtype: Any) -> None:
        if not shape or dtype.kind not in "biufSU" or not 0 < dtype.itemsize <= _LONGEST_NAME:
            raise DataError(f"{name} must be rows of numbers or text, not {dtype} of shape {shape}")
        self.name, self.rows, self.width, self.dtype = name, shape[0], math.prod(shape[1:]), dtype
        self._file, self.shape, self._by_column = file, shape, by_column and len(shape) > 1

    def _read(self, rows: int) -> NDArray[Any]:
        size = rows * self.width * self.dtype.itemsize
        if len(content := self._file.read(size)) != size:
            raise DataError(f"{self.name} ends before its {self.rows:,} rows do: the file is truncated")
        return np.frombuffer(content, self.dtype)

    def blocks(self, size: int) -> Iterator[NDArray[Any]]:
        whole = None
        if self._by_column:
            if self.rows * self.width * self.dtype.itemsize > _MOST_READ_WHOLE:
                raise DataError(f"{self.name} is in Fortran order and over 1 GiB: save it with numpy.ascontiguousarray")
            whole = self._read(self.rows).reshape(self.shape, order="F")
        for start in range(0, self.rows, size):
            part = self._read(min(size, self.rows - start)) if whole is None else whole[start : start + size]
            yield part.reshape(-1, self.width)
        if self._file.read(1):
            raise DataError(f"{self.name} goes on past its {self.rows:,} rows")


def _npy_array(name: str, file: IO[bytes]) -> _Array:
    try:
        read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        header = read(file)
    except ValueError as error:
        raise DataError(f"{name} is damaged: {error}") from None
    return _Array(name, file, *header)


def _idx_array(name: str, file: IO[bytes]) -> _Array:
    start = file.read(4).ljust(4)
    if start[:2] != b"\0\0" or start[2] not in _IDX_TYPES or len(sizes := file.read(4 * start[3])) != 4 * start[3]:
        raise DataError(f"{name} has no IDX header")
    return _Array(name, file, tuple(np.frombuffer(sizes, ">u4").tolist()), False, np.dtype(_IDX_TYPES[start[2]]))


def idx_labels_path(path: Path) -> Path:
    return path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1").replace("idx2", "idx1"))


class ArrayReader:
    def __init__(
        self, options: Reading, skipped: Counter[str], front_end: FrontEnd | None, *, needs_labels: bool = True
    ) -> None:
        self._options, self._skipped, self._front_end = options, skipped, front_end
        self._has_labels = options.label not in NOT_COLUMNS
        self._needs_labels = needs_labels

    def npy(self, file: IO[bytes], chooser: ColumnChooser) -> Iterator[Block]:
        """One array, which is a table with no header. For a front end it may also hold images or recordings."""
        table = _npy_array("the array", file)
        if self._front_end and len(table.shape) > 2:
            yield from self._blocks(table, None)
            return
        if not 0 < table.width <= WORDS_IN_A_BLOCK:
            check_width(table.width)
        size = WORDS_IN_A_BLOCK // table.width
        columns = chooser.choose((), [["0"] * table.width], table.width)
        features, source = columns.having(FEATURE), "".join(map(columns.describe, columns.having(LABEL)))
        for at, rows in enumerate(table.blocks(size)):
            labels, domains, marks = (
                next((Column.of(rows[:, place]) for place in columns.having(role)), None)
                for role in (LABEL, DOMAIN, RECORDING)
            )
            block = Block(rows.take(features, axis=1), labels, source, domains, recordings=marks)
            yield from self._whole(block._replace(numbers=at * size + np.arange(len(rows))), table.name, features)

    def npz(self, file: IO[bytes], *, for_testing: bool) -> Iterator[Block]:
        with zipfile.ZipFile(file) as archive, ExitStack() as members:
            names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
            if not names:
                kinds = (kind for member, kind in _WORKBOOKS.items() if member in archive.namelist())
                raise not_read(next(kinds, "a zip archive with no NumPy arrays"))

            def array(wanted: str) -> _Array:
                if not (found := positions(wanted, names)):
                    raise DataError(unknown("array", wanted, names))
                name = names[found[0]]
                return _npy_array(f"array {name!r}", members.enter_context(archive.open(f"{name}.npy")))

            def optional(name: str) -> _Array | None:
                return array(name) if positions(name, names) else None

            label, domain = self._options.label or "y", self._options.domain
            find_labels = array if self._needs_labels else optional
            recording = self._options.recording
            if positions("x_train", names):  # as Keras publishes its data sets
                for part in ("train", "test") if positions("x_test", names) else ("train",):
                    domains = array(f"{domain}_{part}") if domain else None
                    labels = find_labels(f"{label}_{part}") if self._has_labels else None
                    recordings = array(f"{recording}_{part}") if recording else None
                    blocks = self._blocks(array(f"x_{part}"), labels, domains, None, recordings)
                    yield from (block._replace(held_out=part == "test") for block in blocks)
            else:
                rows_alone = for_testing and len(names) == 1
                labels = find_labels(label) if self._has_labels and not rows_alone else None
                domains = array(domain) if domain and not rows_alone else optional("domain")
                recordings = optional("recording") if isinstance(self._front_end, FilterBank) else None
                recordings = array(recording) if recording and not rows_alone else recordings
                yield from self._blocks(array("X"), labels, domains, optional("is_test"), recordings)

    def idx(
        self, path: Path, file: IO[bytes], opened: Callable[[Path], AbstractContextManager[Any]]
    ) -> Iterator[Block]:
        """The labels are in a file of their own, beside the images."""
        images, beside = _idx_array(path.name, file), idx_labels_path(path)
        if not self._has_labels or not (self._needs_labels or (beside != path and beside.exists())):
            yield from self._blocks(images, None)
            return
        if "images" not in path.name:
            raise DataError("give the IDX file with `images` in its name, beside a file named alike with `labels`")
        if not beside.exists():
            raise DataError(f"its labels should be in {beside}, which does not exist: --label none reads it without")
        with opened(beside) as labels:
            yield from self._blocks(images, _idx_array(beside.name, labels))

    def _samples_in_a_row(self, array: _Array) -> int:
        """For a filter bank, an array of recordings x time x channels has many. Any other shape is checked."""
        front_end, shape = self._front_end, array.shape[1:]
        if isinstance(front_end, FilterBank) and len(shape) == 2 and shape[0] and 0 < shape[1] <= MAX_CHANNELS:
            return shape[0]
        if isinstance(front_end, FilterBank) and (shape[1:] or array.width > MAX_CHANNELS):
            raise DataError(
                f"{array.name} has shape {array.shape}, but a filter bank takes time x channels, "
                f"or recordings x time x channels, with 1 to {MAX_CHANNELS} channels"
            )
        if isinstance(front_end, Gradients) and len(sides := [side for side in shape if side != 1]) > 1:
            height, width = front_end.height, front_end.width
            if sides != [height, width]:
                raise DataError(
                    f"{array.name} has shape {array.shape}, but grey images of {height} x {width} are wanted"
                )
        check_width(array.width, front_end)
        return 1

    def _blocks(
        self,
        features: _Array,
        labels: _Array | None,
        domains: _Array | None = None,
        marks: _Array | None = None,
        recordings: _Array | None = None,
    ) -> Iterator[Block]:
        length = self._samples_in_a_row(features)
        others = [array for array in (labels, domains, marks, recordings) if array]
        for array in others:
            if (array.rows, array.width) != (features.rows, 1):
                raise DataError(
                    f"{array.name} must have one value for each of the {features.rows:,} rows of {features.name}, "
                    f"not {array.rows:,} x {array.width}"
                )
        size = max(1, WORDS_IN_A_BLOCK // max(features.width, 1, *(array.dtype.itemsize for array in others)))
        for at, (rows, *rest) in enumerate(zip(*(array.blocks(size) for array in (features, *others)), strict=True)):
            cells = {array: part[:, 0] for array, part in zip(others, rest, strict=True)}
            columns = [Column.of(cells[array]) if array else None for array in (labels, domains, recordings)]
            if length > 1:
                columns[-1] = Column.of(at * size + np.arange(len(rows)) + 1)
                columns = [each and each._replace(codes=each.codes.repeat(length)) for each in columns]
                rows = rows.reshape(len(rows) * length, -1)
            block = Block(rows, columns[0], labels.name if labels else "", columns[1], recordings=columns[2])
            block = block._replace(numbers=at * size * length + np.arange(len(rows)))
            if marks is None:
                yield from self._whole(block, features.name)
                continue
            if marks.dtype.kind not in "biuf" or not np.isin(cells[marks], (0, 1)).all():
                raise DataError(f"{marks.name} must be true or false")
            for whole in self._whole(block, features.name):
                held_out = cells[marks].repeat(length)[np.isfinite(rows).all(axis=1)].astype(bool)
                yield from (whole.pick(held_out == mark)._replace(held_out=mark) for mark in set(held_out.tolist()))

    def _whole(self, block: Block, name: str, places: list[int] | None = None) -> Iterator[Block]:
        """Its rows that have no gap, if any. `places` are the features' columns in the file."""
        rows, rows_before = block.features, 0 if block.numbers is None else block.numbers[0]
        if rows.dtype.kind not in "biuf":
            raise DataError(f"{name} must hold numbers, not {rows.dtype}")
        whole = np.isfinite(rows).all(axis=1)
        if not whole.all() and self._options.gaps != "skip":
            row, at = np.argwhere(~np.isfinite(rows))[0]
            place = f"row {rows_before + row + 1}, column {(places[at] if places else at) + 1}"
            raise DataError(f"{name}, {place} is {rows[row, at]}. {SKIP_ADVICE}")
        self._skipped[GAPS] += int((~whole).sum())
        if whole.any():
            yield block if whole.all() else block.pick(whole)
