"""The integers that `Gradients` imply. Model and RTL both read these."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.formats import Format, ceil_div
from prizma.spec.front_ends import DIRECTIONS, Gradients

PIXEL = Format(9, signed=False)  # A ninth bit lets a host send 1.0 as 256.
# A cell's features are linear up to about these sizes, and logarithmic beyond.
EDGE_FLOOR = 15  # of the change across a cell, in grey levels
BRIGHTNESS_FLOOR = 6


class Axis(NamedTuple):
    """Cell k is centred on pixel `first + k * pitch`, and weighs a pixel by `pitch` less its distance from there."""

    pixels: int
    first: int
    pitch: int


class Pooling(NamedTuple):
    """Numbers and arrays only, so that compiled kernels can take it whole."""

    grid: int
    down: Axis
    across: Axis
    floors: NDArray[np.int64]  # what is added to each plane's sum before its logarithm
    sum_bits: int  # unsigned, and enough for any image


def _axis(pixels: int, grid: int) -> Axis:
    """The closest cells that reach every pixel, centred on the image."""
    pitch = ceil_div(pixels + 1, grid + 1)
    return Axis(pixels, (pixels - (grid - 1) * pitch) // 2, pitch)


@cache
def design_pooling(gradients: Gradients) -> Pooling:
    down, across = _axis(gradients.height, gradients.grid), _axis(gradients.width, gradients.grid)
    weight = (down.pitch * across.pitch) ** 2  # of a whole cell
    edge_floor = 2 * EDGE_FLOOR * weight // (down.pitch + across.pitch)
    floors = np.array([*[edge_floor] * DIRECTIONS, BRIGHTNESS_FLOOR * weight], np.int64)
    return Pooling(gradients.grid, down, across, floors, (PIXEL.highest * weight).bit_length())
