"""Class probabilities, from the evidence behind each of the core's answers."""

from __future__ import annotations

import math

import numpy as np

from prizma.fixed_point.tables import TANH_OUTPUT
from prizma.host.scaling import Floats
from prizma.spec.config import Config
from prizma.spec.rule import OCTAVE
from prizma.spec.state import Words

# An octave of bid would be worth a bit for every two features if errors were independent. In real data they are not.
_BITS_PER_OCTAVE = 8


def probabilities(config: Config, support: Words) -> Floats:
    """A softmax of `GoldenCore.support`."""
    nats = 2.0**-TANH_OUTPUT.fraction if config.hidden else math.log(2) * _BITS_PER_OCTAVE / OCTAVE
    weights = np.exp((support - support.max(axis=1, keepdims=True)) * nats)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
