"""The recordings that an estimator with a filter bank is given, and one figure for each from those of its windows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.host.windows import frame_tags, frames_in, frames_of
from prizma.spec.frames import Tags
from prizma.spec.front_ends import MAX_CHANNELS, FilterBank

_FORM = "recordings must be a list of arrays of (time, channels), so put a single one in a list"


def _samples(recording: Any, name: str) -> NDArray[Any]:
    try:
        samples = np.asarray(recording)
    except ValueError:
        raise DataError(f"{name} has rows of different lengths") from None
    if samples.ndim not in (1, 2):
        raise DataError(f"{name} has {samples.ndim} dimensions: {_FORM}")
    if samples.dtype.kind not in "iuf":
        raise DataError(f"{name} holds {samples.dtype} where it should hold numbers")
    if samples.dtype.kind == "f" and not np.isfinite(samples).all():
        raise DataError(f"{name} contains NaN or infinity: cut it in two at the gap")
    return samples if samples.ndim == 2 else samples[:, None]


class Recordings:
    """Checked against a filter bank. If that has no number of channels yet, `bank` takes the first recording's."""

    def __init__(self, bank: FilterBank, X: Any) -> None:
        listed = X if isinstance(X, list | tuple) else np.atleast_1d(X)
        found = [_samples(each, f"recording {at}") for at, each in enumerate(listed)]
        if not found:
            raise DataError("there are no recordings")
        for at, (length, channels) in enumerate(each.shape for each in found):
            if length < bank.window:
                advice = f": {_FORM}" if length <= MAX_CHANNELS else ""
                raise DataError(f"recording {at} has {length} samples, too few for a window of {bank.window}{advice}")
            if not bank.channels and 0 < channels <= MAX_CHANNELS:
                bank = replace(bank, channels=channels)
            if channels != bank.channels or not channels:
                wanted = bank.channels or f"1 to {MAX_CHANNELS}"
                raise DataError(f"recording {at} has {channels} channels, but the filter bank takes {wanted}")
        self.bank, self.lengths = bank, np.array([len(each) for each in found])
        self.frames = np.concatenate([frames_of(bank, each) for each in found])

    def flat_labels(self, y: Any) -> Any:
        """`y` as it is if it has a label for each recording, and joined if it has an array with one for each sample."""
        nested = isinstance(y, list | tuple) or getattr(y, "dtype", None) == np.dtype(object) or np.ndim(y) == 2
        if not (nested and any(np.size(each) > 1 for each in y)):
            return y
        if len(y) != len(self.lengths):
            raise DataError(f"there are {len(self.lengths)} recordings but {len(y)} arrays of labels")
        for at, (labels, length) in enumerate(zip(y, self.lengths, strict=True)):
            if np.shape(labels) != (length,):
                raise DataError(f"recording {at} has {length} samples but {np.size(labels)} labels")
        return np.concatenate(y)

    def frame_tags(self, tags: Tags) -> Tags:
        """From a tag for each recording, or for each sample."""
        if len(tags) == len(self.lengths):
            return tags.repeat([frames_in(self.bank, length) for length in self.lengths])
        return np.concatenate([frame_tags(self.bank, each) for each in np.split(tags, self.lengths.cumsum()[:-1])])

    def means(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """For each recording, over the values of its windows."""
        counts = np.array([self.bank.windows_in(length) for length in self.lengths])
        return np.asarray((np.add.reduceat(values, counts.cumsum() - counts, dtype=float).T / counts).T)

    def votes(self, answers: NDArray[Any], margins: NDArray[Any], classes: int) -> NDArray[np.intp]:
        """For each recording, the answer of most windows. Of those that tie, the one that won by most."""
        chosen = answers[:, None] == np.arange(classes)
        shares = self.means(chosen)
        return np.asarray(
            np.where(shares < shares.max(axis=1, keepdims=True), -1, self.means(chosen * margins[:, None])).argmax(
                axis=1
            )
        )
