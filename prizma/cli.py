"""The `prizma` command."""

from __future__ import annotations

import argparse
import json
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import import_module
from importlib.metadata import version

from prizma.commands.common import Report
from prizma.errors import PrizmaError
from prizma.spec.presets import PRESETS
from prizma.system.process import fill_closed_streams, note, say, stopping_cleanly

_COMMANDS = "run", "tune", "sim", "synth", "export", "board", "report", "bench", "config"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="prizma", description="An on-chip continual learner for FPGAs.")
    parser.add_argument("--version", action="version", version=version("prizma"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        module = import_module(f"prizma.commands.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        source = command.add_mutually_exclusive_group()
        source.add_argument("--preset", default="sensor", help=f"{', '.join(PRESETS)} (default: %(default)s)")
        source.add_argument("--config", metavar="FILE.toml", help="a config file, in place of a preset")
        command.add_argument("--json", action="store_true", help="print one JSON object; progress goes to stderr")
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv` this is the whole program, and so takes charge of the process's signals."""
    # Our matrices are small, and starting BLAS threads for them takes longer than a small run.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Matplotlib warns of a home that it cannot write, though `system.home` has found room for its cache.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    fill_closed_streams()
    try:
        with stopping_cleanly() if argv is None else nullcontext():
            failure = _run(list(sys.argv[1:] if argv is None else argv))
    except (PrizmaError, OSError) as error:
        failure = str(error)
    except KeyboardInterrupt:
        return 130
    if failure:
        note(f"prizma: {failure}")
    return 1 if failure else 0


def _run(words: list[str]) -> str | None:
    """Why the command failed, if it did."""
    try:
        arguments = _parser().parse_args(words, argparse.Namespace(words=words))
    finally:
        _print("")  # whatever --help has left in the buffer
    report: Report = arguments.run(arguments)
    if text := json.dumps(report.figures) if arguments.json else report.text:
        _print(text + "\n")
    return report.failure


def _print(text: str) -> None:
    try:
        say(text, sys.stdout)
    except OSError as error:
        raise PrizmaError(f"cannot write to standard output: {error.strerror}") from None
