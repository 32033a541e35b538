"""What the commands that read a user's recordings share."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prizma.commands.common import COMPILING, add_detector_options, chosen_config, confirmed_detector
from prizma.commands.front_ends import add_front_end_options, chosen_front_end, confirmed_front_end
from prizma.errors import ConfigError, DataError
from prizma.spec.config import Config
from prizma.spec.front_ends import FilterBank
from prizma.system.process import note

if TYPE_CHECKING:
    from prizma.checkpoint import Checkpoint
    from prizma.recordings.gather import Recordings

_MOST_FILES = 32_000
_PREPARING = {"golden": COMPILING, "rtl": "Building the core with Verilator, unless it is cached"}


def add_reading_options(parser: argparse.ArgumentParser, test_help: str) -> None:
    add = parser.add_argument
    add("--test", nargs="+", action="extend", default=[], type=Path, metavar="FILE", help=test_help)
    add(
        "--label",
        metavar="COLUMN",
        help="a name, a position from 1, first or last; or file or folder, for one class in each; or none",
    )
    add("--domain", metavar="COLUMN", help="groups the rows for scoring; the learner never sees it")
    add("--recording", metavar="COLUMN", help="in a table of samples, a new recording starts where this changes")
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
    add("--takes", choices=("yes", "no"), help="whether fist_1 and fist_2 are files of one class, with --label file")
    add_detector_options(parser)
    add("--normal", nargs="+", action="extend", default=[], metavar="LABEL", help="what a detector counts as no fault")
    add_front_end_options(parser, reads_files=True)


@contextmanager
def read_recordings(arguments: argparse.Namespace, saved: Checkpoint | None = None) -> Iterator[Recordings]:
    """Says on standard error what it left out."""
    from prizma.checkpoint import Reading
    from prizma.recordings.gather import Recordings

    given = {field.name: getattr(arguments, field.name) for field in fields(Reading) if field.name in arguments}
    options = replace(Reading(**given), ignore=tuple(arguments.ignore), feature=tuple(arguments.feature), normal=())
    config = chosen_config(arguments)  # so that a mistake in it does not wait for the files to be read
    detects = (confirmed_detector(arguments, saved.config, "the checkpoint") if saved else config).detects
    if arguments.normal and not detects:
        raise ConfigError("--normal is for a detector, so it needs --unlabelled")
    if saved:
        front_end = confirmed_front_end(arguments, saved.config.front_end, "the checkpoint")
    elif arguments.config:
        front_end = confirmed_front_end(arguments, config.front_end, "the config")
    else:
        front_end = chosen_front_end(arguments)
    if options.recording and not isinstance(front_end, FilterBank):
        raise ConfigError("--recording is for samples, so it needs --window")
    fixed = config if arguments.config else None
    files = arguments.train, arguments.test
    with Recordings.read(*files, options, fixed, saved, front_end, detects=detects) as recordings:
        for line in recordings.notes():
            note(line)
        yield recordings


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.is_file() and first.samefile(second)  # Outputs may share /dev/null or a terminal.
    return os.path.realpath(first) == os.path.realpath(second)


def check_suffix(option: str, path: Path | None, *suffixes: str) -> None:
    if path and path.suffix.lower() not in suffixes:
        raise DataError(f"{option} needs the name of a {suffixes[0]} file to write, not {path}")


def check_files(arguments: argparse.Namespace, outputs: Mapping[str, Path | None], *more_inputs: Path | None) -> None:
    """No output may be an input, or another output. Each folder in `arguments` gives way to its files."""
    from prizma.recordings.arrays import idx_labels_path
    from prizma.recordings.paths import files_in

    arguments.train, arguments.test = files_in(arguments.train), files_in(arguments.test)
    if max(len(arguments.train), len(arguments.test)) > _MOST_FILES:
        raise DataError(f"the limit is {_MOST_FILES:,} training files, and as many test files")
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
            f"every label in {source} is {classes[0]!r}: use --unlabelled to learn these rows as normal, "
            "--label if the labels are elsewhere, or a --config with room for the classes to come"
        )
    if len(classes) > max(20, rows / 2):
        raise DataError(f"{source} has {len(classes)} labels in {rows} rows: confirm or correct that with --label")


def sized_config(arguments: argparse.Namespace, recordings: Recordings) -> Config:
    classes = recordings.classes()[0]
    if not (arguments.label or arguments.config or recordings.detects):
        _check_plausible(classes.tolist(), recordings)
    if len(classes) == 1:
        note("With one class, accuracy means nothing. To learn these rows as normal and flag others, pass --unlabelled")
    shape = {"front_end": recordings.front_end} if recordings.front_end else {"features": recordings.features}
    config = chosen_config(arguments, **shape, classes=max(2, len(classes)))
    check_room(len(classes), config.classes, "the config")
    return config.replace(front_end=recordings.front_end)  # A config file may lack the files' sample rate.


def announce_backend(arguments: argparse.Namespace, show: Callable[[str], None]) -> None:
    if activity := _PREPARING.get(arguments.backend):
        show(activity)


def fresh_start(arguments: argparse.Namespace, recordings: Recordings, config: Config) -> Checkpoint:
    """A learner that is calibrated on the training rows."""
    from prizma.checkpoint import Checkpoint, Parameters
    from prizma.host.scaling import Scaling
    from prizma.run.extraction import sample_scaling

    seed, front_end = arguments.seed or 0, config.front_end
    scaling = (
        sample_scaling(recordings, config)
        if front_end
        else Scaling.from_strips(config, recordings.calibration_strips())
    )
    rate = config.false_alarm_rate if config.detects else arguments.false_alarm_rate
    parameters = Parameters(
        arguments.preset, config if arguments.config else None, seed, None if arguments.config else front_end, rate
    )
    classes, names = recordings.classes()[0], recordings.feature_names
    return Checkpoint.fresh(
        config, scaling, classes, seed, feature_names=names, parameters=parameters, reading=recordings.reading()
    )
