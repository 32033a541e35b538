"""The forward pass of a recogniser: stages of latents, each explaining part of the error that the one before left.

z_s = encoder_s e_s
e_(s+1) = e_s - decoder_s z_s
"""

from __future__ import annotations

from typing import Any

from numpy import uint64  # Numba checks a signed index for counting from the end, which is slow in inner loops.

from prizma.fixed_point.arithmetic import round_nearest, saturate
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.vectors import dot, subtract_prediction
from prizma.golden_model.machine import Machine
from prizma.golden_model.recogniser.centring import centre
from prizma.spec.rule import Rule
from prizma.spec.state import Words


@kernel
def units_of(rule: Rule, stage: int) -> tuple[Any, Any]:
    """A stage's first latent, and the one after its last. The last stage may be short."""
    first = stage * rule.stage_latents
    return uint64(first), uint64(first + rule.stage_latents if stage < rule.stages - 1 else rule.latents)


@kernel
def infer(machine: Machine, expert: int, stage: int) -> int:
    """Set the stage's latents from the expert's errors. Returns how many saturated."""
    rule, errors, latents = machine.rule, machine.signals.errors[expert], machine.signals.latents[expert]
    (first, end), saturations = units_of(rule, stage), 0
    for unit in range(first, end):
        exact = round_nearest(dot(machine.state.encoder[expert, unit], errors), rule.weight_fraction)
        latents[unit] = value = saturate(exact, rule.latent_bits)
        saturations += value != exact
    return saturations


@kernel
def explain(machine: Machine, expert: int, stage: int) -> int:
    """Take what the stage's latents predict out of the errors. Returns how many saturated."""
    rule, errors, latents = machine.rule, machine.signals.errors[expert], machine.signals.latents[expert]
    (first, end), decoder = units_of(rule, stage), machine.state.decoder[expert]
    return subtract_prediction(errors, decoder, latents, first, end, rule.weight_fraction, rule.error_bits)


@kernel
def forward_pass(machine: Machine, experts: Words) -> int:
    """Leave each expert's latents and last errors in `signals`. Returns how many values saturated."""
    for expert in experts:
        centre(machine, expert, machine.signals.beliefs[machine.signals.belief_of[expert]])
    # An expert's steps each wait for the one before, so the experts are the inner loop and the processor overlaps them.
    saturations = 0
    for stage in range(machine.rule.stages):
        for expert in experts:
            saturations += infer(machine, expert, stage)
        for expert in experts:
            saturations += explain(machine, expert, stage)
    return saturations
