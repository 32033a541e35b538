"""Either front end, compiled, and run over many frames."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.jit import OPTIONS
from prizma.fixed_point.simd import primitives  # noqa: F401  # which teaches Numba the logarithm's bit_length
from prizma.golden_model.input.filter_bank import blank_history, filter_frame
from prizma.golden_model.input.gradients import blank_workings, pool_gradients
from prizma.spec.filters import design_filters
from prizma.spec.frames import RawRows, Tags
from prizma.spec.front_ends import FilterBank, FrontEnd
from prizma.spec.pooling import design_pooling
from prizma.system.sources import source_digest


class Extracted(NamedTuple):
    features: RawRows  # a row for each window or image, in 1/256 octave
    tags: Tags  # for each of those rows
    whole: NDArray[np.bool_]  # for each frame, whether it gave a row
    clipped: int  # samples or pixels


@cache
def _compiled(filters: bool) -> Callable[..., int]:
    """Numba's cache misses changes in other files, but it does key on a closure's values: so close over the sources."""
    version = int(source_digest("golden_model"), 16)

    def filter_frames(design: Any, history: Any, frames: RawRows, tags: Tags, features: RawRows, whole: Any) -> int:
        _, clipped = version, 0
        for frame in range(len(frames)):
            whole[frame], more = filter_frame(design, history, frames[frame], tags[frame], features[frame])
            clipped += more
        return clipped

    def pool_images(design: Any, workings: Any, frames: RawRows, tags: Tags, features: RawRows, whole: Any) -> int:
        _, clipped = version, 0
        for frame in range(len(frames)):
            clipped += pool_gradients(design, workings, frames[frame], features[frame])
        return clipped

    compiled: Callable[..., int] = numba.njit(cache=True, **OPTIONS)(filter_frames if filters else pool_images)
    return compiled


class Extractor:
    """A filter bank goes on from the frames of the last call, until one starts a recording."""

    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end
        self._parts: tuple[Any, Any]
        if isinstance(front_end, FilterBank):
            self._parts = (filters := design_filters(front_end)), blank_history(filters)
        else:
            self._parts = (pooling := design_pooling(front_end)), blank_workings(pooling)

    def __call__(self, frames: RawRows, tags: Tags) -> Extracted:
        features, whole = np.empty((len(frames), self._front_end.features), np.int16), np.ones(len(frames), bool)
        compiled, tags = _compiled(isinstance(self._front_end, FilterBank)), tags.copy()
        clipped = compiled(*self._parts, np.ascontiguousarray(frames), tags, features, whole)
        kept = slice(None) if whole.all() else whole
        return Extracted(features[kept], tags[kept], whole, clipped)
