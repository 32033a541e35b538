"""The first stage of the recogniser.

e_0 = x - mean
mean += (x - mean) / age
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.config import Config
from prizma.rtl.arithmetic import scale_dither
from prizma.rtl.link import chunks_of, link_signature
from prizma.rtl.pipeline import Sweep, delay, delay_strobe, register
from prizma.rtl.state_map import StateMap, in_lanes
from prizma.rtl.store import BLOCK_READ_LATENCY
from prizma.rtl.synapses import LAG
from prizma.rule import derive


class Centring(wiring.Component):
    """Takes rows in the link's `errors`, and passes on their distance from the expert's mean."""

    sink: Any
    source: Any

    latency = 1

    def __init__(self, config: Config, state_map: StateMap) -> None:
        self._config = config
        places = in_lanes(state_map.elements("mean"), 1, config.lanes).reshape(-1, config.lanes)
        self._means = state_map.store(BLOCK_READ_LATENCY, mean=places)
        super().__init__({"sink": In(link_signature(config)), "source": Out(link_signature(config))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.means = means = self._means
        rule, sink, update = derive(self._config), self.sink, self.sink.payload.update
        sweep = Sweep(m, sink.start, chunks_of(self._config))
        m.d.comb += [
            means.read_address.eq(sink.token.base + sweep.index),
            self.source.start.eq(delay_strobe(m, sink.start, 1)),
            self.source.token.eq(register(m, sink.token)),
            self.source.payload.eq(register(m, sink.payload)),
            # A reset is an update at age 1, whose whole step lands the mean on the row.
            means.write.eq(delay_strobe(m, sweep.active & (sink.token.learn | sink.token.reset), LAG + 3)),
            means.write_address.eq(delay(m, means.read_address, LAG + 3)),
        ]

        # Shifting left by what the age's shift leaves over puts every age's dither at the same place.
        most = rule.oldest_age.bit_length() - 1
        boost = register(m, most - update.age_shift, range(most + 1))
        addend = scale_dither(delay(m, update.dither, 2), most)
        for lane, mean in enumerate(means.read_data.mean):
            value = sink.errors[lane][: rule.input_bits].as_signed()
            m.d.comb += self.source.errors[lane].eq(register(m, value - mean.shift_right(rule.mean_shift)))
            distance = register(m, value.shift_left(rule.mean_shift) - mean)
            step = register(m, distance << boost, rule.mean_bits + most)
            m.d.comb += means.write_data.mean[lane].eq(register(m, (Cat(addend, delay(m, mean, 2)) + step)[most:]))
        return m
