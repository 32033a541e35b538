"""What the commands that read a user's recordings share."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prizma.commands.common import chosen_config
from prizma.errors import DataError
from prizma.spec.config import Config

if TYPE_CHECKING:
    from prizma.checkpoint import Checkpoint
    from prizma.recordings.gather import Recordings


def add_reading_options(parser: argparse.ArgumentParser, test_help: str) -> None:
    add = parser.add_argument
    add("--test", nargs="+", action="extend", default=[], type=Path, metavar="FILE", help=test_help)
    add(
        "--label",
        metavar="COLUMN",
        help="a name, a position from 1, first or last; or file, for one class a file; or none",
    )
    add("--domain", metavar="COLUMN", help="groups the rows for scoring; the learner never sees it")
    add("--ignore", metavar="COLUMN", action="append", default=[], help="leave out a column, such as a time")
    add(
        "--feature",
        metavar="COLUMN",
        action="append",
        default=[],
        help="learn a column that looks like a clock or an id",
    )
    add("--gaps", choices=("stop", "skip"), help="at a row that lacks a number (default: stop)")
    add("--header", choices=("yes", "no"), help="whether the first row names the columns, if that is unclear")
    add("--decimal", choices=("point", "comma"), help="the decimal mark, if that is unclear")
    add("--comments", choices=("yes", "no"), help="whether #, %% and // start comment lines (default: yes)")
    add("--label-case", choices=("ignore", "keep"), help="whether `Rest` and `rest` are one class or two")
    add("--na-label", choices=("empty", "class"), help="whether a label such as NA marks an unlabelled row")
    add("--first-index", choices=("0", "1"), help="of LIBSVM's features, if that is unclear")


@contextmanager
def read_recordings(arguments: argparse.Namespace, saved: Checkpoint | None = None) -> Iterator[Recordings]:
    """Says on standard error what it left out."""
    from prizma.checkpoint import Reading
    from prizma.recordings.gather import Recordings

    given = {field.name: getattr(arguments, field.name) for field in fields(Reading) if field.name in arguments}
    options = replace(Reading(**given), ignore=tuple(arguments.ignore), feature=tuple(arguments.feature))
    config = chosen_config(arguments)  # so that a mistake in it does not wait for the files to be read
    features = config.features if arguments.config else None
    with Recordings.read(arguments.train, arguments.test, options, features, saved) as recordings:
        for note in recordings.notes():
            print(note, file=sys.stderr)
        yield recordings


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.is_file() and first.samefile(second)  # Outputs may share /dev/null or a terminal.
    return os.path.realpath(first) == os.path.realpath(second)


def check_suffix(option: str, path: Path | None, *suffixes: str) -> None:
    if path and path.suffix.lower() not in suffixes:
        raise DataError(f"{option} needs the name of a {suffixes[0]} file to write, not {path}")


def check_files(arguments: argparse.Namespace, outputs: Mapping[str, Path | None], *more_inputs: Path | None) -> None:
    """No output may be an input, or another output."""
    from prizma.recordings.arrays import idx_labels_path
    from prizma.recordings.gather import MAX_DOMAINS

    if max(len(arguments.train), len(arguments.test)) > MAX_DOMAINS:
        raise DataError(f"the limit is {MAX_DOMAINS:,} training files, and as many test files")
    used = [*arguments.train, *arguments.test]
    used += [idx_labels_path(path) for path in used if "images" in path.name]
    used += [Path(path) for path in (arguments.config, *more_inputs) if path]
    for option, path in outputs.items():
        if path and any(_same_file(path, other) for other in used):
            raise DataError(f"{option} would overwrite {path}, which this run also uses: choose another name")
        used += [path] if path else []


def check_room(classes: int, room: int, holder: str) -> None:
    if classes > room:
        raise DataError(f"there are {classes} classes, but {holder} has room for {room}")


def _check_plausible(classes: list[Any], recordings: Recordings) -> None:
    """Of labels from a column that the user did not choose."""
    source, rows = recordings.label_source, recordings.train.rows
    if len(classes) == 1:
        raise DataError(
            f"every label in {source} is {classes[0]!r}: use --label if they are elsewhere, "
            "or a --config with room for the classes to come"
        )
    if len(classes) > max(20, rows / 2):
        raise DataError(f"{source} has {len(classes)} labels in {rows} rows: confirm or correct that with --label")


def sized_config(arguments: argparse.Namespace, recordings: Recordings) -> Config:
    classes = recordings.classes()[0]
    if not arguments.label and not arguments.config:
        _check_plausible(classes.tolist(), recordings)
    config = chosen_config(arguments, features=recordings.features, classes=max(2, len(classes)))
    check_room(len(classes), config.classes, "the config")
    return config


def fresh_start(arguments: argparse.Namespace, recordings: Recordings, config: Config) -> Checkpoint:
    """A learner that is calibrated on the training rows."""
    from prizma.checkpoint import Checkpoint, Parameters
    from prizma.host.scaling import Scaling

    scaling, seed = Scaling.from_strips(config, recordings.calibration_strips()), arguments.seed or 0
    parameters = Parameters(arguments.preset, config if arguments.config else None, seed)
    classes, names = recordings.classes()[0], recordings.feature_names
    return Checkpoint.fresh(
        config, scaling, classes, seed, feature_names=names, parameters=parameters, reading=recordings.reading()
    )
