"""Scalar fixed-point operations on 64-bit integers."""

from __future__ import annotations

from typing import Any

from prizma.fixed_point.formats import DITHER_BITS
from prizma.fixed_point.generator import xorshift
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.tables import (
    COARSE_LOG_FRACTION,
    LOG_FRACTION,
    LOG_TABLE,
    MANTISSA_BITS,
    ROOT_FRACTION,
    ROOT_TABLE,
    TANH_INPUT,
    TANH_TABLE,
)

_TANH_LOWEST, _TANH_HIGHEST = TANH_INPUT.lowest, TANH_INPUT.highest

next_draw = kernel(xorshift)


def bit_length(value: int) -> int:
    """Of a value that is not negative. `prizma.fixed_point.simd` compiles it to one instruction."""
    return int(value).bit_length()


@kernel
def parity(value: int) -> int:
    """Of the low 32 bits."""
    for shift in (16, 8, 4, 2, 1):
        value ^= value >> shift
    return value & 1


@kernel
def clamp(value: int, lowest: int, highest: int) -> int:
    return min(max(value, lowest), highest)


@kernel
def saturate(value: int, bits: int) -> int:
    """The nearest value that a signed word of `bits` bits holds."""
    return clamp(value, -(1 << (bits - 1)), (1 << (bits - 1)) - 1)


@kernel
def edges_passed(value: int, edges: tuple[int, ...]) -> int:
    """How many of `edges` are at or below `value`."""
    passed = 0
    for edge in edges:
        passed += int(value >= edge)
    return passed


@kernel
def scale_dither(dither: int, shift: int) -> int:
    """What to add before dropping `shift` bits, for a dither of DITHER_BITS fraction bits."""
    return (dither << shift) >> DITHER_BITS


@kernel
def round_dithered(value: Any, shift: int, dither: int) -> Any:
    """floor(value / 2**shift + dither)."""
    return (value + scale_dither(dither, shift)) >> shift


@kernel
def round_nearest(value: Any, shift: int) -> Any:
    """value / 2**shift, with ties going up."""
    return (value + ((1 << shift) >> 1)) >> shift


@kernel
def _split(value: int, mantissa_bits: int) -> tuple[int, int]:
    """The position of the leading one, and the bits after it. Zero counts as one."""
    exponent = bit_length(value | 1) - 1
    return exponent, ((value << mantissa_bits) >> exponent) & ((1 << mantissa_bits) - 1)


@kernel
def log2(value: int) -> int:
    """log2 with LOG_FRACTION fraction bits, within 0.008, for values below 2**56."""
    exponent, mantissa = _split(value, MANTISSA_BITS)
    return (exponent << LOG_FRACTION) + int(LOG_TABLE[mantissa])


@kernel
def coarse_log2(value: int) -> int:
    """log2 with COARSE_LOG_FRACTION fraction bits and no table: at most 0.21 too low."""
    exponent, mantissa = _split(value, COARSE_LOG_FRACTION)
    return (exponent << COARSE_LOG_FRACTION) + mantissa


@kernel
def root(value: int) -> int:
    """The square root of a value that is not negative, within 0.4% and one unit."""
    exponent, mantissa = _split(value, MANTISSA_BITS)
    return (int(ROOT_TABLE[(exponent & 1) << MANTISSA_BITS | mantissa]) << (exponent >> 1)) >> ROOT_FRACTION


@kernel
def tanh(value: int) -> int:
    """From TANH_INPUT's scale to TANH_OUTPUT. The curve is flat beyond the table."""
    return int(TANH_TABLE[clamp(value, _TANH_LOWEST, _TANH_HIGHEST) - _TANH_LOWEST])
