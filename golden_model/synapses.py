"""What a neuron's synapses do: sum their inputs, drive their targets, and take a local update."""

from __future__ import annotations

from prizma.fixed_point.arithmetic import saturate, scale_dither
from prizma.fixed_point.jit import kernel
from prizma.state import Words


@kernel
def dot(weights: Words, inputs: Words) -> int:
    total = 0
    for index in range(len(weights)):
        total += weights[index] * inputs[index]
    return total


@kernel
def nudge(weights: Words, step: int, inputs: Words, shift: int, dither: int, bits: int) -> int:
    """weights += step * inputs / 2**shift, one row of an outer product. Returns how many saturated."""
    addend, saturations = scale_dither(dither, shift), 0
    for index in range(len(weights)):
        exact = weights[index] + ((step * inputs[index] + addend) >> shift)
        weights[index] = saturate(exact, bits)
        saturations += weights[index] != exact
    return saturations


@kernel
def copy(target: Words, source: Words) -> None:
    for index in range(len(target)):
        target[index] = source[index]
