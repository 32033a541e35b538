"""Gradients: the strength of an image's edges in eight directions, and its brightness, in each cell of a grid.

dx = right - left,  dy = below - above        a pixel stands in for a neighbour beyond the border
diagonal = min(|dx|, |dy|)                    goes to the plane of the nearest diagonal
straight = max(|dx|, |dy|) - diagonal         goes to the plane of the nearest axis
sum = the planes, weighted by a triangle about the cell's centre, down and then across

Plane k points k eighths of a turn from the right towards the bottom.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy import int32, uint64  # They spare Numba wider words, and a check for a negative index.

from prizma.fixed_point.arithmetic import clamp
from prizma.fixed_point.jit import kernel
from prizma.golden_model.input.compression import compress
from prizma.spec.front_ends import PLANES
from prizma.spec.pooling import PIXEL, Axis, Pooling
from prizma.spec.state import Words

_BRIGHTEST = PIXEL.highest


class Workings(NamedTuple):
    """What one image leaves behind and the next overwrites. Images lie in one line, so that loops are long."""

    image: Words  # with a border of one pixel
    planes: Words  # plane x pixel, with two spare words after each line
    columns: Words  # plane x column: the sums down one line of cells


def blank_workings(pooling: Pooling) -> Workings:
    height, stride = pooling.down.pixels, pooling.across.pixels + 2
    image, planes = np.zeros((height + 2) * stride + 2, np.int16), np.zeros((PLANES, height * stride), np.int16)
    return Workings(image, planes, np.zeros((PLANES, stride), int32))


@kernel
def _take_pixels(pooling: Pooling, image: Words, words: Words) -> int:
    """Returns how many were clipped."""
    height, width, clipped = pooling.down.pixels, pooling.across.pixels, 0
    for line in range(-1, height + 1):
        source, target = words[clamp(line, 0, height - 1) * width :], image[(line + 1) * (width + 2) :]
        outside = 0
        for column in range(width):
            target[column + 1] = pixel = clamp(source[column], 0, _BRIGHTEST)
            outside += pixel != source[column]
        target[0], target[width + 1] = target[1], target[width]
        clipped += outside * (0 <= line < height)
    return clipped


@kernel
def _split_directions(image: Words, stride: int, planes: Words) -> None:
    above, left, middle, right, below = (
        image[1:],
        image[stride:],
        image[stride + 1 :],
        image[stride + 2 :],
        image[2 * stride + 1 :],
    )
    for at in range(planes.shape[1]):
        dx, dy = int32(right[at] - left[at]), int32(below[at] - above[at])
        planes[0, at], planes[1, at] = max(0, dx - abs(dy)), max(0, min(dx, dy))
        planes[2, at], planes[3, at] = max(0, dy - abs(dx)), max(0, min(-dx, dy))
        planes[4, at], planes[5, at] = max(0, -dx - abs(dy)), max(0, min(-dx, -dy))
        planes[6, at], planes[7, at] = max(0, -dy - abs(dx)), max(0, min(dx, -dy))
        planes[8, at] = middle[at]


@kernel
def _reach(axis: Axis, cell: int) -> tuple[int, int, int]:
    """The cell's first pixel, its centre, and the pixel after its last."""
    centre = axis.first + cell * axis.pitch
    return max(0, centre - axis.pitch + 1), centre, min(axis.pixels, centre + axis.pitch)


@kernel
def _pool_down(pooling: Pooling, workings: Workings, cell: int) -> None:
    (first, centre, end), stride = _reach(pooling.down, cell), workings.columns.shape[1]
    for plane in range(PLANES):
        sums = workings.columns[plane]
        for column in range(stride):
            sums[column] = 0
        for line in range(first, end):
            weight, values = int32(pooling.down.pitch - abs(line - centre)), workings.planes[plane, line * stride :]
            for column in range(stride):
                sums[column] += weight * values[column]


@kernel
def _pool_across(axis: Axis, sums: Words, cell: int) -> int:
    (first, centre, end), total = _reach(axis, cell), 0
    for column in range(first, end):
        total += (axis.pitch - abs(column - centre)) * int(sums[uint64(column)])
    return total


@kernel
def pool_gradients(pooling: Pooling, workings: Workings, words: Words, features: Words) -> int:
    """Set `features`. Returns how many pixels were clipped."""
    clipped = _take_pixels(pooling, workings.image, words)
    _split_directions(workings.image, pooling.across.pixels + 2, workings.planes)
    for down in range(pooling.grid):
        _pool_down(pooling, workings, down)
        for across in range(pooling.grid):
            for plane in range(PLANES):
                total = _pool_across(pooling.across, workings.columns[plane], across)
                features[(down * pooling.grid + across) * PLANES + plane] = compress(total, pooling.floors[plane])
    return clipped
