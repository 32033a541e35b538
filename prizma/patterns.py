"""The constant arrays that a `Config` implies: a recruit's first weights, the head's feedback, and tables."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.config import Config
from prizma.fixed_point.formats import Format
from prizma.fixed_point.generator import random_signs
from prizma.rule import MAX_PRECISION, OCTAVE, derive


class Patterns(NamedTuple):
    encoder: NDArray[np.int32]  # latents x features
    decoder: NDArray[np.int32]  # latents x features, drawn apart from a learned encoder
    hidden: NDArray[np.int32]  # hidden x (features + 1)
    output: NDArray[np.int32]  # classes x hidden, in line with the feedback
    feedback: NDArray[np.int32]  # classes x hidden, +1 or -1 for good
    volume: NDArray[np.int32]  # what each precision adds to the energy: its share of the log determinant


@lru_cache(maxsize=16)
def patterns(config: Config) -> Patterns:
    rule = derive(config)
    unit = 1 / math.sqrt(config.features)
    recogniser = max(1, Format(config.weight_bits, config.weight_fraction).word(unit / 4))
    hidden = max(1, Format(config.head_bits, config.head_bits - 2).word(unit / 2))
    feedback = random_signs(4, config.classes, config.hidden)
    encoder, decoder = (recogniser * random_signs(seed, config.latents, config.features) for seed in (1, 2))
    if not rule.encoder_learns:
        encoder = decoder = np.eye(config.latents, config.features, dtype=np.int32) << config.weight_fraction
    return Patterns(
        encoder=encoder,
        decoder=decoder,
        hidden=hidden * random_signs(3, config.hidden, config.features + 1),
        output=Format(config.head_bits, rule.logit_shift).word(1 / 2) * feedback,
        feedback=feedback,
        volume=np.rint(np.arange(MAX_PRECISION + 1) * OCTAVE / config.features).astype(np.int32),
    )
