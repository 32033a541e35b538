"""The HTML report of `prizma run`, and what it gathers along the way, in memory that does not grow with the rows."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from prizma.host.scaling import spread_over
from prizma.learner.model import Model
from prizma.page.charts import timeline
from prizma.page.document import Block, Headlines, Listing, Notice, Page, Plot, Section, Table
from prizma.page.drawing import COLOURS, GREY, drawing, label
from prizma.recordings.gather import Recordings
from prizma.recordings.names import NONE
from prizma.recordings.spool import Coded
from prizma.run.front_ends import row_name
from prizma.run.pictures import front_end_pictures
from prizma.run.pool import ran_out
from prizma.run.trial import Score, Trial
from prizma.spec.frames import Results
from prizma.spec.rule import OCTAVE

_MOST_TRACED_ROWS = 30_000
_MOST_PLOTTED_GROUPS = 40
_MOST_MISTAKES = 10
_HIGHEST_SURPRISE = 8  # octaves; a recruit's first rows lie far higher, and would flatten the rest


def _shown(share: float | None) -> str:
    return "" if share is None else f"{share:.3f}"


class RunPage:
    """Make it before the trial runs, since it listens to that."""

    def __init__(self, recordings: Recordings, model: Model, trial: Trial, group_names: Sequence[object]) -> None:
        self._recordings, self._model, self._trial, self._group_names = recordings, model, trial, group_names
        self._traced, self._rows = spread_over(recordings.train.rows, _MOST_TRACED_ROWS), 0
        self._trace: list[tuple[Results, NDArray[np.int16]]] = []
        self._answers = np.zeros((len(recordings.labels.seen), len(model.classes)), np.int64)  # label's code x answer
        trial.on_learned.append(self._trace_rows)
        trial.on_scored.append(self._count_answers)

    def _trace_rows(self, block: Coded, results: Results) -> None:
        start, self._rows = self._rows, self._rows + len(results)
        rows = self._traced[slice(*self._traced.searchsorted([start, self._rows]))] - start
        if len(rows):
            self._trace.append((results[rows], self._trial.groups(block)[rows]))

    def _count_answers(self, block: Coded, results: Results) -> None:
        labelled = block.labels != NONE
        np.add.at(self._answers, (block.labels[labelled], self._model.named(results)[labelled]), 1)

    def page(self, scores: Sequence[Score], facts: Sequence[tuple[str, str]], command: str) -> Page:
        front_end = self._model.config.front_end
        sections = [
            Section("Result", self._result(scores, facts)),
            Section(f"By {self._trial.grouping}", self._groups(scores)),
            Section("Front end", front_end_pictures(front_end, self._recordings) if front_end else []),
            Section("Learning", self._learning()),
            Section("Commonest mistakes", self._mistakes()),
            Section("Config", [Listing(self._model.config.to_toml())]),
        ]
        return Page("Prizma on your recordings", command, [section for section in sections if section.blocks])

    def _result(self, scores: Sequence[Score], facts: Sequence[tuple[str, str]]) -> list[Block]:
        ours, model = scores[0], self._model
        headlines = [
            ("Accuracy", _shown(ours.accuracy)),
            ("Forgetting", _shown(ours.forgetting)),
            *(("Streaming LDA's accuracy", _shown(score.accuracy)) for score in scores[1:]),
            *(("Streaming LDA's forgetting", _shown(score.forgetting)) for score in scores[1:]),
            ("Experts used", f"{model.experts_in_use()} of {model.config.experts}"),
        ]
        full = Notice("The pool ran out: some rows called for a new expert when none was free. More experts may help.")
        return [
            Headlines([(name, value) for name, value in headlines if value]),
            *[full] * ran_out(model),
            Table(("This run", ""), [*facts, ("Back end", model.backend)]),
        ]

    def _groups(self, scores: Sequence[Score]) -> list[Block]:
        ours = scores[0]
        groups = sorted(ours.by_group, key=lambda group: _natural_order(self._group_names[group]))
        if not groups:
            return []
        series = {"Prizma": ours.by_group}
        series |= {"Prizma, just after learning it": ours.when_learned} if ours.when_learned else {}
        series |= {"Streaming LDA": scores[1].by_group} if scores[1:] else {}
        names = [self._group_names[group] for group in groups]
        columns = {name: [found.get(group) for group in groups] for name, found in series.items()}
        rows = [(name, *map(_shown, row)) for name, *row in zip(names, *columns.values(), strict=True)]
        table = Table((self._trial.grouping.capitalize(), *series), rows)
        if len(groups) > _MOST_PLOTTED_GROUPS:
            return [table]
        when = "at the end of the stream" if self._recordings.test.rows else "on each row before it was learned"
        return [Plot(_accuracy_by_group(names, columns), f"Accuracy {when}."), table]

    def _learning(self) -> list[Block]:
        if not self._trace:
            return []
        results, groups = (np.concatenate(parts) for parts in zip(*self._trace, strict=True))
        grouped = np.flatnonzero(groups != NONE)
        starts = [*grouped[:1], *(at for before, at in pairwise(grouped) if groups[at] != groups[before])]
        names = self._group_names
        if self._trial.grouping == "file":  # Those are the test files' names, and these rows are not theirs.
            names = [f"file {number + 1}" for number in range(len(names))]
        phases = [(int(self._traced[at]), names[groups[at]]) for at in starts]
        figure = timeline(
            (results["surprise"] / OCTAVE).clip(max=_HIGHEST_SURPRISE), results["expert"], phases, rows=self._traced
        )
        return [
            Plot(
                figure,
                f"Each training {row_name(self._model.config)}'s surprise, up to {_HIGHEST_SURPRISE} octaves, "
                "and the expert that answered it.",
            )
        ]

    def _mistakes(self) -> list[Block]:
        wrong, codes = self._answers.copy(), self._recordings.classes()[1]
        wrong[codes, np.arange(len(codes))] = 0
        names, totals = self._recordings.labels.seen, self._answers.sum(axis=1)
        commonest = np.unravel_index((-wrong).argsort(axis=None, kind="stable")[:_MOST_MISTAKES], wrong.shape)
        rows = [
            (names[code], names[codes[answer]], f"{count:,}", f"{count / totals[code]:.1%}")
            for code, answer, count in zip(*commonest, wrong[commonest], strict=True)
            if count
        ]
        return [Table(("Label", "Answer", "Rows", "Share of the label's rows"), rows)] if rows else []


def _natural_order(name: object) -> tuple[int, str]:
    """Numbers by value, and other names as they came."""
    return (len(text), text) if (text := str(name)).isdecimal() else (0, "")


def _accuracy_by_group(names: Sequence[object], columns: dict[str, list[float | None]]) -> Figure:
    looks = {"Prizma": ("o", COLOURS[0], "full"), "Streaming LDA": ("x", GREY, "full")}
    with drawing(9, 1.1 + 0.24 * len(names)) as figure:
        axes = figure.add_subplot()
        for name, shares in columns.items():
            marker, colour, fill = looks.get(name, ("o", COLOURS[1], "none"))
            size = 6 if fill == "full" else 9
            axes.plot(
                np.array(shares, float), range(len(names)), marker, color=colour, fillstyle=fill, ms=size, label=name
            )
        axes.set_yticks(range(len(names)), [label(name) for name in names])
        axes.set(xlabel="Accuracy", ylim=(len(names) - 0.5, -0.5))
        axes.grid()
        figure.legend(loc="outside lower center", ncols=len(columns))
    return figure
