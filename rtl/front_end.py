"""Input scaling, one feature on each cycle.

u = round(raw * gain) - offset
x = saturate(u), or saturate(sign(u) sqrt(2 |u|)) for a curved feature
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.config import Config
from prizma.frames import RAW, beat_fields, label_format
from prizma.rtl.arithmetic import Root, overflows, saturate
from prizma.rtl.multiplier import MULTIPLY_LATENCY
from prizma.rtl.parts import Parts
from prizma.rtl.pipeline import carry, delay, delay_strobe, register, shape_of, struct_of
from prizma.rtl.row_queue import chunk_signature
from prizma.rule import GAIN_FRACTION, derive


def input_chunk(config: Config) -> data.ArrayLayout:
    return data.ArrayLayout(signed(config.input_bits), config.lanes)


class FrontEnd(wiring.Component):
    """Turns a stream of raw features into chunks of `lanes` scaled ones, `latency` cycles after each chunk's last.

    Ports
    -----
    sink : features in order, row after row.
    room, begun : whether another row may start, and that one has.
    last : the next feature ends a row.
    source, label : the label comes with a row's last chunk.
    """

    sink: Any
    room: Signal
    begun: Signal
    last: Signal
    source: Any
    label: Signal
    saturations: Signal

    def __init__(self, config: Config, parts: Parts) -> None:
        self._config, self._rule = config, derive(config)
        self._gains = parts.state.table("gain")
        self._settings = parts.state.table("offset", *["curved"] * self._rule.curves)
        self._multiply = parts.multiplier(RAW.bits, RAW.bits)
        self._root = Root(parts) if self._rule.curves else None
        self._exact_time = 1 + MULTIPLY_LATENCY + 1 + (Root.latency + 2) * self._rule.curves
        self.latency = self._exact_time + 2
        super().__init__(
            {
                "sink": In(stream.Signature(struct_of(beat_fields(config)))),
                "room": In(1),
                "begun": Out(1),
                "last": Out(1, init=int(config.features == 1)),
                "source": Out(chunk_signature(input_chunk(config))),
                "label": Out(shape_of(label_format(config))),
                "saturations": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.gains, m.submodules.settings = gains, settings = self._gains, self._settings
        config, sink = self._config, self.sink
        feature, under_way = Signal(range(config.features)), Signal()
        taken, last = sink.valid & sink.ready, self.last
        m.d.comb += [
            sink.ready.eq(under_way | self.room),
            self.begun.eq(taken & ~under_way),
            gains.read_address.eq(feature),
            settings.read_address.eq(register(m, feature)),
        ]
        with m.If(taken):
            m.d.sync += [feature.eq(Mux(last, 0, feature + 1)), under_way.eq(~last)]
            m.d.sync += last.eq(config.features == 1 or feature == config.features - 2)

        raw = register(m, sink.payload.value)
        exact = self._scale(m, raw, gains.read_data.gain, settings.read_data)
        at_limit = delay(m, (raw == RAW.lowest) | (raw == RAW.highest), self._exact_time - 1)
        valid = delay_strobe(m, taken, self._exact_time)
        m.d.sync += self.saturations.eq(valid & (at_limit | overflows(exact, config.input_bits)))
        value = register(m, saturate(exact, config.input_bits))
        self._pack(m, value, delay_strobe(m, valid, 1), delay(m, last, self._exact_time + 1))
        m.d.comb += self.label.eq(carry(m, taken & last, sink.payload.label, self.latency, config.features, 1))
        return m

    def _scale(self, m: Module, raw: Any, gain: Any, setting: Any) -> Any:
        # With a half below the negated offset, one addition both rounds and subtracts.
        half = Const(1 << GAIN_FRACTION - 1, GAIN_FRACTION)
        addend = register(m, Cat(half, -setting.offset).as_signed())
        exact = register(m, (self._multiply(m, raw, gain) + addend).shift_right(GAIN_FRACTION))
        if not self._root:
            return exact
        size = self._root(m, register(m, abs(exact)).shift_left(self._rule.root_shift))
        straight, curved = delay(m, exact, Root.latency + 1), delay(m, setting.curved, self._exact_time - 3)
        return register(m, Mux(curved, Mux(straight[-1], -size, size), straight))

    def _pack(self, m: Module, value: Any, valid: Any, last: Any) -> None:
        """Gather values into chunks. Lanes past the row's end are zero."""
        turn = Signal(self._config.lanes, init=1)
        chunk = Signal.like(self.source.data, reset_less=True)
        m.d.sync += [self.source.valid.eq(valid & (last | turn[-1])), self.source.last.eq(last)]
        m.d.comb += self.source.data.eq(chunk)
        with m.If(valid):
            m.d.sync += turn.eq(Mux(last, 1, turn.rotate_left(1)))
            for lane, held in enumerate(chunk):
                with m.If(turn[lane] | turn[0]):
                    m.d.sync += held.eq(Mux(turn[lane], value, 0))
