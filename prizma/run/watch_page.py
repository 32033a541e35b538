"""The HTML report of a detector's run: when it was surprised, which expert answered, and what was strange."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure

from prizma.fixed_point.formats import ceil_div
from prizma.host.scaling import Floats
from prizma.learner.contributions import contributions, feature_labels
from prizma.learner.model import Model
from prizma.page.charts import timeline
from prizma.page.document import Block, Headlines, Listing, Notice, Page, Plot, Section, Table
from prizma.page.drawing import COLOURS, drawing, label
from prizma.recordings.names import NONE
from prizma.run.watch_findings import WatchFindings
from prizma.spec.rule import OCTAVE, WATCHED

_MOST_STRETCHES = 100
_MOST_PANELS = 24
_NAMED, _DRAWN = 3, 5  # features, in a table's cell and in a panel


class WatchPage:
    """Make it just after the monitoring, while the model has the normal experts that judged the rows."""

    def __init__(self, findings: WatchFindings) -> None:
        self._findings, self._shown = findings, findings.longest_stretches(_MOST_STRETCHES)
        self._names = feature_labels(findings.model.config, findings.recordings.feature_names)
        self._by_stretch, self._by_expert = self._summed_contributions()

    def _summed_contributions(self) -> tuple[Floats, Floats]:
        """Over the flagged rows of each stretch that is shown, and of each unknown expert."""
        recordings, results, config = self._findings.recordings, self._findings.log.results, self._findings.model.config
        by_stretch, by_expert = (np.zeros((count + 1, config.width)) for count in (len(self._shown), config.experts))
        stretch_of = np.full(len(results), NONE, np.int16)
        for at, stretch in enumerate(self._shown):
            stretch_of[stretch.start : stretch.end] = at
        model, done = Model(self._findings.model.checkpoint(), "golden"), 0  # a copy, whose filters may move
        for block in recordings.blocks(recordings.test):
            part = slice(done, done := done + len(block.labels))
            own, flagged = results[part], results["novel"][part] > 0
            shares = contributions(model, block.inputs)[flagged]
            np.add.at(by_stretch, stretch_of[part][flagged], shares)
            np.add.at(by_expert, np.where(own["label"] == WATCHED, own["expert"], NONE)[flagged], shares)
        return by_stretch[:NONE], by_expert[:NONE]

    def _strangest(self, sums: Floats, most: int) -> list[tuple[str, float]]:
        return [(self._names[at], sums[at] / sums.sum()) for at in np.argsort(-sums, kind="stable")[:most] if sums[at]]

    def page(self, command: str) -> Page:
        findings = self._findings
        facts = Table(("This run", ""), [*findings.facts(), ("Back end", findings.model.backend)])
        sections = [
            Section("Result", [Headlines(findings.headlines()), *map(Notice, findings.cautions()), facts]),
            Section("Monitoring", self._monitoring()),
            Section("Faults", self._faults()),
            Section("Unknown regimes", self._regimes()),
            Section("Alarms", self._alarms()),
            Section("Config", [Listing(findings.model.config.to_toml())]),
        ]
        return Page("Prizma's detector on your recordings", command, [each for each in sections if each.blocks])

    def _phases(self) -> list[tuple[int, object]]:
        """Where each label starts, or failing that each file."""
        findings, log = self._findings, self._findings.log
        recordings, rows = findings.recordings, np.arange(len(log.labels))
        if findings.has_labels and not findings.held_back:
            rows, codes, names = rows[log.labels != NONE], log.labels.astype(np.int32), recordings.labels.seen
        else:
            paths = [path for path, _ in recordings.recording_names] or recordings.paths[not findings.held_back]
            codes, names = log.sources, [path.name for path in paths]
        starts = rows[np.diff(codes[rows], prepend=NONE) != 0].tolist()
        phases: list[tuple[int, object]] = [(start, names[codes[start]]) for start in starts]
        return [*phases[:1], *(phase for before, phase in pairwise(phases) if phase[1] != before[1])]

    def _monitoring(self) -> list[Block]:
        findings, results = self._findings, self._findings.log.results
        if not len(results):
            return []
        figure = timeline(
            results["surprise"] / OCTAVE,
            results["expert"],
            self._phases(),
            threshold=findings.threshold,
            alarms=results["alarm"],
            row_name=findings.row,
        )
        caption = (
            f"Each monitored {findings.row}'s surprise, and the expert that answered it. "
            f"Experts from {findings.model.config.experts // 2} on were recruited while monitoring."
        )
        return [Plot(figure, caption)]

    def _faults(self) -> list[Block]:
        headings, lines = self._findings.fault_table()
        caption = (
            "Alarmed counts the fault's onsets that raised the alarm. "
            f"The delays to the first flag and to the alarm are in {self._findings.row}s."
        )
        return [Table(headings, lines, caption)] if lines else []

    def _regimes(self) -> list[Block]:
        rows = self._by_expert.sum(axis=1)
        busiest = sorted(at for at in np.argsort(-rows, kind="stable")[:_MOST_PANELS].tolist() if rows[at])
        panels = {f"Expert {at}": self._strangest(self._by_expert[at], _DRAWN) for at in busiest}
        caption = (
            "What was strange: the features with the greatest shares of the surprise, against the nearest normal "
            "expert. If a regime is harmless, --resume with --approve makes it normal."
        )
        return [Plot(_bars(panels), caption)] if panels else []

    def _alarms(self) -> list[Block]:
        headings, lines = self._findings.timeline(self._shown)
        strange = (
            "; ".join(f"{name} ({share:.0%})" for name, share in self._strangest(sums, _NAMED))
            for sums in self._by_stretch
        )
        count = len(self._findings.stretches)
        which = f"The {len(lines)} longest of the {count:,}" if count > len(lines) else "The"
        rows = [(*line, cell) for line, cell in zip(lines, strange, strict=True)]
        caption = f"{which} stretches of flags that raised the alarm."
        return [Table((*headings, "What was strange"), rows, caption) if rows else "The alarm never went up."]


def _bars(panels: dict[str, list[tuple[str, float]]]) -> Figure:
    down, greatest = ceil_div(len(panels), 2), max(shares[0][1] for shares in panels.values())
    with drawing(9, 0.5 + 1.35 * down) as figure:
        for at, (title, shares) in enumerate(panels.items()):
            axes = figure.add_subplot(down, 2, at + 1)
            bars = axes.barh(range(len(shares)), [share for _, share in shares], 0.7, color=COLOURS[1])
            axes.bar_label(bars, [f"{share:.0%}" for _, share in shares], padding=3, fontsize=8)
            axes.set_yticks(range(len(shares)), [label(name, 40) for name, _ in shares], fontsize=8)
            axes.set(xlim=(0, 1.15 * greatest), ylim=(_DRAWN - 0.5, -0.5), xticks=[])
            axes.set_title(title, loc="left")
            axes.spines["bottom"].set_visible(False)
    return figure
