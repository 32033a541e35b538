"""The lattice: a recogniser with a fixed encoder, which makes an expert a Gaussian with a full covariance.

Stage k takes error neuron k as its latent, and removes what that predicts from the later ones:

z = e[k],  e[j] -= weight[k, j] z  for j > k
energy = log2(floor + sum z^2 / variance) + sum log2(variance) / features

Learning is recursive least squares, with n the expert's age and chi2 the sum of z^2 / variance over earlier stages:

damping = max(1, chi2 / (n + prior rows))        so that one strange row cannot pull the fit far
power += z^2 / damping
variance = power / (n + prior rows)
weight[k, j] += z e[j] / (damping power)

Divisors are rounded to powers of two, but for the variance, whose logarithm is kept in eighths as the `precision`.
"""

from __future__ import annotations

from numpy import uint64  # Numba checks a signed index for counting from the end, which is slow in inner loops.

from prizma.fixed_point.arithmetic import bit_length, clamp, coarse_log2, log2, round_nearest, saturate, scale_dither
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.tables import COARSE_LOG_FRACTION, FRACTIONAL_POWERS
from prizma.fixed_point.vectors import triangular_update
from prizma.golden_model.machine import Machine
from prizma.golden_model.recogniser.centring import centre, update_mean
from prizma.spec import rule as constants
from prizma.spec.rule import Rule
from prizma.spec.state import Words

_EIGHTHS = (1 << COARSE_LOG_FRACTION) - 1


@kernel
def eliminate(machine: Machine, expert: int, stage: int) -> int:
    """Take what error `stage` predicts out of the later ones, which leaves it a latent. Returns how many saturated."""
    rule, errors, weights = machine.rule, machine.signals.errors[expert], machine.state.lattice[expert, uint64(stage)]
    latent, shift, bits = errors[uint64(stage)], rule.weight_fraction, rule.error_bits
    almost_half = (1 << shift - 1) - 1  # so the prediction rounds to nearest, with ties going up
    return triangular_update(errors, -latent, weights, stage + 1, rule.weight_bits, shift, almost_half, bits)


@kernel
def whiten(machine: Machine, experts: Words, row: Words) -> int:
    """Leave each expert's latents in `signals.errors`. Returns how many values saturated."""
    for expert in experts:
        centre(machine, expert, row)
    # Each stage waits for the one before, so the experts are the inner loop and the processor overlaps them.
    saturations = 0
    for stage in range(machine.rule.features - 1):
        for expert in experts:
            saturations += eliminate(machine, expert, stage)
    return saturations


@kernel
def weighted_square(latent: int, precision: int) -> int:
    """z^2 / variance, with CHI2_FRACTION fraction bits."""
    return int(latent * latent * FRACTIONAL_POWERS[uint64(precision & _EIGHTHS)] >> (precision >> COARSE_LOG_FRACTION))


@kernel
def measure_lattice(machine: Machine, expert: int) -> None:
    """The energy, from the latents that `whiten` left."""
    rule, signals, precisions = machine.rule, machine.signals, machine.state.precision[expert]
    latents, squares, eighths = signals.errors[expert], rule.energy_floor, 0
    for stage in range(rule.features):
        squares += weighted_square(latents[stage], precisions[stage])
        eighths += precisions[stage]
    signals.log_dets[expert] = log_det = eighths * rule.log_det_scale >> rule.log_det_shift
    signals.energies[expert] = log2(squares) + log_det


@kernel
def reset_lattice(machine: Machine, expert: int, row: Words) -> None:
    """A recruit starts as a small sphere about `row`."""
    rule, state = machine.rule, machine.state
    update_mean(machine, expert, row, 0, 0)
    for stage in range(rule.features):
        state.power[expert, stage], state.precision[expert, stage] = rule.first_power, rule.first_precision
        for later in range(stage + 1, rule.features):
            state.lattice[expert, stage, later] = 0


@kernel
def leaks(age: int) -> bool:
    """Whether powers forget. An age stops at 31, 63, 127 or so on, and passing through those does no harm."""
    return age & (age + 1) == 0 and age >= constants.LEAST_OLDEST_AGE


@kernel
def damping_of(squares: int, log_rows: int) -> int:
    """As a shift. `squares` is the energy's sum so far, and `log_rows` the coarse log2 of the age with the prior."""
    return max(0, bit_length(squares) - round_nearest(log_rows, COARSE_LOG_FRACTION) - constants.CHI2_FRACTION)


@kernel
def adapt(machine: Machine, expert: int, stage: int, latent: int, damping: int, age: int) -> int:
    """Update a stage's power and precision. Returns 1 if the power saturated."""
    rule, state = machine.rule, machine.state
    power = state.power[expert, stage]
    exact = power - (power >> bit_length(age) if leaks(age) else 0) + (latent * latent >> rule.power_shift >> damping)
    state.power[expert, stage] = power = min(exact, (1 << rule.power_bits) - 1)
    precision = coarse_log2(power) - coarse_log2(age + constants.PRIOR_ROWS) + rule.precision_offset
    state.precision[expert, stage] = clamp(precision, rule.least_precision, constants.MAX_FINE_PRECISION)
    return int(power != exact)


@kernel
def lattice_step(rule: Rule, latent: int, power: int, damping: int) -> int:
    """latent / (damping power)."""
    exponent = round_nearest(coarse_log2(power), COARSE_LOG_FRACTION) + rule.power_shift
    # Two shifts, because together they can pass 63, where a processor's shift wraps round.
    return saturate(latent << rule.step_scale >> exponent >> damping, rule.step_bits)


@kernel
def update_lattice(machine: Machine, expert: int, row: Words, age: int, dither: int) -> int:
    """Run `row` through the expert again, and let each stage learn in turn. Returns how many values saturated."""
    rule, state, errors = machine.rule, machine.state, machine.signals.errors[expert]
    log_rows, squares, saturations = coarse_log2(age + constants.PRIOR_ROWS), rule.energy_floor, 0
    shift, addend, bits = rule.update_shift, scale_dither(dither, rule.update_shift), rule.weight_bits
    centre(machine, expert, row)
    update_mean(machine, expert, row, bit_length(age) - 1, dither)
    for stage in range(rule.features):
        latent, damping, weights = errors[stage], damping_of(squares, log_rows), state.lattice[expert, stage]
        squares += weighted_square(latent, state.precision[expert, stage])
        saturations += eliminate(machine, expert, stage) + adapt(machine, expert, stage, latent, damping, age)
        step = lattice_step(rule, latent, state.power[expert, stage], damping)
        saturations += triangular_update(weights, step, errors, stage + 1, rule.error_bits, shift, addend, bits)
    return saturations
