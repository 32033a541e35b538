"""The energies of `error_neurons.measure`, several times sooner, from 16-bit copies of the weights.

It has no saturation. If any value leaves its format it gives up, and the row is measured in full.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy import uint64

from prizma.fixed_point.arithmetic import bit_length, round_nearest
from prizma.fixed_point.formats import ceil_div
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.short_vectors import (
    SHORT_WIDTH,
    add_product,
    any_bits,
    either,
    load_shorts,
    minus,
    multiply_add_shorts,
    shifted,
    shorts_of,
    store_shorts,
)
from prizma.fixed_point.vectors import WIDTH, load, sums_of, total
from prizma.golden_model.error_neurons import Activity, set_energy
from prizma.spec.patterns import Patterns
from prizma.spec.rule import Rule
from prizma.spec.state import State, Words

_BITS = 16
_HALF = 1 << (_BITS - 1)
_MOST_ERROR_BITS = 14  # so that four products of an error and a weight sum within 32 bits
_CACHE_LINE = 64


class Copies(NamedTuple):
    """Of each expert's recogniser. They have no experts if the config's words are too wide."""

    mean: Words  # in the inputs' scale
    encoder: Words
    decoder: Words  # scaled up, so that with a latent scaled up too the product has 16 fraction bits
    decoder_shift: int


def padded(*shape: int) -> Words:
    """Zeros, with each row a whole number of vectors that starts on a cache line."""
    shape = (*shape[:-1], ceil_div(shape[-1], SHORT_WIDTH) * SHORT_WIDTH)
    spare = np.zeros(np.prod(shape) + _CACHE_LINE // 2, np.int16)
    return spare[-spare.ctypes.data % _CACHE_LINE // 2 :][: np.prod(shape)].reshape(shape)


def applies(rule: Rule) -> bool:
    return max(rule.weight_bits, rule.weight_fraction) <= _BITS and rule.error_bits <= _MOST_ERROR_BITS


def blank_copies(rule: Rule) -> Copies:
    experts, features = rule.experts * applies(rule), rule.features
    encoder, decoder = (padded(experts, rule.latents * held, features) for held in (rule.encoder_learns, 1))
    return Copies(padded(experts, features), encoder, decoder, _BITS - max(rule.weight_bits, rule.weight_fraction))


@kernel
def _shorten(target: Words, source: Words, left: int, right: int) -> None:
    for start in range(0, len(source), WIDTH):
        store_shorts(target, start, shifted(load(source, start), left, right))


@kernel
def refresh(rule: Rule, state: State, copies: Copies, expert: int) -> None:
    if not len(copies.mean):
        return
    at = uint64(expert)
    _shorten(copies.mean[at], state.mean[at], 0, rule.mean_shift)
    for unit in range(rule.latents):
        _shorten(copies.decoder[at, unit], state.decoder[at, unit], copies.decoder_shift, 0)
        if rule.encoder_learns:
            _shorten(copies.encoder[at, unit], state.encoder[at, unit], 0, 0)


@kernel
def _dot(weights: Words, errors: Words) -> int:
    sums = sums_of(0)
    for start in range(0, len(errors), SHORT_WIDTH):
        sums = multiply_add_shorts(sums, load_shorts(weights, start), load_shorts(errors, start))
    return int(total(sums))


@kernel
def _run_stages(rule: Rule, copies: Copies, experts: Words, activity: Activity, stage_latents: int) -> bool:
    """From each expert's errors and its first latent's sum, to its squared errors. Returns whether all values fit."""
    shift, lowest_error = _BITS - rule.weight_fraction - copies.decoder_shift, shorts_of(-1 << (rule.error_bits - 1))
    # Latents this narrow keep the sum of a stage's products within 31 bits.
    latent_bits = min(rule.latent_bits, _BITS - shift - bit_length(stage_latents - 1))
    if latent_bits < 1:
        return False
    # A value's height above the lowest that its format holds has no bits beyond the format's, unless it is outside.
    latent_heights, error_heights = 0, shorts_of(0)
    for first in range(0, rule.latents, stage_latents):
        count = min(stage_latents, rule.latents - first) if stage_latents > 1 else 1
        for expert in experts:
            at, sums = uint64(expert), sums_of(0)
            errors, decoder, latents = activity.short_errors[at], copies.decoder[at], activity.latents[at]
            for later in range(count):
                unit = uint64(first + later)
                exact = _dot(copies.encoder[at, unit], errors) if later else activity.totals[at]
                latent = round_nearest(exact, rule.weight_fraction) if rule.encoder_learns else errors[unit]
                latents[unit] = latent
                latent_heights |= latent + (1 << (latent_bits - 1))
            # The same pass sums what the next latent needs, or after the last one, the squares.
            onward = rule.encoder_learns and first + count < rule.latents
            weights = copies.encoder[at, uint64(first + count)] if onward else errors
            leading, source = decoder[uint64(first)], shorts_of(latents[uint64(first)] << shift)
            for start in range(0, len(errors), SHORT_WIDTH):
                high, low = add_product(shorts_of(0), shorts_of(_HALF), load_shorts(leading, start), source)
                for later in range(1, count):
                    unit = uint64(first + later)
                    other = shorts_of(latents[unit] << shift)
                    high, low = add_product(high, low, load_shorts(decoder[unit], start), other)
                error = minus(load_shorts(errors, start), high)
                store_shorts(errors, start, error)
                error_heights = either(error_heights, minus(error, lowest_error))
                sums = multiply_add_shorts(sums, load_shorts(weights, start), error)
            activity.totals[at] = total(sums)
    return not (latent_heights >> latent_bits or any_bits(error_heights) >> rule.error_bits)


@kernel
def measure_quickly(
    rule: Rule, patterns: Patterns, state: State, copies: Copies, row: Words, experts: Words, activity: Activity
) -> bool:
    """Returns whether the energies of `experts` are now in `activity`."""
    if not len(copies.mean):
        return False
    inputs, totals = activity.short_errors[uint64(rule.experts)], activity.totals
    _shorten(inputs, row[: rule.features], 0, 0)
    for expert in experts:
        at, sums = uint64(expert), sums_of(0)
        errors = activity.short_errors[at]
        weights = copies.encoder[at, 0] if rule.encoder_learns else errors
        for start in range(0, len(errors), SHORT_WIDTH):
            error = minus(load_shorts(inputs, start), load_shorts(copies.mean[at], start))
            store_shorts(errors, start, error)
            sums = multiply_add_shorts(sums, load_shorts(weights, start), error)
        totals[at] = total(sums)

    # The common sizes of stage are spelled out, so that the compiler unrolls their loops.
    if rule.stage_latents == 1:
        fits = _run_stages(rule, copies, experts, activity, 1)
    elif rule.stage_latents == 2:
        fits = _run_stages(rule, copies, experts, activity, 2)
    else:
        fits = _run_stages(rule, copies, experts, activity, rule.stage_latents)
    if not fits:
        return False
    for expert in experts:
        set_energy(rule, patterns, state, expert, totals[expert], activity)
    return True
