"""Muting: a feature that was zero in every row learned so far says nothing about any class, so bids leave it out."""

from __future__ import annotations

from amaranth import Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.lib.counters import Sweep
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import Link, chunks_of, link_signature
from prizma.spec.config import Config


class Muting(wiring.Component):
    sink: Link  # in: a row in `errors`. A learn or reset token unmutes the features in which it is not zero
    source: Link  # out, on the same cycle: the same, but with muted features at zero in a bid

    latency = 0

    def __init__(self, config: Config, parts: Parts) -> None:
        self._chunks, self._varied = chunks_of(config), parts.store("varied", latency=1)
        super().__init__({"sink": In(link_signature(config)), "source": Out(link_signature(config))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.varied = store = self._varied
        sink, source, sweep = self.sink, self.source, Sweep(m, self.sink.start, self._chunks)
        chunk, bidding = delay(m, sweep.index, LAG - 2), delay(m, sink.token.bid, LAG - 1)
        m.d.comb += [
            store.read_address.eq(chunk),
            store.write.eq(delay_strobe(m, sweep.active & (sink.token.learn | sink.token.reset), LAG + 1)),
            store.write_address.eq(delay(m, chunk, 3)),
            source.start.eq(sink.start),
            source.token.eq(sink.token),
            source.update.eq(sink.update),
        ]
        for lane, varied in enumerate(store.read_data.varied):
            value = sink.errors[lane]
            m.d.comb += source.errors[lane].eq(Mux(register(m, bidding & ~varied), 0, value))
            m.d.comb += store.write_data.varied[lane].eq(register(m, register(m, varied) | value.any()))
        return m
