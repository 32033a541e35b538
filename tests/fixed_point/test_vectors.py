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

    def array(self, words):
        return padded(np.array(words), self.dtype)

    def call(self, operation, *arguments):
        return (operation if self.dtype is np.int64 else compiled(operation))(*arguments)

    def run(self, operation, *arguments):
        """Lists become arrays. Returns the result, and the first argument afterwards, whose padding must be zero."""
        first, *rest = (self.array(each) if isinstance(each, list) else each for each in arguments)
        result = self.call(operation, first, *rest)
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


@each_type
@pytest.mark.parametrize("wide", [False, True], ids=["32-bit products", "64-bit products"])
@settings(max_examples=200)
@given(lengths, seeds, seeds, st.data())
def test_triangular_update(words, wide, length, first_seed, second_seed, data):
    """Either the size of the products or the shift may call for 64 bits, and each is drawn up to its edge."""
    length, widths = min(length, 100), st.integers(6, words.weight_bits)
    bits, input_bits, first = data.draw(widths), data.draw(widths), data.draw(st.integers(0, length))
    far = wide and data.draw(st.booleans())
    factor_bits = st.integers(33 - input_bits, 28) if wide and not far else st.integers(2, 32 - input_bits)
    factor_bits = data.draw(factor_bits)
    shift = data.draw(st.integers(31, 32) if far else st.integers(max(0, factor_bits + input_bits - 31), 30))
    addend = data.draw(st.sampled_from([0, 2**shift - 1]) | st.integers(0, 2**shift - 1))
    target, inputs = drawn(first_seed // 4, bits, length), drawn(first_seed, input_bits, length)
    (factor,) = drawn(second_seed, factor_bits, 1)
    changes = [(factor * each + addend) // 2**shift * (at >= first) for at, each in enumerate(inputs)]
    expected = saturated([word + change for word, change in zip(target, changes, strict=True)], bits)
    arguments = target, factor, inputs, first, input_bits, shift, addend, bits
    assert words.run(vectors.triangular_update, *arguments) == expected


@each_type
@given(st.sampled_from([1, 5, 256]), lengths, seeds, seeds, st.sampled_from([0, 0.1, 0.5, 1]), st.booleans())
def test_nearest_column(words, features, length, first_seed, second_seed, share, ties):
    length, bits, random = min(length, 256), min(16, words.signal_bits), np.random.default_rng(first_seed)
    columns, row = drawn(first_seed, 2 if ties else bits, features, length), drawn(second_seed, bits, features)
    present = (random.integers(1, 64, length) * (random.random(length) < share)).tolist()
    distances = [sum(abs(x - each[at]) for x, each in zip(row, columns, strict=True)) for at in range(length)]
    expected = min(((distances[at], at) for at in range(length) if present[at]), default=(vectors.FAR, 0))
    assert words.call(vectors.nearest_column, *map(words.array, (columns, row, present))) == expected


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
