"""Measures each section, and then writes the page from the JSON alone."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from prizma.errors import PrizmaError
from prizma.golden_model.streams import structured_permuted
from prizma.page.document import Block, Notice, Page, Plot, Section
from prizma.report.lab import Lab, Results
from prizma.report.recipe import recipe
from prizma.report.sections import (
    comparison,
    controls,
    crossbar,
    detection,
    mechanisms,
    peers,
    routing,
    word_lengths,
    workspace,
)
from prizma.report.trials import trial
from prizma.system import kinds, outputs

_PAGE, _RESULTS = "report.html", "results.json"


class Experiment(Protocol):
    """A module in `sections`."""

    TITLE: str

    def measure(self, lab: Lab) -> Results: ...

    def present(self, results: Results) -> list[Block]: ...


SECTIONS: dict[str, Experiment] = {
    "comparison": comparison,
    "controls": controls,
    "routing": routing,
    "word_lengths": word_lengths,
    "peers": peers,
    "detection": detection,
    "mechanisms": mechanisms,
    "workspace": workspace,
    "crossbar": crossbar,
}


def prepare(folder: Path, names: Sequence[str]) -> None:
    """Make sure that `write` will succeed for these sections, before they have taken their time."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise PrizmaError(f"{folder}: cannot write the report there: {error.strerror}") from None
    plots = {f"{name}-[1-9]*.svg": kinds.PLOT for name in names}
    outputs.check_folder(folder, {_PAGE: kinds.PAGE, _RESULTS: kinds.RESULTS} | plots)


def measure(lab: Lab, names: Sequence[str], show: Callable[..., None]) -> Results:
    if "peers" in names:
        peers.check(lab)
    if "detection" in names:
        detection.check(lab)
    # The model is compiled here, and not in the workers, which would each do so.
    trial(lab.core().learner(), recipe(structured_permuted, domains=1, rows=100), 0)
    sections = {}
    for at, name in enumerate(names, 1):
        lab.show = partial(_show_part, show, f"[{at}/{len(names)}] {SECTIONS[name].TITLE}")
        sections[name] = SECTIONS[name].measure(lab)
    return {"version": version("prizma"), "quick": lab.quick, "sections": sections}


def _show_part(show: Callable[..., None], title: str, part: str, done: int, total: int) -> None:
    show(f"{title}, {part}" if part else title, done, total)


def write(results: Results, folder: Path) -> dict[str, Any]:
    """Gives the paths of the page, the JSON and the plots."""
    text, plots = json.dumps(results, allow_nan=False) + "\n", []
    outputs.write(folder / _RESULTS, kinds.RESULTS, text.encode())
    shown = {name: SECTIONS[name].present(found) for name, found in json.loads(text)["sections"].items()}
    for name, blocks in shown.items():
        for at, plot in enumerate((block for block in blocks if isinstance(block, Plot)), 1):
            plots.append(str(folder / f"{name}-{at}.svg"))
            outputs.write(plots[-1], kinds.PLOT, plot.svg)
    sections = [Section(SECTIONS[name].TITLE, blocks) for name, blocks in shown.items()]
    if results["quick"]:
        warning = "This is a quick run, with few epochs and seeds and no tuning. Do not compare it with the paper."
        sections[0] = Section(sections[0].title, [Notice(warning), *sections[0].blocks])
    subtitle = (
        f"Prizma {results['version']}. Accuracy is the mean over test sets at the end of a stream, and forgetting is "
        "the mean fall from each one's best. Intervals are 95% t intervals over seeds. The figures called printed "
        "are from \N{LEFT DOUBLE QUOTATION MARK}Prizma: backprop-free, fully-local continual learning"
        "\N{RIGHT DOUBLE QUOTATION MARK} by the Prizma Authors. All others were measured in this run."
    )
    Page("Prizma: accuracy report", subtitle, sections).save(folder / _PAGE)
    return {"html": str(folder / _PAGE), "results": str(folder / _RESULTS), "figures": plots}
