"""The `rtl` back end: the core's Verilog, compiled by Verilator and loaded into this process."""

from __future__ import annotations

import ctypes
import threading
import weakref
from typing import Any

from prizma.config import Config
from prizma.frames import Labels, RawRows, Results, Saturations
from prizma.sim.build import Flavour, build
from prizma.sim.jobs import Field, Job, Traffic, jobs_for
from prizma.state import State, fresh_state


class SimulatedCore:
    """A `Backend` whose state lives in the simulated core alone."""

    def __init__(self, config: Config, state: State, traffic: Traffic | None = None) -> None:
        self._config, self._jobs, self._traffic = config, jobs_for(config), traffic
        self._library = library = ctypes.CDLL(str(build(config, Flavour.LIBRARY)))
        library.player_open.restype = ctypes.c_void_p
        self._player, self._lock = ctypes.c_void_p(library.player_open()), threading.Lock()
        weakref.finalize(self, library.player_close, self._player)
        self._counted = Saturations()
        self.cycles = 0
        at_power_up = fresh_state(config)
        at_power_up.generator[0] = 0
        self._run(self._jobs.write_state(state, at_power_up))

    def _run(self, job: Job) -> Any:
        self._library.player_run(self._player, ctypes.c_longlong(job.address))
        return job.responses()

    def process(self, rows: RawRows, labels: Labels) -> tuple[Results, Saturations]:
        job = self._jobs.rows(rows, labels, self._traffic)
        with self._lock:
            results, before = self._jobs.results(self._run(job)), self._counted
            self._counted = job.saturations
            self.cycles += int(job.words[Field.CYCLES])
        return results, Saturations(*(now - then for now, then in zip(job.saturations, before, strict=True)))

    def read_state(self) -> State:
        with self._lock:
            return self._jobs.state(self._run(self._jobs.read_state()))

    def write_state(self, state: State) -> None:
        with self._lock:
            self._run(self._jobs.write_state(state))

    def __reduce__(self) -> tuple[Any, ...]:
        return SimulatedCore, (self._config, self.read_state(), self._traffic)
