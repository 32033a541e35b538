"""The golden model: one row at a time, in integers. For each row, in this order:

1. Scale it, and let every expert settle on it and measure it.
2. The gate picks the expert that answers.
3. If it has a label or a reward, the phase detector decides who learns it, and that update joins a queue.
4. Then the update that was queued `update_delay` such rows ago is applied.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from prizma.errors import DataError
from prizma.fixed_point.arithmetic import next_draw
from prizma.fixed_point.jit import OPTIONS, kernel, outer_kernel
from prizma.golden_model.binding import PARCEL_WORDS, parcel_instructions
from prizma.golden_model.front_end import scale_row
from prizma.golden_model.gate import NOBODY, best_expert, class_support, compete, is_novel, place_bids, surprise_of
from prizma.golden_model.head import Lesson, classify, queue_head_update, update_head
from prizma.golden_model.lift import lift_row
from prizma.golden_model.machine import Machine, Scratch, assemble, blank_scratch
from prizma.golden_model.neuromodulator import take_reward
from prizma.golden_model.phase_detector import Decision, decide
from prizma.golden_model.plasticity import update_recogniser
from prizma.golden_model.settling import fingerprint, settle_and_measure
from prizma.golden_model.shortcut import refresh
from prizma.golden_model.synapses import copy
from prizma.spec import rule as constants
from prizma.spec.config import LEAST_MEMORY_SHIFT, Config
from prizma.spec.frames import RESULT, Labels, RawRows, Results, Saturations, row_words
from prizma.spec.rule import HeadAction, Rule
from prizma.spec.state import State, Words, blank_state
from prizma.system.sources import source_digest

NO_SUPPORT = -(1 << 30)  # for a class with no expert

_REWARD_BITS, _HIGHEST_REWARD = constants.REWARD.bits, constants.REWARD.highest
_NOT_WANTED = np.empty((0, 0), np.int32)
_pack, _unpack = parcel_instructions(lambda: assemble(Config.preset(), blank_state(Config.preset())))


@kernel
def _route(rule: Rule, state: State, label: int, whole: bool, space: Scratch) -> Decision:
    """Choose who learns a labelled row, and queue its recogniser's update."""
    group, slot = label if rule.groups > 1 else 0, state.cursor[0]
    energies = space.activity.energies
    decision = decide(rule, state, group, compete(rule, state, group, space.bids), energies, whole)
    state.last_winner[group] = state.pending_expert[slot] = expert = decision.expert
    state.pending_age[slot] = min(
        decision.age, rule.oldest_age, (2 << max(state.memory_shift[0], LEAST_MEMORY_SHIFT)) - 1
    )
    noise = (state.level[expert] >> constants.LEVEL_SHIFT) - space.activity.volumes[expert]
    state.pending_noise[slot] = noise if decision.age > 1 else 0
    copy(state.pending_row[slot], space.row)
    return decision


