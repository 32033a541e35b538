"""From users' labels, numbers or text, to the core's class numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from prizma.errors import DataError
from prizma.spec.frames import RowKind, Tags, labelled, tags_of


def given(y: ArrayLike | None) -> ArrayLike:
    if y is None:
        raise DataError("learning requires y to be passed, but the target y is None")
    return y


def checked_labels(y: ArrayLike | None, rows: int, noun: str = "rows") -> NDArray[Any]:
    labels = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(given(y), warn=True)
    if len(labels) != rows:
        raise DataError(f"there are {rows} {noun} but {len(labels)} labels")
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


def with_newcomers(classes: NDArray[Any], labels: NDArray[Any], room: int) -> NDArray[Any]:
    """`classes`, and then any other labels in the order in which they first appear."""
    known = set(classes.tolist())
    strangers = np.array([label for label in dict.fromkeys(labels.tolist()) if label not in known])
    if not len(strangers):
        return classes
    stranger = f"label {strangers.tolist()[0]!r} is not among the classes {classes.tolist()}"
    if len(classes) + len(strangers) > room:
        raise DataError(f"{stranger}: name every class in classes= on the first call to partial_fit")
    if (strangers.dtype.kind == "U") != (classes.dtype.kind == "U"):
        raise DataError(f"{stranger}, and text and numbers cannot be mixed")
    class_table(strangers)  # refuses fractions
    return np.concatenate([classes, strangers])


def tagged(labels: NDArray[Any], classes: NDArray[Any], room: int) -> tuple[Tags, NDArray[Any]]:
    """Each row's tag, and the classes, which grow up to `room` to take labels that are new."""
    where, present = _present(labels)
    order = classes.argsort()
    found = order.take(classes.searchsorted(present, sorter=order), mode="clip")
    if np.count_nonzero(classes[found] != present):
        classes = with_newcomers(classes, present, room)
        number = {name: at for at, name in enumerate(classes.tolist())}
        found = np.array([number[label] for label in present.tolist()], np.intp)
    if len(present) == len(labels):
        return labelled(found), classes
    tags = tags_of(RowKind.UNLABELLED, len(labels))
    tags[where] = labelled(found)
    return tags, classes
