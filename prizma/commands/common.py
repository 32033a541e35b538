"""What the commands share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from prizma.config import Config


@dataclass(frozen=True)
class Report:
    """A command's result, for `--json` and for people. A failure also sets the exit status."""

    figures: dict[str, Any]
    text: str
    failure: str | None = None


def chosen_config(arguments: argparse.Namespace, **shape: int) -> Config:
    """`shape` sizes a preset. A config file has its own."""
    return Config.load(arguments.config) if arguments.config else Config.preset(arguments.preset, **shape)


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
                print(line, file=sys.stderr, flush=True)

        yield show


def aligned(*lines: tuple[str, str]) -> str:
    width = max(len(name) for name, _ in lines)
    return "\n".join(f"{name:{width}}  {value}" for name, value in lines)
