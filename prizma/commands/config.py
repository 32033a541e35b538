"""Print a whole config as TOML, to save and edit."""

from __future__ import annotations

import argparse
from dataclasses import asdict

from prizma.commands.common import Report, add_shape_options, shaped_config


def configure(parser: argparse.ArgumentParser) -> None:
    add_shape_options(parser)


def run(arguments: argparse.Namespace) -> Report:
    config = shaped_config(arguments)
    return Report(asdict(config), config.to_toml().rstrip())
