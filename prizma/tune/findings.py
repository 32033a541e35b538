"""What a search found, worded once for the terminal and the page, and as figures for `--json`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from prizma.spec.layout import physical_stages
from prizma.synth.targets import TARGETS
from prizma.tune.accuracy import Score
from prizma.tune.folds import SEALED, Rows
from prizma.tune.moves import FRONT_END_FIELDS, fields_of
from prizma.tune.search import Confirmation, Design, Outcome
from prizma.tune.signals import Signal, Survey
from prizma.tune.sizing import Aim

PROVENANCE = "LUTs are estimated, and cycles are simulated. The routed figures come from prizma synth."
_SLOW_CYCLES = 10_000  # for a row, beyond which a simulation takes many minutes
_NOTABLE_GAIN = 0.01  # of accuracy


def points(share: float) -> str:
    return f"{100 * share:.2f}"


@dataclass(frozen=True)
class Findings:
    aim: Aim
    rows: Rows
    outcome: Outcome
    pick: Confirmation
    survey: Survey
    tested: tuple[float, ...] | None  # the score on the test rows, for the start and the pick

    @property
    def measure(self) -> str:
        return "AUROC" if self.rows.detects else "Accuracy"

    @property
    def _faults(self) -> int:
        """Of a detector's rows, those of real faults."""
        return int((self.rows.labels > 0).sum()) - self.rows.copies

    @property
    def sealed_rows(self) -> int:
        return int((self.rows.folds == SEALED).sum())

    def changes(self) -> list[tuple[str, Any, Any]]:
        start, tuned = fields_of(self.outcome.start.design.config), fields_of(self.pick.design.config)
        return [(name, value, tuned[name]) for name, value in start.items() if value != tuned[name]]

    def neighbours(self) -> list[tuple[str, int, Score]]:
        """For each other front end that was tried: the field that differs, its value, and the score."""
        start = fields_of(self.outcome.start.design.config)
        return [
            (name, value, score)
            for config, score in self.outcome.neighbours
            for name, value in fields_of(config).items()
            if name in FRONT_END_FIELDS and value != start[name]
        ]

    def comparison(self) -> list[tuple[str, str, str]]:
        """A name, the start's figure, and the pick's."""
        start, tuned = (self._column(each, at) for at, each in enumerate((self.outcome.start, self.pick)))
        return [(name, start[name], tuned[name]) for name in start]

    def _column(self, confirmation: Confirmation, place: int) -> dict[str, str]:
        target, size, sealed = self.aim.target, confirmation.design.size, self.sealed_rows
        searched = len(self.rows.folds) - sealed
        return {
            f"{self.measure} in the search ({searched:,} rows)": f"{confirmation.design.score.accuracy:.3f}",
            f"{self.measure} on sealed rows ({sealed:,})": f"{confirmation.score.accuracy:.3f}",
            **({f"{self.measure} on test rows": f"{self.tested[place]:.3f}"} if self.tested else {}),
            "Weight memory, in bits": f"{size.weight_memory:,}",
            f"LUTs, of {target.luts:,}": f"{size.luts:,}",
            **({f"Multipliers, of {target.dsps}": f"{size.dsps}"} if target.dsps else {}),
            f"Block RAMs, of {target.brams}": f"{size.brams}",
            "Lanes": f"{size.lanes}",
            "Physical stages": f"{physical_stages(confirmation.design.config)}",
            "Cycles per learned row": f"{size.cycles:,g}",
        }

    def verdict(self) -> str:
        score = self.pick.score
        return (
            f"The tuned design fits {self.aim.target.name}"
            + (". " if self.outcome.start.design.size.fits else ", which the start does not. ")
            + f"On rows that the search never saw, it {'loses' if score.loss >= 0 else 'gains'} "
            f"{points(abs(score.loss))} points, with a standard error of {points(score.error)}. "
            f"The limit was {100 * self.aim.max_loss:g}."
        )

    @property
    def _test_loss(self) -> float:
        return round(self.tested[0] - self.tested[1], 12) if self.tested else 0.0

    def failure(self) -> str | None:
        """The test rows can condemn the pick, but no other is then tried: that would be choosing on them."""
        if self._test_loss <= self.aim.max_loss:
            return None
        return (
            f"the tuned design loses {points(self._test_loss)} points on the test rows, against a limit of "
            f"{100 * self.aim.max_loss:g}. They are few, or unlike the training rows: tune on more varied recordings, "
            "or --keep more fields. The files were written, to look into"
        )

    def cautions(self) -> list[str]:
        rows, allowed, refuted = self.rows, self.aim.max_loss, len(self.outcome.refuted)
        test_loss, cycles = self._test_loss, self.pick.design.size.cycles
        start, tuned = self.outcome.start.design.config, self.pick.design.config
        kind, used = "regime" if start.detects else "class", len(rows.labels) - rows.copies
        window, tuned_window = (getattr(config.front_end, "window", 0) for config in (start, tuned))
        cautions = [
            (
                rows.detects,
                "The search's AUROC is against copies of the held-back rows in which a quarter of the features are "
                "moved or swapped"
                + (
                    f", and {self._faults:,} rows of real faults"
                    if self._faults
                    else ", since the files have no faults"
                )
                + ". It ranks designs, and does not say how well real faults will be found.",
            ),
            (test_loss > allowed, f"On the test rows it loses {points(test_loss)} points, which is more than allowed."),
            (
                max(self.pick.score.error, self.pick.score.cautious_loss, 1 / self.sealed_rows) > allowed,
                f"{self.sealed_rows:,} sealed rows are too few to resolve the allowed loss.",
            ),
            (refuted, f"The sealed rows ruled out {refuted} other design{'s' * (refuted > 1)}."),
            (
                tuned.experts < start.experts and start.detects,
                f"It has room for {tuned.experts // 2} normal regimes and as many unknown ones, in place of "
                f"{start.experts // 2}. To keep that room, use --keep experts.",
            ),
            (
                tuned.experts < start.experts and not start.detects,
                "Fewer experts leave less room for domains that these files lack. To keep them, use --keep experts.",
            ),
            (
                tuned.centres < start.centres and start.detects,
                f"With {tuned.centres or 'no'} centres in place of {start.centres}, a regime is drawn more coarsely. "
                "To keep them, use --keep centres.",
            ),
            (
                tuned.centres < start.centres and not start.detects,
                f"With {tuned.centres or 'no'} centres in place of {start.centres}, a class has less room for "
                "conditions that these files lack, and recovers less well from wrong labels. "
                "To keep them, use --keep centres.",
            ),
            (
                tuned_window > window,
                f"A window of {tuned_window:,} samples in place of {window:,} follows a change later. "
                "To keep the length, use --keep window.",
            ),
            *(
                (
                    -score.cautious_loss >= _NOTABLE_GAIN,
                    f"With --{name} {value}, the start gains {points(-score.loss)} points in the search.",
                )
                for name, value, score in self.neighbours()
            ),
            (
                start.encoder == "fixed" and tuned.encoder == "learned",
                f"A learned encoder has replaced the lattice. It follows only a {kind}'s strongest directions, so it "
                f"may miss what tells a later {kind} apart. To keep the lattice, use --keep encoder.",
            ),
            (
                start.has_wide_range and not tuned.has_wide_range,
                f"To fit the part, inputs now clip at {2 ** (tuned.input_bits - tuned.input_fraction - 1)} standard "
                "deviations. So calibrate on rows that are typical of the field: later rows that lie far from them "
                "will be lost, and stray readings will be learned. To forbid this, use --keep input_bits.",
            ),
            (
                self.aim.goal == "smallest" and cycles > _SLOW_CYCLES,
                f"It takes {cycles:,.0f} cycles for a row. More lanes and physical stages give the same answers "
                "sooner, and --goal fastest finds them.",
            ),
            (
                rows.offered > used,
                f"The search used {used:,} of the {rows.offered:,} {'labelled ' * (not start.detects)}rows. "
                "--rows keeps more.",
            ),
        ]
        return [text for applies, text in cautions if applies]

    def figures(self) -> dict[str, Any]:
        start, tuned = self.outcome.start, self.pick
        start_test, tuned_test = self.tested or (None, None)
        return {
            "target": self.aim.target.name,
            "goal": self.aim.goal,
            "start": _design_figures(start, start_test, self.measure.lower()),
            "tuned": _design_figures(tuned, tuned_test, self.measure.lower()),
            **({"fault_samples": self._faults} if self.rows.detects else {}),
            "loss_points": 100 * tuned.score.loss,
            "loss_error_points": 100 * tuned.score.error,
            "changes": {name: value for name, _, value in self.changes()},
            "front_ends": [
                {name: value, "search_accuracy": score.accuracy} for name, value, score in self.neighbours()
            ],
            "samples": len(self.rows.labels),
            "sealed_samples": self.sealed_rows,
            "designs_scored": len(self.outcome.designs),
            "designs_refuted": len(self.outcome.refuted),
            "saturations": sum(self.survey.saturations),
            "signals": {signal.name: _signal_figures(signal) for signal in self.survey.signals},
            "cautions": self.cautions(),
        }


