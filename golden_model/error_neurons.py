"""An expert's recogniser: stages of latents, each explaining part of the error that the one before left.

e_0 = x - mean
z_s = encoder_s e_s
e_(s+1) = e_s - decoder_s z_s
energy = log2(floor + |e_last|^2 + sum z^2 / 2^precision) + sum precision / features
"""

from __future__ import annotations

from typing import NamedTuple

from prizma.fixed_point.arithmetic import log2, round_nearest, saturate
from prizma.fixed_point.jit import kernel
from prizma.golden_model.synapses import dot
from prizma.patterns import Patterns
from prizma.rule import Rule
from prizma.state import State, Words


class Activity(NamedTuple):
    """Working space for one pass through a recogniser."""

    error: Words
    latent: Words
    prediction: Words


@kernel
def centre(rule: Rule, state: State, expert: int, row: Words, error: Words) -> None:
    mean = state.mean[expert]
    for feature in range(rule.features):
        error[feature] = row[feature] - (mean[feature] >> rule.mean_shift)


@kernel
def explain(rule: Rule, state: State, expert: int, first: int, activity: Activity) -> int:
    """Run the stage whose first latent is `first`. Returns how many values saturated."""
    error, latent, prediction = activity
    saturations = 0
    for feature in range(rule.features):
        prediction[feature] = 0
    for unit in range(first, min(first + rule.stage_latents, rule.latents)):
        exact = round_nearest(dot(state.encoder[expert, unit], error), rule.weight_fraction)
        latent[unit] = value = saturate(exact, rule.latent_bits)
        saturations += value != exact
        decoder = state.decoder[expert, unit]
        for feature in range(rule.features):
            prediction[feature] += decoder[feature] * latent[unit]
    for feature in range(rule.features):
        exact = error[feature] - round_nearest(prediction[feature], rule.weight_fraction)
        error[feature] = saturate(exact, rule.error_bits)
        saturations += error[feature] != exact
    return saturations


@kernel
def measure(
    rule: Rule, patterns: Patterns, state: State, expert: int, row: Words, activity: Activity
) -> tuple[int, int, int]:
    """The expert's energy on `row`, the part of it that its precisions add, and how many values saturated."""
    centre(rule, state, expert, row, activity.error)
    saturations = 0
    for first in range(0, rule.latents, rule.stage_latents):
        saturations += explain(rule, state, expert, first, activity)
    squares, volume = rule.energy_floor + dot(activity.error, activity.error), 0
    for unit in range(rule.latents):
        precision = state.precision[expert, unit]
        squares += (activity.latent[unit] * activity.latent[unit]) >> precision
        volume += patterns.volume[precision]
    return log2(squares) + volume, volume, saturations
