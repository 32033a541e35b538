"""The golden model as a back end: compiled, and run over many rows."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from prizma.errors import DataError
from prizma.fixed_point.jit import OPTIONS, kernel
from prizma.fixed_point.simd.binding import Bound
from prizma.golden_model.core import process_row
from prizma.golden_model.gate import best_expert
from prizma.golden_model.input.front_end import Extractor
from prizma.golden_model.machine import Machine, assemble, blank_signals, narrowest_word, stored_region, stored_state
from prizma.golden_model.recogniser.centring import centre
from prizma.spec.config import Config
from prizma.spec.frames import NO_WINDOW, RESULT, RawRows, Results, RowKind, Saturations, Tags, row_words, tags_of
from prizma.spec.rule import Role, derive
from prizma.spec.state import State, Words, regions
from prizma.system.sources import source_digest

NO_SUPPORT = -(1 << 30)  # for a class with no expert
_NOT_WANTED = np.empty((0, 0), np.int32)


@kernel
def _class_support(machine: Machine, support: Words) -> None:
    """The evidence for each class in the row just answered. A core gives only its answer, so this has no RTL."""
    rule, signals = machine.rule, machine.signals
    for label in range(rule.classes if rule.hidden else 0):
        support[label] = signals.logits[label]
    for expert in range(0 if rule.hidden else rule.experts):
        if machine.state.role[expert] > Role.CHALLENGER:
            support[expert // rule.group_size] = max(support[expert // rule.group_size], -signals.bids[expert])


@kernel
def _first_errors(machine: Machine, probe: Words) -> None:
    """A detector's nearest normal expert for the row just answered, and then that expert's first error neurons."""
    probe[0] = expert = max(best_expert(machine), 0)
    centre(machine, expert, machine.signals.row)
    for feature in range(machine.rule.features):
        probe[feature + 1] = machine.signals.errors[expert, feature]


@cache
def _compiled() -> Callable[..., tuple[int, int, int]]:
    """Numba's cache misses changes in other files, but it does key on a closure's values: so close over the sources."""
    version = int(source_digest("golden_model"), 16)

    def process(machine: Machine, rows: RawRows, tags: Tags, results: Results, probe: Words) -> tuple[int, int, int]:
        _ = version
        in_input = in_recogniser = in_head = 0
        for row in range(len(rows)):
            counts = process_row(machine, rows[row], tags[row], results[row])
            in_input, in_recogniser, in_head = in_input + counts[0], in_recogniser + counts[1], in_head + counts[2]
            if len(probe) and machine.rule.regimes:
                _first_errors(machine, probe[row])
            elif len(probe):
                _class_support(machine, probe[row])
        return in_input, in_recogniser, in_head

    compiled: Callable[..., tuple[int, int, int]] = numba.njit(cache=True, **OPTIONS)(process)
    return compiled


class GoldenCore:
    """The reference `Backend`. Threads can answer rows at the same time, while none of them learns."""

    def __init__(self, config: Config, state: State) -> None:
        self._config, self._row_words, self._word = config, row_words(config), narrowest_word(derive(config))
        self._front_ends = threading.local()  # A recording under way outlasts a change of state, as in a core.
        self.write_state(state)

    def process(self, rows: RawRows, tags: Tags, probe: Words = _NOT_WANTED) -> tuple[Results, Saturations]:
        if rows.shape[1] != self._row_words:  # Compiled code checks no index.
            raise DataError(f"rows have {rows.shape[1]} words, but this config takes {self._row_words}")
        if not self._config.front_end:
            return self._learn(rows, tags, probe)
        if not hasattr(self._front_ends, "extractor"):
            self._front_ends.extractor = Extractor(self._config.front_end)
        features, tags, whole, clipped = self._front_ends.extractor(rows, tags)
        results = np.zeros(len(rows), RESULT)
        results["label"] = NO_WINDOW
        results[whole], saturations = self._learn(features, tags, probe)
        return results, saturations.plus(Saturations(clipped))

    def _learn(self, rows: RawRows, tags: Tags, probe: Words) -> tuple[Results, Saturations]:
        thread, results = self._threads, np.zeros(len(rows), RESULT)
        if not hasattr(thread, "machine"):
            thread.machine = Bound(self._machine._replace(signals=blank_signals(self._machine.rule, self._word)))
        return results, Saturations(*_compiled()(thread.machine, rows, tags, results, probe))

    def support(self, rows: RawRows) -> Words:
        """For each row or window, and class, the head's logit or the negated least bid. The first greatest wins."""
        return self._probed(rows, self._config.classes)

    def first_errors(self, rows: RawRows) -> Words:
        """For each row or window of a detector, the nearest normal expert and then the row less that one's mean."""
        return self._probed(rows, 1 + self._config.width)

    def _probed(self, rows: RawRows, words: int) -> Words:
        probe = np.full((len(rows), words), NO_SUPPORT, np.int32)
        results, _ = self.process(rows, tags_of(RowKind.UNLABELLED, len(rows)), probe)
        return probe[: np.count_nonzero(results["label"] != NO_WINDOW)]

    def read_state(self) -> State:
        return stored_state(self._config, self._machine)

    def read_region(self, name: str) -> Words:
        return stored_region(self._machine, name, regions(self._config)[name])

    def write_settings(self, words: dict[str, int]) -> None:
        for name, word in words.items():
            getattr(self._machine.state, name)[:] = word

    def write_state(self, state: State, present: State | None = None) -> None:
        self._machine, self._threads = assemble(self._config, state, self._word), threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return GoldenCore, (self._config, self.read_state())
