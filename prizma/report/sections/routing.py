"""Surprise and routing along the paper's benchmark, for both rules."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.golden_model.streams import Stream, joined
from prizma.page.charts import timeline
from prizma.page.document import Block, Plot
from prizma.report.contenders import FLOAT
from prizma.report.lab import Lab, Results
from prizma.report.recipe import Recipe, recipe
from prizma.spec.rule import OCTAVE

TITLE = "Surprise and routing"

_MOST_POINTS = 6000
_CLOSE_ROWS = 120


def _timelines(make_stream: Recipe, make_core: Recipe) -> Results:
    once = make_stream(0)
    stream = Stream(once.title, once.classes, [*once.train, once.train[0]], once.test)
    prototype, core = FLOAT["random"](stream, 0), make_core(stream, 0)
    for phase in stream.train:
        prototype.partial_fit(*phase)
    sizes, experts, surprises = np.transpose(prototype.decisions)
    rows = joined(stream.train)
    core.partial_fit(*rows.pick(slice(1)), classes=range(stream.classes))
    answers = core.process(*rows.pick(slice(1, None)))  # The first row is not among them: row r is at r - 1.
    octaves, winners = answers["surprise"] / OCTAVE, answers["expert"]
    starts = np.cumsum([0, *(len(phase.labels) for phase in stream.train[:-1])])
    step = -(-len(answers) // _MOST_POINTS)
    kept, near = np.arange(step, len(answers), step), starts[1] + np.arange(-_CLOSE_ROWS // 4, _CLOSE_ROWS)
    return {
        "phase_starts": starts.tolist(),
        "float": _line(sizes.cumsum() - sizes, np.log2(surprises), experts),
        "fixed": _line(kept, np.maximum.reduceat(octaves, kept - 1), winners[kept - 1]),
        "fixed_close_up": _line(near, octaves[near - 1], winners[near - 1]),
    }


def _line(rows: NDArray[Any], surprise: NDArray[Any], experts: NDArray[Any]) -> Results:
    return {
        "rows": rows.astype(int).tolist(),
        "surprise": surprise.round(3).tolist(),
        "experts": experts.astype(int).tolist(),
    }


def measure(lab: Lab) -> Results:
    results: Results = lab.run([recipe(_timelines, lab.benchmark(), lab.core().learner())])[0]
    return results


def present(results: Results) -> list[Block]:
    starts, close_up = results["phase_starts"], results["fixed_close_up"]
    phases = list(zip(starts, [*(f"Domain {at}" for at in range(1, len(starts))), "Domain 1 again"], strict=True))
    step = results["fixed"]["rows"][1] - results["fixed"]["rows"][0]
    return [
        "The stream of E1 for seed 0, and then its first domain again. Neither learner is told of the changes.",
        Plot(
            timeline(**results["float"], phases=phases, unit="log2 of error"),
            "The paper's learner. Surprise is a batch's mean squared error, for the expert that recognised it or "
            "else for the one that was learning.",
        ),
        Plot(
            timeline(**results["fixed"], phases=phases),
            "The fixed-point learner. Surprise is a row's energy above what its best expert is used to. "
            f"Drawn are the greatest of each {step} rows, and the expert of the first. With load balancing, a "
            "challenger takes some of an expert's rows for a while, and stays only if it finds a domain in them.",
        ),
        Plot(
            timeline(**close_up, phases=[(close_up["rows"][0], phases[0][1]), phases[1]]),
            "The fixed-point learner at the first change, row by row.",
        ),
    ]
