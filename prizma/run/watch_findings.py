"""What a detector's run found, worded once for the terminal and the page, and as figures for `--json`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from prizma.golden_model import pool
from prizma.learner.model import Model
from prizma.recordings.gather import Recordings
from prizma.recordings.names import NONE
from prizma.run.alarms import Stretch, alarms, scores, stretches
from prizma.run.front_ends import counted, front_end_facts, row_name
from prizma.run.normal import fault_codes
from prizma.run.watch import Log
from prizma.spec.rule import OCTAVE

Lines = list[tuple[str, ...]]  # of a table, after its headings
_FEWEST_FLAGS = 5  # that the training rows should give at the false-alarm rate, for a threshold to settle on
_EXCESS = 3  # times the false-alarm rate, beyond which normal rows were not like the training rows


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _numbers(values: Sequence[int | None]) -> str:
    return ", ".join(str(value) for value in values if value is not None) or "-"


def expert_figures(model: Model) -> dict[str, Any]:
    roles = model.region("role")
    normal = pool.normal(model.config, roles)
    return {
        "threshold": model.threshold() / OCTAVE,
        "normal_experts": normal,
        "unknown_experts": [expert for expert in pool.in_use(roles) if expert not in normal],
        "experts_used": model.experts_in_use(),
        "pool_full": model.pool_full,
        "saturations": sum(model.saturations),
    }


def expert_facts(model: Model) -> list[tuple[str, str]]:
    figures, room = expert_figures(model), model.config.experts // 2
    return [
        ("Threshold", f"{figures['threshold']:.2f} octaves, for {model.config.false_alarm_rate:g} false alarms a row"),
        ("Normal experts", f"{_numbers(figures['normal_experts'])} (room for {room})"),
        ("Unknown experts", f"{_numbers(figures['unknown_experts'])} (room for {room})"),
        ("Saturations", f"{figures['saturations']:,}"),
    ]


class WatchFindings:
    """Make it just after the monitoring. `learned` is another set of rows than `watched` if some were held back."""

    def __init__(self, watched: Recordings, learned: Recordings, normal: Sequence[str], model: Model, log: Log) -> None:
        self.recordings, self.model, self.held_back = watched, model, watched is not learned
        self.log = log._replace(labels=np.zeros_like(log.labels)) if self.held_back else log
        self._learned, self._normal, self.row = learned.train.rows, normal, row_name(model.config)
        self.threshold, self._alarm_rows = model.threshold() / OCTAVE, int(model.settings()["alarm_rows"])
        self.is_fault = np.zeros(2, bool) if self.held_back else fault_codes(watched, normal)
        self.scores = scores(self.log, self.is_fault)
        self.stretches = stretches(log.results, self._alarm_rows)
        self._flagged = int(np.count_nonzero(log.results["novel"]))
        self._alarms = int(np.count_nonzero(alarms(log.results)))

    @property
    def has_labels(self) -> bool:
        return bool((self.log.labels != NONE).any())

    def headlines(self) -> list[tuple[str, str]]:
        found = self.scores
        shares = {"AUROC": found.auroc, "False alarms": found.false_alarms, "Recall": found.recall}
        lines = [(name, _share(share)) for name, share in shares.items() if share is not None]
        if found.alarms_on_normal_rows is not None:
            lines.append((f"Alarms on normal {self.row}s", f"{found.alarms_on_normal_rows:,}"))
        if len(self.log.results) and not self.has_labels:
            lines += [("Flagged", _share(self._flagged / len(self.log.results))), ("Alarms", f"{self._alarms:,}")]
        return lines

    def fault_table(self) -> tuple[tuple[str, ...], Lines]:
        headings = "Fault", f"{self.row.capitalize()}s", "AUROC", "Recall", "Alarmed", "To flag", "To alarm", "Experts"
        return headings, [
            (
                self.recordings.labels.seen[code],
                f"{fault.rows:,}",
                _share(fault.auroc),
                _share(fault.recall),
                f"{fault.alarmed_onsets:,} of {fault.onsets:,}",
                _numbers([fault.delay_to_flag]),
                _numbers([fault.delay_to_alarm]),
                _numbers(fault.experts),
            )
            for code, fault in self.scores.faults.items()
        ]

    def _place(self, row: int) -> dict[str, Any]:
        """Counted from 1, as in the predictions."""
        source, place = int(self.log.sources[row]), int(self.log.places[row]) + 1
        if names := self.recordings.recording_names:
            return {"row": row + 1, "file": str(names[source][0]), "recording": names[source][1], "sample": place}
        if self.held_back:
            return {"row": row + 1}
        return {"row": row + 1, "file": str(self.recordings.paths[1][source]), "file_row": place}

    def _worded(self, row: int) -> str:
        place, rate = self._place(row), getattr(self.model.config.front_end, "sample_rate", 0)
        if "file" not in place:
            return f"held-back {self.row} {place['row']:,}"
        words = [place["file"]] * (len(self.recordings.paths[not self.held_back]) > 1)
        if "sample" not in place:
            return ", ".join([*words, f"{self.row} {place['file_row']:,}"])
        words += [f"recording {place['recording']}"] * (place["recording"] != "1")
        return ", ".join([*words, f"{(place['sample'] - 1) / rate:.3f} s" if rate else f"sample {place['sample']:,}"])

    def longest_stretches(self, most: int) -> list[Stretch]:
        """In order."""
        return sorted(sorted(self.stretches, key=lambda stretch: -stretch.flagged)[:most])

    def timeline(self, shown: Sequence[Stretch]) -> tuple[tuple[str, ...], Lines]:
        return ("From", "To", f"{self.row.capitalize()}s", "Flagged", "Experts"), [
            (self._worded(start), self._worded(end - 1), f"{end - start:,}", f"{flagged:,}", _numbers(experts))
            for start, end, flagged, experts in shown
        ]

    def facts(self) -> list[tuple[str, str]]:
        config, rows, source = self.model.config, f"{self.row}s", self.recordings.label_source
        monitored = f"{len(self.log.results):,} " + (
            f"{rows} in stretches that were held back from a first pass" if self.held_back else f"test {rows}, in order"
        )
        labels = f"normal is {', '.join(map(repr, self._normal)) or 'none of them'}, in {source}"
        return [
            *front_end_facts(config),
            ("Learned", f"{counted(self._learned, self.row)} as normal, with {config.features} features"),
            (
                "Monitored",
                monitored if len(self.log.results) else f"nothing: too few {rows} to hold some back",
            ),
            *[("Labels", labels)] * bool(self.recordings.labels.seen),
            ("Alarm", f"after {self._alarm_rows} flagged {rows} in a row"),
            *expert_facts(self.model),
        ]

    def cautions(self) -> list[str]:
        rate, rows, false_alarms = self.model.config.false_alarm_rate, f"{self.row}s", self.scores.false_alarms or 0
        normal_rows = np.count_nonzero((self.log.labels != NONE) & ~self.is_fault[self.log.labels])
        cautions = [
            (
                0 < self._learned < _FEWEST_FLAGS / rate,
                f"A false-alarm rate of {rate:g} needs about {_FEWEST_FLAGS / rate:,.0f} normal {rows} to settle on, "
                f"and this run learned {self._learned:,}.",
            ),
            (
                false_alarms > _EXCESS * rate and false_alarms * normal_rows > _FEWEST_FLAGS,
                f"Normal {rows} were flagged {false_alarms / rate:.0f} times as often as --false-alarm-rate allows. "
                "Learn from more of the conditions that are normal.",
            ),
            (self.model.pool_full, "A new regime arrived with no expert free for it. More experts may help."),
        ]
        return [text for applies, text in cautions if applies]

    def figures(self) -> dict[str, Any]:
        names = self.recordings.labels.seen
        return self.scores._asdict() | {
            "faults": {names[code]: fault._asdict() for code, fault in self.scores.faults.items()},
            "normal_labels": list(self._normal),
            "flagged_samples": self._flagged,
            "alarms": self._alarms,
            "stretches": [
                {"first": self._place(start), "last": self._place(end - 1), "flagged": flagged, "experts": experts}
                for start, end, flagged, experts in self.stretches
            ],
            "learned_samples": self._learned,
            "test_samples": len(self.log.results),
            "held_back": self.held_back,
            "skipped_samples": self.recordings.skipped_rows,
            "features": self.model.config.features,
            "false_alarm_rate": self.model.config.false_alarm_rate,
            **expert_figures(self.model),
            "cautions": self.cautions(),
        }
