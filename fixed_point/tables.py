"""Look-up tables, shared by the model and the RTL."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.formats import Format

MANTISSA_BITS = 7
ROOT_FRACTION = 8
LOG_FRACTION = 8
COARSE_LOG_FRACTION = 3
POWER_TABLE_FRACTION = 5

TANH_INPUT = Format(9, 6)
TANH_OUTPUT = Format(9, 8)

# The middle of each interval, so that dropping a value's lower bits adds no bias.
_MANTISSAS = 1 + (np.arange(1 << MANTISSA_BITS) + 0.5) / (1 << MANTISSA_BITS)


def _log_table() -> NDArray[np.int16]:
    return np.asarray(np.rint(np.log2(_MANTISSAS) * 2**LOG_FRACTION), np.int16)


def _tanh_table() -> NDArray[np.int16]:
    """Entry i is tanh of the word `TANH_INPUT.lowest + i`."""
    inputs = np.arange(TANH_INPUT.lowest, TANH_INPUT.highest + 1) / 2**TANH_INPUT.fraction
    words = np.rint(np.tanh(inputs) * 2**TANH_OUTPUT.fraction)
    return np.asarray(words.clip(-TANH_OUTPUT.highest, TANH_OUTPUT.highest), np.int16)


def _root_table() -> NDArray[np.int16]:
    """The square root of the mantissa, and then of twice the mantissa for odd exponents."""
    return np.asarray(np.rint(np.sqrt(np.concatenate([_MANTISSAS, 2 * _MANTISSAS])) * 2**ROOT_FRACTION), np.int16)


def _fractional_powers() -> NDArray[np.int64]:
    """Entry i is 2 to the power of minus the coarse logarithm i."""
    exponents = np.arange(1 << COARSE_LOG_FRACTION) / 2**COARSE_LOG_FRACTION
    return np.asarray(np.rint(2 ** (POWER_TABLE_FRACTION - exponents)), np.int64)


FRACTIONAL_POWERS = _fractional_powers()
ROOT_TABLE = _root_table()
LOG_TABLE = _log_table()
TANH_TABLE = _tanh_table()
