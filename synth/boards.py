# amaranth: UnusedElaboratable=no
"""Boards from `amaranth-boards`: the core behind each one's USB serial port, with a PLL if the clock needs one."""

from __future__ import annotations

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from amaranth import ClockDomain, Elaboratable, Instance, Module, Signal
from amaranth.lib import io

from prizma.errors import ConfigError, unknown
from prizma.rtl.core import Core
from prizma.rtl.interface.serial_top import SerialTop
from prizma.rtl.interface.uart import LEAST_DIVISOR
from prizma.synth.flow import TOP, Sources
from prizma.synth.targets import ECP5, Target
from prizma.synth.yowasp import require, yowasp

_BAUD_TOLERANCE = 0.02


@dataclass(frozen=True)
class Board:
    name: str
    platforms: dict[str, str]  # for each target that it is sold with, the default first
    oscillator_mhz: float
    mhz: float
    loader: tuple[str, ...]


BOARDS = {
    board.name: board
    for board in (
        Board(
            "ulx3s",
            {f"ecp5-{size}f": f"ULX3S_{size}F_Platform" for size in (85, 45, 25)},
            25,
            50,
            ("openFPGALoader", "-b", "ulx3s"),
        ),
        # The serial link is far slower than the core, so the small part keeps to its oscillator.
        Board("icebreaker", {"ice40-up5k": "ICEBreakerPlatform"}, 12, 12, ("iceprog",)),
    )
}


def find_board(name: str) -> Board:
    if name.lower() not in BOARDS:
        raise ConfigError(unknown("board", name, BOARDS))
    return BOARDS[name.lower()]


class Clock(NamedTuple):
    mhz: float
    pll: str | None  # Verilog


def plan_clock(board: Board, target: Target, mhz: float, folder: Path) -> Clock:
    """The nearest to `mhz` that the part's PLL gives, as the family's own calculator finds it."""
    if mhz == board.oscillator_mhz:
        return Clock(mhz, None)
    options = "-i", str(board.oscillator_mhz), "-o", str(mhz), "-n", "pll", "-f", "pll.v"
    if target.family is ECP5:
        said = yowasp("nextpnr_ecp5", "ecppll", folder, *options)
    else:
        said = yowasp("nextpnr_ice40", "icepll", folder, *options, "-m", "-p")
    found = re.search(r"clkout0 frequency: ([\d.]+)|([\d.]+) MHz \(achieved\)", said)
    if not found or not 0.9 < float(found[1] or found[2]) / mhz < 1.1:
        raise ConfigError(f"the PLL cannot make {mhz:g} MHz from {board.oscillator_mhz:g}")
    return Clock(float(found[1] or found[2]), (folder / "pll.v").read_text())


def serial_divisor(mhz: float, baud: int) -> int:
    divisor = round(mhz * 1e6 / baud)
    if divisor < LEAST_DIVISOR or abs(mhz * 1e6 / divisor / baud - 1) > _BAUD_TOLERANCE:
        raise ConfigError(f"a clock of {mhz:g} MHz cannot make {baud} baud: choose another --baud or --mhz")
    return divisor


class _BoardTop(Elaboratable):
    def __init__(self, serial: SerialTop, target: Target, clock: Clock) -> None:
        self._serial, self._target, self._clock = serial, target, clock

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        domain: Any = ClockDomain("sync", reset_less=True)
        m.domains.sync = domain
        m.submodules.serial = serial = self._serial

        def pin(name: str, direction: Any, port: Any) -> Any:
            m.submodules[name] = buffer = io.Buffer(direction, port)
            return buffer.i if direction == "i" else buffer.o

        oscillator, uart = platform.request(platform.default_clk, dir="-"), platform.request("uart", dir="-")
        if not self._clock.pll:
            m.d.comb += domain.clk.eq(pin("oscillator", "i", oscillator))
        elif self._target.family is ECP5:
            m.submodules.pll = Instance("pll", i_clkin=pin("oscillator", "i", oscillator), o_clkout0=domain.clk)
        else:
            m.submodules.pll = Instance("pll", i_clock_in=oscillator.io, o_clock_out=domain.clk, o_locked=Signal())
        m.d.comb += [
            serial.rx.eq(pin("rx", "i", uart.rx)),
            pin("tx", "o", uart.tx).eq(serial.tx),
            pin("led", "o", platform.request("led", dir="-")).eq(serial.irq),
        ]
        return m


def board_sources(core: Core, board: Board, target: Target, clock: Clock, baud: int) -> Sources:
    require("amaranth_boards")
    platform = getattr(import_module(f"amaranth_boards.{board.name}"), board.platforms[target.name])()
    top = _BoardTop(SerialTop(core, serial_divisor(clock.mhz, baud)), target, clock)
    files = platform.prepare(top, TOP, emit_src=False).files
    pins = files[f"{TOP}.{target.family.pins_option.removeprefix('--')}"]
    return Sources(files[f"{TOP}.il"], {"pll.v": clock.pll} if clock.pll else {}, pins)
