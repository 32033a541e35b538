"""A simulated core as a `Backend`. Its state lives in the simulator alone."""

from __future__ import annotations

import ctypes
import threading
import weakref
from collections.abc import Callable
from typing import Any

from prizma.config import Config
from prizma.errors import SimulationError
from prizma.frames import Labels, RawRows, Results, Saturations
from prizma.sim.build import Flavour, build
from prizma.sim.jobs import Field, Job, Traffic, jobs_for
from prizma.state import State, fresh_state


class Stalled(SimulationError):
    """A batch of rows went wrong after `answered` of them."""

    def __init__(self, message: str, answered: int) -> None:
        super().__init__(message)
        self.answered = answered


class PlayedCore:
    """Drives a core that has just powered up, through a function that has the player run a job."""

    def __init__(self, config: Config, state: State, play: Callable[[Job], None], traffic: Traffic | None) -> None:
        self._config, self._jobs, self._play, self._traffic = config, jobs_for(config), play, traffic
        self._lock, self._counted = threading.Lock(), Saturations()
        self.cycles = 0  # spent on rows
        self._run(self._jobs.write_state(state, present=fresh_state(config)))

    def _run(self, job: Job) -> Job:
        self._play(job)
        if job.fault:
            raise Stalled(job.fault, len(job.received))
        return job

    def process(self, rows: RawRows, labels: Labels, trace_from: int | None = None) -> tuple[Results, Saturations]:
        job = self._jobs.rows(rows, labels, self._traffic)
        if trace_from is not None:
            job.words[Field.TRACE_FROM] = trace_from * self._config.features
        with self._lock:
            before, self._counted = self._counted, self._run(job).saturations
            self.cycles += int(job.words[Field.CYCLES])
        counted = Saturations(*(now - then for now, then in zip(job.saturations, before, strict=True)))
        return self._jobs.results(job.received), counted

    def read_state(self) -> State:
        with self._lock:
            return self._jobs.state(self._run(self._jobs.read_state()).received)

    def write_state(self, state: State) -> None:
        with self._lock:
            self._run(self._jobs.write_state(state))


class SimulatedCore(PlayedCore):
    """The `rtl` back end: the core's Verilog, compiled by Verilator and loaded into this process."""

    def __init__(self, config: Config, state: State, traffic: Traffic | None = None) -> None:
        library = ctypes.CDLL(str(build(config, Flavour.LIBRARY)))
        library.player_open.restype = ctypes.c_void_p
        player = ctypes.c_void_p(library.player_open())
        weakref.finalize(self, library.player_close, player)
        super().__init__(config, state, lambda job: library.player_run(player, ctypes.c_int64(job.address)), traffic)

    def __reduce__(self) -> tuple[Any, ...]:
        return SimulatedCore, (self._config, self.read_state(), self._traffic)
