"""Learns recordings in one pass, beside a baseline, and scores both."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prizma.learner.model import Model
from prizma.recordings.gather import MAX_DOMAINS, Recordings
from prizma.recordings.names import NONE
from prizma.recordings.spool import Coded
from prizma.run.lda import StreamingLda
from prizma.spec.frames import Labels, Results

Listener = Callable[[Coded, Results], None]


class Tally:
    """Right answers and scored rows in each group. The last place, which NONE indexes, is for rows in no group."""

    def __init__(self, groups: int) -> None:
        self.right, self.rows = np.zeros(groups + 1), np.zeros(groups + 1)

    def add(self, groups: NDArray[np.int16], right: NDArray[np.bool_]) -> None:
        places = groups % len(self.rows)
        self.right += np.bincount(places, right, len(self.rows))
        self.rows += np.bincount(places, minlength=len(self.rows))

    def of(self, group: int) -> float:
        return float(self.right[group] / self.rows[group])


@dataclass(frozen=True)
class Score:
    accuracy: float | None  # None if no scored row has a label
    forgetting: float | None  # None without test rows for a group that ends before the stream does
    by_group: dict[int, float]
    when_learned: dict[int, float]  # just after its last training row, for those groups


class Trial:
    """Groups are domains, files or classes. Each is tested after its last training row, and again at the end."""

    def __init__(self, recordings: Recordings, model: Model, baseline: StreamingLda | None, *, by_file: bool) -> None:
        self._recordings, self._model, self._baseline = recordings, model, baseline
        # Both ways between the labels' codes and the core's class numbers.
        self._codes = recordings.classes()[1]
        self._numbers = np.full(len(recordings.labels.seen) + 1, model.config.classes, np.int16)
        self._numbers[self._codes] = np.arange(len(self._codes))
        scored = recordings.test if recordings.test.rows else recordings.train
        has_domains = bool(recordings.domains.seen) and any((block.domains != NONE).any() for block in scored)
        self.grouping = "domain" if has_domains else "file" if by_file else "class"
        self.learned_rows = 0
        self.on_learned: list[Listener] = []  # given the answers to training rows
        self.on_scored: list[Listener] = []  # and the answers that make the accuracy
        self._early, self._final = ([Tally(MAX_DOMAINS) for _ in range(1 + bool(baseline))] for _ in range(2))

    def groups(self, block: Coded) -> NDArray[np.int16]:
        if self.grouping == "file":
            return np.full_like(block.labels, block.file)
        return block.domains if self.grouping == "domain" else block.labels

    def _last_rows(self) -> list[tuple[int, int]]:
        """After how many training rows each group ends, and the group, for all but the last to end."""
        ends, start = np.zeros(MAX_DOMAINS + 1, np.intp), 0
        for block in self._recordings.train:
            labelled = np.flatnonzero(block.labels != NONE)
            np.maximum.at(ends, self.groups(block)[labelled], start + labelled + 1)
            start += len(block.labels)
        return sorted((int(end), group) for group, end in enumerate(ends[:NONE]) if 0 < end < ends.max())

    def run(self, show: Callable[[str, int, int], None] = lambda *_: None) -> list[Score]:
        """The model's score, and then the baseline's."""
        recordings, done = self._recordings, 0
        stops = self._last_rows() if recordings.test.rows else []
        for block in recordings.blocks(recordings.train):
            start, end = done, done + len(block.labels)
            while done < end:
                stop = min(stops[0][0], end) if stops else end
                self._learn(block.pick(slice(done - start, stop - start)))
                done = stop
                if stops and stops[0][0] == done:
                    self._test_early(stops.pop(0)[1])
            show("Learning", done, recordings.train.rows)
        for block in recordings.blocks(recordings.test):
            _tell(self.on_scored, block, self._test(block, self._final))
        return [_score(early, final) for early, final in zip(self._early, self._final, strict=True)]

    def _learn(self, block: Coded) -> None:
        labels, baseline = self._numbers[block.labels], self._baseline
        results = self._model.learn(block.features, labels)
        _tell(self.on_learned, block, results)
        self.learned_rows += int(np.count_nonzero(block.labels != NONE))
        if not self._recordings.test.rows:
            answers = [baseline.answer_and_learn(block.features, labels)] if baseline else []
            self._count(block, [self._model.named(results), *answers], self._final)
            _tell(self.on_scored, block, results)
        elif baseline:
            baseline.learn(block.features, labels)

    def _test_early(self, group: int) -> None:
        for block in self._recordings.blocks(self._recordings.test):
            if (chosen := self.groups(block) == group).any():
                self._test(block.pick(chosen), self._early)

    def _test(self, block: Coded, tallies: list[Tally]) -> Results:
        results = self._model.answer(block.features)
        answers = [self._baseline.predict(block.features)] if self._baseline else []
        self._count(block, [self._model.named(results), *answers], tallies)
        return results

    def _count(self, block: Coded, answers: list[Labels], tallies: list[Tally]) -> None:
        labelled = block.labels != NONE
        for tally, numbers in zip(tallies, answers, strict=True):
            tally.add(self.groups(block)[labelled], (self._codes[numbers] == block.labels)[labelled])


def _tell(listeners: list[Listener], block: Coded, results: Results) -> None:
    for listener in listeners:
        listener(block, results)


def _score(early: Tally, final: Tally) -> Score:
    when_learned = {group: early.of(group) for group in early.rows.nonzero()[0].tolist()}
    falls = [max(0.0, accuracy - final.of(group)) for group, accuracy in when_learned.items()]
    return Score(
        float(final.right.sum() / final.rows.sum()) if final.rows.any() else None,
        sum(falls) / len(falls) if falls else None,
        {group: final.of(group) for group in final.rows[:NONE].nonzero()[0].tolist()},
        when_learned,
    )