def _design_figures(confirmation: Confirmation, tested: float | None, measure: str) -> dict[str, Any]:
    _, size, score = confirmation.design
    return {
        f"search_{measure}": score.accuracy,
        f"sealed_{measure}": confirmation.score.accuracy,
        f"test_{measure}": tested,
        "weight_memory_bits": size.weight_memory,
        "luts": size.luts,
        "dsps": size.dsps,
        "brams": size.brams,
        "area": size.area,
        "lanes": size.lanes,
        "physical_stages": physical_stages(confirmation.design.config),
        "cycles_per_learned_sample": size.cycles,
        "fits": size.fits,
    }


def _signal_figures(signal: Signal) -> dict[str, Any]:
    return {
        "bits": signal.format.bits,
        "fraction": signal.format.fraction,
        "least": signal.value(signal.least),
        "greatest": signal.value(signal.greatest),
        "saturated": signal.saturations / signal.words,
        "underflowed": signal.underflows / signal.chances if signal.chances else None,
    }


def why_none(aim: Aim, outcome: Outcome) -> str:
    """For a search that has no pick."""
    part, allowed = aim.target.name, f"{100 * aim.max_loss:g}"
    fitting: list[Design] = [design for design in outcome.designs if design.size.fits]
    larger = ", or choose a larger part" * any(other.luts > aim.target.luts for other in TARGETS.values())
    if not fitting:
        size = min((design.size for design in outcome.designs), key=lambda size: size.overflow)
        return (
            f"found no design that fits {part} with room to route: the nearest takes about {size.luts:,} LUTs, "
            f"{size.dsps} multipliers and {size.brams} block RAMs. "
            + ("Pass less to --keep" if aim.kept else "Use fewer features or classes")
            + larger
        )
    if outcome.refuted:
        scores, where = [each.score for each in outcome.refuted], "on the sealed rows"
    else:
        scores, where = [design.score for design in fitting], "in the search"
    best = min(scores, key=lambda score: score.loss)
    return (
        f"found no design that fits {part} and loses at most {allowed} points: the best that fits loses "
        f"{points(best.loss)} {where}, with a standard error of {points(best.error)}. "
        f"Raise --max-loss{larger}"
    )
