"""Parsed rows in a temporary file, so that a file is parsed once and memory stays flat."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Coded(NamedTuple):
    features: Any  # sparse if they are LIBSVM's, until `Recordings.blocks` fills them in
    labels: NDArray[np.int16]  # codes from `Names`
    domains: NDArray[np.int16]
    file: int  # its place among the training files, or among the test files

    def pick(self, rows: slice | NDArray[Any]) -> Coded:
        return self._replace(features=self.features[rows], labels=self.labels[rows], domains=self.domains[rows])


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
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._blocks))


def _narrowed(features: Any) -> Any:
    """The same values, in fewer bytes if they are a converter's readings."""
    if not isinstance(features, np.ndarray) or features.dtype.itemsize <= 2:
        return features
    with np.errstate(invalid="ignore"):
        words = features.astype(np.int16)
    return words if np.array_equal(words, features) else features
