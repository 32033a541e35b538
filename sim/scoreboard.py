"""Runs a core and the golden model in lockstep, and stops at the first bit in which they differ."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.errors import LinkError, SimulationError
from prizma.golden_model.backend import GoldenCore
from prizma.sim.monitor import Monitor
from prizma.sim.transport import BfmCore, Stalled
from prizma.spec.config import Config
from prizma.spec.filters import START
from prizma.spec.frames import NO_WINDOW, RESULT, RawRows, Results, RowKind, Saturations, Tags, tags_of
from prizma.spec.front_ends import FilterBank
from prizma.spec.layout import laps
from prizma.spec.state import State

_CYCLES_PER_BATCH = 1 << 17  # about a second of simulation
_TRACE_MARGIN = 12  # rows, more than are ever in flight


class Mismatch(SimulationError):
    """The core differs from the model at `row`, which counts every row of the run from 0, labelled or not."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row, self.problem = row, problem

    def __str__(self) -> str:
        return f"row {self.row}: {self.problem}"


class Hang(Mismatch):
    """The core stopped answering, or answered too often."""


class StateDiffers(Mismatch):
    """The monitor saw other changes than the model made, at `row` or before it."""


class Traced(Exception):
    """The rows that a waveform was wanted for have passed."""


@dataclass
class Tally:
    rows: int = 0
    learned_rows: int = 0
    learning_cycles: int = 0
    state_words: int = 0  # read over the bus
    state_changes: int = 0  # seen by the monitor
    saturations: int = 0
    alarms: int = 0


class Scoreboard:
    """A `Learner` on raw words, whose answers are the core's. It reads the whole state back after each `partial_fit`.

    With a `monitor`, which needs a core that runs under cocotb, it also checks what each row does to the state.
    """

    def __init__(
        self,
        config: Config,
        state: State,
        core: BfmCore,
        monitor: Monitor | None = None,
        progress: Callable[[int], object] = int,
        trace_row: int | None = None,
    ) -> None:
        self._core, self._golden = core, GoldenCore(config, state)
        self._monitor, self._progress, self._trace_row = monitor, progress, trace_row
        if monitor:
            core.transport.change_log = monitor.address
        self._batch = max(256, _CYCLES_PER_BATCH * config.lanes // (config.experts * config.features * laps(config)))
        self._config, self.tally = config, Tally()
        self._recording: list[tuple[RawRows, Tags]] = []  # what a filter bank has had since it last started

    def partial_fit(self, X: RawRows, y: Tags, classes: Any = None) -> None:
        before = self._core.transport.cycles
        self.process(X, y)
        self.tally.learned_rows += len(X)
        self.tally.learning_cycles += self._core.transport.cycles - before
        self.compare_state()

    def predict(self, X: RawRows) -> NDArray[Any]:
        """For each row or whole window, its class, or from a detector whether it is novel."""
        results = self.process(X, tags_of(RowKind.UNLABELLED, len(X)))
        return np.asarray(results["novel" if self._config.detects else "label"][results["label"] != NO_WINDOW])

    def process(self, rows: RawRows, tags: Tags) -> Results:
        starts = range(0, len(rows), self._batch)
        return np.concatenate([self._step(rows[at : at + self._batch], tags[at : at + self._batch]) for at in starts])

    def _step(self, rows: RawRows, tags: Tags) -> Results:
        first = self.tally.rows
        if self._trace_row is not None and self._trace_row < first + len(rows):
            row, end = self._trace_row - first, self._trace_row - first + _TRACE_MARGIN
            self._core.transport.trace_from = max(0, row - _TRACE_MARGIN)
            self._run_core(rows[:end], tags[:end])
            raise Traced
        results, clipped = self._check_monitored(rows, tags) if self._monitor else self._check(rows, tags)
        self.tally.rows += len(rows)
        self.tally.saturations += sum(clipped)
        self.tally.alarms += int(np.count_nonzero(results["alarm"]))
        self.tally.state_changes += self._monitor.changes if self._monitor else 0
        if self._monitor and isinstance(self._config.front_end, FilterBank):
            self._note_recording(rows, tags)
        self._progress(self.tally.rows)
        return results

    def _note_recording(self, rows: RawRows, tags: Tags) -> None:
        starts = np.flatnonzero(rows[:, 0] & START)
        if len(starts):
            self._recording = [(rows[starts[-1] :], tags[starts[-1] :])]
        else:
            self._recording.append((rows, tags))

    def _run_core(self, rows: RawRows, tags: Tags) -> tuple[Results, Saturations]:
        try:
            return self._core.process(rows, tags)
        except Stalled as stall:
            raise Hang(self.tally.rows + min(stall.answered, len(rows) - 1), str(stall)) from None

    def _check(self, rows: RawRows, tags: Tags) -> tuple[Results, Saturations]:
        """Run one batch back to back in the core, and compare it with the model."""
        monitor, first, last = self._monitor, self.tally.rows, self.tally.rows + len(rows) - 1
        expected, expected_clipped = (
            monitor.expect(self._golden, rows, tags) if monitor else self._golden.process(rows, tags)
        )
        actual, clipped = self._run_core(rows, tags)
        for row in np.flatnonzero(expected != actual)[:1]:
            for name in RESULT.names or ():
                _compare(first + int(row), name, expected[name][row], actual[name][row])
        if monitor and not monitor.agrees():
            raise StateDiffers(last, f"since row {first}, the core has not changed its state as the model has")
        for name, wanted, got in zip(Saturations._fields, expected_clipped, clipped, strict=True):
            _compare(last, f"the count of {name} saturations since row {first}", wanted, got)
        return actual, clipped

    def _check_monitored(self, rows: RawRows, tags: Tags) -> tuple[Results, Saturations]:
        """If the batch fails, replay it to find the shortest start of it that fails too. Its last row is at fault."""
        start = self._golden.read_state()

        def replay(count: int) -> Mismatch | None:
            # A filter bank's history is no part of the state, so it is rebuilt. What that teaches is then overwritten.
            for frames in self._recording:
                self._golden.process(*frames)
                self._run_core(*frames)
            self._golden.write_state(start)
            self._core.write_state(start)
            try:
                self._check(rows[:count], tags[:count])
            except Mismatch as mismatch:
                return mismatch
            return None

        try:
            return self._check(rows, tags)
        except Hang:
            raise  # A core in that condition can replay nothing.
        except Mismatch as mismatch:
            count = bisect_left(range(len(rows)), True, lo=1, key=lambda count: replay(count) is not None)
            earliest = replay(count)
            if isinstance(earliest, StateDiffers):
                self._compare_state(earliest.row)  # which names the word
            raise earliest or mismatch from None

    def compare_state(self) -> None:
        """Read every word of state over the bus, and compare it with the model's."""
        self._compare_state(max(0, self.tally.rows - 1))

    def _compare_state(self, row: int) -> None:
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
