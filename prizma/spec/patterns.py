"""The constant arrays that a `Config` implies: a recruit's first weights, the head's feedback, and tables."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.formats import Format
from prizma.fixed_point.generator import random_signs, random_words
from prizma.spec.config import Config
from prizma.spec.rule import (
    BUMP_STEPS,
    CENTRE,
    FIRST_THRESHOLD_SHIFT,
    JITTER_BITS,
    MAX_PRECISION,
    OCTAVE,
    THRESHOLD_BITS,
    TRACE_FRACTION,
    bump_width,
    derive,
)

_BUMP_HEIGHT = 4  # few units are active at once, so this gives a row about the energy of standardised features
# Few centres and a covariance from few rows make a new class look further from its own rows than it is.
_YOUTH_CREDIT, _YOUNGEST, _YOUTH_ROWS = 12 * OCTAVE, 4, 32
# The threshold's steps, in 1/256 octave over the rows so far, match the scatter of the greatest surprises.
# For Gaussian rows that falls with the root of the features, and real rows add to it.
_LEAST_STEP, _GAUSSIAN_STEP = 48, 100
_CENTRE_RANGE = CENTRE.highest + 0.5


class Patterns(NamedTuple):
    encoder: NDArray[np.int32]  # latents x features
    decoder: NDArray[np.int32]  # latents x features, drawn apart from the encoder
    hidden: NDArray[np.int32]  # hidden x (features + 1)
    output: NDArray[np.int32]  # classes x hidden, in line with the feedback
    feedback: NDArray[np.int32]  # classes x hidden, +1 or -1 for good
    log_det: NDArray[np.int32]  # what each precision adds to the energy: its share of the log determinant
    youth: NDArray[np.int32]  # what an expert's bid is let off at each age, for having seen so few rows
    threshold_steps: NDArray[np.int64]  # passed or novel x stage: what a row adds to the threshold
    input_modules: NDArray[np.int32]  # the module that each feature belongs to
    modules: NDArray[np.int32]  # the same, after any lift
    lift: NDArray[np.int32]  # units x features: signs or centres, and 0 outside the unit's module
    bump: NDArray[np.int32]  # a radial unit's activity at each distance
    noise_taps: NDArray[np.int64]  # the bits of a draw whose parity gives each error neuron's noise its sign
    noise_sizes: NDArray[np.int32]  # for each step of settling
    jitter: NDArray[np.int32]  # quantiles of the noise that makes the least bid a sample from the softmax
    trace: NDArray[np.int32]  # what is left of a row's eligibility 1, 2, ... rows later


def _whole(values: NDArray[np.float64]) -> NDArray[np.int32]:
    return np.rint(values).astype(np.int32)


def _threshold_steps(config: Config) -> NDArray[np.int64]:
    """They balance at the false-alarm rate."""
    shift, size = derive(config).threshold_shift, round(_LEAST_STEP + _GAUSSIAN_STEP / math.sqrt(config.width))
    fall, rise = -size, round(size / config.false_alarm_rate) - size if shift else 0
    steps = np.array([[fall], [rise]]) << np.arange(shift - FIRST_THRESHOLD_SHIFT, -1, -1)
    return np.asarray(steps.clip(max=1 << THRESHOLD_BITS + shift), np.int64)


def _slices(size: int, modules: int) -> NDArray[np.int32]:
    return np.arange(size, dtype=np.int32) * modules // size


def _centres(count: int, dimensions: int) -> NDArray[np.int32]:
    """Spread evenly over a cube, by multiples of the powers of the golden ratio's analogue in that many dimensions."""
    ratio = 2.0
    for _ in range(64):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    places = (0.5 + np.arange(count)[:, None] / ratio ** np.arange(1, dimensions + 1)) % 1
    return _whole((2 * places - 1) * _CENTRE_RANGE).clip(-CENTRE.highest, CENTRE.highest)


def _lift(config: Config) -> NDArray[np.int32]:
    lift = np.zeros((config.lift_units, config.features), np.int32)
    for module in range(config.modules * (config.lift != "none")):
        units, inputs = (_slices(size, config.modules) == module for size in lift.shape)
        shape = int(units.sum()), int(inputs.sum())
        lift[np.ix_(units, inputs)] = _centres(*shape) if config.lift == "radial" else random_signs(5 + module, *shape)
    return lift


def _bump(config: Config) -> NDArray[np.int32]:
    if config.lift != "radial":
        return np.zeros(0, np.int32)
    word = Format(config.input_bits, config.input_fraction)
    distances = (np.arange(BUMP_STEPS) + 0.5) * 2.0 ** (derive(config).lift_shift - word.fraction)
    heights = np.exp(-((distances / bump_width(config)) ** 2) / 2)
    return _whole((heights - heights[-1]) * word.word(_BUMP_HEIGHT))


def _jitter(temperature: float) -> NDArray[np.int32]:
    """Negated Gumbel noise."""
    shares = (np.arange(1 << JITTER_BITS) + 0.5) / (1 << JITTER_BITS)
    return _whole(np.log(-np.log(shares)) * temperature * OCTAVE)


@lru_cache(maxsize=16)
def patterns(config: Config) -> Patterns:
    rule = derive(config)
    unit = 1 / math.sqrt(config.width)
    recogniser = max(1, Format(config.weight_bits, config.weight_fraction).word(unit / 4))
    hidden = max(1, Format(config.head_bits, config.head_bits - 2).word(unit / 2))
    latents = 0 if rule.lattice else config.latents
    feedback = random_signs(4, config.classes, config.hidden)
    encoder, decoder = (recogniser * random_signs(seed, latents, config.width) for seed in (1, 2))
    cooling = 0.5 if config.langevin_schedule == "annealed" else 1.0
    return Patterns(
        encoder=encoder,
        decoder=decoder,
        hidden=hidden * random_signs(3, config.hidden, config.width + 1),
        output=Format(config.head_bits, rule.logit_shift).word(1 / 2) * feedback,
        feedback=feedback,
        log_det=_whole(np.arange(MAX_PRECISION + 1) * OCTAVE / config.width),
        youth=_YOUTH_CREDIT // np.arange(_YOUTH_ROWS * bool(config.centres), dtype=np.int32).clip(_YOUNGEST),
        threshold_steps=_threshold_steps(config),
        input_modules=_slices(config.features, config.modules),
        modules=_slices(config.width, config.modules),
        lift=_lift(config),
        bump=_bump(config),
        noise_taps=random_words(13, config.width * bool(config.settle_steps)),
        noise_sizes=_whole(
            config.langevin_noise * 2**config.input_fraction * cooling ** np.arange(config.settle_steps)
        ),
        jitter=_jitter(config.gate_temperature),
        trace=_whole(config.trace_decay ** np.arange(config.update_delay, dtype=float) * 2**TRACE_FRACTION),
    )
