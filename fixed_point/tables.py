"""Look-up tables, shared by the model and the RTL."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.formats import Format

LOG_FRACTION = 8
LOG_INDEX_BITS = 7
COARSE_LOG_FRACTION = 3

TANH_INPUT = Format(9, 6)
TANH_OUTPUT = Format(9, 8)


def _log_table() -> NDArray[np.int16]:
    """log2 of the mantissa, at the middle of each interval so that dropping lower bits adds no bias."""
    size = 1 << LOG_INDEX_BITS
    return np.rint(np.log2(1 + (np.arange(size) + 0.5) / size) * 2**LOG_FRACTION).astype(np.int16)


def _tanh_table() -> NDArray[np.int16]:
    """Entry i is tanh of the word `TANH_INPUT.lowest + i`."""
    inputs = np.arange(TANH_INPUT.lowest, TANH_INPUT.highest + 1) / 2**TANH_INPUT.fraction
    words = np.rint(np.tanh(inputs) * 2**TANH_OUTPUT.fraction)
    return np.asarray(words.clip(-TANH_OUTPUT.highest, TANH_OUTPUT.highest), np.int16)


def root_table(word: Format) -> NDArray[np.int16]:
    """Entry i is sign(u) sqrt(2|u|) for the word u = `word.lowest + i`, which leaves 0 and 2 in place."""
    inputs = np.arange(word.lowest, word.highest + 1)
    roots = np.sign(inputs) * np.rint(np.sqrt(np.abs(inputs) * 2.0 ** (word.fraction + 1)))
    return np.asarray(roots.clip(word.lowest, word.highest), np.int16)


LOG_TABLE = _log_table()
TANH_TABLE = _tanh_table()
