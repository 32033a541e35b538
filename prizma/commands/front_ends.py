"""The options that put a front end before the learner."""

from __future__ import annotations

import argparse
import re
from dataclasses import replace

from prizma.errors import ConfigError
from prizma.spec.front_ends import FilterBank, FrontEnd, Gradients

_OF_A_FILTER_BANK = "window", "hop", "segments", "channels", "bands", "sample_rate"
_OF_GRADIENTS = "image", "grid"


def _image_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text)):
        raise argparse.ArgumentTypeError(f"must be the height and the width, as in 28x28, not {text}")
    return int(match[1]), int(match[2])


def add_front_end_options(parser: argparse.ArgumentParser, *, reads_files: bool = False) -> None:
    add = parser.add_argument_group(
        "front end", "for raw samples, give --window; for pixels, give --image"
    ).add_argument
    add("--window", type=int, metavar="SAMPLES", help="filter the samples, and answer each window of this many")
    add("--hop", type=int, metavar="SAMPLES", help="from one window to the next (default: half a window)")
    add("--segments", type=int, metavar="N", help="cut each window into this many, to keep the order of events")
    if not reads_files:
        add("--channels", type=int, metavar="N", help="in each sample")
    add("--bands", type=int, metavar="N", help="for each channel (default: from 3 to 24, to suit the rest)")
    add("--sample-rate", type=float, metavar="HZ", help="changes no result: files of another rate are refused")
    add("--image", type=_image_size, metavar="HxW", help="take edge directions from grey images of this size")
    add("--grid", type=int, metavar="N", help="cells on each side of an image (default: 5)")


def _given(arguments: argparse.Namespace, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if getattr(arguments, name, None) is not None]


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def front_end_options(arguments: argparse.Namespace) -> list[str]:
    """Those that were given, as they are spelled."""
    return [*map(_option, _given(arguments, _OF_A_FILTER_BANK + _OF_GRADIENTS))]


def confirmed_front_end(arguments: argparse.Namespace, front_end: FrontEnd | None, holder: str) -> FrontEnd | None:
    """A config's or a checkpoint's. Options may repeat it, or add the sample rate."""
    if isinstance(front_end, FilterBank) and not front_end.sample_rate:
        front_end = replace(front_end, sample_rate=arguments.sample_rate or 0)
    for name in _given(arguments, _OF_A_FILTER_BANK + _OF_GRADIENTS):
        held = getattr(front_end, name, None)
        if name == "image" and isinstance(front_end, Gradients):
            held = front_end.height, front_end.width
        if held is None:
            raise ConfigError(f"{holder} has no front end that takes {_option(name)}")
        if held != getattr(arguments, name):
            shown = "{}x{}".format(*held) if name == "image" else f"{held:g}"
            raise ConfigError(f"{_option(name)} differs from that of {holder}, which is {shown}")
    return front_end


def chosen_front_end(arguments: argparse.Namespace) -> FrontEnd | None:
    """Where there are files to read, a filter bank's channels are still open."""
    bank, gradients = _given(arguments, _OF_A_FILTER_BANK), _given(arguments, _OF_GRADIENTS)
    if bank and gradients:
        raise ConfigError(f"{_option(bank[0])} is for samples, and {_option(gradients[0])} for pixels: choose one")
    if gradients:
        if not arguments.image:
            raise ConfigError("--grid needs --image")
        return Gradients(arguments.image[0], arguments.image[1], arguments.grid or 0)
    if not bank:
        return None
    if arguments.window is None:
        raise ConfigError(f"{_option(bank[0])} needs --window, the number of samples that each answer looks at")
    if "channels" in arguments and not arguments.channels:
        raise ConfigError("--window needs --channels")
    return FilterBank(**{"hop": arguments.window // 2} | {name: getattr(arguments, name) for name in bank})
