"""Learns recordings in one pass, beside a baseline, and scores both."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from prizma.checkpoint import Checkpoint
from prizma.golden_model.evaluation import learn_and_test, mean_forgetting
from prizma.learner.model import Model
from prizma.recordings.gather import MAX_DOMAINS, Recordings
from prizma.recordings.names import NONE
from prizma.recordings.spool import Coded
from prizma.run.lda import StreamingLda
from prizma.spec.frames import NO_WINDOW, Labels, Results, Tags, labelled
from prizma.spec.front_ends import FilterBank

Listener = Callable[[Coded, Results], None]
_EVERY_GROUP = range(NONE, MAX_DOMAINS)  # with the rows that are in none


@dataclass(frozen=True)
class Score:
    accuracy: float | None  # None if no scored row has a label
    forgetting: float | None  # None without test rows for a group that ends before the stream does
    by_group: dict[int, float]
    when_learned: dict[int, float]  # for those groups: just after its last training row, or before a resumed run


class Trial:
    """Groups are domains, files or classes. Each is tested after its last training row, and again at the end.

    Those that a `resumed` checkpoint has learned are also tested before any row is.
    With no test rows, each training row is scored before it is learned, unless the rows are windows: each of those is
    nearly a copy of the last. With a front end, `recordings` come from `extraction.behind_front_end`.
    """

    def __init__(
        self,
        recordings: Recordings,
        model: Model,
        baseline: StreamingLda | None,
        *,
        by_file: bool,
        resumed: Checkpoint | None = None,
    ) -> None:
        self._recordings, self._model, self._baseline = recordings, model, baseline
        # Both ways between the labels' codes and the core's class numbers.
        self._codes = recordings.classes()[1]
        self._numbers = np.zeros(len(recordings.labels.seen) + 1, np.int16)
        self._numbers[self._codes] = np.arange(len(self._codes))
        scored = recordings.test if recordings.test.rows else recordings.train
        has_domains = bool(recordings.domains.seen) and any((block.domains != NONE).any() for block in scored)
        self.grouping = "domain" if has_domains else "file" if by_file else "class"
        self._old_groups = self._learned_by(resumed) if resumed and recordings.train.rows else []
        self._has_windows = isinstance(model.config.front_end, FilterBank)
        self._done, self._interrupted = 0, False  # training rows so far, and whether a test came after the last
        self.learned_rows = 0
        self.on_learned: list[Listener] = []  # given the answers to training rows
        self.on_scored: list[Listener] = []  # and the answers that make the accuracy
        # Scored rows, and then each learner's right answers, by group. NONE indexes the last place.
        self._tally = np.zeros((2 + bool(baseline), MAX_DOMAINS + 1))

    def _learned_by(self, saved: Checkpoint) -> Sequence[int]:
        if self.grouping == "class":
            return range(len(saved.classes))
        if self.grouping == "domain" and saved.reading and saved.reading.domains:
            return [code for code, name in enumerate(self._recordings.domains.seen) if name in saved.reading.domains]
        return range(MAX_DOMAINS)  # It may have learned any of them.

    def groups(self, block: Coded) -> NDArray[np.int16]:
        if self.grouping == "file":
            return np.full_like(block.labels, block.file)
        return block.domains if self.grouping == "domain" else block.labels

    def _last_rows(self) -> list[tuple[int, int]]:
        """After how many training rows each group ends, and the group, for all but the last to end."""
        ends, start = np.zeros(MAX_DOMAINS + 1, np.intp), 0
        for block in self._recordings.train:
            taught = np.flatnonzero(block.labels != NONE)
            np.maximum.at(ends, self.groups(block)[taught], start + taught + 1)
            start += len(block.labels)
        return sorted((int(end), group) for group, end in enumerate(ends[:NONE]) if 0 < end < ends.max())

    def _steps(self, show: Callable[[str, int, int], None]) -> Iterator[tuple[Coded | None, Sequence[int]]]:
        """The training rows, cut where a group ends, each with the groups to test next."""
        recordings, done = self._recordings, 0
        stops = self._last_rows() if recordings.test.rows else []
        yield None, self._old_groups if recordings.test.rows else ()
        for block in recordings.blocks(recordings.train):
            start, end = done, done + len(block.labels)
            while done < end:
                stop = min(stops[0][0], end) if stops else end
                due = [stops.pop(0)[1]] if stops and stops[0][0] == stop else []
                yield block.pick(slice(done - start, stop - start)), due
                done = stop
            show("Learning", done, recordings.train.rows)
        yield None, _EVERY_GROUP if recordings.test.rows else ()

    def run(self, show: Callable[[str, int, int], None] = lambda *_: None) -> list[Score]:
        """The model's score, and then the baseline's."""
        histories = learn_and_test(self._steps(show), self._learn, self._test)
        rows, scores = self._tally[0], []
        for learner, right in enumerate(self._tally[1:]):
            own = {group: [each[learner] for each in history] for group, history in histories.items() if history[1:]}
            scores.append(
                Score(
                    float(right.sum() / rows.sum()) if rows.any() else None,
                    mean_forgetting(own.values()),
                    {group: accuracies[learner] for group, accuracies in self._accuracies().items()},
                    {group: max(history[:-1]) for group, history in own.items()},
                )
            )
        return scores

    def _tags(self, labels: NDArray[np.int16]) -> Tags:
        return labelled(self._numbers[labels], labels != NONE)

    def _take_up(self, recording: int) -> None:
        """A test has used the filters, so they hear the recording again as far as it has been learned."""
        left = self._done
        for whole in self._recordings.train:
            block, left = whole.pick(slice(left)), left - len(whole.labels)
            if (heard := _in_recordings(block, [recording])).any():
                self._model.answer(block.pick(heard).inputs)
            if left <= 0:
                return

    def _learn(self, block: Coded) -> None:
        if self._interrupted and block.places is not None and not block.inputs[0, 0]:  # which would mark a start
            self._take_up(block.places[0, 0])
        self._done, self._interrupted = self._done + len(block.labels), False
        tags, baseline = self._tags(block.labels), self._baseline
        results = of_rows(
            block, self._model.learn(block.inputs, self._tags(block.input_labels) if block.frames else tags)
        )
        _tell(self.on_learned, block, results)
        self.learned_rows += int(np.count_nonzero(block.labels != NONE))
        if not (self._recordings.test.rows or self._has_windows):
            answers = [baseline.answer_and_learn(block.features, tags)] if baseline else []
            self._count(block, [self._model.named(results), *answers])
            _tell(self.on_scored, block, results)
        elif baseline:
            baseline.learn(block.features, tags)

    def _test(self, due: Sequence[int]) -> dict[int, list[float]]:
        self._tally[:], self._interrupted, is_final = 0, True, due is _EVERY_GROUP
        for block in self._recordings.blocks(self._recordings.test) if is_final else self._test_rows(due):
            if len(block.labels):
                results = of_rows(block, self._model.answer(block.inputs))
                answers = [self._baseline.predict(block.features)] if self._baseline else []
                self._count(block, [self._model.named(results), *answers])
                _tell(self.on_scored if is_final else [], block, results)
        return {group: accuracies for group, accuracies in self._accuracies().items() if group in due}

    def _test_rows(self, due: Sequence[int]) -> Iterator[Coded]:
        """Those of these groups. Filters need all of a recording, so windows come with the rest of theirs."""
        test = self._recordings.test
        blocks = (block.pick(np.isin(self.groups(block), due)) for block in self._recordings.blocks(test))
        if not self._has_windows:
            return blocks
        wanted = [*{each for block in blocks if block.places is not None for each in block.places[:, 0].tolist()}]
        return (block.pick(_in_recordings(block, wanted)) for block in test)

    def _count(self, block: Coded, answers: list[Labels]) -> None:
        scored, size = block.labels != NONE, self._tally.shape[1]
        counted = [scored, *(scored & (self._codes[numbers] == block.labels) for numbers in answers)]
        self._tally += [np.bincount(self.groups(block) % size, each, size) for each in counted]

    def _accuracies(self) -> dict[int, list[float]]:
        """Each learner's, in each group that has been scored."""
        rows, right = self._tally[0], self._tally[1:]
        return {group: (right[:, group] / rows[group]).tolist() for group in rows[:NONE].nonzero()[0].tolist()}


def _in_recordings(block: Coded, recordings: list[int]) -> NDArray[np.bool_]:
    assert block.places is not None
    return np.isin(block.places[:, 0], recordings)


def of_rows(block: Coded, results: Results) -> Results:
    """From those of a model, which has one for each frame."""
    return results[results["label"] != NO_WINDOW] if block.frames else results


def _tell(listeners: list[Listener], block: Coded, results: Results) -> None:
    for listener in listeners:
        listener(block, results)
