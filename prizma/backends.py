"""Opens a learner by name."""

from __future__ import annotations

from prizma.config import Config
from prizma.errors import ConfigError, unknown
from prizma.frames import Backend
from prizma.state import State

BACKENDS = ("golden", "rtl")


def open_backend(name: str, config: Config, state: State) -> Backend:
    if name == "golden":
        from prizma.golden_model.core import GoldenCore

        return GoldenCore(config, state)
    if name == "rtl":
        from prizma.sim.transport import SimulatedCore

        return SimulatedCore(config, state)
    raise ConfigError(unknown("backend", str(name), BACKENDS))
