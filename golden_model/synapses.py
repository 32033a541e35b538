"""What a neuron's synapses do: sum their inputs, drive their targets, and take a local update."""

from __future__ import annotations

from numpy import uint64  # Numba checks a signed index for counting from the end, which is slow in inner loops.

from prizma.fixed_point.arithmetic import scale_dither
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.vectors import (
    WIDTH,
    add,
    load,
    multiply_add,
    narrow,
    saturate_all,
    store,
    subtract,
    sums_of,
    total,
)
from prizma.spec.state import Words


@kernel
def dot(weights: Words, inputs: Words) -> int:
    sums = sums_of(0)
    for start in range(0, len(weights), WIDTH):
        sums = multiply_add(sums, load(weights, start), load(inputs, start))
    return int(total(sums))


@kernel
def inhibit(targets: Words, weights: Words, sources: Words, first: int, end: int, shift: int, bits: int) -> int:
    """targets -= sum of weights[k] * sources[k] / 2**shift, to nearest, for k from `first` up to `end`.

    Returns how many saturated.
    """
    saturations = 0
    for start in range(0, len(targets), WIDTH):
        sums = sums_of(1 << (shift - 1))
        for source in range(first, end):
            sums = multiply_add(sums, load(weights[uint64(source)], start), sources[uint64(source)])
        words, clipped = saturate_all(subtract(load(targets, start), narrow(sums, shift)), bits)
        store(targets, start, words)
        saturations += clipped
    return saturations


@kernel
def nudge(weights: Words, step: int, inputs: Words, shift: int, dither: int, bits: int) -> int:
    """weights += step * inputs / 2**shift, one row of an outer product. Returns how many saturated."""
    addend, saturations = sums_of(scale_dither(dither, shift)), 0
    for start in range(0, len(weights), WIDTH):
        change = multiply_add(addend, load(inputs, start), step)
        words, clipped = saturate_all(add(load(weights, start), narrow(change, shift)), bits)
        store(weights, start, words)
        saturations += clipped
    return saturations


@kernel
def copy(target: Words, source: Words) -> None:
    for index in range(len(target)):
        target[index] = source[index]
