"""How a recogniser learns one row. Each synapse sees only its own latent and its own error neuron.

mean += (x - mean) / age
power += z^2 - power / age        (the leak forgets what the latent saw before the stages ahead of it settled)
encoder += (z / power) e^T,  decoder += (z / power) e^T,  with e the error that the stage leaves
precision = log2(latent variance / noise variance)

Divisors are rounded to powers of two, and the age stops short of 2^(memory_shift + 1).
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import bit_length, clamp, coarse_log2, round_dithered
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.tables import COARSE_LOG_FRACTION, LOG_FRACTION
from prizma.golden_model.error_neurons import Activity, centre, explain, infer
from prizma.golden_model.synapses import copy, nudge
from prizma.spec.patterns import Patterns
from prizma.spec.rule import MAX_PRECISION, Rule
from prizma.spec.state import State, Words


@kernel
def _reset(rule: Rule, patterns: Patterns, state: State, expert: int, row: Words) -> None:
    for feature in range(rule.features):
        state.mean[expert, feature] = row[feature] << rule.mean_shift
    for unit in range(rule.latents):
        if rule.encoder_learns:
            copy(state.encoder[expert, unit], patterns.encoder[unit])
        copy(state.decoder[expert, unit], patterns.decoder[unit])
        state.power[expert, unit] = state.precision[expert, unit] = 0


@kernel
def _peak_bits(error: Words) -> int:
    magnitudes = 0
    for feature in range(len(error)):
        magnitudes |= error[feature] ^ (error[feature] >> 31)
    return bit_length(magnitudes)


@kernel
def update_recogniser(rule: Rule, patterns: Patterns, state: State, slot: int, dither: int, activity: Activity) -> int:
    """Apply the update that waits in `slot`. Returns how many values saturated."""
    expert, age, row = state.pending_expert[slot], state.pending_age[slot], state.pending_row[slot]
    if age <= 1:
        if age == 1:
            _reset(rule, patterns, state, expert, row)
        return 0

    centre(rule, state, expert, row, activity)
    errors = activity.errors[expert]
    mean, age_shift = state.mean[expert], bit_length(age) - 1
    for feature in range(rule.features):
        mean[feature] += round_dithered((row[feature] << rule.mean_shift) - mean[feature], age_shift, dither)

    # The power that a latent would have if it held nothing but noise.
    noise = state.pending_noise[slot] >> (LOG_FRACTION - COARSE_LOG_FRACTION)
    noise += coarse_log2(age) + rule.precision_offset
    saturations = 0
    for first in range(0, rule.latents, rule.stage_latents):
        # While powers are small, the size of the input bounds the step instead.
        least_exponent = max(rule.least_exponent, 2 * _peak_bits(errors) + rule.peak_exponent)
        saturations += infer(rule, state, expert, first, activity)
        saturations += explain(rule, state, expert, first, activity)
        for unit in range(first, min(first + rule.stage_latents, rule.latents)):
            latent, power = activity.latents[expert, unit], state.power[expert, unit]
            exact = power - (power >> age_shift) + ((latent * latent) >> rule.power_shift)
            state.power[expert, unit] = power = min(exact, (1 << rule.power_bits) - 1)
            saturations += power != exact
            state.precision[expert, unit] = clamp((coarse_log2(power) - noise) >> COARSE_LOG_FRACTION, 0, MAX_PRECISION)

            step = (latent << rule.step_scale) >> max(least_exponent, bit_length(power) + rule.power_shift)
            saturations += nudge(state.decoder[expert, unit], step, errors, rule.update_shift, dither, rule.weight_bits)
            if rule.encoder_learns:
                saturations += nudge(
                    state.encoder[expert, unit], step, errors, rule.update_shift, dither, rule.weight_bits
                )
    return saturations
