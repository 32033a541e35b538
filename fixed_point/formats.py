"""Word formats and rounding modes."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

DITHER_BITS = 16


@dataclass(frozen=True)
class Format:
    """A word of `bits` bits, in two's complement if signed, that stands for `word / 2**fraction`."""

    bits: int
    fraction: int = 0
    signed: bool = True

    @classmethod
    def counting_to(cls, highest: int) -> Format:
        """The narrowest unsigned integer format that holds 0 to `highest`."""
        return cls(max(1, highest.bit_length()), signed=False)

    @property
    def lowest(self) -> int:
        return -(1 << (self.bits - 1)) if self.signed else 0

    @property
    def highest(self) -> int:
        return (1 << (self.bits - self.signed)) - 1

    def word(self, value: float) -> int:
        """The nearest word to `value`, saturated."""
        return min(self.highest, max(self.lowest, round(value * 2.0**self.fraction)))


class Rounding(StrEnum):
    """How bits are dropped. Each mode adds a dither in [0, 1) and then takes the floor.

    | Mode       | Dither  | Bias, in units of the last kept bit, when dropping s bits |
    | floor      | 0       | -(1 - 2^-s) / 2                                           |
    | nearest    | 1/2     | +2^-s / 2, since ties go up                               |
    | stochastic | uniform | none for s <= DITHER_BITS                                 |
    """

    FLOOR = "floor"
    NEAREST = "nearest"
    STOCHASTIC = "stochastic"

    @property
    def random_mask(self) -> int:
        """The bits of a dither that come from the random generator."""
        return (1 << DITHER_BITS) - 1 if self is Rounding.STOCHASTIC else 0

    @property
    def fixed_dither(self) -> int:
        """The bits of a dither that are always set."""
        return 1 << (DITHER_BITS - 1) if self is Rounding.NEAREST else 0


def ceil_log2(count: int) -> int:
    return (count - 1).bit_length()


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)
