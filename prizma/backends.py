"""Opens a learner by name."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from prizma.errors import ConfigError, LinkError, unknown
from prizma.spec.config import Config
from prizma.spec.frames import Backend
from prizma.spec.rule import Role
from prizma.spec.state import State

if TYPE_CHECKING:
    from prizma.host.driver import Driver

SERIAL = "serial:"
BACKENDS = ("golden", "rtl", f"{SERIAL}PORT")
_SERIAL_OPTIONS = {"baud": int, "timeout": float, "overwrite": lambda text: {"": True}[text]}


def open_backend(name: str, config: Config, state: State | None, overwrite: bool = False) -> Backend:
    """A learner that holds `state`. With None, a board keeps its own."""
    if str(name).startswith(SERIAL):
        board = open_board(name.removeprefix(SERIAL), config, state, overwrite)
        board.learning = True  # An earlier host may have left it off, and labels would then be ignored in silence.
        return board
    if name not in BACKENDS:
        raise ConfigError(unknown("backend", str(name), BACKENDS))
    if state is None:
        raise ConfigError(f"only a board has a state of its own to attach to, and the back end is {name!r}")
    if name == "golden":
        from prizma.golden_model.backend import GoldenCore

        return GoldenCore(config, state)
    from prizma.sim.transport import SimulatedCore

    return SimulatedCore(config, state)


def open_board(address: str, config: Config, state: State | None = None, overwrite: bool = False) -> Driver:
    """`address` is a port, perhaps with options as in /dev/ttyUSB0?baud=115200&timeout=2&overwrite."""
    from prizma.host.driver import Driver
    from prizma.host.serial_port import SerialTransport

    port, _, query = address.partition("?")
    options = dict(map(_serial_option, parse_qsl(query, keep_blank_values=True)))
    overwrite |= options.pop("overwrite", False)
    driver = Driver(config, SerialTransport(config, port, **options))
    if state is not None:
        learned = int((driver.read_region("role") >= Role.CHALLENGER).sum())
        if learned and not overwrite:
            raise LinkError(
                f"the core on {port} holds {learned} learned expert{'s' * (learned > 1)}, which this would wipe. "
                "Keep them with `prizma board --save`, or allow it with overwrite"
            )
        driver.write_state(state)
    return driver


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
    return name, value
