# amaranth: UnusedElaboratable=no
"""The simulator as a transport for the host driver."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.errors import LinkError, SimulationError
from prizma.host.driver import Driver, Numbers
from prizma.rtl.core import Core
from prizma.rtl.timing import answer_times
from prizma.sim.build import Edit, Flavour, build
from prizma.sim.jobs import Field, Job, Kind, Traffic
from prizma.spec.config import Config
from prizma.spec.frames import RAW
from prizma.spec.registers import REGISTER_BITS
from prizma.spec.state import State, fresh_state

Play = Callable[[Job], None]


class Stalled(SimulationError):
    """A batch of rows went wrong after `answered` of them."""

    def __init__(self, message: str, answered: int) -> None:
        super().__init__(message)
        self.answered = answered


def load_player(path: Path) -> Play:
    """Power up a simulation in this process. It lasts as long as the function that plays its jobs."""
    library = ctypes.CDLL(str(path))
    library.player_open.restype = ctypes.c_void_p
    player = ctypes.c_void_p(library.player_open())

    def play(job: Job) -> None:
        library.player_run(player, ctypes.c_int64(job.address))

    weakref.finalize(play, library.player_close, player)
    return play


@lru_cache(maxsize=8)
def patience(config: Config) -> int:
    """More cycles than a sound core ever keeps a host waiting."""
    core = Core(config)
    return 20 * (answer_times(core, 1)[0] + config.classes * config.hidden) + (2 << core.state_map.address_bits)


class PlayedTransport:
    """Reaches the exported top's AXI ports through a function that has the player run a job."""

    def __init__(self, config: Config, play: Play, traffic: Traffic | None = None) -> None:
        self._play, self._traffic, self._patience = play, traffic or Traffic(), patience(config)
        self.cycles = 0  # spent on frames
        self.trace_from: int | None = None  # the frame, of the next batch, at which a waveform starts

    def read(self, addresses: Numbers) -> Numbers:
        return self._access(Kind.READS, addresses, 0)

    def write(self, addresses: Numbers, words: Numbers) -> None:
        self._access(Kind.WRITES, addresses, words)

    def exchange(self, frames: NDArray[np.uint16]) -> Numbers:
        beats = frames.astype(np.int64)
        beats[:, -1] |= 1 << RAW.bits
        job = Job(beats, len(frames), self._patience)
        job.words[[Field.GAPS, Field.STALLS]] = int(256 * self._traffic.gaps), int(256 * self._traffic.stalls)
        if self.trace_from is not None:
            job.words[Field.TRACE_FROM] = self.trace_from * frames.shape[1]
        answers = self._run(job)
        self.cycles += int(job.words[Field.CYCLES])
        return answers

    def _access(self, kind: Kind, addresses: Numbers, words: Any) -> Numbers:
        responses = self._run(Job(addresses << REGISTER_BITS | words, len(addresses), self._patience, kind))
        for address in addresses[responses >> REGISTER_BITS != 0][:1]:
            raise LinkError(f"the core refused an access to word 0x{address:X}")
        return responses

    def _run(self, job: Job) -> Numbers:
        self._play(job)
        if job.fault:
            raise Stalled(job.fault, len(job.received))
        return job.received


class PlayedCore(Driver):
    """Gives `state` to a core that has just powered up."""

    transport: PlayedTransport

    def __init__(self, config: Config, state: State, play: Play, traffic: Traffic | None = None) -> None:
        super().__init__(config, PlayedTransport(config, play, traffic))
        self.write_state(state, present=fresh_state(config))


class SimulatedCore(PlayedCore):
    """The `rtl` back end: the exported Verilog, compiled by Verilator and loaded into this process."""

    def __init__(self, config: Config, state: State, traffic: Traffic | None = None, edit: Edit | None = None) -> None:
        self._traffic = traffic
        super().__init__(config, state, load_player(build(config, Flavour.LIBRARY, edit)), traffic)

    def __reduce__(self) -> tuple[Any, ...]:
        return SimulatedCore, (self.config, self.read_state(), self._traffic)
