"""Queues whose senders know that there is room, and the counters by which they know it."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal, Value
from amaranth.lib import stream
from amaranth.lib.fifo import SyncFIFOBuffered

from prizma.config import Config
from prizma.fixed_point.formats import ceil_log2

QUEUE_LATENCY = 2


def rows_in_flight(config: Config) -> int:
    """The most rows between the core's input and its output. Queues that hold this many never overflow."""
    return 1 << ceil_log2(config.update_delay + 3)


def queue(m: Module, valid: Any, payload: Any, depth: int) -> Any:
    """A stream of the payloads given while `valid`."""
    fifo = SyncFIFOBuffered(width=len(Value.cast(payload)), depth=depth + 1)
    m.submodules += fifo
    waiting = stream.Signature(payload.shape()).create(src_loc_at=1)
    m.d.comb += [
        fifo.w_en.eq(valid),
        fifo.w_data.eq(payload),
        waiting.valid.eq(fifo.r_rdy),
        waiting.payload.eq(fifo.r_data),
        fifo.r_en.eq(waiting.ready),
    ]
    return waiting


def tally(m: Module, up: Any, down: Any, most: int) -> Signal:
    """A count from 0 to `most` in unary: bit n says that it is above n."""
    above = Signal(most, src_loc_at=1)
    with m.If(up & ~down):
        m.d.sync += above.eq(above << 1 | 1)
    with m.If(down & ~up):
        m.d.sync += above.eq(above >> 1)
    return above
