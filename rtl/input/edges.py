# amaranth: UnusedElaboratable=no
"""From an image's pixels to the planes at each, with two lines of memory.

dx = right - left,  dy = below - above        a pixel stands in for a neighbour beyond the border
diagonal = min(|dx|, |dy|)                    goes to the plane of the nearest diagonal
straight = max(|dx|, |dy|) - diagonal         goes to the plane of the nearest axis
"""

from __future__ import annotations

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.lib.counters import Tally
from prizma.rtl.lib.memory import Write
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.lib.shapes import shape_of
from prizma.rtl.records import Valid, valid_signature
from prizma.spec.frames import RAW
from prizma.spec.front_ends import PLANES, Gradients
from prizma.spec.pooling import PIXEL

_READ_TIME = 2
_SPLIT_LATENCY = 4

PLANE_VALUES = data.StructLayout({"planes": data.ArrayLayout(PIXEL.bits, PLANES)})


class Edges(wiring.Component):
    """A pixel's planes leave `latency` cycles after the pixel below and to the right of it is taken.

    Beyond the border, that is when such a pixel would come at full pace. So an image's last line leaves while the next
    image's first comes in, which needs no read.
    """

    valid: Signal  # in: take `raw` as the next pixel, at least `pace` cycles after the last
    raw: Signal  # in
    last: Signal  # out: the next pixel ends its image
    clipped: Signal  # out: a cycle after a pixel that was out of range
    source: Valid  # out: at least `pace` cycles apart, and zero between

    latency = _READ_TIME + 1 + _SPLIT_LATENCY

    def __init__(self, gradients: Gradients, parts: Parts, pace: int) -> None:
        self._gradients, self._pace = gradients, pace
        self._lines = parts.ram([2 * PIXEL.bits], gradients.width, _READ_TIME)
        flags = {"valid": In(1), "last": Out(1), "clipped": Out(1)}
        super().__init__({**flags, "raw": In(shape_of(RAW)), "source": Out(valid_signature(PLANE_VALUES))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        width, outside = self._gradients.width, self.raw[PIXEL.bits :].any()
        column = Tally(m, self.valid, width)
        line = Tally(m, self.valid & column.last, self._gradients.height)
        m.d.comb += self.last.eq(column.last & line.last)
        m.d.sync += self.clipped.eq(self.valid & outside)
        pixel = register(m, Mux(self.raw[-1], 0, Mux(outside, PIXEL.highest, self.raw)), PIXEL.bits)

        top, beyond, reading = Signal(init=1), Signal(), Signal()
        with m.If(self.valid & column.last):
            m.d.sync += top.eq(line.last)
        read = Tally(m, reading, width)
        m.d.comb += [
            beyond.eq(delay_strobe(m, (self.valid & self.last) | (beyond & ~read.last), self._pace, sparse=True)),
            reading.eq((self.valid & ~top) | beyond),
        ]

        pixel, above, middle = delay(m, pixel, _READ_TIME - 1), Signal(PIXEL.bits), Signal(PIXEL.bits)
        kept = Cat(Mux(delay(m, top, _READ_TIME), pixel, middle), pixel)
        write = Write(delay(m, column.index, _READ_TIME), kept, delay_strobe(m, self.valid, _READ_TIME))
        m.d.comb += Cat(above, middle).eq(self._lines(m, read.index, write))
        below = Mux(delay_strobe(m, beyond, _READ_TIME), middle, pixel)
        self._slide(m, delay_strobe(m, reading, _READ_TIME), delay(m, read.last, _READ_TIME), middle, below - above)
        return m

    def _slide(self, m: Module, valid: Value, ends_line: Value, middle: Value, dy: Value) -> None:
        """Each column that arrives completes the one before. A line's last completes itself."""
        starts_line, centre = Signal(init=1), register(m, middle, enable=valid)
        left = register(m, Mux(starts_line, middle, centre), enable=valid)
        with m.If(valid):
            m.d.sync += starts_line.eq(ends_line)
        closing = delay_strobe(m, valid & ends_line, self._pace, sparse=True)
        dx = register(m, Mux(starts_line, centre, middle) - left)
        dy = register(m, register(m, dy, enable=valid))
        self._split(m, delay_strobe(m, (valid & ~starts_line) | closing, 1), dx, dy, register(m, centre))

    def _split(self, m: Module, valid: Value, dx: Value, dy: Value, brightness: Value) -> None:
        across, down = (register(m, abs(each), PIXEL.bits) for each in (dx, dy))
        excess = register(m, across - down)
        straight = register(m, abs(excess), PIXEL.bits)
        diagonal = register(m, Mux(excess[-1], register(m, across), register(m, down)))
        steep, leftward, upward = register(m, excess[-1]), delay(m, dx[-1], 3), delay(m, dy[-1], 3)
        axis, quadrant = Cat(steep, Mux(steep, upward, leftward)), Cat(leftward ^ upward, upward)

        soon = delay_strobe(m, valid, _SPLIT_LATENCY - 1)
        m.d.sync += self.source.valid.eq(soon)
        planes = self.source.payload.planes
        for turn in range(4):
            m.d.sync += planes[2 * turn].eq(Mux(soon & (axis == turn), straight, 0))
            m.d.sync += planes[2 * turn + 1].eq(Mux(soon & (quadrant == turn), diagonal, 0))
        m.d.sync += planes[-1].eq(Mux(soon, delay(m, brightness, _SPLIT_LATENCY - 1), 0))
