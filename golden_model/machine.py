"""The arrays that the golden model's kernel works on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from prizma.golden_model.error_neurons import Activity
from prizma.golden_model.shortcut import Copies, blank_copies, padded
from prizma.spec.config import Config
from prizma.spec.patterns import Patterns, patterns
from prizma.spec.rule import Rule, derive
from prizma.spec.state import State, Words


class Scratch(NamedTuple):
    """What one row leaves behind, and the next overwrites."""

    row: Words  # ends in the head's bias input
    activity: Activity
    used: Words
    hidden: Words
    logits: Words
    inputs: Words  # of the lift
    beliefs: Words  # each expert's own row, once it has settled
    bids: Words


def blank_scratch(rule: Rule) -> Scratch:
    def words(*shape: int) -> Words:
        return np.empty(shape, np.int32)

    experts = rule.experts
    row, beliefs = words(rule.features + 1), words(experts if rule.settle_steps else 0, rule.features + 1)
    row[-1] = rule.bias_input
    activity = Activity(
        errors=words(experts, rule.features),
        latents=words(experts, rule.latents),
        energies=words(experts),
        volumes=words(experts),
        short_errors=padded(experts + 1, rule.features),
        totals=np.empty(experts, np.int64),
    )
    hidden, logits = words(rule.hidden), words(rule.classes)
    return Scratch(row, activity, words(experts), hidden, logits, words(rule.inputs), beliefs, words(experts))


class Machine(NamedTuple):
    """All that the kernel works on, apart from the rows."""

    rule: Rule
    fixed: Patterns
    state: State
    copies: Copies
    space: Scratch


def assemble(config: Config, state: State) -> Machine:
    rule = derive(config)
    return Machine(rule, patterns(config), state, blank_copies(rule), blank_scratch(rule))
