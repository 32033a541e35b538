"""What late rewards are worth to a waiting update, which serves as its row's eligibility trace.

modulator = reward - baseline,  baseline += modulator / 64
credit = sum over k of decay^(k-1) modulator(k rows after the update's own)

Summed over rows, that is the same change as the modulator times a decaying trace at each synapse.
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import saturate
from prizma.fixed_point.jit import kernel
from prizma.spec.rule import BASELINE_SHIFT, CREDIT, CREDIT_SHIFT
from prizma.spec.state import Words

_CREDIT_BITS = CREDIT.bits


@kernel
def take_reward(trace: Words, recent: Words, baseline: Words, rewarded: bool, reward: int) -> int:
    """Returns the credit of the update that this row releases."""
    total = 0
    for age in range(len(recent) - 1, 0, -1):
        recent[age] = recent[age - 1]
    recent[0] = reward - (baseline[0] >> BASELINE_SHIFT) if rewarded else 0
    baseline[0] += recent[0]
    for age in range(len(recent)):
        total += recent[age] * trace[len(recent) - 1 - age]
    return saturate(total >> CREDIT_SHIFT, _CREDIT_BITS)
