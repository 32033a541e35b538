"""A cocotb bench as most people would write it: a Python clock, and `cocotbext-axi`'s source and sink."""

from __future__ import annotations

import json
import logging
import time
from pathlib import Path
from typing import Any

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.simtime import get_sim_time
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

from prizma.bench.cosimulation import FRAMES, RATE

_PERIOD_NS = 10


@cocotb.test()
async def streams_frames(top: Any) -> None:
    top.aresetn.value = 0
    Clock(top.aclk, _PERIOD_NS, "ns").start()
    source = AxiStreamSource(AxiStreamBus.from_prefix(top, "s_axis"), top.aclk, byte_lanes=1)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(top, "m_axis"), top.aclk, byte_lanes=1)
    for model in (source, sink):
        model.log.setLevel(logging.WARNING)
    await ClockCycles(top.aclk, 2)
    top.aresetn.value = 1

    frames, start = np.load(FRAMES).tolist(), time.process_time()
    for frame in frames:
        source.send_nowait(frame)
    for _ in frames:
        await sink.recv()
    Path(RATE).write_text(json.dumps(get_sim_time("ns") / _PERIOD_NS / (time.process_time() - start)))
