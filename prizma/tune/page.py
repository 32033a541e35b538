"""The tuner's HTML report."""

from __future__ import annotations

import numpy as np

from prizma.page.document import Block, Headlines, Listing, Notice, Page, Plot, Section, Table
from prizma.tune.figures import accuracy_against_cost, ranges_against_formats, share
from prizma.tune.findings import PROVENANCE, Findings, points
from prizma.tune.folds import SEALED


def tuning_page(findings: Findings, command: str) -> Page:
    aim, config = findings.aim, findings.pick.design.config
    sections = [
        _result(findings),
        _search(findings),
        *[_front_ends(findings)] * bool(findings.outcome.neighbours),
        _signals(findings),
        *([] if findings.rows.detects else [_classes(findings)]),
        Section("Config", [Listing(config.to_toml())]),
    ]
    return Page(f"The {aim.goal} design found for {aim.target.name}", command, sections)


def _result(findings: Findings) -> Section:
    start, size = findings.outcome.start.design.size, findings.pick.design.size
    headlines = [
        (f"{findings.measure} on sealed rows", f"{findings.pick.score.accuracy:.3f}"),
        ("Of the start's weight memory", f"{size.weight_memory / start.weight_memory:.0%}"),
        ("Of the part's area", f"{size.area:.0%}"),
        ("Cycles per learned row", f"{size.cycles:,g}"),
    ]
    changes = findings.changes()
    blocks: list[Block] = [Headlines(headlines), findings.verdict(), *map(Notice, findings.cautions())]
    blocks += [Table(("", "Start", "Tuned"), findings.comparison(), PROVENANCE)]
    blocks += [Table(("Field", "Start", "Tuned"), changes) if changes else "No smaller or faster design held up."]
    return Section("Result", blocks)


def _search(findings: Findings) -> Section:
    caption = (
        f"The {len(findings.outcome.designs)} designs that were scored. Area is the mean share of the part's LUTs, "
        "multipliers and block RAMs. The search moves only to designs that clear the line by a standard error."
    )
    return Section("Search", [Plot(accuracy_against_cost(findings), caption)])


def _front_ends(findings: Findings) -> Section:
    rows = [("The start's", f"{findings.outcome.start.design.score.accuracy:.3f}", "")]
    rows += [
        (f"{name} = {value}", f"{score.accuracy:.3f}", points(score.error))
        for name, value, score in findings.neighbours()
    ]
    caption = "The start's learner behind other front ends, whatever they cost."
    return Section(
        "Front ends", [Table(("Front end", "Accuracy in the search", "Standard error, in points"), rows, caption)]
    )


def _signals(findings: Findings) -> Section:
    signals, probes, counts = findings.survey
    rows = [
        (
            each.name,
            each.format.bits,
            each.format.fraction,
            *(f"{each.value(word):.4g}" for word in (each.least, each.greatest, each.format.highest)),
            share(each.underflows, each.chances),
            share(each.saturations, each.words),
        )
        for each in signals
    ]
    columns = "Signal", "Bits", "Fraction bits", "Least", "Greatest", "Full scale", "Underflows", "Saturations"
    return Section(
        "Signals",
        [
            Plot(ranges_against_formats(signals), f"The tuned design, at {probes} rows spread over the stream."),
            "A saturation is a word at an end of its format. An underflow is a value, or an update to a weight, that "
            "rounds to nothing. Stochastic rounding keeps updates right on average, so many of those do no harm.",
            Table(columns, rows),
            f"Over all {len(findings.rows.learnable.labels):,} rows, the core counted {counts.front_end:,} saturations "
            f"in the front end, {counts.recogniser:,} in the recognisers and {counts.head:,} in the heads.",
        ],
    )


def _classes(findings: Findings) -> Section:
    labels = findings.rows.labels[findings.rows.folds == SEALED]
    rows = [
        (
            findings.rows.classes[number],
            f"{np.count_nonzero(labels == number):,}",
            *(f"{each.marks[labels == number].mean():.3f}" for each in (findings.outcome.start, findings.pick)),
        )
        for number in np.unique(labels)
    ]
    caption = "Accuracy on the sealed rows. A rare class can lose much while the whole loses little."
    return Section("Classes", [Table(("Class", "Rows", "Start", "Tuned"), rows, caption)])
