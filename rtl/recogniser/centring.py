"""The first step of a recogniser: a row's distance from the expert's mean.

e_0 = x - mean
mean += (x - mean) / age
"""

from __future__ import annotations

from amaranth import Cat, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.lib.arithmetic import scale_dither
from prizma.rtl.lib.counters import Sweep, count_from
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_burst, delay_strobe, register
from prizma.rtl.lib.synapses import LAG
from prizma.rtl.recogniser.link import Link, chunks_of, link_signature
from prizma.rtl.state.store import BLOCK_READ_LATENCY
from prizma.spec.config import Config
from prizma.spec.rule import derive

MOVE_LATENCY = 3  # a cycle each for the distance, the step and the new mean
_WRITE_TIME = LAG + MOVE_LATENCY  # from a chunk's cycle in its token


class Centring(wiring.Component):
    sink: Link  # in: a row in `errors`. A learn or reset token moves the expert's mean towards it
    source: Link  # out, `latency` cycles later: the row less the mean

    latency = 1

    def __init__(self, config: Config, parts: Parts) -> None:
        self._config = config
        self._means = parts.store("means", BLOCK_READ_LATENCY)
        super().__init__({"sink": In(link_signature(config)), "source": Out(link_signature(config))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.means = means = self._means
        rule, sink, chunks = derive(self._config), self.sink, chunks_of(self._config)
        sweep, base = Sweep(m, sink.start, chunks), sink.token.base
        start, token = delay_burst(m, sink.start, sink.token, self.latency, chunks)
        written = delay_strobe(m, sweep.first, _WRITE_TIME), delay(m, base, _WRITE_TIME, stable=chunks)
        m.d.comb += [
            means.read_address.eq(count_from(m, len(base), (sweep.first, base))),
            self.source.start.eq(start),
            self.source.token.eq(token),
            self.source.update.eq(sink.update),
            # A reset is an update at age 1, whose whole step lands the mean on the row.
            means.write.eq(delay_strobe(m, sweep.active & (sink.token.learn | sink.token.reset), _WRITE_TIME)),
            means.write_address.eq(count_from(m, len(base), written)),
        ]

        most, updating = rule.oldest_age.bit_length() - 1, delay(m, sweep.first & ~sink.token.bid, LAG)
        boost = register(m, most - sink.update.age_shift, range(most + 1), enable=updating)
        addend = register(m, scale_dither(sink.update.dither, most), enable=updating)
        for lane, mean in enumerate(means.read_data.mean):
            value = sink.errors[lane][: rule.input_bits].as_signed()
            m.d.comb += self.source.errors[lane].eq(register(m, value - mean.shift_right(rule.mean_shift)))
            moved = move_towards(m, mean, value.shift_left(rule.mean_shift), boost, addend)
            m.d.comb += means.write_data.mean[lane].eq(moved)
        return m


def move_towards(m: Module, mean: Value, value: Value, boost: Value, addend: Value) -> Value:
    """mean + (value - mean) / 2^shift, MOVE_LATENCY cycles later, for a shift of len(addend) - `boost`.

    It shifts left by `boost`, which comes a cycle late, and then right by a constant. So the dither needs no shifter.
    """
    distance, most = register(m, value - mean), len(addend)
    step = register(m, distance << boost, len(mean) + most)
    moved = Cat(addend, delay(m, mean, MOVE_LATENCY - 1)) + step
    return register(m, moved[most : most + len(mean)])
