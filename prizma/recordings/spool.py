"""Parsed rows in a temporary file, so that a file is parsed once and memory stays flat."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Frames(NamedTuple):
    """What a core with a front end takes in place of rows of features: frames of samples, or images."""

    values: NDArray[Any]  # in raw units
    labels: NDArray[np.int16]
    rows: NDArray[np.intp]  # for each, the first row that needs it

    def pick(self, rows: slice | NDArray[Any]) -> Frames:
        chosen = np.zeros(self.rows.max(initial=-1) + 1, bool)
        chosen[rows] = True
        kept = chosen[self.rows]
        return Frames(self.values[kept], self.labels[kept], (chosen.cumsum() - 1)[self.rows[kept]])


class Coded(NamedTuple):
    features: Any  # sparse if they are LIBSVM's, until `Recordings.blocks` fills them in
    labels: NDArray[np.int16]  # codes from `Names`
    domains: NDArray[np.int16]
    file: int  # its place among the training files, or among the test files
    # Rows that are samples come with no break among them.
    recording: int = 0  # its place in `Recordings.recording_names`
    start: int = 0  # the first row's place in that recording
    places: NDArray[np.int64] | None = None  # those two for each row, if the rows are windows
    frames: Frames | None = None  # if the rows have come out of a front end

    def pick(self, rows: slice | NDArray[Any]) -> Coded:
        return self._replace(
            features=self.features[rows],
            labels=self.labels[rows],
            domains=self.domains[rows],
            places=None if self.places is None else self.places[rows],
            frames=self.frames and self.frames.pick(rows),
        )

    def samples(self, start: int, end: int) -> Coded:
        return self.pick(slice(start, end))._replace(start=self.start + start)

    @property
    def inputs(self) -> NDArray[Any]:
        """For a `Model`."""
        return self.frames.values if self.frames else self.features

    @property
    def input_labels(self) -> NDArray[np.int16]:
        return self.frames.labels if self.frames else self.labels


def picked(blocks: Iterable[Coded], numbers: NDArray[np.int64]) -> Iterator[Coded]:
    """The rows with these ascending numbers, counted through all the blocks."""
    start = 0
    for block in blocks:
        end = start + len(block.labels)
        yield block.pick(numbers[slice(*numbers.searchsorted([start, end]))] - start)
        if not len(numbers) or end > numbers[-1]:
            return
        start = end


class Spool:
    """Its file has no name and holds only what `append` wrote, so it is safe to unpickle."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._blocks, self.rows = file, 0, 0

    def append(self, block: Coded) -> None:
        pickle.dump(block._replace(features=_narrowed(block.features)), self._file, pickle.HIGHEST_PROTOCOL)
        self._blocks += 1
        self.rows += len(block.labels)

    def __iter__(self) -> Iterator[Coded]:
        """Each pass keeps its own place, so that one can be made within another."""
        place = 0
        for _ in range(self._blocks):
            self._file.seek(place)
            block, place = pickle.load(self._file), self._file.tell()
            yield block


def _narrowed(features: Any) -> Any:
    """The same values, in fewer bytes if they are a converter's readings."""
    if not isinstance(features, np.ndarray) or features.dtype.itemsize <= 2:
        return features
    with np.errstate(invalid="ignore"):
        words = features.astype(np.int16)
    return words if np.array_equal(words, features) else features
