"""Opens a learner by name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from prizma.errors import ConfigError, unknown
from prizma.host.bridges import LEAST_BAUD, MOST_BAUD
from prizma.spec.config import Config
from prizma.spec.frames import Backend
from prizma.spec.state import State

if TYPE_CHECKING:
    from prizma.checkpoint import Checkpoint
    from prizma.host.board import BoardDriver

SERIAL = "serial:"
BACKENDS = ("golden", "rtl", f"{SERIAL}PORT")
_SERIAL_OPTIONS = {"baud": int, "timeout": float, "overwrite": lambda text: {"": True}[text]}


def open_backend(name: str, start: Checkpoint, overwrite: bool = False, attach: bool = False) -> Backend:
    """A learner that holds `start`'s state. With `attach`, a board keeps its own."""
    if str(name).startswith(SERIAL):
        board = open_board(name.removeprefix(SERIAL), start.config, None if attach else start.state, overwrite)
        if attach:
            board.check_learner(start.state, start.fingerprints)
        board.claim(start.fingerprints.own)
        board.learning = True  # An earlier host may have left it off, and labels would then be ignored in silence.
        return board
    if name not in BACKENDS:
        raise ConfigError(unknown("backend", str(name), BACKENDS))
    if attach:
        raise ConfigError(f"only a board has a state of its own to attach to, and the back end is {name!r}")
    if name == "golden":
        from prizma.golden_model.backend import GoldenCore

        return GoldenCore(start.config, start.state)
    from prizma.sim.transport import SimulatedCore

    return SimulatedCore(start.config, start.state)


def open_board(address: str, config: Config, state: State | None = None, overwrite: bool = False) -> BoardDriver:
    """`address` is a port, perhaps with options as in /dev/ttyUSB0?baud=115200&timeout=2&overwrite."""
    from prizma.host.board import BoardDriver
    from prizma.host.serial_port import SerialTransport

    port, _, query = address.partition("?")
    options = dict(map(_serial_option, parse_qsl(query, keep_blank_values=True)))
    overwrite |= options.pop("overwrite", False)
    board = BoardDriver(config, SerialTransport(config, port, **options))
    if state is not None:
        board.install(state, overwrite)
    return board


def _serial_option(option: tuple[str, str]) -> tuple[str, Any]:
    name, text = option
    if name not in _SERIAL_OPTIONS:
        raise ConfigError(unknown("serial option", name, _SERIAL_OPTIONS))
    try:
        value = _SERIAL_OPTIONS[name](text)  # type: ignore[operator]
    except (KeyError, ValueError):
        value = 0
    if not 0 < value < 1e9:
        raise ConfigError(f"the serial option {name} cannot be {text!r}")
    if name == "baud" and not LEAST_BAUD <= value <= MOST_BAUD:
        raise ConfigError(f"no board runs at {value} baud: the rate must be from {LEAST_BAUD} to {MOST_BAUD}")
    return name, value
