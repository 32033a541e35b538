"""The port through which a host reaches every word of state."""

from __future__ import annotations

from collections import defaultdict

from amaranth import Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_div
from prizma.rtl.lib.arithmetic import at_least
from prizma.rtl.lib.parts import Parts
from prizma.rtl.lib.pipeline import delay, delay_strobe
from prizma.rtl.lib.sums import merge
from prizma.rtl.state.store import HOST_BITS, host_request


class StatePort(wiring.Component):
    request: View  # in, on any cycle while the core is settled: read or write one word, at its `state_map` address
    valid: Signal  # out: `latency` cycles after a read
    data: Signal  # out, with `valid`: the word. A signed one is not extended, and nor need it be in a write

    def __init__(self, parts: Parts) -> None:
        state_map = parts.state_map
        self._bases = [(base, parts.stores[name]) for name, base in state_map.bases.items()]
        # An inferred memory reads as X past its last row, so such rows must not be selected. Block RAMs do not.
        self._inferred = not parts.primitives.block_shapes
        self._fan_in = 4 if parts.distant else len(self._bases)
        # A tree of ORs merges the stores' answers, one level in each step. A slower store joins it at a later step.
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
            answers = merge(m, answers + arriving[step], self._fan_in)
        m.d.comb += [self.data.eq(answers[0]), self.valid.eq(delay_strobe(m, self.request.read, self.latency))]
        return m
