"""The labelled rows that the tuner works on, in the stream's order, and the fold that each is held back in."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.host.scaling import Scaling, spread_over
from prizma.recordings.gather import Recordings
from prizma.recordings.names import NONE
from prizma.recordings.spool import Coded, picked
from prizma.spec.config import Config
from prizma.spec.frames import Labels
from prizma.spec.rule import NORMAL

FOLDS = 5
SEALED = FOLDS - 1  # the fold that the search neither learns nor scores
LEAST_ROWS = 50
_LONGEST_STRETCH = 100  # rows; longer ones could hold back all of a domain that no column names
_USUAL_ROWS = 30_000
_USUAL_WORDS = 1 << 22


def usual_rows(start: Config) -> int:
    return min(_USUAL_ROWS, _USUAL_WORDS // start.features)


class Stand(NamedTuple):
    """Windows of another length are other rows. For each of the start's, those that stand for it, and its fold."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int64]  # With none, as in a stretch that is shorter than a window, it counts as wrong.
    folds: NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class Rows:
    features: NDArray[Any]  # after any front end
    labels: Labels  # indices into `classes`
    folds: NDArray[np.int8]
    classes: NDArray[Any]
    scalings: dict[str, Scaling]  # for each value of `Config.scaling` that the search may try
    offered: int  # labelled rows in the files
    stand: Stand | None = None
    detects: bool = False  # whether the labels are a detector's: 0 for normal, and 1 for a fault
    copies: int = 0  # of those faults, how many are only disturbed copies of the normal rows

    @property
    def learnable(self) -> Rows:
        """Without a detector's faults."""
        if not self.detects:
            return self
        normal = self.labels == NORMAL
        return replace(self, features=self.features[normal], labels=self.labels[normal], folds=self.folds[normal])

    @classmethod
    def of(cls, recordings: Recordings, start: Config, most: int) -> Rows:
        """A long stream is thinned to `most` rows, so that memory stays flat and a trial quick."""

        def labelled() -> Iterator[Coded]:
            return (block.pick(block.labels != NONE) for block in recordings.blocks(recordings.train))

        offered = sum(len(block.labels) for block in labelled())
        if offered < LEAST_ROWS:
            kind = "training" if start.detects else "labelled"
            raise DataError(f"there are {offered} {kind} rows, and holding some back takes at least {LEAST_ROWS}")
        numbers = spread_over(offered, most)
        blocks = list(picked(labelled(), numbers))
        features = np.concatenate([block.features for block in blocks])
        groups = np.concatenate(
            [np.column_stack([np.full_like(block.labels, block.file), block.domains, block.labels]) for block in blocks]
        )
        classes, codes = recordings.classes()
        labels, folds = codes.argsort()[groups[:, -1]].astype(np.int16), cut_into_folds(groups)
        if len(np.unique(folds)) < FOLDS:
            raise DataError("nearly every row has a class or a domain of its own, so none can be held back")
        if len(np.unique(labels)) < 2 and not start.detects:
            raise DataError(
                "every labelled row is of one class, so accuracy cannot tell designs apart: see --unlabelled"
            )
        if start.detects and not (labels == NORMAL).any():
            raise DataError("no training row is normal: see --normal")
        typical = features[(folds != SEALED) & ((labels == NORMAL) | (not start.detects))]
        scalings = {
            name: Scaling.calibrate(start.replace(scaling=name), typical)
            for name in {start.scaling, "linear"}
            if not start.front_end  # whose scaling is for its input
        }
        return cls(features, labels, folds, classes, scalings, offered)

    def digest(self) -> str:
        digest = hashlib.sha256(f"{self.features.dtype} {self.features.shape} {len(self.classes)}".encode())
        for array in self.features, self.labels, self.folds:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()


def cut_into_folds(groups: NDArray[Any]) -> NDArray[np.int8]:
    """Rows with equal `groups` are cut into stretches, which go to the folds in turn.

    Neighbouring rows of a recording are nearly copies, so folds of single rows would flatter every design.
    """
    _, group, sizes = np.unique(groups, axis=0, return_inverse=True, return_counts=True)
    place = group.argsort(kind="stable").argsort() - (sizes.cumsum() - sizes)[group]
    stretches = FOLDS * -(-sizes // (FOLDS * _LONGEST_STRETCH))
    # Groups too small to reach every fold take turns at them.
    turn = np.where(sizes < FOLDS, np.arange(len(sizes)), 0)
    return np.asarray((place * stretches[group] // sizes[group] + turn[group]) % FOLDS, np.int8)
