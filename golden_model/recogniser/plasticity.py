"""How a recogniser learns one row. Each synapse sees only its own latent and its own error neuron.

power += z^2 - power / age        (the leak forgets what the latent saw before the stages ahead of it settled)
step = z / power,  or less while the stage's input is large against the power
encoder += step e^T,  decoder += step e^T,  with e the error that the stage leaves
precision = log2(power / the power of noise)

Divisors are rounded to powers of two.
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import bit_length, clamp, coarse_log2
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.tables import COARSE_LOG_FRACTION, LOG_FRACTION
from prizma.fixed_point.vectors import copy, outer_product_update, peak_bits
from prizma.golden_model.machine import Machine
from prizma.golden_model.recogniser.centring import centre, update_mean
from prizma.golden_model.recogniser.error_neurons import explain, infer, units_of
from prizma.spec.rule import MAX_PRECISION, Rule
from prizma.spec.state import Words


@kernel
def reset_recogniser(machine: Machine, expert: int, row: Words) -> None:
    """Give a recruit its first weights, with `row` as its mean."""
    state, patterns = machine.state, machine.patterns
    update_mean(machine, expert, row, 0, 0)
    for unit in range(machine.rule.latents):
        copy(state.encoder[expert, unit], patterns.encoder[unit])
        copy(state.decoder[expert, unit], patterns.decoder[unit])
        state.power[expert, unit] = state.precision[expert, unit] = 0


@kernel
def noise_power(rule: Rule, noise: int, age: int) -> int:
    """The coarse log2 of the power that a latent would have at this age if it held nothing but noise."""
    return (noise >> (LOG_FRACTION - COARSE_LOG_FRACTION)) + coarse_log2(age) + rule.precision_offset


@kernel
def update_power(machine: Machine, expert: int, unit: int, age_shift: int, noise: int) -> int:
    """Update a latent's power and precision. `noise` is from `noise_power`. Returns 1 if the power saturated."""
    rule, state, latent = machine.rule, machine.state, machine.signals.latents[expert, unit]
    power = state.power[expert, unit]
    exact = power - (power >> age_shift) + ((latent * latent) >> rule.power_shift)
    state.power[expert, unit] = power = min(exact, (1 << rule.power_bits) - 1)
    state.precision[expert, unit] = clamp((coarse_log2(power) - noise) >> COARSE_LOG_FRACTION, 0, MAX_PRECISION)
    return int(power != exact)


@kernel
def step_of(rule: Rule, latent: int, power: int, peak: int) -> int:
    """latent / power. While the power is small, `peak`, the bit length of the stage's largest input, bounds it."""
    least_exponent = max(rule.least_exponent, 2 * peak + rule.peak_exponent)
    return (latent << rule.step_scale) >> max(least_exponent, bit_length(power) + rule.power_shift)


@kernel
def update_weights(machine: Machine, expert: int, unit: int, step: int, dither: int) -> int:
    """Move a latent's weights along the errors that its stage left. Returns how many saturated."""
    rule, state, errors = machine.rule, machine.state, machine.signals.errors[expert]
    shift, bits = rule.update_shift, rule.weight_bits
    saturations = outer_product_update(state.decoder[expert, unit], step, errors, shift, dither, bits)
    return saturations + outer_product_update(state.encoder[expert, unit], step, errors, shift, dither, bits)


@kernel
def update_recogniser(machine: Machine, expert: int, row: Words, age: int, noise: int, dither: int) -> int:
    """Run `row` through the expert again, and let each stage learn in turn. Returns how many values saturated."""
    rule, signals, age_shift, saturations = machine.rule, machine.signals, bit_length(age) - 1, 0
    noise = noise_power(rule, noise, age)
    centre(machine, expert, row)
    update_mean(machine, expert, row, age_shift, dither)
    for stage in range(rule.stages):
        (first, end), peak = units_of(rule, stage), peak_bits(signals.errors[expert])
        saturations += infer(machine, expert, stage) + explain(machine, expert, stage)
        for unit in range(first, end):
            saturations += update_power(machine, expert, unit, age_shift, noise)
            step = step_of(rule, signals.latents[expert, unit], machine.state.power[expert, unit], peak)
            saturations += update_weights(machine, expert, unit, step, dither)
    return saturations
