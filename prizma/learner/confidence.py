"""Class probabilities, from the evidence behind each of the core's answers.

weight = exp(-lag / temperature) / k,  for the k-th rival of the best class, which itself weighs 1

A rival's lag is how far it lies behind the best class, so the nearest one's is the answer's `margin`. Rivals tend to
be wrong for the same reasons, and a plain softmax would count those many times over. Dividing by k undoes that.
The constants were fitted on validation rows: docs/results.md has the method.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from prizma.host.scaling import Floats
from prizma.spec.config import Config
from prizma.spec.frames import MARGIN
from prizma.spec.rule import LEVEL_SHIFT, OCTAVE, Role, derive
from prizma.spec.state import Words

# A bid is a log likelihood for each feature, so with more features a small lead says more.
_PER_FEATURE = 1.7
# Energies that scatter widely mark rows that the experts describe badly, and so leads that are often chance.
_PER_SPREAD, _SPREAD_POWER = 0.4, 1.5
# So do few rows, and more so for a full covariance, which has more to learn.
_PER_ROW = {"fixed": 7.5, "learned": 1.7}


def temperature(config: Config, read_region: Callable[[str], Words]) -> float:
    """The lag that makes a rival e times less likely: in octaves of bid, or in a head's logits."""
    if config.hidden:
        return 1.0  # A head learns through the sigmoid of this very lag.
    experts = np.flatnonzero(read_region("role") > Role.CHALLENGER)
    if not len(experts):
        return 1.0  # Every class ties.
    ages = np.maximum(read_region("age")[experts], 1)
    spread = np.average(read_region("spread")[experts] / (OCTAVE << LEVEL_SHIFT), weights=ages)
    rows = ages.sum() / len(np.unique(experts // derive(config).group_size))  # for each class that can answer
    return float(_PER_FEATURE / config.width + _PER_SPREAD * spread**_SPREAD_POWER + _PER_ROW[config.encoder] / rows)


def probabilities(support: Words, temperature: float) -> Floats:
    """From `GoldenCore.support`."""
    lags = (support.max(axis=1, keepdims=True) - support) / 2**MARGIN.fraction
    weights = np.exp(-lags / temperature) / np.maximum(_classes_ahead(lags), 1)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _classes_ahead(lags: Floats) -> Words:
    """How many in its row have a smaller lag, so that classes which tie stay equal."""
    order = lags.argsort(axis=1)
    rises = np.diff(np.take_along_axis(lags, order, axis=1), axis=1, prepend=0) > 0
    ahead = np.empty_like(order)
    np.put_along_axis(ahead, order, np.maximum.accumulate(rises * np.arange(lags.shape[1]), axis=1), axis=1)
    return ahead


def led_by(answers: Words, shares: Floats) -> Floats:
    """`shares`, with each row's answer strictly the most likely class.

    A tie may hide it, or an average over draws of noise. The classes at or above it are then levelled with it.
    """
    own = np.arange(len(shares)), answers
    leaders = shares >= shares[own][:, None]
    level = shares.mean(axis=1, keepdims=True, where=leaders)
    shares = np.where(leaders, level, shares)
    shares[own] = np.where(leaders.sum(axis=1) > 1, np.nextafter(shares.max(axis=1), 1), shares[own])
    return shares
