"""From users' labels, numbers or text, to the core's class numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from prizma.errors import DataError
from prizma.frames import Labels


def given(y: ArrayLike | None) -> ArrayLike:
    if y is None:
        raise DataError("learning requires y to be passed, but the target y is None")
    return y


def checked_labels(y: ArrayLike | None, rows: int) -> NDArray[Any]:
    labels = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(given(y), warn=True)
    if len(labels) != rows:
        raise DataError(f"there are {rows} rows but {len(labels)} labels")
    return np.asarray(labels)


def _present(labels: NDArray[Any]) -> tuple[NDArray[np.bool_] | slice, NDArray[Any]]:
    """Where the labels are not None, and those labels in their own dtype."""
    where: NDArray[np.bool_] | slice = slice(None)
    if labels.dtype == object:
        where = np.array([label is not None for label in labels], bool)
        if any(label != label for label in labels):
            raise DataError("y contains NaN: use None for a row with no label")
        labels = np.array(labels[where].tolist())
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise DataError("y contains NaN or infinity: use None for a row with no label")
    return where, labels


def class_table(labels: ArrayLike) -> NDArray[Any]:
    """The distinct labels, sorted."""
    classes = np.unique(_present(np.asarray(labels))[1])
    if not len(classes):
        raise DataError("there are no classes: pass classes=, or at least one label")
    check_classification_targets(np.repeat(classes, 2))  # scikit-learn warns if most labels are distinct
    return classes


def label_indices(y: ArrayLike, rows: int, classes: NDArray[Any], unlabelled: int) -> Labels:
    where, labels = _present(checked_labels(y, rows))
    found = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
    strangers = labels[classes[found] != labels]
    if len(strangers):
        raise DataError(
            f"label {strangers[:1].tolist()[0]!r} is not among the classes {classes.tolist()}: "
            "name every class in classes= on the first call to partial_fit"
        )
    indices = np.full(rows, unlabelled, np.int16)
    indices[where] = found
    return indices
