from functools import partial

import pytest
from blocks import check_function

from prizma.fixed_point import arithmetic as model
from prizma.fixed_point.formats import DITHER_BITS, Format
from prizma.fixed_point.tables import COARSE_LOG_FRACTION, MANTISSA_BITS, TANH_INPUT
from prizma.rtl.lib import arithmetic

SMALL = [Format(1, signed=False), Format(5, signed=False), Format(5)]
BOUNDS = (-17, -16, -15, -1, 0, 1, 2, 11, 15, 16, 31, 32)


def unsigned(bits):
    return Format(bits, signed=False)


def check_logic(logic, function, word, *constants):
    check_function(lambda m, _, value: logic(value, *constants), lambda value: function(value, *constants), word)


@pytest.mark.parametrize(("bits", "kept"), [(4, 6), (6, 6), (7, 6), (9, 2), (40, 17)])
def test_saturate_and_overflows(bits, kept):
    check_logic(arithmetic.saturate, model.saturate, Format(bits), kept)
    check_logic(arithmetic.overflows, lambda value, kept: model.saturate(value, kept) != value, Format(bits), kept)


@pytest.mark.parametrize("word", SMALL, ids=str)
def test_comparisons_with_constants(word):
    for bound in BOUNDS:
        check_logic(arithmetic.at_least, int.__ge__, word, bound)
        check_logic(arithmetic.clamp, model.clamp, word, bound, bound + 7)
    check_logic(arithmetic.edges_passed, model.edges_passed, word, BOUNDS)


@pytest.mark.parametrize("shift", [1, DITHER_BITS - 1, DITHER_BITS, DITHER_BITS + 5])
def test_scale_dither(shift):
    check_logic(arithmetic.scale_dither, model.scale_dither, unsigned(DITHER_BITS), shift)


@pytest.mark.parametrize("bits", [1, 2, 7, 45])
def test_bit_length(bits):
    check_logic(arithmetic.bit_length, model.bit_length, unsigned(bits))


@pytest.mark.parametrize("stable", [1, 2, 4])
def test_the_functions_that_take_cycles(stable):
    def coarse_log2(m, _, value):
        return arithmetic.coarse_log2(m, *arithmetic.normalise(m, value, COARSE_LOG_FRACTION, stable), stable)

    def shift_right(m, _, value, amount):
        return arithmetic.shift_right(m, value, amount, stable)

    def log2(m, parts, value):
        return arithmetic.Log2(parts)(m, value, stable)

    check = partial(check_function, stable=stable)
    check(shift_right, int.__rshift__, Format(30), unsigned(5), latency=1)
    check(coarse_log2, model.coarse_log2, unsigned(32), latency=2)
    check(log2, model.log2, unsigned(48), latency=arithmetic.Log2.latency)


@pytest.mark.parametrize(
    ("block", "function", "word"),
    [
        (arithmetic.Root, model.root, unsigned(MANTISSA_BITS + 2)),  # every entry of the table
        (arithmetic.Root, model.root, unsigned(31)),
        (arithmetic.Tanh, model.tanh, Format(TANH_INPUT.bits + 1)),  # likewise
        (arithmetic.Tanh, model.tanh, Format(24)),
    ],
)
def test_tables(block, function, word):
    check_function(lambda m, parts, value: block(parts)(m, value), function, word, latency=block.latency)
