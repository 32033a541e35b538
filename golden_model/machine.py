"""Everything that the golden model's functions work on: constants, the stored state, and the signals of one row."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from prizma.fixed_point.simd.primitives import SHORT_SIGNAL_BITS, padded
from prizma.spec.config import Config
from prizma.spec.patterns import Patterns, patterns
from prizma.spec.rule import Rule, derive
from prizma.spec.state import Region, State, Words, regions, square_lattice, word_type

# The fields of `State` and `Patterns` whose rows meet the vector operations, which need them padded.
_VECTORS = {
    *("mean", "encoder", "decoder", "lattice", "centre", "wins", "pending_row", "lift"),
    *("hidden", "output", "feedback", "head_row", "head_activity"),
}


class Signals(NamedTuple):
    """What one row leaves behind and the next overwrites. In the RTL these are wires."""

    inputs: Words  # the scaled features
    row: Words  # what the experts see: the lift's units, or with no lift the same array as `inputs`
    beliefs: Words  # versions of the row that experts have settled on. With no settling, the one version is `row`
    belief_of: Words  # which of them each expert bids on and classifies
    heard: Words  # the first of them, with muted features at zero
    bidders: Words  # room for a list of experts
    errors: Words  # expert x feature
    latents: Words  # expert x latent
    energies: Words
    log_dets: Words  # the part of each energy that is not its squares: the log-determinant, and any centre's distance
    distances: Words  # to each expert's nearest centre
    nearest: Words  # which centre that is
    bids: Words
    head_inputs: Words  # a row, and then the bias input
    activity: Words  # of the head's hidden units
    logits: Words


class Machine(NamedTuple):
    rule: Rule
    patterns: Patterns
    state: State
    signals: Signals


def narrowest_word(rule: Rule) -> type:
    """Vector instructions take twice as many 16-bit words as 32-bit ones, and only a wide range needs more."""
    weight_bits = max(rule.mean_bits, rule.weight_bits, rule.head_bits if rule.hidden else 0)
    return np.int16 if weight_bits <= 16 and rule.error_bits <= SHORT_SIGNAL_BITS else np.int32


def assemble(config: Config, state: State, word: type) -> Machine:
    """With a copy of `state`. Vectors hold words of type `word`: give `int64` to run the model uncompiled."""

    def laid_out(arrays: Any) -> Any:
        return type(arrays)(
            *(
                padded(words, word) if name in _VECTORS else words.astype(np.int64)
                for name, words in arrays._asdict().items()
            )
        )

    rule = derive(config)
    state = state._replace(lattice=square_lattice(config, state.lattice, 0))
    return Machine(rule, laid_out(patterns(config)), laid_out(state), blank_signals(rule, word))


def stored_region(machine: Machine, name: str, region: Region) -> Words:
    """A copy of one field of the state as the core stores it, with no padding."""
    words: Words = getattr(machine.state, name)
    if name == "lattice":
        words = words[:, *np.triu_indices(words.shape[1], 1)]
    return words[..., : region.shape[-1]].astype(word_type(name))


def stored_state(config: Config, machine: Machine) -> State:
    return State(**{name: stored_region(machine, name, region) for name, region in regions(config).items()})


def blank_signals(rule: Rule, word: type) -> Signals:
    def vectors(*shape: int) -> Words:
        return padded(np.zeros(shape, word), word)

    def scalars(*shape: int) -> Words:
        return np.zeros(shape, np.int64)

    experts, inputs = rule.experts, vectors(rule.inputs)
    row = vectors(rule.features) if rule.lifts else inputs
    return Signals(
        inputs=inputs,
        row=row,
        beliefs=vectors(experts, rule.features) if rule.settle_steps else row[None],
        belief_of=np.zeros(experts, np.uint32),
        heard=vectors(rule.features),
        bidders=np.zeros(experts, np.uint32),
        errors=vectors(experts, rule.features),
        latents=scalars(experts, rule.latents),
        energies=scalars(experts),
        log_dets=scalars(experts),
        distances=scalars(experts),
        nearest=scalars(experts),
        bids=scalars(experts),
        head_inputs=vectors(rule.features + 1),
        activity=vectors(rule.hidden),
        logits=scalars(rule.classes),
    )
