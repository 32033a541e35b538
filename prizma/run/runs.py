"""Cuts a sequence wherever its value changes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


def runs(values: NDArray[Any]) -> Iterator[tuple[int, int]]:
    """The start and the end of each run of equal values."""
    return pairwise([0, *(np.diff(values).nonzero()[0] + 1).tolist(), len(values)] if len(values) else [])
