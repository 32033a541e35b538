"""The part of `prizma run` that is for a detector."""

from __future__ import annotations

import argparse
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import BinaryIO, NamedTuple

from prizma.checkpoint import Checkpoint
from prizma.commands.common import Report, aligned, command_line
from prizma.commands.inputs import announce_backend, fresh_start, sized_config
from prizma.golden_model import pool
from prizma.learner.model import Model
from prizma.recordings.gather import Recordings
from prizma.run.normal import normal_labels, without_faults
from prizma.run.predictions import PredictionWriter
from prizma.run.watch import monitor, teach, watched_and_learned
from prizma.run.watch_findings import Lines, WatchFindings, expert_facts, expert_figures
from prizma.system.process import note

_MOST_STRETCHES = 30


class Outputs(NamedTuple):
    answers: BinaryIO | None
    checkpoint: BinaryIO | None
    html: BinaryIO | None


def approved(saved: Checkpoint, experts: Sequence[int]) -> Checkpoint:
    state = saved.state.copy()
    for expert in experts:
        pool.approve(saved.config, state, expert)
    return replace(saved, state=state)


def approve_only(arguments: argparse.Namespace, saved: Checkpoint, file: BinaryIO, show: Callable[..., None]) -> Report:
    """With no rows to read."""
    announce_backend(arguments, show)
    model = Model(saved, arguments.backend, overwrite=arguments.overwrite)
    file.write(model.checkpoint().to_bytes())
    return Report(expert_figures(model), aligned(*expert_facts(model)))


def watch(
    arguments: argparse.Namespace,
    every_row: Recordings,
    saved: Checkpoint | None,
    outputs: Outputs,
    show: Callable[..., None],
) -> Report:
    known = saved.reading.normal if saved and saved.reading else ()
    normal = normal_labels(every_row, arguments.normal, known)
    recordings = without_faults(every_row, normal)
    if left_out := every_row.train.rows - recordings.train.rows:
        note(f"Left out training rows whose labels are not normal: {left_out:,}")
    start = saved or fresh_start(arguments, recordings, sized_config(arguments, recordings))
    start = replace(start, reading=replace(every_row.reading(), normal=normal))
    announce_backend(arguments, show)
    watched, learned = watched_and_learned(recordings, start.config, start.scaling)
    model = Model(start, arguments.backend, overwrite=arguments.overwrite)
    teach(model, watched, show)
    tell = PredictionWriter(outputs.answers, model, watched).write if outputs.answers else None
    findings = WatchFindings(watched, learned, normal, model, monitor(model, watched, show, tell))
    if outputs.html:
        from prizma.run.watch_page import WatchPage  # matplotlib takes longer to import than a small run does

        page = WatchPage(findings)
    if findings.held_back:
        model.go_back_to(start)
        teach(model, learned, lambda _, *so_far: show("Learning all, with nothing held back", *so_far))
    if outputs.html:
        outputs.html.write(page.page(command_line(arguments)).html().encode())
    if outputs.checkpoint:
        outputs.checkpoint.write(model.checkpoint().to_bytes())
    return Report(findings.figures(), _text(findings))


def _columns(headings: tuple[str, ...], lines: Lines, texts: int) -> str:
    """The first `texts` columns and the last are aligned left."""
    widths = [max(map(len, column)) for column in zip(headings, *lines, strict=True)]
    sides = "<" * texts + ">" * (len(widths) - texts - 1) + "<"
    formats = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
    return "\n".join(formats.format(*line).rstrip() for line in (headings, *lines))


def _text(findings: WatchFindings) -> str:
    parts = [aligned(*findings.headlines())] if findings.headlines() else []
    if findings.scores.faults:
        parts.append(_columns(*findings.fault_table(), texts=1))
    if findings.stretches and not findings.has_labels:
        more = len(findings.stretches) - len(shown := findings.longest_stretches(_MOST_STRETCHES))
        rest = f"\nand {more:,} shorter stretches, which --json lists" * bool(more)
        parts.append(_columns(*findings.timeline(shown), texts=2) + rest)
    return "\n\n".join(
        [*parts, aligned(*findings.facts()), *(textwrap.fill(each, 100) for each in findings.cautions())]
    )
