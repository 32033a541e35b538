"""The registers of `prizma.spec.registers`, as logic."""

from __future__ import annotations

from functools import reduce
from operator import or_

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from prizma.fixed_point.formats import ceil_log2
from prizma.rtl.lib.arithmetic import at_least
from prizma.rtl.lib.pipeline import delay, delay_strobe, register
from prizma.spec.registers import FINGERPRINT_BITS, REGISTER_BITS, REGISTERS, Access

_INDEX_BITS = ceil_log2(len(REGISTERS))
_LEAST_LATENCY = 2  # a cycle to take an access, and one to select its register


def _layout(names: list[str]) -> data.StructLayout:
    flags = {name: dict.fromkeys(REGISTERS[name].flags, 1) for name in names}
    return data.StructLayout({name: data.StructLayout(each) if each else REGISTER_BITS for name, each in flags.items()})


class Control(wiring.Component):
    valid: Signal  # in, on any cycle: an access
    write: Signal  # in, with `valid`: it is a write
    address: Signal  # in, with `valid`: in words
    data: Signal  # in, with `write`
    read_data: Signal  # out, `latency` cycles after a read, and otherwise zero
    error: Signal  # out, `latency` cycles after an access to no register, or a write to a read-only one
    sources: View  # in: what each read-only register shows, and the events that set each flag of a status
    values: View  # out: what each writable register holds. A command's flags last one cycle

    def __init__(self, address_bits: int, latency: int, fingerprint: int = 0) -> None:
        self._latency, self._fingerprint = latency, fingerprint
        sourced = [name for name, each in REGISTERS.items() if each.access in (Access.READ, Access.CLEAR)]
        writable = [name for name, each in REGISTERS.items() if each.access != Access.READ]
        super().__init__(
            {
                "valid": In(1),
                "write": In(1),
                "address": In(address_bits),
                "data": In(REGISTER_BITS),
                "read_data": Out(REGISTER_BITS),
                "error": Out(1),
                "sources": In(_layout(sourced)),
                "values": Out(_layout(writable)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        mapped = ~at_least(self.address, len(REGISTERS))
        valid, write, known = delay_strobe(m, self.valid, 1), register(m, self.write), register(m, mapped)
        index, written = register(m, self.address[:_INDEX_BITS]), register(m, self.data)
        wait = self._latency - _LEAST_LATENCY
        reading, read_index = delay_strobe(m, valid & known & ~write, wait), delay(m, index, wait)

        words, writable = [], []
        for address, (name, (access, _, flags, initial)) in enumerate(REGISTERS.items()):
            writable.append(Const(access != Access.READ))
            word = self.sources[name] if access == Access.READ else Signal(len(flags), init=initial, name=name)
            if access == Access.KEPT:
                word = Signal(FINGERPRINT_BITS, init=self._fingerprint, reset_less=True, name=name)
            if access != Access.READ:
                chosen = valid & known & write & (index == address)
                m.d.comb += self.values[name].eq(word)
                if access == Access.KEPT:  # Written a cycle early, so that `written` can stay as narrow as the flags.
                    with m.If(self.valid & self.write & (self.address == address)):
                        m.d.sync += word.eq(self.data)
                elif access == Access.READ_WRITE:
                    m.d.sync += word.eq(Mux(chosen, written, word))
                elif access == Access.COMMAND:
                    m.d.sync += word.eq(Mux(chosen, written, 0))
                else:
                    m.d.sync += word.eq(word & ~Mux(chosen, written, 0) | self.sources[name].as_value())
            if access != Access.COMMAND:
                words.append(Mux(delay_strobe(m, reading & (read_index == address), 1), word, 0))
        refused = valid & (~known | (write & ~Cat(writable).bit_select(index, 1)))
        m.d.comb += [self.read_data.eq(reduce(or_, words)), self.error.eq(delay_strobe(m, refused, wait + 1))]
        return m
