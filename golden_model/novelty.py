"""Whether a row is strange: a threshold that keeps itself at a false-alarm rate, and a detector's drift and alarm.

novel = surprise - drift > threshold
threshold += step (novel / false_alarm_rate - 1)        on a calm row that is known to be normal, with step about 1 / n
drift += (surprise - drift) / 512, up to drift_limit    on a row that passes, while few fail
alarm = the last alarm_rows watched rows were all novel

Watching never changes a normal expert. Only its drift moves, so a fault that creeps in is flagged at the limit.
"""

from __future__ import annotations

from typing import Any

from prizma.fixed_point.arithmetic import bit_length, clamp, saturate
from prizma.fixed_point.jit import kernel
from prizma.golden_model.gate import NOBODY, is_unusual, surprise_of
from prizma.golden_model.machine import Machine
from prizma.spec import rule as constants
from prizma.spec.config import MAX_STREAK


@kernel
def _base(machine: Machine) -> int:
    """The part of the threshold that is not learned."""
    return int(machine.rule.first_threshold + machine.state.novelty_margin[0])


@kernel
def judge(machine: Machine, best: int, result: Any) -> None:
    """Set the result's `surprise` and `novel`, from the `best` expert. With none, a row is novel."""
    rule, state = machine.rule, machine.state
    if best == NOBODY:
        result["surprise"], result["novel"] = 0, True
        return
    surprise = surprise_of(machine, best)
    if rule.regimes:
        surprise = saturate(surprise - (state.drift[best] >> constants.DRIFT_SHIFT), constants.SURPRISE_BITS)
    result["surprise"] = surprise
    if rule.threshold_shift:
        result["novel"] = surprise > _base(machine) + (state.threshold[0] >> rule.threshold_shift)
    else:
        result["novel"] = is_unusual(machine, best)


@kernel
def track_threshold(machine: Machine, surprise: int, novel: bool) -> None:
    """The early steps are large, so a rise stops at the surprise that caused it."""
    rule, state = machine.rule, machine.state
    stage = bit_length(state.threshold_rows[0] >> constants.FIRST_THRESHOLD_SHIFT)
    state.threshold_rows[0] += stage < rule.threshold_shift - constants.FIRST_THRESHOLD_SHIFT
    threshold = state.threshold[0] + machine.patterns.threshold_steps[int(novel), stage]
    if novel:
        threshold = min(threshold, surprise - _base(machine) << rule.threshold_shift)
    state.threshold[0] = saturate(threshold, constants.THRESHOLD_BITS + rule.threshold_shift)


@kernel
def follow_drift(machine: Machine, best: int, surprise: int, novel: bool) -> None:
    """`unrest` stays above zero while more than about one row in nine is novel, which is no slow drift."""
    state = machine.state
    if not novel and not state.unrest[0]:
        step = clamp(surprise, -constants.SURPRISE_CLIP, constants.SURPRISE_CLIP)
        state.drift[best] = clamp(state.drift[best] + step, 0, state.drift_limit[0] << constants.DRIFT_SHIFT)
    state.unrest[0] = clamp(state.unrest[0] + (constants.UNREST_PER_NOVEL if novel else -1), 0, constants.MAX_UNREST)


@kernel
def count_streak(machine: Machine, strange: bool) -> bool:
    """For a row that teaches. Returns the alarm."""
    state = machine.state
    state.streak[0] = min(state.streak[0] + 1, MAX_STREAK) if strange else 0
    return bool(strange and state.streak[0] >= state.alarm_rows[0])
