"""What the commands share."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prizma.commands.front_ends import add_front_end_options, chosen_front_end, front_end_options
from prizma.errors import ConfigError
from prizma.spec.config import Config
from prizma.system.process import note

if TYPE_CHECKING:
    from prizma.checkpoint import Checkpoint
    from prizma.synth.boards import Board
    from prizma.synth.family import Target


COMPILING = "Compiling the model, unless it is cached"  # which takes half a minute


@dataclass(frozen=True)
class Report:
    """A command's result, for `--json` and for people. A failure also sets the exit status."""

    figures: dict[str, Any]
    text: str
    failure: str | None = None


def add_detector_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--unlabelled", "--unlabeled", action="store_true", help="a novelty detector, which learns with no labels"
    )
    parser.add_argument(
        "--false-alarm-rate",
        type=within(float, 0.0001, 0.25),
        metavar="SHARE",
        help="of normal rows that may be flagged as novel (default: 0.01)",
    )


def confirmed_detector(arguments: argparse.Namespace, config: Config, holder: str) -> Config:
    """A config file's or a checkpoint's. Options may repeat what it says."""
    if getattr(arguments, "unlabelled", False) and not config.detects:
        raise ConfigError(f"{holder} is a classifier's, so it does not go with --unlabelled")
    if getattr(arguments, "false_alarm_rate", None) not in (None, config.false_alarm_rate):
        raise ConfigError(f"--false-alarm-rate differs from that of {holder}, which is {config.false_alarm_rate:g}")
    return config


def chosen_config(arguments: argparse.Namespace, **shape: Any) -> Config:
    """`shape` sizes a preset. A config file has its own."""
    if arguments.config:
        return confirmed_detector(arguments, Config.load(arguments.config), "the config")
    if getattr(arguments, "unlabelled", False):
        shape |= {"granularity": "regime", "classes": 2}
    if rate := getattr(arguments, "false_alarm_rate", None):
        shape["false_alarm_rate"] = rate
    return Config.preset(arguments.preset, **shape)


def names_a_preset(arguments: argparse.Namespace) -> bool:
    """Whether the user gave --preset, even if only to name the default."""
    return any(word.partition("=")[0] == "--preset" for word in arguments.words)


def command_line(arguments: argparse.Namespace) -> str:
    return shlex.join(["prizma", *arguments.words])


def add_shape_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--features", type=int, help="size the preset for this many features")
    parser.add_argument("--classes", type=int, help="and this many classes")
    add_detector_options(parser)
    add_front_end_options(parser)


def shaped_config(arguments: argparse.Namespace) -> Config:
    shape = {name: size for name in ("features", "classes") if (size := getattr(arguments, name)) is not None}
    if shape and arguments.config:
        raise ConfigError("--features and --classes size a preset: for a config file, set them in the file")
    if arguments.unlabelled and "classes" in shape:
        raise ConfigError("a detector has no classes: leave out --classes or --unlabelled")
    if given := front_end_options(arguments):
        if arguments.config:
            raise ConfigError(f"{given[0]} adds a front end to a preset: for a config file, set front_end in the file")
        if "features" in shape:
            raise ConfigError(f"a front end decides the number of features: leave out --features or {given[0]}")
    return chosen_config(arguments, **shape, front_end=chosen_front_end(arguments))


def add_design_options(parser: argparse.ArgumentParser) -> None:
    add_shape_options(parser)
    parser.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="take the config from it, and power up with its state"
    )
    parser.add_argument("--lanes", type=within(int, 1, 4096), help="features handled on each cycle")
    parser.add_argument(
        "--physical-stages", type=within(int, 1, 4096), metavar="N", help="fold the recogniser onto this many stages"
    )


def chosen_design(arguments: argparse.Namespace) -> tuple[Config, Checkpoint | None]:
    """A config file may accompany a checkpoint, and then must match it in all but lanes and physical stages."""
    if arguments.checkpoint and (given := front_end_options(arguments)):
        raise ConfigError(f"a checkpoint has its own config: leave out {', '.join(given)}")
    config, checkpoint = shaped_config(arguments), None
    if arguments.checkpoint:
        from prizma.checkpoint import Checkpoint

        checkpoint = Checkpoint.load(arguments.checkpoint)
        if arguments.features or arguments.classes or names_a_preset(arguments):
            raise ConfigError("a checkpoint has its own config: leave out --preset, --features and --classes")
        confirmed_detector(arguments, checkpoint.config, "the checkpoint")
        if not arguments.config:
            config = checkpoint.config
        elif differences := config.differences(checkpoint.config):
            raise ConfigError(f"{arguments.checkpoint} does not match {arguments.config} in {', '.join(differences)}")
    hardware = {name: value for name in ("lanes", "physical_stages") if (value := getattr(arguments, name))}
    return config.replace(**hardware), checkpoint


def add_part_options(parser: argparse.ArgumentParser, board_help: str) -> None:
    parts = "ecp5-25f, ecp5-45f, ecp5-85f, ice40-up5k, gowin-gw2a-18, nexus-40, gatemate-a1, artix7-35t or artix7-100t"
    parser.add_argument("--target", help=f"{parts} (default: the board's, or ecp5-85f)")
    parser.add_argument("--board", help=f"ulx3s, icebreaker or tangnano20k: {board_help}")


def chosen_part(arguments: argparse.Namespace) -> tuple[Target, Board | None]:
    from prizma.synth.targets import find_target

    if not arguments.board:
        return find_target(arguments.target or "ecp5-85f"), None
    from prizma.synth.boards import find_board

    board = find_board(arguments.board)
    target = find_target(arguments.target or next(iter(board.platforms)))
    if target.name not in board.platforms:
        raise ConfigError(f"the {board.name} has no {target.name}: choose from {', '.join(board.platforms)}")
    return target, board


def save_config(config: Config, path: Path, arguments: argparse.Namespace) -> None:
    """Record what was built, but never over the user's own file."""
    if not (arguments.config and path.exists() and path.samefile(arguments.config)):
        config.save(path)
    elif Config.load(path) != config:
        raise ConfigError(f"{path} would be overwritten with other lanes or stages: choose another --out")


def within(kind: Callable[[str], Any], lowest: float, highest: float) -> Callable[[str], Any]:
    """An argparse type for a number in a range."""

    def number(text: str) -> Any:
        value = kind(text)
        if not lowest <= value <= highest:
            raise argparse.ArgumentTypeError(f"must be from {lowest} to {highest}, not {text}")
        return value

    return number


@contextmanager
def progress() -> Iterator[Callable[..., None]]:
    """Gives `show(activity, done=0, total=None)`: a live bar on a terminal, and otherwise a line now and then."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    printed = set()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None)

        def show(activity: str, done: int = 0, total: int | None = None) -> None:
            bar.update(task, description=activity, completed=done, total=total)
            line = f"{activity}: {done * 4 // total * 25}%" if total else activity
            if not console.is_terminal and line not in printed:
                printed.add(line)
                note(line)

        yield show


def aligned(*lines: tuple[str, str]) -> str:
    width = max(len(name) for name, _ in lines)
    return "\n".join(f"{name:{width}}  {value}" for name, value in lines)
