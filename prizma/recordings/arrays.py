"""NumPy's .npz, and IDX as MNIST is published. Both hold plain arrays, which are read a block at a time."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from prizma.errors import DataError, unknown
from prizma.recordings.blocks import WORDS_IN_A_BLOCK, Block, Column, Hints, check_width, positions

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
_MOST_READ_WHOLE = 1 << 30  # bytes
_LONGEST_NAME = 1 << 14  # bytes


class _Array:
    def __init__(self, name: str, file: IO[bytes], shape: tuple[int, ...], by_column: bool, dtype: Any) -> None:
        if not shape or dtype.kind not in "biufSU" or not 0 < dtype.itemsize <= _LONGEST_NAME:
            raise DataError(f"{name} must be rows of numbers or text, not {dtype} of shape {shape}")
        self.name, self.rows, self.width, self.dtype = name, shape[0], math.prod(shape[1:]), dtype
        self._file, self._shape, self._by_column = file, shape, by_column and len(shape) > 1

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
            whole = self._read(self.rows).reshape(self._shape, order="F")
        for start in range(0, self.rows, size):
            part = self._read(min(size, self.rows - start)) if whole is None else whole[start : start + size]
            yield part.reshape(-1, self.width)
        if self._file.read(1):
            raise DataError(f"{self.name} goes on past its {self.rows:,} rows")


def _blocks(
    features: _Array, labels: _Array, domains: _Array | None = None, marks: _Array | None = None
) -> Iterator[Block]:
    check_width(features.width)
    if features.dtype.kind not in "biuf":
        raise DataError(f"{features.name} must hold numbers, not {features.dtype}")
    others = [array for array in (labels, domains, marks) if array]
    for array in others:
        if (array.rows, array.width) != (features.rows, 1):
            raise DataError(
                f"{array.name} must have one value for each of the {features.rows:,} rows of {features.name}, "
                f"not {array.rows:,} x {array.width}"
            )
    size = WORDS_IN_A_BLOCK // max(features.width, *(array.dtype.itemsize for array in others))
    for at, (rows, *rest) in enumerate(zip(*(array.blocks(size) for array in (features, *others)), strict=True)):
        if not np.isfinite(rows).all():
            row, column = np.argwhere(~np.isfinite(rows))[0]
            raise DataError(f"{features.name}, row {at * size + row + 1}, column {column + 1} is {rows[row, column]}")
        block = Block(rows, Column.of(rest[0][:, 0]), labels.name, Column.of(rest[1][:, 0]) if domains else None)
        if marks is None:
            yield block
            continue
        if marks.dtype.kind not in "biuf" or not np.isin(rest[-1], (0, 1)).all():
            raise DataError(f"{marks.name} must be true or false")
        for held_out in (False, True):
            if (chosen := rest[-1][:, 0] == held_out).any():
                part = Block(rows[chosen], block.labels.pick(chosen), labels.name, held_out=held_out)
                yield part._replace(domains=block.domains and block.domains.pick(chosen))


def read_npz(file: IO[bytes], hints: Hints) -> Iterator[Block]:
    with zipfile.ZipFile(file) as archive, ExitStack() as members:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        if not names:
            raise DataError("it is a zip archive with no NumPy arrays: save a spreadsheet as CSV")

        def array(wanted: str) -> _Array:
            if not (found := positions(wanted, names)):
                raise DataError(unknown("array", wanted, names))
            name = names[found[0]]
            member = members.enter_context(archive.open(f"{name}.npy"))
            try:
                read = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
                header = read(member)
            except ValueError as error:
                raise DataError(f"array {name!r} is damaged: {error}") from None
            return _Array(f"array {name!r}", member, *header)

        def optional(name: str) -> _Array | None:
            return array(name) if positions(name, names) else None

        label = hints.label or "y"
        if positions("x_train", names):  # as Keras publishes its data sets
            for part in ("train", "test") if positions("x_test", names) else ("train",):
                domains = array(f"{hints.domain}_{part}") if hints.domain else None
                blocks = _blocks(array(f"x_{part}"), array(f"{label}_{part}"), domains)
                yield from (block._replace(held_out=part == "test") for block in blocks)
        else:
            domains = array(hints.domain) if hints.domain else optional("domain")
            yield from _blocks(array("X"), array(label), domains, optional("is_test"))


def is_idx(start: bytes) -> bool:
    return len(start) > 3 and start[:2] == b"\0\0" and start[2] in _IDX_TYPES


def _idx_array(name: str, file: IO[bytes]) -> _Array:
    start = file.read(4)
    if not is_idx(start) or len(sizes := file.read(4 * start[3])) != 4 * start[3]:
        raise DataError(f"{name} has no IDX header")
    return _Array(name, file, tuple(np.frombuffer(sizes, ">u4").tolist()), False, np.dtype(_IDX_TYPES[start[2]]))


def idx_labels_path(path: Path) -> Path:
    return path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1").replace("idx2", "idx1"))


def read_idx(path: Path, file: IO[bytes], opened: Callable[[Path], AbstractContextManager[Any]]) -> Iterator[Block]:
    """The labels are in a file of their own, beside the images."""
    if "images" not in path.name:
        raise DataError("give the IDX file with `images` in its name, beside a file named alike with `labels`")
    beside = idx_labels_path(path)
    if not beside.exists():
        raise DataError(f"its labels should be in {beside}, which does not exist")
    with opened(beside) as labels:
        yield from _blocks(_idx_array(path.name, file), _idx_array(beside.name, labels))
