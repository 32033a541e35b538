"""Show what a board has learned and counted, approve a regime, save it, or reset it."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from prizma.commands.common import Report, add_design_options, aligned, chosen_design
from prizma.system import kinds
from prizma.system.outputs import check_output

if TYPE_CHECKING:
    from prizma.checkpoint import Checkpoint
    from prizma.host.driver import Driver


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("port", help="such as /dev/ttyUSB0 or COM3, with any options: PORT?baud=115200")
    add_design_options(parser)
    parser.add_argument(
        "--save", type=Path, metavar="FILE", help="the board's state, with --checkpoint's scaling and names"
    )
    parser.add_argument(
        "--approve", type=int, nargs="+", metavar="EXPERT", help="count a detector's unknown regimes as normal"
    )
    parser.add_argument("--forget", action="store_true", help="the full reset, after any --save")


def run(arguments: argparse.Namespace) -> Report:
    from prizma.backends import open_board
    from prizma.golden_model import pool
    from prizma.spec.rule import Role

    config, checkpoint = chosen_design(arguments)
    if arguments.save:
        check_output(arguments.save, kinds.CHECKPOINT)
    driver = open_board(arguments.port, config)
    if checkpoint:
        driver.check_learner(checkpoint.state, checkpoint.fingerprints)
    if arguments.approve:
        driver.approve(*arguments.approve)
    if arguments.save:
        _snapshot(driver, checkpoint).save(arguments.save)
    if arguments.forget:
        driver.forget()
    held = driver.read_region("role")
    roles = [Role(role).name.lower() for role in held]
    figures: dict[str, object] = {"learning": driver.learning, **driver.counters(), **driver.settings()}
    if config.false_alarm_rate:
        figures["threshold"] = driver.threshold()
    if config.detects:
        normal = pool.normal(config, held)
        figures |= {"normal_experts": normal, "unknown_experts": sorted(set(pool.in_use(held)) - set(normal))}
    lines = [(name.replace("_", " ").capitalize(), str(value)) for name, value in figures.items()]
    if arguments.save:
        units = "the checkpoint's units and class names" if checkpoint else "the core's 16-bit words and class numbers"
        lines.append(("Saved", f"{arguments.save}, which takes rows in {units}"))
    experts = ", ".join(f"{roles.count(role)} {role}" for role in dict.fromkeys(roles))
    return Report({**figures, "roles": roles}, aligned(("Experts", experts), *lines))


def _snapshot(driver: Driver, checkpoint: Checkpoint | None) -> Checkpoint:
    import numpy as np

    from prizma.checkpoint import Checkpoint
    from prizma.host.sample_scaling import scaled_columns, scaling_type
    from prizma.spec.frames import DETECTOR_CLASSES

    config, state = driver.config, driver.read_state()
    if checkpoint is None:
        classes = DETECTOR_CLASSES if config.detects else np.arange(config.classes)
        return Checkpoint(config, state, scaling_type(config).passing_words(scaled_columns(config)), classes)
    return replace(checkpoint, state=state)
