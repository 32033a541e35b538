"""The word that comes before a row's features in a core with modules, traces or sampling."""

from __future__ import annotations

from typing import NamedTuple

from prizma.fixed_point.jit import kernel
from prizma.spec.rule import REWARD, Rule
from prizma.spec.state import Words

_LOW_BITS, _HIGHEST_REWARD = REWARD.bits, REWARD.highest


class Context(NamedTuple):
    missing: int  # a bit for each module whose features are absent
    draw: int  # the low byte, which picks a draw of the noise
    reward: int  # the same byte, with its sign


@kernel
def read_context(rule: Rule, words: Words) -> Context:
    """All zero if the config has no context word."""
    word = words[0] if rule.has_context else 0
    low = word & (1 << _LOW_BITS) - 1
    return Context(word >> _LOW_BITS & rule.module_mask, low, low if low <= _HIGHEST_REWARD else low - (1 << _LOW_BITS))
