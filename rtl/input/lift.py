"""The lift: a fixed layer between the scaled features and the experts. A unit sees only its own module.

random:  u = saturate(sum of +-x / about the square root of their number)
radial:  u = bump(sum of |x - centre|)
"""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_div, ceil_log2
from prizma.rtl.input.scaling import Values, value_signature
from prizma.rtl.lib.arithmetic import clamp, overflows, saturate
from prizma.rtl.lib.counters import Sweep, wrap_next
from prizma.rtl.lib.memory import look_up
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.shapes import shape_of
from prizma.spec.config import Config
from prizma.spec.patterns import patterns
from prizma.spec.rule import BUMP_STEPS, CENTRE, derive

_TERM_TIME = 3  # from a feature until the term that each unit adds for it
_SUM_TIME = _TERM_TIME + 1
_OUTPUT_LATENCY = 2  # from a unit's sum to its value


class Lift(wiring.Component):
    """Every unit has an adder. When a row ends, the sums move to a shift register and leave it one at a time."""

    sink: Values  # in: the features. Rows must end at least `lift_units` cycles apart
    source: Values  # out: the units. The last leaves `latency` cycles after the last feature

    def __init__(self, config: Config) -> None:
        self._config, self._rule = config, derive(config)
        self.latency = _SUM_TIME + config.lift_units + _OUTPUT_LATENCY
        super().__init__({"sink": In(value_signature(config)), "source": Out(value_signature(config))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, rule, sink = self._config, self._rule, self.sink
        half = 0 if rule.radial else (1 << rule.lift_shift) >> 1
        shape = signed(config.input_bits + 2 + ceil_log2(ceil_div(config.features, config.modules)))
        ended = delay_strobe(m, sink.valid & sink.last, _SUM_TIME)
        sums = [Signal(shape, init=half) for _ in range(config.lift_units)]
        for total, term in zip(sums, self._terms(m), strict=True):
            m.d.sync += total.eq(Mux(ended, half, total) + term)

        leaving = [Signal(shape, reset_less=True) for _ in sums]
        for held, total, following in zip(leaving, sums, [*leaving[1:], 0], strict=True):
            m.d.sync += held.eq(Mux(ended, total, following))
        sweep, exact = Sweep(m, ended, config.lift_units), leaving[0].shift_right(rule.lift_shift)
        clipped = Signal()
        if rule.radial:
            distance = register(m, clamp(exact, 0, BUMP_STEPS - 1), range(BUMP_STEPS))
            value = look_up(m, patterns(config).bump.tolist(), signed(config.input_bits), distance)
        else:
            value = delay(m, saturate(exact, config.input_bits), _OUTPUT_LATENCY)
            m.d.sync += clipped.eq(sweep.active & overflows(exact, config.input_bits))
        m.d.comb += [
            self.source.valid.eq(delay_strobe(m, sweep.active, _OUTPUT_LATENCY)),
            self.source.last.eq(delay(m, sweep.last, _OUTPUT_LATENCY)),
            self.source.value.eq(value),
            self.source.saturations.eq(sink.saturations + clipped),
        ]
        return m

    def _terms(self, m: Module) -> list[Value]:
        """What each unit adds, _TERM_TIME cycles after a feature."""
        config, fixed, sink = self._config, patterns(self._config), self.sink
        feature = Signal(range(config.features))
        with m.If(sink.valid):
            m.d.sync += feature.eq(wrap_next(feature, config.features))
        # Only one module's units work at a time, so those at the same place in their modules share a term.
        members = [(fixed.modules == module).nonzero()[0] for module in range(config.modules)]
        weights = data.ArrayLayout(shape_of(CENTRE) if self._rule.radial else signed(2), max(map(len, members)))
        table = [
            weights.const(dict(enumerate(fixed.lift[members[module], at].tolist()))).as_bits()
            for at, module in enumerate(fixed.input_modules)
        ]
        value, shared = register(m, sink.value), []
        for weight in iter(weights(look_up(m, table, weights.size, feature))):
            if self._rule.radial:
                shared.append(abs(register(m, value - weight.shift_left(config.input_fraction - CENTRE.fraction))))
            else:
                shared.append(register(m, Mux(weight[-1], -value, value)))
        module = look_up(m, fixed.input_modules.tolist(), range(max(2, config.modules)), feature)
        valid = delay_strobe(m, sink.valid, 1)
        working = Cat(delay_strobe(m, valid & (module == number), 1) for number in range(config.modules))
        terms = [Mux(working[number], term, 0) for number, units in enumerate(members) for term in shared[: len(units)]]
        return [register(m, term) for term in terms]
