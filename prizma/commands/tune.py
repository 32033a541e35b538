"""Search word lengths, sizes and lanes for the smallest or fastest design that keeps its accuracy on your files."""

from __future__ import annotations

import argparse
import textwrap
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from prizma.commands.common import (
    COMPILING,
    Report,
    add_part_options,
    aligned,
    chosen_part,
    command_line,
    progress,
    within,
)
from prizma.commands.inputs import (
    add_reading_options,
    check_files,
    check_suffix,
    fresh_start,
    read_recordings,
    sized_config,
)
from prizma.errors import ConfigError, unknown
from prizma.spec.config import Config
from prizma.system import kinds
from prizma.system.outputs import check_output, replacing

if TYPE_CHECKING:
    from prizma.recordings.gather import Recordings
    from prizma.tune.findings import Findings
    from prizma.tune.sizing import Aim


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("train", nargs="+", type=Path, metavar="DATA", help="files as for `prizma run`, learned in order")
    add_part_options(parser, "leave room for its serial link")
    add("--goal", choices=("smallest", "fastest"), default="smallest", type=str.lower, help="(default: %(default)s)")
    add(
        "--max-loss",
        type=within(float, 0, 100),
        default=1.0,
        metavar="POINTS",
        help="of accuracy or AUROC (default: 1)",
    )
    add("--keep", nargs="+", action="extend", default=[], metavar="FIELD", help="leave these config fields as they are")
    add("--out", type=Path, default=Path("tuned.toml"), metavar="FILE.toml", help="(default: %(default)s)")
    add("--report", type=Path, metavar="FILE.html", help="the page of plots (default: beside --out)")
    add_reading_options(parser, "rows that play no part in the choice, to score it on")
    add("--rows", type=within(int, 50, 10**9), help="thin a longer stream to this many (default: up to 30,000)")
    add("--seed", type=within(int, 0, 2**32 - 1), default=0, help="for stochastic rounding (default: 0)")
    workers = parser.add_mutually_exclusive_group()
    workers.add_argument("--jobs", type=within(int, 1, 256), help="trials at a time (default: one for each core)")
    workers.add_argument("--scheduler", metavar="ADDRESS", help="run the trials on this Dask cluster")


def run(arguments: argparse.Namespace) -> Report:
    from prizma.run.normal import normal_labels
    from prizma.tune.findings import Findings, why_none
    from prizma.tune.front_ends import Catalogue
    from prizma.tune.journal import Journal
    from prizma.tune.novelty import normal_or_fault
    from prizma.tune.page import tuning_page
    from prizma.tune.search import Search
    from prizma.tune.signals import survey
    from prizma.tune.workers import Workers

    aim, paths = _aim(arguments), _outputs(arguments)
    with ExitStack() as stack:
        # Outputs are opened first, so that a bad path fails at once. They take their places only if all goes well.
        toml = stack.enter_context(replacing(paths["config"], kinds.TUNED_CONFIG))
        page = stack.enter_context(replacing(paths["html"], kinds.PAGE))
        show = stack.enter_context(progress())
        show("Reading")
        recordings = stack.enter_context(read_recordings(arguments))
        start = sized_config(arguments, recordings)
        show(COMPILING)
        normal = normal_labels(recordings, arguments.normal) if start.detects else ()
        searched = normal_or_fault(recordings, normal) if start.detects else recordings
        catalogue = Catalogue(searched, start, arguments.rows, arguments.seed)
        rows, aim = catalogue.start, replace(aim, longest_window=recordings.longest_window)
        with (
            Journal.open(paths["trials"]) as journal,
            Workers.start(journal, rows, arguments.jobs, arguments.scheduler) as workers,
        ):
            outcome = Search(rows, start, aim, arguments.seed, workers, catalogue.rows).run(show)
        if not outcome.pick:
            raise ConfigError(why_none(aim, outcome))
        tuned = outcome.pick.design.config
        show("Measuring the tuned design")
        tested = _tested(arguments, recordings, normal, start, tuned)
        signals = survey(tuned, catalogue.rows(tuned).learnable, arguments.seed)
        findings = Findings(aim, rows, outcome, outcome.pick, signals, tested)
        banner = f"# The {aim.goal} design that `prizma tune` found for {aim.target.name}.\n"
        toml.write((banner + tuned.to_toml()).encode())
        page.write(tuning_page(findings, command_line(arguments)).html().encode())
    return _report(findings, paths, workers.trials_run)


def _aim(arguments: argparse.Namespace) -> Aim:
    from prizma.tune.moves import FRONT_END_FIELDS, SEARCHED_FIELDS
    from prizma.tune.sizing import Aim

    kept = frozenset(name.strip().lower() for names in arguments.keep for name in names.split(",") if name.strip())
    if strangers := sorted(kept.difference(searched := SEARCHED_FIELDS + FRONT_END_FIELDS)):
        complaint = unknown("field", strangers[0], searched)
        raise ConfigError(f"--keep takes fields that the search changes: {complaint}")
    target, board = chosen_part(arguments)
    return Aim(target, bool(board), arguments.goal, arguments.max_loss / 100, kept)


def _outputs(arguments: argparse.Namespace) -> dict[str, Path]:
    check_suffix("--out", arguments.out, ".toml")
    check_suffix("--report", arguments.report, ".html", ".htm")
    out, page = arguments.out, arguments.report or arguments.out.with_suffix(".html")
    trials = out.with_suffix(".trials")
    check_files(arguments, {"--out": out, "--report": page, "the record of trials": trials})
    check_output(trials, kinds.TRIALS)
    return {"config": out, "html": page, "trials": trials}


def _tested(
    arguments: argparse.Namespace, recordings: Recordings, normal: tuple[str, ...], *configs: Config
) -> tuple[float, ...] | None:
    """What `prizma run` scores with each config, if the test rows have the labels for that."""
    from prizma.learner.model import Model
    from prizma.run.alarms import scores
    from prizma.run.extraction import behind_front_end
    from prizma.run.normal import fault_codes, without_faults
    from prizma.run.trial import Trial
    from prizma.run.watch import monitor, teach

    if not recordings.test.rows:
        return None
    recordings, found = without_faults(recordings, normal) if recordings.detects else recordings, []
    for config in configs:
        model = Model(fresh_start(arguments, recordings, config), "golden")
        rows = behind_front_end(recordings, config, model.scaling) if config.front_end else recordings
        if config.detects:
            teach(model, rows)
            score = scores(monitor(model, rows), fault_codes(rows, normal)).auroc
        else:
            score = Trial(rows, model, None, by_file=False).run()[0].accuracy
        if score is None:
            return None
        found.append(score)
    return tuple(found)


def _report(findings: Findings, paths: dict[str, Path], trials_run: int) -> Report:
    from prizma.tune.findings import PROVENANCE

    rows = [("", "Start", "Tuned"), *findings.comparison()]
    rows += [("", "", ""), *findings.changes()] if findings.changes() else []
    table = aligned(*((name, f"{start:>11}  {tuned:>11}") for name, start, tuned in rows))
    wrote = f"Wrote {paths['config']} and {paths['html']}, after scoring {len(findings.outcome.designs)} designs."
    notes = (textwrap.fill(note, 100) for note in (findings.verdict(), *findings.cautions(), PROVENANCE))
    lines = [*table.splitlines(), "", *notes, wrote]
    files = {name: str(path.resolve()) for name, path in paths.items()}
    figures = findings.figures() | {"trials_run": trials_run} | files
    return Report(figures, "\n".join(map(str.rstrip, lines)), findings.failure())
