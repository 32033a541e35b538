"""The tuner's plots."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from prizma.host.scaling import Floats
from prizma.page.drawing import COLOURS, GREY, drawing
from prizma.tune.findings import Findings
from prizma.tune.signals import Signal

_FORMAT_COLOUR = "#e5e7eb"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def accuracy_against_cost(findings: Findings) -> Figure:
    """Against area, and beside that against weight memory or cycles, as suits the goal."""
    sizes = [design.size for design in findings.outcome.designs]
    panels = {f"Area (% of {findings.aim.target.name})": [100 * size.area for size in sizes]}
    if findings.aim.goal == "fastest":
        panels["Cycles per learned row"] = [size.cycles for size in sizes]
    else:
        panels["Weight memory (kbit)"] = [size.weight_memory / 1000 for size in sizes]
    with drawing(9, 3.8) as figure:
        left, right = figure.subplots(1, 2, sharey=True)
        for axes, (name, costs) in zip((left, right), panels.items(), strict=True):
            _scatter(axes, findings, np.array(costs))
            axes.set(xlabel=name)
        left.set(ylabel=f"{findings.measure} in the search")
        figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    return figure


def _scatter(axes: Axes, findings: Findings, costs: Floats) -> None:
    outcome, designs = findings.outcome, findings.outcome.designs
    accuracy, fits = np.array([each.score.accuracy for each in designs]), np.array([each.size.fits for each in designs])
    refuted = [designs.index(each.design) for each in outcome.refuted]
    for name, chosen, colour, marker, size in (
        ("Fits", fits, COLOURS[5], "o", 4),
        ("Does not fit", ~fits, GREY, "x", 4),
        ("Failed on sealed rows", refuted, COLOURS[4], "v", 7),
        ("Start", [0], COLOURS[7], "s", 7),
        ("Tuned", [designs.index(findings.pick.design)], COLOURS[1], "*", 14),
    ):
        if len(costs[chosen]):
            axes.plot(costs[chosen], accuracy[chosen], marker, color=colour, markersize=size, label=name)
    axes.axhline(accuracy[0] - findings.aim.max_loss, color=GREY, linestyle="--", linewidth=0.9, label="Allowed loss")
    axes.grid()


def _power_of_two(exponent: float, _: object) -> str:
    if abs(exponent) > 10:
        return "2" + str(int(exponent)).translate(_SUPERSCRIPTS)
    return f"{2 ** int(exponent):,}" if exponent >= 0 else f"1/{2 ** -int(exponent):,}"


def ranges_against_formats(signals: Sequence[Signal]) -> Figure:
    """For each signal, its format from last bit to full scale, and over that a histogram of its magnitudes."""
    with drawing(9, 1.3 + 0.42 * len(signals)) as figure:
        ranges, underflows, saturations = figure.subplots(1, 3, sharey=True, width_ratios=(5, 1.2, 1.2))
        for row, signal in enumerate(signals):
            word, bottom = signal.format, row + 0.4
            ranges.barh(row, word.bits - word.signed, 0.8, -word.fraction, color=_FORMAT_COLOUR)
            counts = signal.lengths[1 : word.bits - word.signed + 1].copy()
            counts[-1] += signal.lengths[len(counts) + 1]  # The most negative word is one bit longer.
            # An octave that is seldom used must still show, since the rare peaks are what saturate.
            heights = np.where(counts, 0.06 + 0.74 * counts / max(1, counts.max()), 0)
            ranges.bar(np.arange(len(counts)) - word.fraction, -heights, 1, bottom, align="edge", color=COLOURS[0])
        names = [f"{each.name}, {each.format.bits} bits" for each in signals]
        ranges.set_yticks(range(len(signals)), names)
        ranges.use_sticky_edges = False
        ranges.set(xlabel="Magnitude", ylim=(len(signals) - 0.4, -0.6))
        ranges.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        ranges.xaxis.set_major_formatter(FuncFormatter(_power_of_two))
        _shares(underflows, "Underflows", [(each.underflows, each.chances) for each in signals], COLOURS[4])
        _shares(saturations, "Saturations", [(each.saturations, each.words) for each in signals], COLOURS[1])
        keys = Patch(color=_FORMAT_COLOUR, label="The format"), Patch(color=COLOURS[0], label="Values in each octave")
        figure.legend(handles=keys, loc="outside lower center", ncols=2)
    return figure


def share(count: int, total: int) -> str:
    """Empty if there was nothing to count."""
    return "" if not total else f"{100 * count / total:.2g}%" if count < total / 10 else f"{count / total:.0%}"


def _shares(axes: Axes, title: str, counts: list[tuple[int, int]], colour: str) -> None:
    shares = [count / max(1, total) for count, total in counts]
    bars = axes.barh(range(len(counts)), shares, 0.5, color=colour)
    axes.bar_label(bars, [share(*each) for each in counts], padding=3)
    axes.set(title=title, xlim=(0, 1.6 * max(0.01, *shares)), xticks=[])
    axes.tick_params(left=False)
    axes.spines["bottom"].set_visible(False)
