"""A learner on any back end, which takes rows in raw units. The estimator and `prizma run` both drive one."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from prizma.backends import open_backend
from prizma.checkpoint import Checkpoint
from prizma.golden_model import pool
from prizma.host.encoding import encode
from prizma.host.scaling import Floats
from prizma.learner.confidence import led_by, probabilities, temperature
from prizma.spec.config import Config
from prizma.spec.frames import Labels, RawRows, Results, RowKind, Tags, tags_of
from prizma.spec.settings import read_settings, read_threshold, setting_words
from prizma.spec.state import State, Words

if TYPE_CHECKING:
    from prizma.golden_model.backend import GoldenCore

_WORDS_PER_CALL = 1 << 18  # keeps encoded rows in the processor's cache, and lets Ctrl-C through
_DRAWS = 8  # of the noise, over which probabilities are averaged


class Model:
    """Its callers check the rows, and label them with the core's class numbers.

    With a filter bank the rows are frames, as from `windows.frames_of`, and some get the label NO_WINDOW.
    """

    _placed: NDArray[Any] | None = None  # the classes that `sorted_places` last sorted

    def __init__(self, start: Checkpoint, backend: str, *, overwrite: bool = False, attach: bool = False) -> None:
        self.config, self.scaling, self.classes = start.config, start.scaling, start.classes
        self.feature_names, self.saturations, self.pool_full = start.feature_names, start.saturations, start.pool_full
        self._calibrated, self.parameters, self._reading = start.calibrated, start.parameters, start.reading
        self._core = open_backend(backend, start, overwrite, attach)
        self.backend, self._classes_claimed = backend, len(self.classes)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(
            self.config,
            self.state(),
            self.scaling,
            self.classes,
            self.feature_names,
            self.saturations,
            self.pool_full,
            self._calibrated,
            self.parameters,
            self._reading,
        )

    def move_to(self, backend: str, *, overwrite: bool = False) -> None:
        if backend != self.backend:
            self._core = open_backend(backend, self.checkpoint(), overwrite)
            self.backend = backend

    def go_back_to(self, start: Checkpoint) -> None:
        """Forget all that was learned since this model was opened with `start`."""
        self._core.write_state(start.state, self.state())
        self.saturations, self.pool_full = start.saturations, start.pool_full
        self.scaling = start.scaling
        self._claim()

    def learn(self, rows: NDArray[Any], tags: Tags, rewards: NDArray[Any] | None = None) -> Results:
        """Answer each row, and then learn from it as its tag says. `rewards` are words, for rewarded rows."""
        if len(self.classes) != self._classes_claimed:
            self._claim()
        answers, first = [], self._first_change(rows, tags) if self.scaling.guessed else len(rows)
        for part in self._parts(rows, first):
            if part.start == first:
                self._refine_scaling(rows[first:])
            words = self._words(rows[part], 0 if rewards is None else rewards[part])
            results, saturations = self._core.process(words, tags[part])
            if any(saturations):
                self.saturations = self.saturations.plus(saturations)
            self.pool_full = self.pool_full or bool(np.count_nonzero(results["full"]))
            answers.append(results)
        return _joined(answers)

    def _claim(self) -> None:
        """A board's fingerprint covers the scaling and the class names."""
        if hasattr(self._core, "claim"):
            self._core.claim(self.checkpoint().fingerprints.own)
        self._classes_claimed = len(self.classes)

    def _first_change(self, rows: NDArray[Any], tags: Tags) -> int:
        return self.scaling.first_change(self.config, rows, tags["kind"] != RowKind.UNLABELLED)

    def _refine_scaling(self, rows: NDArray[Any]) -> None:
        """All that has been learned so far is zeros, which mean the same in any units."""
        present, scaling = self.state(), self.scaling.refined(self.config, rows)
        scaling.install(self.config, state := present.copy())
        self._core.write_state(state, present)
        self.scaling = scaling
        self._claim()

    def answer(self, rows: NDArray[Any]) -> Results:
        unlabelled = tags_of(RowKind.UNLABELLED, len(rows))
        parts = self._parts(rows)
        return _joined([self._core.process(self._words(rows[part]), unlabelled[part])[0] for part in parts])

    def _golden(self) -> GoldenCore:
        """A core gives only its answers, so for anything more the golden model stands in for it."""
        from prizma.golden_model.backend import GoldenCore  # A run on a board has no need of Numba.

        return self._core if isinstance(self._core, GoldenCore) else GoldenCore(self.config, self._core.read_state())

    def first_errors(self, rows: NDArray[Any]) -> tuple[Words, Words]:
        """For each row or window of a detector, the nearest normal expert, and the row less that one's mean."""
        core = self._golden()
        found = np.concatenate([core.first_errors(self._words(rows[part])) for part in self._parts(rows)])
        return found[:, 0], found[:, 1:]

    def probabilities(self, rows: NDArray[Any]) -> Floats:
        core = self._golden()
        scale, known = temperature(self.config, core.read_region), len(self.classes)

        def support(draw: int) -> Words:
            return np.concatenate([core.support(self._words(rows[part], draw)) for part in self._parts(rows)])

        def shares(support: Words) -> Floats:
            # As in `named`, the first class answers for those that have never been seen.
            support[:, 0] = np.delete(support, slice(1, known), axis=1).max(axis=1)
            return probabilities(support[:, :known], scale)

        first, draws = support(0), _DRAWS if self.config.samples else 1
        answers = first.argmax(axis=1)
        total = sum((shares(support(draw)) for draw in range(1, draws)), shares(first))
        return led_by(answers * (answers < known), total / draws)

    def temperature(self) -> float:
        return temperature(self.config, self._core.read_region)

    def named(self, results: Results) -> Labels:
        """Each answer as an index into `classes`."""
        answers = results["label"]
        # A head can name a class that the config has room for but that has never been seen.
        return answers if len(self.classes) == self.config.classes else answers * (answers < len(self.classes))

    def sorted_places(self) -> NDArray[np.int16]:
        """For each of the core's class numbers, where the class that `named` gives it comes once they are sorted."""
        if self._placed is not self.classes:  # Sorting for each call would slow those of one row.
            places = self.classes.argsort().argsort().astype(np.int16)
            self._places = np.pad(places, (0, self.config.classes - len(places)), constant_values=places[0])
            self._placed = self.classes
        return self._places

    def _words(self, rows: NDArray[Any], rewards: Any = 0) -> RawRows:
        return encode(self.config, self.scaling, rows, rewards)

    def _parts(self, rows: NDArray[Any], cut: int = 0) -> list[slice]:
        """One of them starts at `cut`, if there is such a row."""
        size = max(1, _WORDS_PER_CALL // rows.shape[1])
        spans = (0, cut), (cut, len(rows))
        return [slice(start, min(start + size, end)) for first, end in spans for start in range(first, end, size)]

    def state(self) -> State:
        return self._core.read_state()

    def region(self, name: str) -> Words:
        return self._core.read_region(name)

    def experts_in_use(self) -> int:
        return len(pool.in_use(self.region("role")))

    def settings(self) -> dict[str, float]:
        return read_settings(self.config, self._core.read_region)

    def adjust(self, /, **changes: float) -> None:
        self._core.write_settings(setting_words(self.config, **changes))

    def threshold(self) -> int:
        return read_threshold(self.config, self._core.read_region)

    def change_expert(self, change: Callable[[Config, State, int], None], *experts: int) -> None:
        """All of them, or after an error none."""
        present = self.state()
        state = present.copy()
        for expert in experts:
            change(self.config, state, operator.index(expert))
        self._core.write_state(state, present)
        self.pool_full = self.pool_full and change is not pool.erase


def _joined(parts: list[Results]) -> Results:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
