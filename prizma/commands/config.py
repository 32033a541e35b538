"""Print a whole config as TOML, to save and edit."""

from __future__ import annotations

import argparse
from dataclasses import asdict

from prizma.commands.common import Report, chosen_config
from prizma.errors import ConfigError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--features", type=int, help="size the preset for this many features")
    parser.add_argument("--classes", type=int, help="and this many classes")


def run(arguments: argparse.Namespace) -> Report:
    shape = {name: size for name in ("features", "classes") if (size := getattr(arguments, name)) is not None}
    if shape and arguments.config:
        raise ConfigError("--features and --classes size a preset: for a config file, set them in the file")
    config = chosen_config(arguments, **shape)
    return Report(asdict(config), config.to_toml().rstrip())
