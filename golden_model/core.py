"""The golden model: one row at a time, in integers. For each row, in this order:

1. Scale it, and let every expert measure it.
2. The gate picks the expert that answers.
3. If it has a label, the phase detector decides who learns it, and that update joins a queue.
4. If it has a label, the update that was queued `update_delay` labelled rows ago is applied.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from prizma import rule as constants
from prizma.config import LEAST_MEMORY_SHIFT, Config
from prizma.fixed_point import generator
from prizma.fixed_point.jit import OPTIONS, kernel
from prizma.frames import RESULT, Labels, RawRows, Results, Saturations
from prizma.golden_model.error_neurons import Activity, measure
from prizma.golden_model.front_end import scale_row
from prizma.golden_model.gate import NOBODY, best_expert, compete, is_novel, surprise_of
from prizma.golden_model.head import classify, queue_head_update, update_head
from prizma.golden_model.phase_detector import Decision, decide
from prizma.golden_model.plasticity import update_recogniser
from prizma.golden_model.synapses import copy
from prizma.patterns import Patterns, patterns
from prizma.rule import HeadAction, Role, Rule, derive
from prizma.sources import source_digest
from prizma.state import State, Words

_xorshift = kernel(generator.xorshift)


class Workspace(NamedTuple):
    row: Words  # ends in the head's bias input
    activity: Activity
    used: Words
    hidden: Words
    logits: Words


def _workspace(rule: Rule) -> Workspace:
    def words(*shape: int) -> Words:
        return np.empty(shape, np.int32)

    row, experts = words(rule.features + 1), rule.experts
    row[-1] = rule.bias_input
    activity = Activity(words(experts, rule.features), words(experts, rule.latents), words(experts), words(experts))
    return Workspace(row, activity, words(experts), words(rule.hidden), words(rule.classes))


@kernel
def _route(rule: Rule, state: State, label: int, space: Workspace) -> Decision:
    """Choose who learns a labelled row, and queue its recogniser's update."""
    group, slot = label if rule.groups > 1 else 0, state.cursor[0]
    energies = space.activity.energies
    decision = decide(rule, state, group, compete(rule, state, group, energies), energies)
    state.last_winner[group] = state.pending_expert[slot] = expert = decision.expert
    state.pending_age[slot] = min(
        decision.age, rule.oldest_age, (2 << max(state.memory_shift[0], LEAST_MEMORY_SHIFT)) - 1
    )
    noise = (state.level[expert] >> constants.LEVEL_SHIFT) - space.activity.volumes[expert]
    state.pending_noise[slot] = noise if decision.age > 1 else 0
    copy(state.pending_row[slot], space.row)
    return decision


@kernel
def _process(
    rule: Rule, fixed: Patterns, state: State, space: Workspace, rows: RawRows, labels: Labels, results: Results
) -> tuple[int, int, int]:
    front_end = recogniser = head = 0
    energies = space.activity.energies
    for index in range(len(rows)):
        result, label = results[index], labels[index]
        front_end += scale_row(rule, state, rows[index], space.row)
        # The core measures unused experts too, but their zero weights saturate nothing.
        used = 0
        for expert in range(rule.experts):
            space.used[used] = expert
            used += state.role[expert] != Role.UNUSED
        recogniser += measure(rule, fixed, state, space.row, space.used[:used], space.activity)

        best = best_expert(rule, state, energies)
        result["surprise"] = surprise = 0 if best == NOBODY else surprise_of(state, best, energies)
        result["novel"] = best == NOBODY or is_novel(state, best, surprise)
        best, labelled = max(best, 0), label < rule.classes
        decision = _route(rule, state, label, space) if labelled else Decision(best, 0, HeadAction.NONE.value, False)
        result["full"] = decision.full
        if rule.hidden:
            result["expert"] = decision.expert
            result["label"] = classify(rule, state, decision.expert, space.row, space.hidden, space.logits)
        else:
            result["expert"], result["label"] = best, best // rule.group_size
        if not labelled:
            continue

        if rule.hidden:
            action = decision.head_action
            queue_head_update(rule, state, decision.expert, action, label, space.row, space.hidden, space.logits)
        state.cursor[0] = oldest = state.cursor[0] + 1 if state.cursor[0] + 1 < rule.slots else 0
        state.generator[0] = _xorshift(state.generator[0])
        dither = state.generator[0] & rule.random_mask | rule.fixed_dither
        recogniser += update_recogniser(rule, fixed, state, oldest, dither, space.activity)
        if rule.hidden:
            head += update_head(rule, fixed, state, oldest, dither)
    return front_end, recogniser, head


@cache
def _compiled() -> Callable[..., tuple[int, int, int]]:
    """Numba's cache misses changes in other files, but it does key on a closure's values: so close over the sources."""
    version = int(source_digest("golden_model"), 16)

    def process(
        rule: Rule, fixed: Patterns, state: State, space: Workspace, rows: RawRows, labels: Labels, results: Results
    ) -> tuple[int, int, int]:
        _ = version
        return _process(rule, fixed, state, space, rows, labels, results)

    compiled: Callable[..., tuple[int, int, int]] = numba.njit(cache=True, **OPTIONS)(process)
    return compiled


class GoldenCore:
    """The reference `Backend`."""

    def __init__(self, config: Config, state: State) -> None:
        self._config, self._rule, self._patterns = config, derive(config), patterns(config)
        self.write_state(state)

    def process(self, rows: RawRows, labels: Labels) -> tuple[Results, Saturations]:
        results, space = np.zeros(len(rows), RESULT), _workspace(self._rule)
        counts = _compiled()(self._rule, self._patterns, self._state, space, rows, labels, results)
        return results, Saturations(*counts)

    def read_state(self) -> State:
        return self._state

    def read_region(self, name: str) -> Words:
        words: Words = getattr(self._state, name)
        return words

    def write_state(self, state: State, present: State | None = None) -> None:
        self._state = state.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return GoldenCore, (self._config, self._state)
