"""Each vector operation against plain Python integers: as it is defined, and compiled for each type of word."""

from functools import cache
from typing import NamedTuple

import numba
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from prizma.fixed_point import arithmetic, vectors
from prizma.fixed_point.formats import DITHER_BITS
from prizma.fixed_point.jit import OPTIONS
from prizma.fixed_point.simd.binding import Bound
from prizma.fixed_point.simd.primitives import SHORT_SIGNAL_BITS, padded


@cache
def compiled(operation):
    return numba.njit(**OPTIONS)(lambda *arguments: operation(*arguments))


class Words(NamedTuple):
    dtype: type
    weight_bits: int
    signal_bits: int

    def run(self, operation, *arguments):
        """Lists become arrays. Returns the result, and the first argument afterwards, whose padding must be zero."""
        first, *rest = (padded(np.array(each), self.dtype) if isinstance(each, list) else each for each in arguments)
        result = (operation if self.dtype is np.int64 else compiled(operation))(first, *rest)
        assert not first[len(arguments[0]) :].any()
        return result, first[: len(arguments[0])].tolist()


each_type = pytest.mark.parametrize(
    "words",
    [Words(np.int64, 24, 17), Words(np.int32, 24, 17), Words(np.int16, 16, SHORT_SIGNAL_BITS)],
    ids=["defined", "32-bit", "16-bit"],
)
lengths = st.sampled_from([1, 7, 16, 17, 45, 4096])
seeds = st.integers(0, 1 << 30)


def drawn(seed, bits, *shape):
    """Words of any size up to `bits`, or at its ends, or all at the lowest."""
    random = np.random.default_rng([seed, bits, *shape])
    ends = -(1 << bits - 1), (1 << bits - 1) - 1
    anywhere = random.integers(*ends, shape, endpoint=True) >> random.integers(bits)
    return [anywhere, anywhere, random.choice(ends, shape), np.full(shape, ends[0])][seed % 4].tolist()


def saturated(exact, bits):
    """How many do not fit, and the nearest words that do."""
    nearest = [min(max(value, -(1 << bits - 1)), (1 << bits - 1) - 1) for value in exact]
    return sum(ours != theirs for ours, theirs in zip(exact, nearest, strict=True)), nearest


@each_type
@given(lengths, seeds, seeds)
def test_dot(words, length, first, second):
    weights, inputs = drawn(first, words.weight_bits, length), drawn(second, words.signal_bits, length)
    assert words.run(vectors.dot, weights, inputs)[0] == sum(w * x for w, x in zip(weights, inputs, strict=True))


@each_type
@given(lengths, seeds)
def test_copy(words, length, seed):
    source = drawn(seed, words.weight_bits, length)
    assert words.run(vectors.copy, [1] * length, source)[1] == source


@each_type
@given(lengths, seeds, seeds, st.integers(0, 10))
def test_subtract(words, length, first, second, shift):
    values = drawn(first, words.signal_bits - 1, length)
    others = drawn(second, min(words.weight_bits, words.signal_bits - 1 + shift), length)
    expected = [value - other // 2**shift for value, other in zip(values, others, strict=True)]
    assert words.run(vectors.subtract, [0] * length, values, others, shift)[1] == expected


@each_type
@given(lengths, seeds)
def test_peak_bits(words, length, seed):
    values = drawn(seed, words.signal_bits, length)
    expected = next(bits for bits in range(64) if all(-(2**bits) <= value < 2**bits for value in values))
    assert words.run(vectors.peak_bits, values)[0] == expected


@each_type
@settings(max_examples=300)
@given(lengths, seeds, seeds, st.integers(0, 2), st.integers(1, 7), st.integers(2, 21), st.integers(4, 22), st.data())
def test_subtract_prediction(words, length, first_seed, second_seed, first, count, latent_bits, shift, data):
    length, bits, end = min(length, 100), data.draw(st.integers(7, words.signal_bits)), first + count
    errors, weights = drawn(first_seed // 4, bits, length), drawn(first_seed, words.weight_bits, end + 1, length)
    latents = drawn(second_seed, latent_bits, end + 1)
    sums = [sum(latents[unit] * weights[unit][at] for unit in range(first, end)) for at in range(length)]
    predictions = [(total + 2**shift // 2) // 2**shift for total in sums]
    assume(max(map(abs, predictions)) < 1 << 30)
    expected = saturated([error - each for error, each in zip(errors, predictions, strict=True)], bits)
    assert (
        words.run(vectors.subtract_prediction, errors, weights, np.array(latents), first, end, shift, bits) == expected
    )


@each_type
@settings(max_examples=300)
@given(lengths, seeds, seeds, st.integers(2, 24), st.integers(0, 32), st.integers(0, 2**DITHER_BITS - 1), st.data())
def test_outer_product_update(words, length, first_seed, second_seed, step_bits, shift, dither, data):
    bits, (step,) = data.draw(st.integers(6, words.weight_bits)), drawn(second_seed, step_bits, 1)
    weights, inputs = drawn(first_seed // 4, bits, length), drawn(first_seed, words.signal_bits, length)
    changes = [(step * each * 2**DITHER_BITS + dither * 2**shift) // 2 ** (shift + DITHER_BITS) for each in inputs]
    assume(max(map(abs, changes)) < 1 << 30)
    expected = saturated([weight + change for weight, change in zip(weights, changes, strict=True)], bits)
    assert words.run(vectors.outer_product_update, weights, step, inputs, shift, dither, bits) == expected


@given(st.integers(0, 62).flatmap(lambda bits: st.integers((1 << bits) - 1, (1 << bits) + 1)))
def test_compiled_bit_length(value):
    assert compiled(arithmetic.bit_length)(value) == value.bit_length()


class Inner(NamedTuple):
    number: int
    matrix: np.ndarray


class Outer(NamedTuple):
    row: np.ndarray
    inner: Inner
    last: int


def test_a_bound_tuple_is_read_and_written_in_place():
    @numba.njit(**OPTIONS)
    def mix(outer):
        outer.row[1] = outer.inner.matrix[1, 2] * outer.inner.number + outer.last * len(outer.row)

    for dtype in (np.int16, np.int64):
        outer = Outer(np.zeros(3, dtype), Inner(-7, np.arange(6, dtype=dtype).reshape(2, 3)), 100)
        mix(Bound(outer))
        assert outer.row.tolist() == [0, 265, 0]