@outer_kernel
def _process(machine: Machine, rows: RawRows, labels: Labels, results: Results, support: Words) -> tuple[int, int, int]:
    rule, fixed, state, copies, space = machine
    front_end = recogniser = head = 0
    energies = space.activity.energies
    for index in range(len(rows)):
        result, label = results[index], labels[index]
        context = rows[index, 0] if rule.has_context else 0
        missing, low = context >> _REWARD_BITS & rule.module_mask, context & (1 << _REWARD_BITS) - 1
        raw, scaled = rows[index, rule.has_context :], space.inputs if rule.lifts else space.row
        front_end += scale_row(rule, fixed.input_modules, state, raw, missing, scaled)
        if rule.lifts:
            front_end += lift_row(rule, fixed, scaled, space.row)
        seed = fingerprint(rule, space.row, low) ^ state.generator[0] if rule.samples else 0
        apart = rule.settle_steps > 0 and (missing | rule.outlier_limit) != 0
        recogniser += settle_and_measure(machine, missing, seed, apart)

        place_bids(rule, fixed.jitter, state, energies, seed, space.bids)
        best = best_expert(rule, state, space.bids)
        result["surprise"] = surprise = 0 if best == NOBODY else surprise_of(state, best, energies)
        result["novel"] = best == NOBODY or is_novel(state, best, surprise)
        best, rewarded = max(best, 0), rule.traces != 0 and label == rule.classes + 1
        learns, decision = rewarded or label < rule.classes, Decision(best, 0, HeadAction.NONE.value, False)
        if learns:
            decision = _route(rule, state, label, missing == 0, space)
        result["full"] = decision.full
        if rule.settle_steps:
            copy(space.row, space.beliefs[decision.expert * apart])
        if rule.hidden:
            result["expert"] = decision.expert
            result["label"] = classify(rule, state, decision.expert, space.row, space.hidden, space.logits)
        else:
            result["expert"], result["label"] = best, best // rule.group_size
        if len(support) and rule.hidden:
            copy(support[index], space.logits)
        elif len(support):
            class_support(rule, state, space.bids, support[index])
        if not learns:
            continue

        reward = low if low <= _HIGHEST_REWARD else low - (1 << _REWARD_BITS)
        lesson = Lesson(result["label"] if rewarded else label, rewarded, reward)
        if rule.hidden:
            action = decision.head_action
            queue_head_update(rule, state, decision.expert, action, lesson, space.row, space.hidden, space.logits)
        state.cursor[0] = oldest = state.cursor[0] + 1 if state.cursor[0] + 1 < rule.slots else 0
        state.generator[0] = next_draw(state.generator[0])
        dither = state.generator[0] & rule.random_mask | rule.fixed_dither
        recogniser += update_recogniser(rule, fixed, state, oldest, dither, space.activity)
        if state.pending_age[oldest]:
            refresh(rule, state, copies, state.pending_expert[oldest])
        if rule.hidden:
            credit = take_reward(fixed.trace, state.modulator, state.baseline, rewarded, reward) if rule.traces else 0
            head += update_head(rule, fixed, state, oldest, dither, credit)
    return front_end, recogniser, head


@cache
def _compiled() -> tuple[Callable[..., None], Callable[..., tuple[int, int, int]]]:
    """Numba's cache misses changes in other files, but it does key on a closure's values: so close over the sources."""
    version = int(source_digest("golden_model"), 16)

    def bind(parcel: Words, machine: Machine, copy_weights: bool) -> None:
        _ = version
        _pack(parcel, machine)
        for expert in range(machine.rule.experts * copy_weights):
            refresh(machine.rule, machine.state, machine.copies, expert)

    def process(parcel: Words, rows: RawRows, labels: Labels, results: Results, support: Words) -> tuple[int, int, int]:
        _ = version
        return _process(_unpack(parcel), rows, labels, results, support)

    compile_ = numba.njit(cache=True, **OPTIONS)
    return compile_(bind), compile_(process)


class GoldenCore:
    """The reference `Backend`. Threads can answer rows at the same time, while none of them learns."""

    def __init__(self, config: Config, state: State) -> None:
        self._config, self._row_words, self._copied = config, row_words(config), False
        self.write_state(state)

    def process(self, rows: RawRows, labels: Labels, support: Words = _NOT_WANTED) -> tuple[Results, Saturations]:
        if rows.shape[1] != self._row_words:  # The kernel checks no index.
            raise DataError(f"rows have {rows.shape[1]} words, but this config takes {self._row_words}")
        (bind, process), thread = _compiled(), self._threads
        if not hasattr(thread, "parcel"):
            thread.machine = self._machine._replace(space=blank_scratch(self._machine.rule))
            parcel = np.empty(PARCEL_WORDS, np.int64)
            bind(parcel, thread.machine, not self._copied)
            thread.parcel, self._copied = parcel, True
        results = np.zeros(len(rows), RESULT)
        return results, Saturations(*process(thread.parcel, rows, labels, results, support))

    def support(self, rows: RawRows) -> Words:
        """For each row and class, the head's logit or else the negated least bid. The first greatest wins."""
        support = np.full((len(rows), self._config.classes), NO_SUPPORT, np.int32)
        self.process(rows, np.full(len(rows), self._config.classes, np.int16), support)
        return support

    def read_state(self) -> State:
        return self._machine.state

    def read_region(self, name: str) -> Words:
        words: Words = getattr(self._machine.state, name)
        return words

    def write_settings(self, words: dict[str, int]) -> None:
        for name, word in words.items():
            self.read_region(name)[:] = word

    def write_state(self, state: State, present: State | None = None) -> None:
        self._machine, self._threads, self._copied = assemble(self._config, state.copy()), threading.local(), False

    def __reduce__(self) -> tuple[Any, ...]:
        return GoldenCore, (self._config, self._machine.state)
