# amaranth: UnusedElaboratable=no
"""A simulated board on a pseudo-terminal, which any serial program can open."""

from __future__ import annotations

import os
import select
import threading
from collections.abc import Callable
from typing import Self

import numpy as np

from prizma.rtl.core import Core
from prizma.rtl.interface.serial_top import SerialTop
from prizma.rtl.interface.uart import LEAST_DIVISOR
from prizma.sim.build import Design, Flavour, build_design
from prizma.sim.jobs import Field, Job
from prizma.sim.transport import load_bfm, patience
from prizma.spec.config import Config
from prizma.spec.packets import END, buffer_bytes

Tamper = Callable[[bytes], bytes]
_BYTE_CYCLES = 10 * LEAST_DIVISOR


class SimulatedBoard:
    """While it is entered, the Verilated board top answers on `port`, at any baud rate.

    `to_board` and `to_host` see the bytes on their way, and may damage them.
    """

    def __init__(self, config: Config) -> None:
        self._most_bytes = 2 * buffer_bytes(config) + 8
        design = Design(lambda: SerialTop(Core(config), LEAST_DIVISOR), (config, "serial"), "uart_bfm.sv")
        self._run_job = load_bfm(build_design(design, Flavour.LIBRARY))
        self._longest_silence = patience(config) * buffer_bytes(config)
        self.to_board: Tamper = bytes
        self.to_host: Tamper = bytes

    def __enter__(self) -> Self:
        import tty  # which Windows lacks, where this module must still import

        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.port, self._stopping = os.ttyname(self._far), threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping.set()
        self._thread.join()
        os.close(self._near)
        os.close(self._far)

    def _serve(self) -> None:
        silence, last = self._longest_silence, END
        while not self._stopping.is_set():
            # The clock stops once a reply is over, so that an idle board costs no processor time.
            readable = select.select([self._near], [], [], 0 if silence < self._longest_silence else 0.05)[0]
            sent = self.to_board(os.read(self._near, self._most_bytes)) if readable else b""
            if not sent and silence >= self._longest_silence:
                continue
            job = Job(np.frombuffer(sent, np.uint8), 2 * self._most_bytes, 50 * _BYTE_CYCLES)
            self._run_job(job)
            silence = 0 if sent else silence + int(job.words[Field.PATIENCE])
            if reply := job.received.astype(np.uint8).tobytes():
                if reply[-1] == END and (len(reply) > 1 or last != END):
                    silence = self._longest_silence
                last = reply[-1]
                if select.select([], [self._near], [], 0)[1]:  # As on a wire, bytes that nobody reads are lost.
                    os.write(self._near, self.to_host(reply))
