"""The end of the recogniser:  energy = log2(squares + |e|^2) + volume."""

from __future__ import annotations

from typing import Any

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.config import Config
from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.arithmetic import LOG_LATENCY, log2
from prizma.rtl.link import chunks_of, link_signature, payload_after, payload_layout
from prizma.rtl.multiplier import MULTIPLY_LATENCY, multiply
from prizma.rtl.pipeline import Sweep, accumulate, adder_tree, delay, delay_strobe, register, shape_of
from prizma.rtl.synapses import LAG
from prizma.state import ENERGY


def measurement_signature(config: Config) -> wiring.Signature:
    """One expert's measure of a row. They come in order of expert."""
    volume = payload_layout(config)["bid"].shape["volume"].shape
    return wiring.Signature({"valid": Out(1), "energy": Out(shape_of(ENERGY)), "volume": Out(volume)})


class Energy(wiring.Component):
    """Gives a measurement `latency` cycles after each bid token's first cycle, and drops the other tokens."""

    sink: Any
    source: Any

    def __init__(self, config: Config) -> None:
        self._config = config
        self._sum_time = LAG + MULTIPLY_LATENCY + ceil_log2(config.lanes)
        self.latency = self._sum_time + chunks_of(config) + LOG_LATENCY + 1
        super().__init__({"sink": In(link_signature(config)), "source": Out(measurement_signature(config))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        sink, chunks = self.sink, chunks_of(self._config)
        sweep = Sweep(m, sink.start, chunks)
        squares = adder_tree(m, [multiply(m, error, error)[: 2 * len(error) - 1] for error in sink.errors])
        payload = payload_after(m, self._config, sink, self._sum_time - LAG).bid
        total = accumulate(m, squares, delay(m, sweep.first, self._sum_time), chunks, payload.squares)
        volume = delay(m, payload.volume, 1 + LOG_LATENCY)
        m.d.comb += [
            self.source.valid.eq(delay_strobe(m, sweep.last & sink.token.bid, self.latency - chunks + 1)),
            self.source.energy.eq(register(m, log2(m, total.as_unsigned()) + volume)),
            self.source.volume.eq(register(m, volume)),
        ]
        return m
