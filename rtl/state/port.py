"""The port through which a host reaches every word of state."""

from __future__ import annotations

from collections import defaultdict
from functools import reduce
from operator import or_

from amaranth import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_div
from prizma.rtl.lib.arithmetic import at_least
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.rtl.state.store import HOST_BITS, host_request


class StatePort(wiring.Component):
    """Reads or writes one word of state on each cycle, while the core is settled.

    Ports
    -----
    request : read, write, address and data. Signed words are given and returned in their own width.
    valid, data : the word read, `latency` cycles later.
    """

    request: View
    valid: Signal
    data: Signal

    def __init__(self, parts: Parts) -> None:
        state_map = parts.state_map
        self._bases = [(base, parts.stores[name]) for name, base in state_map.bases.items()]
        # An inferred memory reads as X past its last row, so such rows are not selected. A part's blocks do not.
        self._inferred = not parts.primitives.block_shapes
        self._fan_in = 4 if parts.distant else len(self._bases)
        # Quick answers are merged while the slow ones are still on their way.
        times = [each.host_latency for _, each in self._bases]
        self._steps = waiting = 0
        while self._steps <= max(times) or waiting > 1:
            waiting = ceil_div(waiting + times.count(self._steps), self._fan_in)
            self._steps += 1
        self.latency = 1 + self._steps
        super().__init__({"request": In(host_request(state_map.address_bits)), "valid": Out(1), "data": Out(HOST_BITS)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        address, written = (delay(m, each, 1) for each in (self.request.address, self.request.data))
        arriving = defaultdict(list)
        for base, each in self._bases:
            layout = each.layout
            chosen = self.request.address[layout.address_bits :] == base >> layout.address_bits
            if self._inferred:
                chosen &= ~at_least(self.request.address[layout.lane_bits : layout.address_bits], layout.depth)
            m.d.comb += [
                each.host.read.eq(delay_strobe(m, self.request.read & chosen, 1)),
                each.host.write.eq(delay_strobe(m, self.request.write & chosen, 1)),
                each.host.address.eq(address),
                each.host.data.eq(written),
            ]
            arriving[each.host_latency].append(each.host_data)
        answers: list[Value] = []
        for step in range(self._steps):
            answers += arriving[step]
            starts = range(0, len(answers), self._fan_in)
            answers = [register(m, reduce(or_, answers[at : at + self._fan_in])) for at in starts]
        m.d.comb += [self.data.eq(answers[0]), self.valid.eq(delay_strobe(m, self.request.read, self.latency))]
        return m
