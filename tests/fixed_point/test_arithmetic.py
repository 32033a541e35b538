import math
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prizma.fixed_point import arithmetic
from prizma.fixed_point.formats import DITHER_BITS, Format, Rounding
from prizma.fixed_point.generator import random_signs, seed_state, xorshift

values = st.integers(-(1 << 44), 1 << 44)
positives = st.integers(0, 45).flatmap(lambda bits: st.integers(1 << bits, (2 << bits) - 1))
shifts = st.integers(0, 30)


@given(values, st.integers(2, 32))
def test_saturate_gives_the_nearest_word(value, bits):
    word = Format(bits)
    assert arithmetic.saturate(value, bits) == sorted([word.lowest, value, word.highest])[1]


@given(values, shifts)
def test_nearest_sends_ties_up(value, shift):
    assert arithmetic.round_nearest(value, shift) == math.floor(Fraction(value, 2**shift) + Fraction(1, 2))


@given(values, shifts, st.integers(0, 2**DITHER_BITS - 1))
def test_dithered_rounding_is_a_floor(value, shift, dither):
    exact = Fraction(value, 2**shift) + Fraction(dither, 2**DITHER_BITS)
    assert arithmetic.round_dithered(value, shift, dither) == math.floor(exact)


@pytest.mark.parametrize(
    ("mode", "bias"),
    [(Rounding.FLOOR, Fraction(-7, 16)), (Rounding.NEAREST, Fraction(1, 16)), (Rounding.STOCHASTIC, 0)],
)
def test_bias_of_each_mode(mode, bias):
    dithers = [draw << DITHER_BITS - 3 & mode.random_mask | mode.fixed_dither for draw in range(8)]
    errors = [arithmetic.round_dithered(v, 3, dither) - Fraction(v, 8) for v in range(-16, 16) for dither in dithers]
    assert sum(errors) / len(errors) == bias


@given(positives)
def test_logarithms_and_root_keep_their_bounds(value):
    assert arithmetic.bit_length(value) == value.bit_length()
    assert abs(arithmetic.log2(value) / 256 - math.log2(value)) <= 0.008
    assert 0 <= math.log2(value) - arithmetic.coarse_log2(value) / 8 <= 0.22
    assert abs(arithmetic.root(value) - math.sqrt(value)) <= 1 + 0.004 * math.sqrt(value)


def test_tanh_is_within_one_unit_everywhere():
    assert max(abs(arithmetic.tanh(word) - 256 * math.tanh(word / 64)) for word in range(-600, 600)) <= 1


def test_format_limits_and_words():
    assert (Format(8, 4).lowest, Format(8, 4).highest, Format(8, signed=False).highest) == (-128, 127, 255)
    assert [Format(8, 4).word(value) for value in (1.53, -100, 100)] == [24, -128, 127]
    assert [Format.counting_to(highest).bits for highest in (0, 1, 7, 8)] == [1, 1, 3, 4]


def test_generator_gives_the_published_sequence():
    assert xorshift(2463534242) == 723471715
    assert xorshift(1) == 270369


@given(st.integers(-(1 << 70), 1 << 70))
def test_no_seed_stops_the_generator(seed):
    assert 0 < seed_state(seed) < 1 << 32


def test_signs_are_balanced_and_differ_by_seed():
    first, second = random_signs(1, 100, 100), random_signs(2, 100, 100)
    assert set(first.ravel()) == {-1, 1}
    assert max(abs(first.mean()), abs((first * second).mean())) < 0.03
