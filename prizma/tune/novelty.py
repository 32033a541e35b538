"""What the tuner scores a detector on: normal rows against disturbed copies of them, and any real faults."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.host.scaling import Floats
from prizma.recordings.gather import Recordings
from prizma.run.alarms import shares_below
from prizma.run.normal import fault_codes
from prizma.spec.rule import NORMAL, WATCHED
from prizma.tune.folds import FOLDS, SEALED, Rows

_DISTURBED = 0.25  # of a row's features
_SHIFT = 2  # standard deviations


def normal_or_fault(recordings: Recordings, normal: tuple[str, ...]) -> Recordings:
    """The training rows, labelled NORMAL or WATCHED."""
    codes = np.where(fault_codes(recordings, normal), WATCHED, NORMAL).astype(np.int16)
    blocks = (block._replace(labels=codes[block.labels]) for block in recordings.blocks(recordings.train))
    return recordings.with_rows(blocks, (), recordings.features)


def _disturbed(rows: Rows, seed: int) -> NDArray[Any]:
    """In turn, a row's chosen features are moved, or are taken from another row of its fold.

    The first needs fine words and the second a good recogniser, since each feature then looks normal on its own.
    """
    random, features = np.random.default_rng(seed), rows.features.astype(float)
    count, width = features.shape
    others = features + random.choice([-_SHIFT, _SHIFT], features.shape) * features[rows.folds != SEALED].std(axis=0)
    for fold in range(FOLDS):
        own = np.flatnonzero(rows.folds == fold)
        others[own[1::2]] = features[random.choice(own, len(own[1::2]))]
    chosen = random.permuted(np.tile(np.arange(width) < max(1, _DISTURBED * width), (count, 1)), axis=1)
    disturbed = np.where(chosen, others, features)
    if rows.features.dtype.kind == "f":
        return disturbed
    # Whole numbers may be pixels, or a front end's words, which have a range.
    return np.rint(disturbed).clip(features.min(), features.max()).astype(rows.features.dtype)


def with_disturbed_copies(rows: Rows, seed: int) -> Rows:
    """They are added even to real faults, since a detector that only just finds those would miss the next kind."""
    normal = replace(rows, detects=True).learnable
    if len(np.unique(normal.folds)) < FOLDS:
        raise DataError(f"the normal training rows are too few to hold some back in each of {FOLDS} folds")
    return replace(
        rows,
        features=np.concatenate([rows.features, _disturbed(normal, seed)]),
        labels=np.concatenate([rows.labels, np.full_like(normal.labels, WATCHED)]),
        folds=np.concatenate([rows.folds, normal.folds]),
        stand=None,
        detects=True,
        copies=len(normal.labels),
    )


def auroc_marks(surprise: NDArray[Any], is_fault: NDArray[np.bool_]) -> Floats:
    """One for each row. Their mean is the AUROC, and their spread gives DeLong's standard error."""
    faults, normal = surprise[is_fault], surprise[~is_fault]
    wins = np.empty(len(surprise))
    wins[is_fault], wins[~is_fault] = shares_below(faults, normal), 1 - shares_below(normal, faults)
    auroc = wins[is_fault].mean()
    return np.asarray(auroc + (wins - auroc) * len(wins) / np.where(is_fault, len(faults), len(normal)))
