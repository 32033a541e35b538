"""The operations on whole rows of words from which the golden model is built.

These are the definitions. Compiled kernels run the vector instructions of `prizma.fixed_point.simd` in their place.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.arithmetic import round_dithered, round_nearest

Row = NDArray[Any]

FAR = (1 << 31) - 1


def dot(weights: Row, inputs: Row) -> int:
    return int(weights @ inputs)


def copy(target: Row, source: Row) -> None:
    """`target` may be the longer, and then keeps the rest of its words."""
    target[: len(source)] = source


def subtract(target: Row, values: Row, others: Row, shift: int) -> None:
    """target = values - others / 2**shift, with that quotient rounded down."""
    target[:] = values - (others >> shift)


def peak_bits(values: Row) -> int:
    """How many bits, besides its sign, the widest value needs."""
    return int(np.maximum(values, ~values).max()).bit_length()


def subtract_prediction(errors: Row, weights: Row, latents: Row, first: int, end: int, shift: int, bits: int) -> int:
    """errors -= sum of latents[k] * weights[k] / 2**shift, to nearest, for k from `first` up to `end`.

    Returns how many errors saturated at `bits` bits.
    """
    return _store_saturated(errors, errors - round_nearest(latents[first:end] @ weights[first:end], shift), bits)


def outer_product_update(weights: Row, step: Any, inputs: Row, shift: int, dither: int, bits: int) -> int:
    """weights += step * inputs / 2**shift, rounded with `dither`: one row of an outer product.

    Returns how many weights saturated at `bits` bits.
    """
    return _store_saturated(weights, weights + round_dithered(step * inputs, shift, dither), bits)


def triangular_update(
    target: Row, factor: Any, inputs: Row, first: int, input_bits: int, shift: int, addend: int, bits: int
) -> int:
    """target += (factor * inputs + addend) / 2**shift, rounded down, for the words from `first` on.

    No input is wider than `input_bits`, and `addend` is below 2**shift. Returns how many saturated at `bits` bits.
    """
    return _store_saturated(target[first:], target[first:] + (factor * inputs[first:] + addend >> shift), bits)


def nearest_column(columns: Row, row: Row, present: Row) -> tuple[int, int]:
    """The least sum of |row - column| over the columns that are `present`, and the first such column.

    With none present, that is FAR and column 0.
    """
    distances = np.where(present != 0, np.abs(columns - row[: len(columns), None]).sum(axis=0), FAR)
    return int(distances.min()), int(distances.argmin())


def _store_saturated(target: Row, exact: Row, bits: int) -> int:
    target[:] = exact.clip(-(1 << bits - 1), (1 << bits - 1) - 1)
    return int(np.count_nonzero(target != exact))
