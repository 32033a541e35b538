"""From rows in raw units, with NaN for what is missing, to the words that the core takes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prizma.errors import DataError
from prizma.host.scaling import Scaling
from prizma.spec.config import Config
from prizma.spec.frames import RawRows, with_context
from prizma.spec.front_ends import FilterBank
from prizma.spec.patterns import patterns
from prizma.spec.rule import REWARD

MAX_REWARD = -REWARD.lowest >> REWARD.fraction


def encode(config: Config, scaling: Scaling, rows: NDArray[Any], rewards: Any = 0) -> RawRows:
    """One NaN marks its whole module as missing. `rewards` are words, or else choose a draw of the noise."""
    if isinstance(config.front_end, FilterBank):
        words = np.empty(rows.shape, np.int16)
        words[:, 0], words[:, 1:] = rows[:, 0], scaling.encode(rows[:, 1:])
        return words
    if not config.has_context:
        return scaling.encode(rows)
    missing = 0
    if config.modules > 1 and (absent := np.isnan(rows)).any():
        missing = np.bitwise_or.reduce(absent << patterns(config).input_modules, axis=1)
        rows = np.where(absent, 0, rows)
    return with_context(config, scaling.encode(rows), missing, rewards)


def reward_words(rewards: ArrayLike, rows: int) -> NDArray[np.int64]:
    """One number serves for all the rows."""
    values = np.asarray(rewards)
    if values.dtype.kind not in "biuf" or values.shape not in ((), (rows,)):
        raise DataError(f"rewards must be one number, or one for each of the {rows} rows")
    values = np.full(rows, values, float)
    for value in values[~(np.abs(values) <= MAX_REWARD)][:1]:
        raise DataError(f"a reward must be from -{MAX_REWARD} to {MAX_REWARD}, not {value}")
    return np.asarray(np.minimum(np.rint(values * 2**REWARD.fraction), REWARD.highest), np.int64)
