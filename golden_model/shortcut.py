"""The energies of `error_neurons.measure`, several times sooner, from 16-bit copies of the weights.

It has no saturation. If any value leaves its format it gives up, and the row is measured in full.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy import uint64

from prizma.fixed_point.arithmetic import round_nearest
from prizma.fixed_point.formats import ceil_div
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.vectors import WIDTH, load, sums_of, total
from prizma.golden_model.error_neurons import Activity, set_energy
from prizma.golden_model.short_vectors import (
    SHORT_WIDTH,
    any_bits,
    either,
    high_product,
    load_shorts,
    minus,
    multiply_add_shorts,
    shifted,
    shorts_of,
    store_shorts,
)
from prizma.patterns import Patterns
from prizma.rule import Rule
from prizma.state import State, Words

_BITS = 16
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
    narrow = max(rule.weight_bits, rule.weight_fraction) <= _BITS and rule.error_bits <= _MOST_ERROR_BITS
    return narrow and rule.stage_latents == 1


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

    latent_shift = _BITS - rule.weight_fraction - copies.decoder_shift
    latent_bits, lowest_error = min(rule.latent_bits, _BITS - latent_shift), shorts_of(-1 << (rule.error_bits - 1))
    # A value's height above the lowest that its format holds has no bits beyond the format's, unless it is outside.
    latent_heights, error_heights = 0, shorts_of(0)
    for unit in range(rule.latents):
        for expert in experts:
            at, sums = uint64(expert), sums_of(0)
            errors, decoder = activity.short_errors[at], copies.decoder[at, uint64(unit)]
            latent = round_nearest(totals[at], rule.weight_fraction) if rule.encoder_learns else errors[uint64(unit)]
            activity.latents[at, uint64(unit)] = latent
            latent_heights |= latent + (1 << (latent_bits - 1))
            # The same pass sums what the next latent needs, or after the last one, the squares.
            onward = rule.encoder_learns and unit + 1 < rule.latents
            weights = copies.encoder[at, uint64(unit + 1)] if onward else errors
            source = shorts_of(latent << latent_shift)
            for start in range(0, len(errors), SHORT_WIDTH):
                error = minus(load_shorts(errors, start), high_product(load_shorts(decoder, start), source))
                store_shorts(errors, start, error)
                error_heights = either(error_heights, minus(error, lowest_error))
                sums = multiply_add_shorts(sums, load_shorts(weights, start), error)
            totals[at] = total(sums)
    if latent_heights >> latent_bits or any_bits(error_heights) >> rule.error_bits:
        return False
    for expert in experts:
        set_energy(rule, patterns, state, expert, totals[expert], activity)
    return True
