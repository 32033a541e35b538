"""An expert's recogniser: stages of latents, each explaining part of the error that the one before left.

e_0 = x - mean
z_s = encoder_s e_s,  or e_s[s] if the encoder is fixed
e_(s+1) = e_s - decoder_s z_s
energy = log2(floor + |e_last|^2 + sum z^2 / 2^precision) + sum precision / features
"""

from __future__ import annotations

from typing import NamedTuple

from numpy import uint64

from prizma.fixed_point.arithmetic import log2, round_nearest, saturate
from prizma.fixed_point.jit import kernel
from prizma.golden_model.synapses import dot, inhibit
from prizma.spec.patterns import Patterns
from prizma.spec.rule import Rule
from prizma.spec.state import State, Words


class Activity(NamedTuple):
    """What the latest pass left in each expert."""

    errors: Words
    latents: Words
    energies: Words
    volumes: Words  # the part of each energy that the precisions add
    short_errors: Words  # for the shortcut, with the inputs as one more row
    totals: Words  # and its latest sums


@kernel
def centre(rule: Rule, state: State, expert: int, row: Words, activity: Activity) -> None:
    error, mean = activity.errors[expert], state.mean[expert]
    for feature in range(rule.features):
        error[feature] = row[feature] - (mean[feature] >> rule.mean_shift)


@kernel
def infer(rule: Rule, state: State, expert: int, first: int, activity: Activity) -> int:
    """The latents of the stage that starts at `first`. Returns how many saturated."""
    if not rule.encoder_learns:
        activity.latents[uint64(expert), uint64(first)] = activity.errors[uint64(expert), uint64(first)]
        return 0
    saturations = 0
    for unit in range(first, min(first + rule.stage_latents, rule.latents)):
        total = dot(state.encoder[uint64(expert), uint64(unit)], activity.errors[uint64(expert)])
        exact = round_nearest(total, rule.weight_fraction)
        activity.latents[uint64(expert), uint64(unit)] = value = saturate(exact, rule.latent_bits)
        saturations += value != exact
    return saturations


@kernel
def explain(rule: Rule, state: State, expert: int, first: int, activity: Activity) -> int:
    """Take what those latents predict out of the errors. Returns how many saturated."""
    at, end = uint64(expert), min(first + rule.stage_latents, rule.latents)
    errors, decoder, latents = activity.errors[at], state.decoder[at], activity.latents[at]
    return inhibit(errors, decoder, latents, first, end, rule.weight_fraction, rule.error_bits)


@kernel
def set_energy(rule: Rule, patterns: Patterns, state: State, expert: int, squares: int, activity: Activity) -> None:
    """`squares` is the sum over the errors that the last stage left."""
    latents, precisions, volume = activity.latents[expert], state.precision[expert], 0
    for unit in range(rule.latents):
        squares += (latents[unit] * latents[unit]) >> precisions[unit]
        volume += patterns.log_det[uint64(precisions[unit])]
    activity.energies[expert], activity.volumes[expert] = log2(rule.energy_floor + squares) + volume, volume


@kernel
def measure(rule: Rule, patterns: Patterns, state: State, row: Words, experts: Words, activity: Activity) -> int:
    """The energies of `experts` on `row`. Returns how many values saturated."""
    for expert in experts:
        centre(rule, state, expert, row, activity)
    # Each step waits on the one before, so the experts take turns and the processor overlaps their work.
    saturations = 0
    for first in range(0, rule.latents, rule.stage_latents):
        for expert in experts:
            saturations += infer(rule, state, expert, first, activity)
        for expert in experts:
            saturations += explain(rule, state, expert, first, activity)
    for expert in experts:
        set_energy(rule, patterns, state, expert, dot(activity.errors[expert], activity.errors[expert]), activity)
    return saturations
