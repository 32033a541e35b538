# amaranth: UnusedElaboratable=no
"""Boards: the core behind each one's USB serial port, with a PLL if the clock needs one."""

from __future__ import annotations

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, NamedTuple

from amaranth import ClockDomain, Elaboratable, Module, Signal
from amaranth.lib import io
from amaranth.lib.cdc import FFSynchronizer

from prizma.errors import ConfigError, unknown
from prizma.host.bridges import BL616, FT231X, FT2232H, Bridge
from prizma.rtl.core import Core
from prizma.rtl.interface.serial_top import SerialTop
from prizma.rtl.interface.uart import LEAST_DIVISOR
from prizma.synth.family import Pll, Target
from prizma.synth.flow import TOP, Sources
from prizma.synth.yowasp import require

_CLOCK_TOLERANCE = 0.1
_BAUD_TOLERANCE = 0.02  # between the two ends of the line
_IN, _OUT = io.Direction.Input, io.Direction.Output


@dataclass(frozen=True)
class Board:
    name: str
    platforms: dict[str, str]  # for each target that it is sold with, the default first
    oscillator_mhz: float
    mhz: float  # unless the user names another
    bridge: Bridge
    loader: tuple[str, ...]
    held_high: dict[str, tuple[str, ...]] = field(default_factory=dict)  # pins, by the platform's resource
    package: str = "amaranth_boards"  # holds its platforms, in a module with the board's name


BOARDS = {
    board.name: board
    for board in (
        Board(
            "ulx3s",
            {f"ecp5-{size}f": f"ULX3S_{size}F_Platform" for size in (85, 45, 25)},
            25,
            50,
            FT231X,
            ("openFPGALoader", "-b", "ulx3s"),
            # While its GPIO0 is low, the ESP32 may load a bitstream of its own. That is the pin `gpio0` on boards up to
            # v3.1.4, and the pin `en` from v3.1.6.
            {"esp32": ("gpio0", "en")},
        ),
        # The serial link is far slower than the core, so the small part keeps to its oscillator.
        Board("icebreaker", {"ice40-up5k": "ICEBreakerPlatform"}, 12, 12, FT2232H, ("iceprog",)),
        Board(
            "tangnano20k",
            {"gowin-gw2a-18": "TangNano20kPlatform"},
            27,
            27,
            BL616,
            ("openFPGALoader", "-b", "tangnano20k"),
            package="prizma.synth.platforms",
        ),
    )
}


def find_board(name: str) -> Board:
    if name.lower() not in BOARDS:
        raise ConfigError(unknown("board", name, BOARDS))
    return BOARDS[name.lower()]


class Clock(NamedTuple):
    mhz: float
    pll: Pll | None = None
    divisor: int = 0  # cycles in a bit of a board's serial link


def plan_clock(board: Board, target: Target, mhz: float, baud: int) -> Clock:
    """The board's nearest clock to `mhz`, if its serial link can then run at `baud`."""
    pll = None
    if mhz != board.oscillator_mhz:
        pll = min(target.family.plls(board.oscillator_mhz), key=lambda each: abs(each.mhz - mhz))
        if abs(pll.mhz / mhz - 1) > _CLOCK_TOLERANCE:
            raise ConfigError(
                f"the {board.name}'s PLL cannot make {mhz:g} MHz: the nearest is {pll.mhz:g}, "
                f"and its oscillator gives {board.oscillator_mhz:g}"
            )
        mhz = pll.mhz
    cycles = mhz * 1e6 / board.bridge.real_baud(baud)
    if round(cycles) < LEAST_DIVISOR or abs(cycles / round(cycles) - 1) > _BAUD_TOLERANCE:
        raise ConfigError(
            f"a clock of {mhz:g} MHz cannot make {baud} baud: a bit would last {cycles:.2f} cycles, and needs a whole "
            f"number of at least {LEAST_DIVISOR}, to within {_BAUD_TOLERANCE:.0%}. Choose another --baud or --mhz"
        )
    return Clock(mhz, pll, round(cycles))


class _BoardTop(Elaboratable):
    def __init__(self, serial: SerialTop, board: Board, pll: Pll | None) -> None:
        self._serial, self._board, self._pll = serial, board, pll

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        domain: Any = ClockDomain("sync", reset_less=True)
        m.domains.sync = domain
        m.submodules.serial = serial = self._serial

        def pad(name: str, direction: io.Direction, port: io.SingleEndedPort) -> io.Buffer:
            m.submodules[name] = buffer = io.Buffer(direction, port)
            return buffer

        oscillator, uart = platform.request(platform.default_clk, dir="-"), platform.request("uart", dir="-")
        if self._pll:
            locked = Signal()
            self._pll.build(m, oscillator, domain.clk, locked)
            m.submodules.lock = FFSynchronizer(~locked, serial.reset, init=1)
        else:
            m.d.comb += domain.clk.eq(pad("oscillator", _IN, oscillator).i)
        m.d.comb += [
            serial.rx.eq(pad("rx", _IN, uart.rx).i),
            pad("tx", _OUT, uart.tx).o.eq(serial.tx),
            pad("led", _OUT, platform.request("led", dir="-")).o.eq(serial.irq),
        ]
        for resource, pins in self._board.held_high.items():
            ports = platform.request(resource, dir="-")
            m.d.comb += [pad(f"{resource}_{pin}", _OUT, getattr(ports, pin)).o.eq(1) for pin in pins]
        return m


def board_sources(core: Core, board: Board, target: Target, clock: Clock, fingerprint: int) -> Sources:
    require(target.family.name, board.package)
    platform = getattr(import_module(f"{board.package}.{board.name}"), board.platforms[target.name])()
    top = _BoardTop(SerialTop(core, clock.divisor, fingerprint), board, clock.pll)
    files = platform.prepare(top, TOP, emit_src=False).files
    return Sources(files[f"{TOP}.il"], files[f"{TOP}.{target.router.pins_suffix}"])
