"""From values in raw units to the core's 16-bit input words, and the gain and offset that the core then applies."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.config import Config
from prizma.errors import DataError
from prizma.frames import RAW, RawRows
from prizma.rule import GAIN_FRACTION
from prizma.state import State

_WORDS_PER_UNIT = 512  # at least, which leaves words room for 32 units on either side of zero
_NEAR_ZERO = 8  # units

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Scaling:
    """The host sends `round((value - origin) / resolution)`, and the core maps `centre` to 0 and a `unit` to 1.

    Resolutions are powers of two and origins are zero where possible, so integer readings pass exactly.
    """

    centre: Floats
    unit: Floats

    @classmethod
    def calibrate(cls, config: Config, rows: NDArray[Any]) -> Scaling:
        lowest, highest = rows.min(axis=0).astype(float), rows.max(axis=0).astype(float)
        varies = highest > lowest
        if not varies.any():
            count = "1 sample" if len(rows) == 1 else f"{len(rows)} identical samples"
            raise DataError(f"cannot set the input scaling from {count}: call calibrate() with rows that vary")
        if config.scaling == "image":
            shared = np.ones(config.features)
            return cls(shared * lowest.min(), shared * (highest.max() / 2 - lowest.min() / 2))
        # Dividing by the largest value first keeps squares from overflowing or vanishing.
        size = np.where(varies, np.maximum(-lowest, highest), 1.0)
        deviation = (rows / size).std(axis=0) * size
        unit = np.where(varies, deviation, np.median(deviation[varies]))
        return cls(np.where(varies, (rows / size).mean(axis=0) * size, lowest), unit)

    @property
    def resolution(self) -> Floats:
        return np.asarray(2.0 ** np.floor(np.log2(self.unit)) / _WORDS_PER_UNIT)

    @property
    def origin(self) -> Floats:
        return np.where(np.abs(self.centre) / _NEAR_ZERO < self.unit, 0.0, self.centre)

    def encode(self, rows: NDArray[Any]) -> RawRows:
        with np.errstate(over="ignore"):  # Values that far out are clipped next.
            words = np.subtract(rows, self.origin, order="C")
            words /= self.resolution
        return np.rint(words, out=words).clip(RAW.lowest, RAW.highest, out=words).astype(np.int16)

    def install(self, config: Config, state: State) -> None:
        """Set the front end's gains and offsets."""
        gain = np.rint(self.resolution / self.unit * 2.0 ** (config.input_fraction + GAIN_FRACTION))
        state.gain[:] = gain
        state.offset[:] = np.rint((self.centre - self.origin) / self.resolution * gain / 2**GAIN_FRACTION)
