"""From a recording to the frames that a filter bank takes: a start word, and then `hop` samples of each channel."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.spec.filters import START
from prizma.spec.frames import RowKind, Tags
from prizma.spec.front_ends import FilterBank


def frames_in(bank: FilterBank, samples: int) -> int:
    return (bank.lead + samples) // bank.hop


def _by_frame(bank: FilterBank, values: NDArray[Any]) -> NDArray[Any]:
    """Copies of the first value fill the lead, where they move no filter. Those past the last whole frame go."""
    count = frames_in(bank, len(values))
    padded = np.concatenate([values[:1].repeat(bank.lead, axis=0), values]) if bank.lead else values
    return padded[: count * bank.hop].reshape(count, bank.hop * values[0].size)


def frames_of(bank: FilterBank, samples: NDArray[Any]) -> NDArray[Any]:
    """`samples` is one whole recording, as time x channels. Its frames are still in raw units."""
    values = _by_frame(bank, samples)
    frames = np.empty((len(values), bank.words), values.dtype)
    frames[:, 0], frames[:, 1:] = 0, values
    frames[:1, 0] = START
    return frames


def frame_tags(bank: FilterBank, tags: Tags) -> Tags:
    """From a tag for each sample. A frame whose samples disagree is unlabelled, and so is any window that has it."""
    framed = _by_frame(bank, tags)[:, -bank.window :]
    first = framed[:, 0].copy()
    first["kind"][(framed != framed[:, :1]).any(axis=1)] = RowKind.UNLABELLED
    return first
