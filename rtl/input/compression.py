"""The last step of both front ends: a sum becomes a feature, in octaves above a floor.

feature = sign(sum) (log2(|sum| + floor) - log2(floor))
"""

from __future__ import annotations

from collections.abc import Sequence

from amaranth import Cat, Module, Value, signed

from prizma.fixed_point.tables import LOG_FRACTION, LOG_TABLE, MANTISSA_BITS
from prizma.rtl.lib.arithmetic import Log2
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, register

_SIZE_TIME = 2  # of |sum| + floor


class Compression:
    """Takes a sum on each cycle, with the index of its floor. Floors are positive."""

    latency = _SIZE_TIME + Log2.latency + 1

    def __init__(self, parts: Parts, floors: Sequence[int]) -> None:
        # Equal floors share an entry, which narrows the index that travels with each sum.
        self._floors = sorted({int(floor) for floor in floors})
        self._entries = [self._floors.index(floor) for floor in floors]
        self._log2 = Log2(parts)

    def __call__(self, m: Module, total: Value, index: Value, stable: int = 1) -> Value:
        """The feature, `latency` cycles later. An unsigned `total` saves logic, and `stable` is as for `delay`."""
        floors, most = self._floors, self._floors[-1] + (1 << len(total) - total.shape().signed)
        entry = look_up(m, self._entries, range(len(floors)), index)
        floor = look_up(m, [floors[each] for each in self._entries], range(floors[-1] + 1), index)
        sign = total[-1] if total.shape().signed else total[:0]
        # The complement of a negative sum is one short of its size.
        complement, negative = register(m, _flip(total, sign)[: len(total) - len(sign)]), register(m, sign)
        octaves = self._log2(m, register(m, complement + floor + negative, range(most + 1)), stable)

        negative, entry = (delay(m, each, self.latency - 3, stable=stable) for each in (negative, entry))
        # floor - x = ~x + floor + 1, so one addition serves both signs.
        offsets = [each for log in map(_log2, floors) for each in (-log, log + 1)[: 1 + len(sign)]]
        shape = signed(len(octaves) + 1)
        offset = look_up(m, offsets, shape, Cat(negative, entry))
        return register(m, _flip(Cat(octaves, 0), delay(m, negative, 1, stable=stable)) + offset, shape)


def _flip(value: Value, negative: Value) -> Value:
    return value.as_unsigned() ^ negative.replicate(len(value))


def _log2(floor: int) -> int:
    """What `Log2` gives for a constant."""
    exponent = floor.bit_length() - 1
    return (exponent << LOG_FRACTION) + int(LOG_TABLE[(floor << MANTISSA_BITS >> exponent) - len(LOG_TABLE)])
