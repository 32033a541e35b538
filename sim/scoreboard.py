"""Runs a core and the golden model in lockstep, and stops at the first bit in which they differ."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.errors import LinkError, SimulationError
from prizma.golden_model.backend import GoldenCore
from prizma.sim.transport import PlayedCore, Stalled
from prizma.spec.config import Config
from prizma.spec.frames import RESULT, Labels, RawRows, Results, Saturations
from prizma.spec.state import State

_CYCLES_PER_BATCH = 1 << 17  # about a second of simulation
_TRACE_MARGIN = 12  # rows, more than are ever in flight


class Mismatch(SimulationError):
    """Rows count from 0, labelled or not."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem

    def __str__(self) -> str:
        return f"row {self.row}: {self.problem}"


class Traced(Exception):
    """The rows that a waveform was wanted for have passed."""


@dataclass
class Tally:
    rows: int = 0
    learned_rows: int = 0
    learning_cycles: int = 0
    state_words: int = 0
    saturations: int = 0


class Scoreboard:
    """A `Learner` on raw words, whose answers are the core's. The whole state is compared after each lesson."""

    def __init__(
        self,
        config: Config,
        state: State,
        core: PlayedCore,
        progress: Callable[[int], object] = int,
        trace_row: int | None = None,
    ) -> None:
        self._config, self._core, self._golden = config, core, GoldenCore(config, state)
        self._progress, self._trace_row = progress, trace_row
        self._batch = max(256, _CYCLES_PER_BATCH * config.lanes // (config.experts * config.features))
        self.tally = Tally()

    def partial_fit(self, X: RawRows, y: NDArray[Any], classes: Any = None) -> None:
        before = self._core.transport.cycles
        self.process(X, y.astype(np.int16))
        self.tally.learned_rows += len(X)
        self.tally.learning_cycles += self._core.transport.cycles - before
        self.compare_state()

    def predict(self, X: RawRows) -> NDArray[Any]:
        return self.process(X, np.full(len(X), self._config.classes, np.int16))["label"]

    def process(self, rows: RawRows, labels: Labels) -> Results:
        starts = range(0, len(rows), self._batch)
        return np.concatenate([self._step(rows[at : at + self._batch], labels[at : at + self._batch]) for at in starts])

    def _step(self, rows: RawRows, labels: Labels) -> Results:
        first = self.tally.rows
        try:
            if self._trace_row is not None and self._trace_row < first + len(rows):
                row, end = self._trace_row - first, self._trace_row - first + _TRACE_MARGIN
                self._core.transport.trace_from = max(0, row - _TRACE_MARGIN)
                self._core.process(rows[:end], labels[:end])
                raise Traced
            actual, clipped = self._core.process(rows, labels)
        except Stalled as stall:
            raise Mismatch(first + min(stall.answered, len(rows) - 1), str(stall)) from None
        expected, expected_clipped = self._golden.process(rows, labels)
        for row in np.flatnonzero(expected != actual)[:1]:
            for name in RESULT.names or ():
                _compare(first + int(row), name, expected[name][row], actual[name][row])
        self.tally.rows += len(rows)
        for name, wanted, got in zip(Saturations._fields, expected_clipped, clipped, strict=True):
            _compare(self.tally.rows - 1, f"the count of {name} saturations since row {first}", wanted, got)
        self.tally.saturations += sum(clipped)
        self._progress(self.tally.rows)
        return actual

    def compare_state(self) -> None:
        row = max(0, self.tally.rows - 1)
        try:
            actual = self._core.read_state()
        except (LinkError, SimulationError) as error:
            raise Mismatch(row, f"while reading the state, {error}") from None
        for name, wanted, got in zip(State._fields, self._golden.read_state(), actual, strict=True):
            for place in map(tuple, np.argwhere(wanted != got)[:1].tolist()):
                _compare(row, f"after it, the state word {name}{list(place)}", wanted[place], got[place])
            self.tally.state_words += wanted.size


def _compare(row: int, what: str, expected: Any, actual: Any) -> None:
    if expected != actual:
        raise Mismatch(row, f"{what} should be {expected}, but the core has {actual}")
