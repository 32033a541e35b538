"""The operations of `prizma.fixed_point.vectors`, in vector instructions.

Every row must come from `padded`, and all those in one call must have the same type of word. With 16-bit words, no
signal may be wider than SHORT_SIGNAL_BITS, though a weight may fill its word. A sum of products may be shifted by
at most 32 bits, and must then fit in 31. The limits of a `Config` see to that.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from prizma.fixed_point import arithmetic, vectors
from prizma.fixed_point.formats import DITHER_BITS, ceil_div
from prizma.fixed_point.simd.emitter import I16, I32, I64, LANES, Array, Emitter, implements

SHORT_SIGNAL_BITS = 14
_CACHE_LINE = 64  # bytes

# x86 interleaves two vectors with their quarters in this order, and packs two into one likewise, which undoes it.
_QUARTERS = 0, 2, 1, 3


def padded(words: vectors.Row, dtype: Any) -> vectors.Row:
    """A copy that starts on a cache line, with each row filled up with zeros to a whole number of vectors."""
    shape = (*words.shape[:-1], ceil_div(words.shape[-1], LANES) * LANES)
    spare = np.zeros(math.prod(shape) + _CACHE_LINE, dtype)
    rows = spare[-spare.ctypes.data % _CACHE_LINE // spare.itemsize :][: math.prod(shape)].reshape(shape)
    rows[..., : words.shape[-1]] = words
    return rows


implements(arithmetic.bit_length)(Emitter.bit_length)


@implements(vectors.copy)
def _copy(code: Emitter, target: Array, source: Array) -> None:
    with code.vectors_of(source) as start:
        code.write(target, start, code.read(source, start))


@implements(vectors.subtract)
def _subtract(code: Emitter, target: Array, values: Array, others: Array, shift: Any) -> None:
    with code.vectors_of(target) as start:
        quotient = code.ashr(code.read(others, start), code.broadcast(shift, others.word))
        code.write(target, start, code.sub(code.read(values, start), quotient))


@implements(vectors.peak_bits)
def _peak_bits(code: Emitter, values: Array) -> Any:
    bits = code.variable(code.broadcast(I64(0), values.word))
    with code.vectors_of(values) as start:
        vector = code.read(values, start)
        code.accumulate(bits, code.intrinsic("smax", vector, code.not_(vector)), "or_")
    return code.bit_length(code.resize(code.intrinsic("vector.reduce.or", code.load(bits)), I64))


@implements(vectors.dot)
def _dot(code: Emitter, weights: Array, inputs: Array) -> Any:
    sums = code.variable(code.broadcast(I64(0), I64, LANES // 4))
    with code.vectors_of(weights) as start:
        pairs = _multiply_pairs(code, code.read(weights, start), code.read(inputs, start))
        fours = code.add(code.pick(pairs, range(LANES // 4)), code.pick(pairs, range(LANES // 4, LANES // 2)))
        code.accumulate(sums, code.resize(fours, I64))
    return code.intrinsic("vector.reduce.add", code.load(sums))


@implements(vectors.outer_product_update)
def _outer_product_update(
    code: Emitter, weights: Array, step: Any, inputs: Array, shift: Any, dither: Any, bits: Any
) -> Any:
    addend, saturations = code.lshr(code.shl(dither, shift), I64(DITHER_BITS)), code.variable(I64(0))
    small = code.and_(_within(code, step, 32 - SHORT_SIGNAL_BITS), code.icmp_signed("<=", shift, I64(30)))
    for word in _sum_types(code, weights, small):
        with _saturating(code, weights, I32, bits, saturations) as (start, write):
            sums = code.add(code.broadcast(addend, word), _scaled(code, inputs, start, step, word))
            write(code.add(code.resize(code.read(weights, start), I32), _shifted(code, sums, shift)))
    return code.load(saturations)


@implements(vectors.triangular_update)
def _triangular_update(
    code: Emitter,
    target: Array,
    factor: Any,
    inputs: Array,
    first: Any,
    input_bits: Any,
    shift: Any,
    addend: Any,
    bits: Any,
) -> Any:
    saturations = code.variable(I64(0))
    size = code.shl(code.xor(factor, code.ashr(factor, I64(63))), input_bits)
    small = code.and_(code.icmp_signed("<", size, I64(1 << 31)), code.icmp_signed("<=", shift, I64(30)))
    with code.if_then(code.icmp_signed("<", first, target.length)), code.if_else(small, likely=True) as branches:
        for branch, word in zip(branches, (I32, I64), strict=True):
            with branch, _saturating(code, target, I32, bits, saturations, first) as (start, write):
                sums = code.add(code.broadcast(addend, word), _scaled(code, inputs, start, factor, word))
                old = code.resize(code.read(target, start), I32)
                chosen = code.icmp_signed(">=", code.places(start, I32), code.broadcast(first, I32))
                write(code.select(chosen, code.add(old, _shifted(code, sums, shift)), old))
    return code.load(saturations)


@implements(vectors.nearest_column, results=2)
def _nearest_column(code: Emitter, columns: Array, row: Array, present: Array) -> Any:
    """A distance and its column share a word, so that one search for the least finds both."""
    least = code.variable(code.broadcast(I64(vectors.FAR << 32), I64))

    def holds_any(start: Any) -> Any:
        """An unused expert has no column, and a young one has few."""
        return code.icmp_signed("!=", code.intrinsic("vector.reduce.or", code.read(present, start)), present.word(0))

    with code.vectors_of(present) as start, code.if_then(holds_any(start)):
        sums = code.variable(code.broadcast(I64(0), I32))
        with code.loop(I64(0), columns.rows, 1) as feature:
            words = code.resize(code.read(columns, code.add(code.mul(feature, columns.length), start)), I32)
            gap = code.sub(words, code.broadcast(code.load(code.gep(row.data, [feature])), I32))
            code.accumulate(sums, code.intrinsic("smax", gap, code.neg(gap)))
        absent = code.icmp_signed("==", code.read(present, start), code.broadcast(I64(0), present.word))
        distances = code.resize(code.select(absent, code.broadcast(I64(vectors.FAR), I32), code.load(sums)), I64)
        found = code.or_(code.shl(distances, code.broadcast(I64(32), I64)), code.places(start, I64))
        code.store(code.intrinsic("smin", code.load(least), found), least)
    best = code.intrinsic("vector.reduce.smin", code.load(least))
    return code.lshr(best, I64(32)), code.and_(best, I64(vectors.FAR))


@implements(vectors.subtract_prediction)
def _subtract_prediction(
    code: Emitter, errors: Array, weights: Array, latents: Array, first: Any, end: Any, shift: Any, bits: Any
) -> Any:
    half, saturations = code.lshr(code.shl(I64(1), shift), I64(1)), code.variable(I64(0))

    def latent(unit: Any) -> Any:
        return code.load(code.gep(latents.data, [unit]))

    def row(unit: Any) -> Array:
        return weights._replace(data=code.gep(weights.data, [code.mul(unit, weights.length)]))

    def pair(unit: Any) -> list[tuple[Array, Any]]:
        """Two rows of weights, each with its latent. A lone last row is paired with itself times zero."""
        both = code.icmp_signed("<", code.add(unit, I64(1)), end)
        other = code.add(unit, code.zext(both, I64))
        return [(row(unit), latent(unit)), (row(other), code.select(both, latent(other), I64(0)))]

    def pairs() -> Iterator[list[tuple[Array, Any]]]:
        """Most stages have one pair, so the loop over any others is kept out of the way."""
        yield leading
        rest = code.add(first, I64(2))
        with code.if_then(code.icmp_signed("<", rest, end), likely=False), code.loop(rest, end, 2) as unit:
            yield pair(unit)

    leading, size = pair(first), code.variable(I64(0))
    for terms in pairs():
        for _, factor in terms:
            code.accumulate(size, code.xor(factor, code.ashr(factor, I64(63))))
    for word in _sum_types(code, errors, _within(code, code.load(size), 16)):
        with _saturating(code, errors, errors.word, bits, saturations) as (start, write):
            sums = code.variable(code.broadcast(half, word))
            for terms in pairs():
                code.accumulate(sums, (_short_pair if word == I32 else _long_pair)(code, terms, start))
            # A prediction that saturates a 16-bit word also saturates the error, so clamping it changes nothing.
            prediction = _clamped(code, _shifted(code, code.load(sums), shift), I64(errors.word.width))
            prediction = code.resize(prediction, errors.word)
            if word == I32:
                quarters = code.bitcast(prediction, ir.VectorType(I64, len(_QUARTERS)))
                prediction = code.bitcast(code.pick(quarters, _QUARTERS), prediction.type)
            write(code.intrinsic("ssub.sat", code.read(errors, start), prediction))
    return code.load(saturations)


def _long_pair(code: Emitter, terms: list[tuple[Array, Any]], start: Any) -> Any:
    return code.add(*(_scaled(code, row, start, factor, I64) for row, factor in terms))


def _short_pair(code: Emitter, terms: list[tuple[Array, Any]], start: Any) -> Any:
    """The sums come in the order of _QUARTERS."""
    (left, low), (right, high) = terms
    lanes = np.arange(LANES).reshape(len(_QUARTERS), -1).take(_QUARTERS, axis=0).ravel().tolist()
    weights = code.pick(
        code.read(left, start), [lane + side for lane in lanes for side in (0, LANES)], code.read(right, start)
    )
    factors = code.broadcast(code.or_(code.and_(low, I64(0xFFFF)), code.shl(high, I64(16))), I32)
    return _multiply_pairs(code, weights, code.bitcast(factors, weights.type))


def _within(code: Emitter, value: Any, bits: int) -> Any:
    """Whether a signed word of `bits` bits holds `value`."""
    return code.icmp_unsigned("<", code.add(value, I64(1 << bits - 1)), I64(1 << bits))


def _sum_types(code: Emitter, row: Array, small: Any) -> Iterator[Any]:
    """Branches to code for 32-bit sums, which is quicker, if words are 16-bit and factors `small`, or else 64-bit."""
    if row.word != I16:
        yield I64
        return
    with code.if_else(small, likely=True) as branches:
        for branch, word in zip(branches, (I32, I64), strict=True):
            with branch:
                yield word


def _multiply_pairs(code: Emitter, left: Any, right: Any) -> Any:
    """Each two neighbouring products, added in twice the width. Most processors do that in one instruction."""
    word, lanes = ir.IntType(2 * left.type.element.width), range(left.type.count)
    if word == I32:
        products = code.mul(code.resize(left, word), code.resize(right, word))
        return code.add(code.pick(products, lanes[::2]), code.pick(products, lanes[1::2]))
    half = code.broadcast(I64(32), I64, LANES // 2)
    pairs = [code.bitcast(each, half.type) for each in (left, right)]
    evens, odds = (code.ashr(code.shl(each, half), half) for each in pairs), (code.ashr(each, half) for each in pairs)
    return code.add(code.mul(*evens), code.mul(*odds))


def _scaled(code: Emitter, row: Array, start: Any, factor: Any, word: Any) -> Any:
    return code.mul(code.resize(code.read(row, start), word), code.resize(code.broadcast(factor, I32), word))


def _shifted(code: Emitter, sums: Any, shift: Any) -> Any:
    """As 32-bit words. Few processors shift 64-bit lanes with their sign, and those top bits are dropped anyway."""
    word = sums.type.element
    return code.resize((code.ashr if word == I32 else code.lshr)(sums, code.broadcast(shift, word)), I32)


def _clamped(code: Emitter, vector: Any, bits: Any) -> Any:
    lowest = code.broadcast(code.shl(I64(-1), code.sub(bits, I64(1))), vector.type.element)
    return code.intrinsic("smin", code.intrinsic("smax", vector, lowest), code.not_(lowest))


@contextmanager
def _saturating(
    code: Emitter, row: Array, word: Any, bits: Any, saturations: Any, first: Any = None
) -> Iterator[tuple[Any, Any]]:
    """A loop over `row`. Gives each vector's place, and a function that saturates its new words and writes them."""
    zeros = code.broadcast(I64(0), word)
    counts = code.variable(zeros)

    def write(exact: Any) -> None:
        code.write(row, start, clamped := _clamped(code, exact, bits))
        code.accumulate(counts, code.zext(code.icmp_signed("!=", clamped, exact), zeros.type))

    with code.vectors_of(row, first) as start:
        yield start, write
    any_count = code.intrinsic("vector.reduce.or", code.load(counts))
    with code.if_then(code.icmp_signed("!=", any_count, word(0)), likely=False):
        code.store(code.resize(code.intrinsic("vector.reduce.add", code.load(counts)), I64), saturations)
