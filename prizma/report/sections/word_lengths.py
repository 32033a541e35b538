"""Accuracy against the length of each kind of word in the fixed-point learner."""

from __future__ import annotations

from prizma.golden_model.streams import split_digits
from prizma.page.document import Block, Plot, Table
from prizma.page.drawing import COLOURS, drawing
from prizma.report.charts import shared_legend
from prizma.report.lab import Cases, Lab, Results
from prizma.report.recipe import recipe
from prizma.report.statistics import seed_range, shown
from prizma.spec.config import Config

TITLE = "Word lengths"

BITS = {"weight": (6, 7, 8, 10, 12, 16), "head": (8, 10, 12, 16), "input": (6, 7, 8, 10, 12)}
_CURVES = {
    "Weights, stochastic rounding": ("weight", "stochastic"),
    "Weights, to nearest": ("weight", "nearest"),
    "Head, stochastic rounding": ("head", "stochastic"),
    "Head, to nearest": ("head", "nearest"),
    "Inputs": ("input", "stochastic"),
}
_LEAST_FRACTION = {"weight": 4, "input": 3}
_NEEDED_RANGE_BITS = 5  # above the point. More than this serves faulty and far readings, which these streams lack.


def with_word(word: str, bits: int, rounding: str, config: Config) -> Config:
    """The word keeps the range that it needs where it can, and the other fields give way only as far as they must."""
    changes = {f"{word}_bits": bits}
    if word in _LEAST_FRACTION:
        fraction = getattr(config, f"{word}_fraction")
        whole = getattr(config, f"{word}_bits") - fraction
        changes[f"{word}_fraction"] = max(_LEAST_FRACTION[word], bits - whole, min(fraction, bits - _NEEDED_RANGE_BITS))
    inputs, weights = (changes.get(name, getattr(config, name)) for name in ("input_fraction", "weight_fraction"))
    changes["step_bits"] = max(config.step_bits, weights + 2 - inputs)
    changes["noise_shift"] = min(config.noise_shift, 2 * inputs)
    return config.replace(rounding=rounding, **changes)


def measure(lab: Lab) -> Results:
    cases: dict[str, Cases] = {}
    for name, stream, core in [
        ("Three of the paper's domains", lab.benchmark(domains=3), lab.core()),
        ("Split digits", recipe(split_digits), lab.core("sensor")),
    ]:
        has_head = core.config(2, 2).hidden > 0
        cases[f"{name}, {core}"] = {
            curve: {
                str(bits): (core.learner(recipe(with_word, word, bits, rounding)), stream)
                for bits in lab.sweep(BITS[word])
            }
            for curve, (word, rounding) in _CURVES.items()
            if has_head or word != "head"
        }
    return lab.compare(cases, lab.seeds(3), only_at_end=True)


def present(results: Results) -> list[Block]:
    lengths = sorted({bits for each in BITS.values() for bits in each})
    tables = []
    with drawing(9, 3.8) as figure:
        for axes, (title, curves) in zip(figure.subplots(1, 2), results.items(), strict=True):
            rows = []
            for curve, points in curves.items():
                word, rounding = _CURVES[curve]
                dashes = "--" if rounding == "nearest" else "-"
                means = {int(bits): point["accuracy"]["mean"] for bits, point in points.items()}
                axes.plot([*means], [*means.values()], f"o{dashes}", color=COLOURS[[*BITS].index(word)], label=curve)
                rows.append(
                    [curve, *(shown(points[str(bits)]["accuracy"]) if bits in means else "" for bits in lengths)]
                )
            axes.set(title=title, xlabel="Bits", xticks=lengths)
            axes.grid(axis="y")
            tables.append(Table(["", *(f"{bits} bits" for bits in lengths)], rows, title))
        figure.axes[0].set(ylabel="Accuracy")
        shared_legend(figure, 3)
    seeds = seed_range(next(iter(points.values()))["accuracy"])
    return [
        "One kind of word changes at a time, and keeps its range while it loses fraction bits. A wide input "
        f"range first narrows to {2 ** (_NEEDED_RANGE_BITS - 1)} standard deviations, which is all that these streams "
        "need. Weights are the recognisers', and centres are as long as inputs. "
        "The rounding mode applies to all updates, in the recognisers and in the head. The shortest "
        "inputs can also raise the noise floor, which cannot be finer than they are.",
        Plot(figure, f"Accuracy against word length, over {seeds}. The axes do not start at zero."),
        *tables,
    ]
