"""Sampling: the seed of a row's noise, and the jitter that makes the gate's winner a sample from a softmax.

seed = hash(row) ^ the context's low byte ^ generator,  so that answering a row need change no state
bid += temperature * negated Gumbel noise
"""

from __future__ import annotations

from amaranth import Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.generator import GENERATOR_BITS, xorshift
from prizma.rtl.input.scaling import Values, value_signature
from prizma.rtl.lib.counters import wrap_next
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay_strobe
from prizma.rtl.lib.queues import Queue
from prizma.rtl.records import Valid, ticket_layout, valid_signature
from prizma.rtl.sequencer import ROW_SLOTS
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import JITTER_BITS


class Sampling(wiring.Component):
    """Writes a seed into each ticket as it leaves the sequencer, and draws from that seed at the gate."""

    values: Values  # in: each row, which must end more than QUEUE_LATENCY cycles before its ticket
    sink: Valid  # in: tickets
    generator: Signal  # in: the learner's random state, with each ticket
    source: Valid  # out: the same tickets on the same cycle, with their seeds
    soon: Signal  # in: the gate takes the next expert's measurement on the next cycle
    seed: Signal  # in: from that row's ticket, with the measurement
    jitter: Signal  # out: for that expert's bid, from 2 cycles after the measurement until the next one's

    def __init__(self, config: Config, parts: Parts) -> None:
        self._config, self._table = config, patterns(config).jitter.tolist()
        self._hashes = Queue(parts, GENERATOR_BITS, ROW_SLOTS)
        tickets = valid_signature(ticket_layout(config))
        super().__init__(
            {
                "values": In(value_signature(config)),
                "sink": In(tickets),
                "generator": In(GENERATOR_BITS),
                "source": Out(tickets),
                "soon": In(1),
                "seed": In(GENERATOR_BITS),
                "jitter": Out(signed(max(map(abs, self._table)).bit_length() + 1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        values, mixed, first = self.values, Signal(GENERATOR_BITS, reset_less=True), Signal(init=1)
        with m.If(values.valid):
            m.d.sync += [mixed.eq(Mux(first, 0, xorshift(mixed)) ^ values.value.as_unsigned()), first.eq(values.last)]
        hashes = self._hashes(m, delay_strobe(m, values.valid & values.last, 1), mixed)
        low_byte = self.sink.payload.context.low_byte
        seed = hashes.payload ^ low_byte.shift_left(GENERATOR_BITS - len(low_byte)) ^ self.generator
        wiring.connect(m, wiring.flipped(self.sink), wiring.flipped(self.source))
        m.d.comb += [hashes.ready.eq(self.sink.valid), self.source.payload.seed.eq(seed)]
        if self._config.gate_temperature:
            m.d.comb += self.jitter.eq(self._draw_jitter(m))
        return m

    def _draw_jitter(self, m: Module) -> Value:
        """The first draw is from the inverted seed, since settling draws its noise from the seed itself."""
        expert, draw = Signal(range(self._config.experts)), Signal(GENERATOR_BITS, reset_less=True)
        with m.If(delay_strobe(m, self.soon, 1)):
            m.d.sync += expert.eq(wrap_next(expert, self._config.experts))
            m.d.sync += draw.eq(xorshift(Mux(expert == 0, ~self.seed, draw)))
        return look_up(m, self._table, self.jitter.shape(), draw[-JITTER_BITS:])
