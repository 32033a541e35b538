# amaranth: UnusedElaboratable=no
"""Input scaling, one feature on each cycle.

u = round(raw * gain) - offset
x = saturate(u), or saturate(sign(u) sqrt(2 |u|)) for a curved feature, or 0 in a missing module
"""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.generator import GENERATOR_BITS, xorshift
from prizma.rtl.input.lift import Lift
from prizma.rtl.lib.arithmetic import Root, overflows, saturate
from prizma.rtl.lib.counters import Sweep
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.multiplier import MULTIPLY_LATENCY
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.row_queue import chunk_signature
from prizma.rtl.lib.shapes import shape_of, struct_of
from prizma.rtl.records import context_port
from prizma.spec.config import Config
from prizma.spec.frames import RAW, beat_fields, label_format, rewarded_label, row_words
from prizma.spec.patterns import patterns
from prizma.spec.rule import GAIN_FRACTION, REWARD, derive


def input_chunk(config: Config) -> data.ArrayLayout:
    return data.ArrayLayout(signed(config.input_bits), config.lanes)


class InputScaling(wiring.Component):
    """Turns a stream of raw words into chunks of `lanes` scaled values. The last comes `latency` cycles after its word.

    After a row it takes no word for `rest` cycles, in which a wide lift empties.

    Ports
    -----
    sink : row after row: the context word if there is one, and then the features.
    room, begun : whether another row may start, and that one has.
    last : the next feature ends a row.
    source, label, context : the last two come with a row's last chunk.
    """

    sink: Any
    room: Signal
    begun: Signal
    last: Signal
    source: Any
    label: Signal
    context: Any
    saturations: Signal

    def __init__(self, config: Config, parts: Parts) -> None:
        self._config, self._rule = config, derive(config)
        self._gains = parts.store("gains", latency=1)
        self._settings = parts.store("offsets", latency=1)
        self._multiply = parts.multiplier(RAW.bits, RAW.bits)
        self._root = Root(parts) if self._rule.curves else None
        self._exact_time = 1 + MULTIPLY_LATENCY + 1 + (Root.latency + 2) * self._rule.curves
        self._lift = Lift(config) if config.lift_units else None
        self.latency = self._exact_time + 2 + (self._lift.latency if self._lift else 0)
        self.rest = max(0, config.lift_units - row_words(config))
        super().__init__(
            {
                "sink": In(stream.Signature(struct_of(beat_fields(config)))),
                "room": In(1),
                "begun": Out(1),
                "last": Out(1, init=int(row_words(config) == 1)),
                "source": Out(chunk_signature(input_chunk(config))),
                "label": Out(shape_of(label_format(config))),
                **context_port(config, Out),
                "saturations": Out(2 if self._lift else 1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.gains, m.submodules.settings = gains, settings = self._gains, self._settings
        config, sink = self._config, self.sink
        feature, under_way = Signal(range(config.features)), Signal()
        taken, last = sink.valid & sink.ready, self.last
        room = self.room & ~Sweep(m, taken & last, self.rest).active if self.rest else self.room
        m.d.comb += [
            sink.ready.eq(under_way | room),
            self.begun.eq(taken & ~under_way),
            gains.read_address.eq(feature),
            settings.read_address.eq(register(m, feature)),
        ]
        if config.has_context:
            taken, word = taken & under_way, register(m, sink.payload.value.as_unsigned(), enable=self.begun)
            with m.If(self.begun):
                m.d.sync += [under_way.eq(1), last.eq(config.features == 1)]
        with m.If(taken):
            m.d.sync += [feature.eq(Mux(last, 0, feature + 1)), under_way.eq(~last)]
            m.d.sync += last.eq(row_words(config) == 1 or feature == config.features - 2)

        raw = register(m, sink.payload.value)
        exact = self._scale(m, raw, gains.read_data.gain, settings.read_data)
        at_limit = delay(m, (raw == RAW.lowest) | (raw == RAW.highest), self._exact_time - 1)
        valid = delay_strobe(m, taken, self._exact_time)
        clipped, fitted = valid & (at_limit | overflows(exact, config.input_bits)), saturate(exact, config.input_bits)
        if config.modules > 1:
            module = look_up(m, (1 << patterns(config).input_modules).tolist(), config.modules, feature)
            present = delay(m, ~(module & word[REWARD.bits :]).any(), self._exact_time - 1)
            clipped, fitted = clipped & present, Mux(present, fitted, 0)
        m.d.sync += self.saturations.eq(clipped + self._lift.saturations if self._lift else clipped)
        value = register(m, fitted)
        values = value, delay_strobe(m, valid, 1), delay(m, last, self._exact_time + 1)
        if self._lift:
            m.submodules.lift = lift = self._lift
            m.d.comb += map(Signal.eq, (lift.sink.value, lift.sink.valid, lift.sink.last), values)
            values = lift.source.value, lift.source.valid, lift.source.last
        self._pack(m, *values)

        def with_last_chunk(held: Any) -> Any:
            return delay(m, held, self.latency, strobe=taken & last, spacing=row_words(config) + self.rest)

        m.d.comb += self.label.eq(with_last_chunk(sink.payload.label))
        if config.has_context:
            self._describe(m, with_last_chunk(word), *values)
        return m

    def _describe(self, m: Module, word: Any, value: Any, valid: Any, last: Any) -> None:
        """Fill in the context. Its seed is a fingerprint of the row's values."""
        config, context, low = self._config, self.context, word[: REWARD.bits]
        if config.modules > 1:
            m.d.comb += context.missing.eq(word[REWARD.bits :])
        if config.trace_decay:
            m.d.comb += [context.rewarded.eq(self.label == rewarded_label(config)), context.reward.eq(low)]
        if config.samples:
            mixed, first = Signal(GENERATOR_BITS, reset_less=True), Signal(init=1)
            with m.If(valid):
                m.d.sync += [mixed.eq(Mux(first, 0, xorshift(mixed)) ^ value[: config.input_bits]), first.eq(last)]
            m.d.comb += context.seed.eq(mixed ^ low.shift_left(GENERATOR_BITS - REWARD.bits))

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
        next_lane = Signal(self._config.lanes, init=1)  # one-hot
        chunk = Signal.like(self.source.data, reset_less=True)
        m.d.sync += [self.source.valid.eq(valid & (last | next_lane[-1])), self.source.last.eq(last)]
        m.d.comb += self.source.data.eq(chunk)
        with m.If(valid):
            m.d.sync += next_lane.eq(Mux(last, 1, next_lane.rotate_left(1)))
            for lane, held in enumerate(chunk):
                with m.If(next_lane[lane] | next_lane[0]):
                    m.d.sync += held.eq(Mux(next_lane[lane], value, 0))
