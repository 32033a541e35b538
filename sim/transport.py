# amaranth: UnusedElaboratable=no
"""The simulator as a transport for the host driver."""

from __future__ import annotations

import ctypes
import weakref
import zlib
from collections.abc import Callable
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.errors import ConfigError, LinkError, SimulationError
from prizma.host.driver import Driver, Numbers
from prizma.rtl.core import Core
from prizma.rtl.interface.top import DEFAULT_NAME
from prizma.rtl.timing import answer_times
from prizma.sim.build import Edit, Flavour, build
from prizma.sim.jobs import Field, Job, Kind, Traffic
from prizma.spec.config import Config
from prizma.spec.frames import RAW
from prizma.spec.registers import REGISTER_BITS
from prizma.spec.state import State, fresh_state

RunJob = Callable[[Job], None]


class Stalled(SimulationError):
    """A batch of rows went wrong after `answered` of them."""

    def __init__(self, message: str, answered: int) -> None:
        super().__init__(message)
        self.answered = answered


def load_bfm(path: Path) -> RunJob:
    """Power up a simulation in this process. It lasts as long as the returned function, which runs its jobs."""
    library = ctypes.CDLL(str(path))
    library.bfm_open.restype = ctypes.c_void_p
    bfm = ctypes.c_void_p(library.bfm_open())

    def run_job(job: Job) -> None:
        library.bfm_run(bfm, ctypes.c_int64(job.address))

    weakref.finalize(run_job, library.bfm_close, bfm)
    return run_job


@lru_cache(maxsize=8)
def patience(config: Config) -> int:
    """More cycles than a sound core ever keeps a host waiting."""
    core = Core(config)
    first_learned = answer_times(core, 1 + (core.front_end.silent_frames if core.front_end else 0))[-1]
    return 20 * (first_learned + config.classes * config.hidden) + (2 << core.state_map.address_bits)


class BfmTransport:
    """Reaches the exported top's AXI ports through a function that has the bus-functional model run a job."""

    def __init__(self, config: Config, run_job: RunJob, traffic: Traffic | None = None) -> None:
        self._run_job, self._traffic, self._patience = run_job, traffic or Traffic(), patience(config)
        self.cycles = 0  # spent on frames
        self.trace_from: int | None = None  # the frame, of the next batch, at which a waveform starts
        self.change_log = 0  # the address of a monitor's log
        self.irq = False  # the pin, a few cycles after the last answer or access

    def read(self, addresses: Numbers) -> Numbers:
        return self._access(Kind.READS, addresses, 0)

    def write(self, addresses: Numbers, words: Numbers) -> None:
        self._access(Kind.WRITES, addresses, words)

    def exchange(self, frames: NDArray[np.uint16]) -> Numbers:
        beats = frames.astype(np.int64)
        beats[:, -1] |= 1 << RAW.bits
        job = Job(beats, len(frames), self._patience)
        job.words[[Field.GAPS, Field.STALLS]] = int(256 * self._traffic.gaps), int(256 * self._traffic.stalls)
        # Rows that are sent again meet the same gaps and stalls, so that a fault which depends on timing recurs.
        job.words[Field.SEED] = zlib.crc32(frames[:1].tobytes())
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
        job.words[Field.CHANGE_LOG] = self.change_log
        self._run_job(job)
        self.irq = bool(job.words[Field.IRQ])
        if job.fault:
            raise Stalled(job.fault, len(job.received))
        return job.received


class BfmCore(Driver):
    """The host driver of a simulated core that has just powered up. It starts by writing `state` to it."""

    transport: BfmTransport

    def __init__(self, config: Config, state: State, run_job: RunJob, traffic: Traffic | None = None) -> None:
        super().__init__(config, BfmTransport(config, run_job, traffic))
        self.write_state(state, present=fresh_state(config))


class SimulatedCore(BfmCore):
    """The `rtl` back end: the exported Verilog, compiled by Verilator and loaded into this process."""

    def __init__(self, config: Config, state: State, traffic: Traffic | None = None, edit: Edit | None = None) -> None:
        self._traffic = traffic
        super().__init__(config, state, load_bfm(build(config, Flavour.LIBRARY, edit)), traffic)

    def __reduce__(self) -> tuple[Any, ...]:
        return SimulatedCore, (self.config, self.read_state(), self._traffic)


class ExportedCore(Driver):
    """The very Verilog that `prizma export` wrote in `folder`, as it powers up. `transport.irq` is its pin."""

    transport: BfmTransport

    def __init__(self, folder: str | PathLike[str], top: str = DEFAULT_NAME) -> None:
        config, verilog = Config.load(Path(folder, f"{top}_built.toml")), Path(folder, f"{top}.v").read_text()
        if "s_axi_rdata" not in verilog:
            raise ConfigError(f"{top}.v has no AXI4-Lite port: to simulate it here, export it with --bus axi-lite")
        named = verilog.replace(f"module {top}(", f"module {DEFAULT_NAME}(")  # as the bus-functional model calls it
        super().__init__(config, BfmTransport(config, load_bfm(build(config, Flavour.LIBRARY, lambda _: named))))
