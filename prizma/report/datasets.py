"""Labelled sets for the report, from a folder or from OpenML."""

from __future__ import annotations

import math
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path

import numpy as np

from prizma.checkpoint import Reading
from prizma.errors import DataError
from prizma.golden_model.streams import LabelledSet, Rows
from prizma.recordings.gather import Recordings
from prizma.recordings.names import NONE
from prizma.report.contests import WIDE

_OPENML = {"mnist": "mnist_784", "fashion_mnist": "Fashion-MNIST"}
_OPENML_TEST_SHARE = 7  # Both end with their 10,000 test rows, of 70,000.


def from_folder(folder: Path) -> list[LabelledSet]:
    """Each .npz file in it, and each pair of IDX sets named as MNIST's are, in it or below it."""
    if not folder.is_dir():
        raise DataError(f"{folder}: it is not a folder")
    sets = [from_files(path.stem, path) for path in sorted(folder.glob("*.npz"))]
    # Backwards, so that a plain file takes the place of its .gz.
    images = {path.parent: path for path in sorted(folder.rglob("train-images*"), reverse=True)}
    for home, train in sorted(images.items()):
        test = sorted(home.glob("t10k-images*"))[:1]
        sets.append(from_files(home.relative_to(folder).as_posix().strip(".") or folder.resolve().name, train, test))
    if not sets:
        raise DataError(f"{folder}: it holds no .npz file, and no IDX file named train-images*")
    return sets


def from_files(title: str, train: Path, test: Sequence[Path] = ()) -> LabelledSet:
    with Recordings.read([train], test, Reading()) as recordings:
        blocks = [block for spool in (recordings.train, recordings.test) for block in recordings.blocks(spool)]
        (_, codes), names, taught = recordings.classes(), recordings.labels.seen, recordings.train.rows
    features, labels, domains = (np.concatenate([block[at] for block in blocks]) for at in range(3))
    if len(names) > len(codes):
        raise DataError(f"{train}: the label {names[len(codes)]} is in the test rows, but in no training row")
    if len(codes) < 2:
        raise DataError(f"{train}: it has only one class")
    kept, is_test = labels != NONE, np.arange(len(labels)) >= taught
    side = math.isqrt(features.shape[1])
    return LabelledSet(
        title,
        Rows(features[kept], np.argsort(codes)[labels[kept]]),
        is_test[kept] if is_test.any() else None,
        domains[kept] if len(np.unique(domains)) > 1 else None,
        pictures=side * side == features.shape[1] > WIDE,
    )


def from_openml() -> list[LabelledSet]:
    """MNIST and Fashion-MNIST. scikit-learn downloads them once, and keeps them in its own cache."""
    from sklearn.datasets import fetch_openml

    sets = []
    for title, name in _OPENML.items():
        try:
            pixels, labels = fetch_openml(name, version=1, return_X_y=True, as_frame=False, parser="liac-arff")
        except (OSError, ValueError, HTTPException) as error:
            raise DataError(f"cannot fetch {name} from OpenML: {error}. --data reads it from a folder") from None
        is_test = np.arange(len(labels)) >= len(labels) - len(labels) // _OPENML_TEST_SHARE
        sets.append(LabelledSet(title, Rows(pixels.astype(np.uint8), labels.astype(int)), is_test, pictures=True))
    return sets
