"""Learn your own files in one pass, and score the result beside streaming LDA, or watch for novelty."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prizma.commands.common import (
    Report,
    aligned,
    chosen_config,
    command_line,
    confirmed_detector,
    names_a_preset,
    progress,
    within,
)
from prizma.commands.inputs import (
    add_reading_options,
    announce_backend,
    check_files,
    check_room,
    check_suffix,
    fresh_start,
    read_recordings,
    sized_config,
)
from prizma.errors import ConfigError, DataError
from prizma.spec.front_ends import FilterBank
from prizma.system import kinds
from prizma.system.outputs import replacing

if TYPE_CHECKING:
    from prizma.checkpoint import Checkpoint
    from prizma.learner.model import Model
    from prizma.recordings.gather import Recordings
    from prizma.run.lda import StreamingLda
    from prizma.run.trial import Score, Trial


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "train",
        nargs="*",
        type=Path,
        metavar="TRAIN",
        help="CSV, TSV, WAV, ARFF, NumPy, LIBSVM or IDX files, folders of them, or -, in order",
    )
    add_reading_options(
        parser,
        "rows to score (default: score each training row before learning it, or hold back a fifth of the samples)",
    )
    add("--report", type=Path, metavar="FILE.html", help="write a page with the scores and plots")
    add("--predictions", type=Path, metavar="FILE.csv", help="write the answer to each scored row")
    add("--save", type=Path, metavar="CHECKPOINT", help="write a checkpoint after learning")
    add("--resume", type=Path, metavar="CHECKPOINT", help="go on from a checkpoint, with its config and scaling")
    add(
        "--approve",
        nargs="+",
        action="extend",
        default=[],
        type=int,
        metavar="EXPERT",
        help="first count these unknown experts of the resumed detector as normal",
    )
    add("--backend", default="golden", help="golden, rtl or serial:PORT (default: %(default)s)")
    add("--overwrite", action="store_true", help="let this run replace what a board has learned")
    add("--seed", type=within(int, 0, 2**32 - 1), help="for stochastic rounding (default: 0)")
    add("--no-baseline", action="store_true", help="skip streaming LDA, which is slow on wide rows")


def run(arguments: argparse.Namespace) -> Report:
    from prizma.checkpoint import Checkpoint
    from prizma.commands.watch import Outputs, approve_only, approved, watch
    from prizma.learner.model import Model
    from prizma.recordings.gather import MAX_DOMAINS
    from prizma.run.extraction import scored_and_learned
    from prizma.run.predictions import PredictionWriter
    from prizma.run.trial import Trial

    _check_paths(arguments)
    saved = arguments.resume and Checkpoint.load(arguments.resume)
    if saved:
        _check_resumable(arguments, saved)
        saved = approved(saved, arguments.approve)
    with ExitStack() as stack:
        # Outputs are opened first, so that a bad path fails at once. They take their places only if all goes well.
        answers = arguments.predictions and stack.enter_context(replacing(arguments.predictions, kinds.PREDICTIONS))
        checkpoint = arguments.save and stack.enter_context(replacing(arguments.save, kinds.CHECKPOINT))
        html = arguments.report and stack.enter_context(replacing(arguments.report, kinds.PAGE))
        show = stack.enter_context(progress())
        if not (arguments.train or arguments.test):
            return approve_only(arguments, saved, checkpoint, show)
        show("Reading")
        recordings = stack.enter_context(read_recordings(arguments, saved))
        if recordings.detects:
            return watch(arguments, recordings, saved, Outputs(answers, checkpoint, html), show)
        if saved:
            start = _resumed(saved, recordings)
        else:
            start = fresh_start(arguments, recordings, sized_config(arguments, recordings))
        announce_backend(arguments, show)
        recordings, learned = scored_and_learned(recordings, start.config, start.scaling)
        model = Model(start, arguments.backend, overwrite=arguments.overwrite)
        # A checkpoint holds nothing of the baseline, which would start at a disadvantage.
        baseline = None if saved or arguments.no_baseline else _baseline(start, recordings)
        by_file = 1 < len(arguments.train) == len(arguments.test) <= MAX_DOMAINS and not recordings.names_takes
        trial = Trial(recordings, model, baseline, by_file=by_file, resumed=saved)
        names = {"domain": recordings.domains.seen, "class": recordings.labels.seen, "file": arguments.test}
        groups = names[trial.grouping]
        if answers:
            trial.on_scored.append(PredictionWriter(answers, model, recordings).write)
        if html:
            from prizma.run.page import RunPage  # matplotlib takes longer to import than a small run does

            watcher = RunPage(recordings, model, trial, groups)
        scores, last = trial.run(show), trial
        if learned is not recordings:
            model.go_back_to(start)
            last = Trial(learned, model, None, by_file=False)
            last.run(lambda _, *so_far: show("Learning all, with nothing held back", *so_far))
        facts = _facts(recordings, learned, model, last.learned_rows)
        if html:
            html.write(watcher.page(scores, facts, command_line(arguments)).html().encode())
        if checkpoint:
            checkpoint.write(model.checkpoint().to_bytes())
        text = f"{aligned(*_table(recordings, trial, groups, scores))}\n\n{aligned(*facts)}"
        counts = {"samples": learned.train.rows, "learned_samples": last.learned_rows}
        return Report(_figures(recordings, model, trial, groups, scores) | counts, text)


def _baseline(start: Checkpoint, recordings: Recordings) -> StreamingLda:
    from prizma.host.scaling import Scaling
    from prizma.run.lda import StreamingLda

    config = start.config  # whose scaling is for the samples or pixels, if there is a front end
    scaling = Scaling.from_strips(config, recordings.calibration_strips()) if config.front_end else start.scaling
    return StreamingLda(scaling, len(start.classes))


def _check_paths(arguments: argparse.Namespace) -> None:
    if arguments.approve and not arguments.resume:
        raise ConfigError("--approve is for the experts of a saved detector, so it needs --resume")
    if arguments.approve and not (arguments.train or arguments.test):
        if not arguments.save or arguments.report or arguments.predictions:
            raise ConfigError("with no files to read, --approve needs --save, and writes nothing else")
    elif not arguments.train and not (arguments.resume and arguments.test):
        raise DataError("name a file to learn, before --test, or score a checkpoint with --resume and --test")
    check_suffix("--report", arguments.report, ".html", ".htm")
    outputs = {"--report": arguments.report, "--predictions": arguments.predictions}
    # Only --save may replace the resumed checkpoint.
    check_files(arguments, outputs | {"--save": arguments.save})
    check_files(arguments, outputs, arguments.resume)


def _check_resumable(arguments: argparse.Namespace, saved: Checkpoint) -> None:
    if arguments.seed is not None:
        raise ConfigError("--seed does not go with --resume: the checkpoint holds the generator's state")
    config = confirmed_detector(arguments, saved.config, "the checkpoint")
    if arguments.approve and not config.detects:
        raise ConfigError(f"--approve is for a detector, and {arguments.resume} holds a classifier")
    if not (arguments.config or names_a_preset(arguments)):
        return
    shape = {name: getattr(config, name) for name in ("features", "classes", "front_end")}
    shape |= {"granularity": "regime", "false_alarm_rate": config.false_alarm_rate} if config.detects else {}
    named = chosen_config(arguments, **shape)
    if isinstance(bank := named.front_end, FilterBank) and not bank.sample_rate:  # The first files may have given one.
        named = named.replace(front_end=replace(bank, sample_rate=getattr(config.front_end, "sample_rate", 0)))
    if named != config:
        raise ConfigError(f"{arguments.resume} was made with another config: leave out --preset and --config")


def _resumed(saved: Checkpoint, recordings: Recordings) -> Checkpoint:
    classes = recordings.classes()[0]
    check_room(len(classes), saved.config.classes, f"the checkpoint, which knows {saved.classes.tolist()},")
    return replace(saved, classes=classes, reading=recordings.reading())


def _unseen_classes(recordings: Recordings, model: Model) -> list[str]:
    return recordings.labels.seen[len(model.classes) :]


def _figures(
    recordings: Recordings, model: Model, trial: Trial, groups: Sequence[object], scores: list[Score]
) -> dict[str, Any]:
    ours, *baseline = (
        {
            "accuracy": score.accuracy,
            "forgetting": score.forgetting,
            "group_accuracy": {str(groups[group]): accuracy for group, accuracy in score.by_group.items()},
        }
        for score in scores
    )
    return {
        **ours,
        "grouped_by": trial.grouping,
        "skipped_samples": recordings.skipped_rows,
        "test_samples": recordings.test.rows,
        "features": model.config.features,
        "classes": model.classes.tolist(),
        "unseen_classes": _unseen_classes(recordings, model),
        "experts_used": model.experts_in_use(),
        "pool_full": model.pool_full,
        "saturations": sum(model.saturations),
        "baseline": baseline[0] if baseline else None,
    }


def _table(
    recordings: Recordings, trial: Trial, groups: Sequence[object], scores: list[Score]
) -> list[tuple[str, str]]:
    def cells(*values: float | None) -> str:
        return "  ".join("     -" if value is None else f"{value:6.3f}" for value in values)

    table = [
        ("", "Prizma" + "  Streaming LDA" * (len(scores) - 1)),
        ("Accuracy", cells(*(score.accuracy for score in scores))),
    ]
    table += [("Forgetting", cells(*(score.forgetting for score in scores)))] if recordings.test.rows else []
    if trial.grouping != "class":
        for group in scores[0].by_group:
            table.append((f"  {trial.grouping} {groups[group]}", cells(*(score.by_group[group] for score in scores))))
    return table


def _facts(recordings: Recordings, learned: Recordings, model: Model, taught: int) -> list[tuple[str, str]]:
    from prizma.run.front_ends import front_end_facts, row_name
    from prizma.run.pool import pool_facts

    unseen, tested = _unseen_classes(recordings, model), recordings.test.rows
    rows = row_name(model.config) + "s"
    scored = f"{tested:,} test {rows}" if tested else f"each {row_name(model.config)}, before it was learned"
    if learned is not recordings:
        scored = f"{tested:,} windows in whole takes or long stretches, held back from a first pass"
        scored = scored if tested else "nothing, since no class has enough samples to hold some back"
    facts = [
        *front_end_facts(model.config),
        ("Learned", f"{taught:,} of {learned.train.rows:,} {rows}, with {model.config.features} features"),
        ("Labels", f"{len(model.classes)} classes, from {recordings.label_source or 'the checkpoint'}"),
        ("Scored", scored),
        *pool_facts(model),
        ("Saturations", f"{sum(model.saturations):,}"),
    ]
    facts += [("Never learned", f"{', '.join(map(repr, unseen))}: their test rows count as wrong")] if unseen else []
    return facts
