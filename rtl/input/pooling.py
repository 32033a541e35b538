# amaranth: UnusedElaboratable=no
"""From the planes at each pixel to their sums in each cell: across each line as it passes, and then down.

Three rates meet here. All planes are summed at each pixel. At the end of a stretch of a line, their sums go on `lanes`
at a time. At the end of a stretch of lines, those go on one at a time.
"""

from __future__ import annotations

from collections.abc import Sequence

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_div, ceil_log2
from prizma.rtl.input.edges import PLANE_VALUES
from prizma.rtl.input.pace import DOWN_TIME, schedule
from prizma.rtl.input.triangles import TRIANGLE_LATENCY, Triangles
from prizma.rtl.lib.counters import Tally
from prizma.rtl.lib.memory import Write
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.queues import Queue
from prizma.rtl.records import Valid, valid_signature
from prizma.spec.front_ends import PLANES, Gradients
from prizma.spec.pooling import PIXEL, design_pooling


class CellSums(wiring.Component):
    """Its `schedule` gives the times. The sums leave cell after cell, line by line, and each cell's plane by plane."""

    sink: Valid  # in: at least `schedule.pace` cycles apart, and zero between
    source: Valid  # out

    def __init__(self, gradients: Gradients, parts: Parts) -> None:
        self._design = design = design_pooling(gradients)
        self.schedule = schedule(gradients)
        self._lanes, self._beats = lanes, beats = self.schedule.lanes, ceil_div(PLANES, self.schedule.lanes)
        self._across = Triangles(parts, design.across, design.grid, PIXEL.highest, lanes, beats)
        greatest = PIXEL.highest * design.across.pitch**2
        self._down = Triangles(parts, design.down, design.grid, greatest, 1, design.grid * PLANES)
        widths = self._down.widths
        self._beat = data.ArrayLayout(data.StructLayout({"plain": widths.plain, "ramp": widths.ramp}), lanes)
        self._sums = parts.ram([self._beat.size], design.grid * beats, 2)
        backlog = self.schedule.backlog
        self._waiting = Queue(parts, self._beat, 1 << ceil_log2(backlog)) if backlog else None
        sums = valid_signature(data.StructLayout({"total": design.sum_bits}))
        super().__init__({"sink": In(valid_signature(PLANE_VALUES)), "source": Out(sums)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        soon, beat = self._sum_down(m, *self._across(m, *self._sum_across(m)))
        if self._waiting:
            soon, sums = self._one_at_a_time(m, self._waiting, delay_strobe(m, soon, 1), beat)
        else:
            sums = beat[0]
        soon, (total,) = self._down(m, soon, [sums.plain], [sums.ramp])
        m.d.comb += [self.source.valid.eq(delay_strobe(m, soon, TRIANGLE_LATENCY)), self.source.payload.total.eq(total)]
        return m

    def _sum_across(self, m: Module) -> tuple[Value, list[Value], list[Value]]:
        """The plain sums and ramps of each stretch, `lanes` at a time, and a strobe on the cycle before each beat."""
        widths, valid = self._across.widths, self.sink.valid
        column = Tally(m, valid, self._design.across.pixels)
        ends = valid & column.index.matches(*self._across.stretches.ends)
        counts, ended = delay_strobe(m, valid, 1), delay_strobe(m, ends, 1)
        plains, ramps = [], []
        for value in self.sink.payload.planes:
            plain, ramp = Signal(widths.plain), Signal(widths.ramp)
            more = (plain + value)[: widths.plain]
            plains.append(register(m, more))
            ramps.append((ramp + plains[-1])[: widths.ramp])
            m.d.sync += plain.eq(Mux(ends, 0, more))
            with m.If(counts):
                m.d.sync += ramp.eq(Mux(ended, 0, ramps[-1]))
        beats_left = Signal(self._beats)  # in thermometer code
        m.d.sync += beats_left.eq(Mux(ends, -1, beats_left >> 1))
        return beats_left[0], self._in_beats(m, ended, plains), self._in_beats(m, ended, ramps)

    def _in_beats(self, m: Module, load: Value, values: Sequence[Value]) -> list[Value]:
        """Zeros follow the last beat."""
        bits = len(values[0])
        held = Signal(bits * len(values))
        m.d.sync += held.eq(Mux(load, Cat(values), held[bits * self._lanes :]))
        return [held.word_select(lane, bits) for lane in range(self._lanes)]

    def _sum_down(self, m: Module, soon: Value, cells: Sequence[Value]) -> tuple[Value, data.View]:
        """The plain sums and ramps of each stretch of lines, and a strobe on the cycle before each beat."""
        place, widths, opening = Tally(m, soon, self._sums.depth), self._down.widths, Signal(init=1)
        line = Tally(m, soon & place.last, self._design.down.pixels)
        closing = line.index.matches(*self._down.stretches.ends)
        with m.If(soon & place.last):
            m.d.sync += opening.eq(closing)

        new = self._beat(Signal(self._beat.size, reset_less=True, name="sums_down"))
        write = Write(delay(m, place.index, DOWN_TIME), new, delay_strobe(m, soon, DOWN_TIME))
        old = self._beat(register(m, Mux(delay(m, opening, 2), 0, self._sums(m, place.index, write))))
        for lane, cell in enumerate(cells):
            plain = register(m, old[lane].plain + cell, widths.plain)
            m.d.sync += [new[lane].plain.eq(plain), new[lane].ramp.eq(register(m, old[lane].ramp) + plain)]
        return delay_strobe(m, soon & closing, DOWN_TIME - 1), new

    def _one_at_a_time(self, m: Module, queue: Queue, valid: Value, beat: data.View) -> tuple[Value, data.View]:
        waiting = queue(m, valid, beat)
        step, lane = waiting.valid & self._down.ready, Signal(range(self._lanes))
        emptied = Tally(m, step, PLANES, name="plane").last | (lane == self._lanes - 1)
        with m.If(step):
            m.d.sync += lane.eq(Mux(emptied, 0, lane + 1))
        m.d.comb += waiting.ready.eq(self._down.ready & emptied)
        chosen = Array(Value.cast(each) for each in waiting.payload)[lane]
        return step, self._beat.elem_shape(register(m, Mux(self._down.ready, chosen, 0)))
