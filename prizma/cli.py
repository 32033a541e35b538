"""The `prizma` command."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from prizma.errors import PrizmaError
from prizma.spec.presets import PRESETS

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
    # Our matrices are small, and starting BLAS threads for them takes longer than a small run.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    words = list(sys.argv[1:] if argv is None else argv)
    arguments = _parser().parse_args(words, argparse.Namespace(words=words))
    try:
        report = arguments.run(arguments)
    except (PrizmaError, OSError) as error:
        print(f"prizma: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(
        json.dumps(report.figures) if arguments.json else report.text, end="\n" if report.text or arguments.json else ""
    )
    if report.failure:
        print(f"prizma: {report.failure}", file=sys.stderr)
    return 1 if report.failure else 0
