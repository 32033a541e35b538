"""The one place where multipliers are made, and so the one place that knows a vendor's primitive."""

from __future__ import annotations

from enum import Enum
from typing import Any

from amaranth import ClockSignal, Instance, Module, Signal, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.pipeline import register

MULTIPLY_LATENCY = 2
ECP5_OPERAND_BITS = 18


class Primitives(Enum):
    """Passed to Amaranth as the platform."""

    PORTABLE = "portable"
    ECP5 = "ecp5"  # Yosys leaves an ECP5 multiplier's own registers unused unless it is instantiated


class Multiplier(wiring.Component):
    """product = left * right, signed, with a register on each side."""

    left: Signal
    right: Signal
    product: Signal

    def __init__(self, left_bits: int, right_bits: int) -> None:
        product = signed(left_bits + right_bits)
        super().__init__({"left": In(signed(left_bits)), "right": In(signed(right_bits)), "product": Out(product)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        if platform is not Primitives.ECP5 or max(len(self.left), len(self.right)) > ECP5_OPERAND_BITS:
            m.d.comb += self.product.eq(register(m, register(m, self.left) * register(m, self.right)))
            return m
        pins: dict[str, Any] = {f"o_P{bit}": wire for bit, wire in enumerate(self.product)}
        for bit in range(ECP5_OPERAND_BITS):
            pins[f"i_A{bit}"] = self.left[min(bit, len(self.left) - 1)]
            pins[f"i_B{bit}"] = self.right[min(bit, len(self.right) - 1)]
            pins[f"i_C{bit}"] = 0
        m.submodules.dsp = Instance(
            "MULT18X18D",
            p_REG_INPUTA_CLK="CLK0",
            p_REG_INPUTB_CLK="CLK0",
            p_REG_OUTPUT_CLK="CLK0",
            i_CLK0=ClockSignal(),
            i_CE0=1,
            i_RST0=0,
            i_SIGNEDA=1,
            i_SIGNEDB=1,
            i_SOURCEA=0,
            i_SOURCEB=0,
            **pins,
        )
        return m


def multiply(m: Module, left: Any, right: Any) -> Signal:
    """The product of two signed values, MULTIPLY_LATENCY cycles later."""
    multiplier = Multiplier(len(left), len(right))
    m.submodules += multiplier
    m.d.comb += [multiplier.left.eq(left), multiplier.right.eq(right)]
    return multiplier.product
