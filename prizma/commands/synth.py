# amaranth: UnusedElaboratable=no
"""Take the core through Yosys and nextpnr to a bitstream, and report its size and speed."""

from __future__ import annotations

import argparse
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prizma.commands.common import (
    Report,
    add_design_options,
    add_part_options,
    aligned,
    chosen_design,
    chosen_part,
    progress,
    save_config,
    within,
)
from prizma.errors import ConfigError
from prizma.host.bridges import LEAST_BAUD, MOST_BAUD
from prizma.spec.config import CONFIG_FILE
from prizma.system import kinds
from prizma.system.outputs import check_folder

if TYPE_CHECKING:
    from prizma.spec.config import Config
    from prizma.synth.boards import Board, Clock
    from prizma.synth.estimate import Estimate
    from prizma.synth.family import Target
    from prizma.synth.report import Routed


def configure(parser: argparse.ArgumentParser) -> None:
    add_design_options(parser)
    add_part_options(parser, "make a bitstream to load, with a serial link")
    parser.add_argument("--baud", type=within(int, LEAST_BAUD, MOST_BAUD), help="for a board (default: 1000000)")
    parser.add_argument("--estimate", action="store_true", help="report size and cycles at once, with no tools")
    parser.add_argument(
        "--mhz", type=within(float, 1, 500), help="the clock to meet (default: the board's or target's)"
    )
    parser.add_argument("--seed", type=within(int, 0, 2**31 - 1), default=1, help="for placement (default: 1)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the bitstream and logs (default: build/TARGET)")


def run(arguments: argparse.Namespace) -> Report:
    from prizma.synth.boards import board_sources
    from prizma.synth.estimate import check_fit, core_for, estimate, fitted, measure, useful_lanes
    from prizma.synth.flow import bitstream_path, implement, require_tools
    from prizma.synth.shell import shell_sources

    (config, checkpoint), (target, board) = chosen_design(arguments), chosen_part(arguments)
    clock = _clock(arguments, target, board)
    if not arguments.config:
        lanes = [arguments.lanes] if arguments.lanes else useful_lanes(config.width)
        config = fitted(config.replace(physical_stages=arguments.physical_stages or 0), lanes, target, bool(board))
    if arguments.estimate:
        expected = estimate(config, target, bool(board))
        figures, lines = _size(config, target, expected, expected)
        rough = "LUTs" if target.family.router else "LUTs, multipliers and block RAMs"
        return Report(figures, aligned(*lines, ("", f"{rough} are estimated; the other figures are exact")))

    require_tools(target)
    folder = arguments.out or Path("build", board.name if board else target.name)
    outputs = {"prizma_built.toml": CONFIG_FILE, f"prizma{target.router.suffix}": kinds.BITSTREAM}
    check_folder(folder, outputs | kinds.SYNTHESISED)
    core = core_for(config, target, checkpoint.state if checkpoint else None)
    expected = measure(core, target, bool(board))
    check_fit(expected, config, target)
    with progress() as show:
        show("Elaborating")
        fingerprint = checkpoint.fingerprints.own if checkpoint else 0
        sources = board_sources(core, board, target, clock, fingerprint) if board else shell_sources(core)
        folder.mkdir(parents=True, exist_ok=True)
        # A failed run must not leave an older bitstream to be taken for its own.
        bitstream_path(target, folder).unlink(missing_ok=True)
        save_config(config, folder / "prizma_built.toml", arguments)
        routed, bitstream = implement(sources, config, target, folder, clock.mhz, arguments.seed, show)
    figures, lines = _size(config, target, expected, routed)
    cycles, latency, _ = expected.timing
    figures |= asdict(routed) | {
        "learned_samples_per_second": routed.fmax_mhz * 1e6 / cycles,
        "latency_us": latency / routed.fmax_mhz,
        "multipliers_registered": True,  # The flow stops otherwise.
        "bitstream": bitstream and str(bitstream.resolve()),
        "config": str((folder / "prizma_built.toml").resolve()),
    }
    lines += [
        ("Clock", f"{routed.fmax_mhz:.1f} MHz (post-route estimate), against {clock.mhz:g}"),
        ("Critical path", routed.critical_path),
        (
            "At that clock",
            f"{figures['learned_samples_per_second']:,.0f} learned rows a second, {figures['latency_us']:.2f} us",
        ),
        (
            "Bitstream",
            "none" if not bitstream else f"{bitstream}{'' if board else ' (no pins: for a board, use --board)'}",
        ),
    ]
    if board and bitstream:
        figures["load_command"] = shlex.join([*board.loader, str(bitstream.resolve())])
        lines.append(("To load it", figures["load_command"]))
    missed = f"missed timing: {routed.fmax_mhz:.1f} MHz against {clock.mhz:g}. Try a lower --mhz, or another --seed"
    return Report(figures, aligned(*lines), None if bitstream else missed)


def _clock(arguments: argparse.Namespace, target: Target, board: Board | None) -> Clock:
    from prizma.spec.packets import BAUD
    from prizma.synth.boards import Clock, plan_clock

    if board:
        return plan_clock(board, target, arguments.mhz or board.mhz, arguments.baud or BAUD)
    if arguments.baud:
        raise ConfigError("--baud is for a board's serial link: name one with --board")
    return Clock(arguments.mhz or target.mhz)


def _size(
    config: Config, target: Target, expected: Estimate, used: Estimate | Routed
) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    from prizma.spec.layout import physical_stages, stages

    cycles, latency, queued = expected.timing
    figures = {
        "target": target.name,
        "lanes": config.lanes,
        "head_lanes": config.head_lanes,
        "physical_stages": physical_stages(config),
        "luts": used.luts,
        "dsps": used.dsps,
        "brams": used.brams,
        "cycles_per_learned_sample": cycles,
        "multipliers_busy": expected.multipliers_busy,
        "latency_cycles": latency,
        "queued_latency_cycles": queued,
    }
    blocks = f"{used.dsps} of {target.dsps}" if target.dsps else "among the LUTs"
    lines = [
        ("Part", target.part),
        ("Lanes", f"{config.lanes}" + f", and {config.head_lanes} in the head" * bool(config.hidden)),
        ("Physical stages", f"{physical_stages(config)} of {len(stages(config))}"),
        ("LUTs", f"{used.luts:,} of {target.luts:,}"),
        ("Multipliers", f"{blocks}, all registered, {expected.multipliers_busy:.0%} busy"),
        ("Block RAMs", f"{used.brams} of {target.brams}"),
        ("Cycles per learned row", f"{cycles:g}"),
        ("Latency", f"{latency} cycles from a row's last feature, or {queued} if rows are queueing"),
    ]
    return figures, lines
