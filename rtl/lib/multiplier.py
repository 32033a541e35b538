"""Signed multipliers: inferred, in a part's own blocks, or built from logic when those run out."""

from __future__ import annotations

from dataclasses import dataclass

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed

from prizma.fixed_point.formats import ceil_div
from prizma.rtl.lib.pipeline import register
from prizma.rtl.vendor.primitives import Primitives

MULTIPLY_LATENCY = 2


@dataclass
class Multiplier:
    primitives: Primitives
    left_bits: int
    right_bits: int
    in_logic: bool = False

    @property
    def blocks(self) -> int:
        if self.in_logic or not self.primitives.operand_bits:
            return 0
        return self._pieces(self.left_bits) * self._pieces(self.right_bits)

    def _pieces(self, bits: int) -> int:
        """An operand's lower pieces have no sign, and so are a bit short of the block's width."""
        return max(1, ceil_div(bits - 1, self.primitives.operand_bits - 1))

    def __call__(self, m: Module, left: Value, right: Value) -> Signal:
        """The product, MULTIPLY_LATENCY cycles later."""
        operands = Signal(signed(self.left_bits)), Signal(signed(self.right_bits))
        product = Signal(signed(self.left_bits + self.right_bits))
        m.d.comb += [operands[0].eq(left), operands[1].eq(right)]
        if self.in_logic:
            m.d.comb += product.eq(_in_logic(m, *sorted(operands, key=len)))
        elif self.primitives.multiplier:
            m.d.comb += product.eq(self._in_blocks(m, *operands))
        else:
            m.d.comb += product.eq(register(m, register(m, operands[0]) * register(m, operands[1])))
        return product

    def _in_blocks(self, m: Module, left: Signal, right: Signal) -> Value:
        width, instantiate = self.primitives.operand_bits, self.primitives.multiplier
        assert instantiate

        def pieces(operand: Signal) -> list[tuple[Value, int]]:
            """Each with its weight. Zeros below a short piece need no wires, where copies of its sign would."""
            *lower, top = range(0, self._pieces(len(operand)) * (width - 1), width - 1)
            spare = width - len(operand) + top
            unsigned = [(Cat(operand[at : at + width - 1], 0), at) for at in lower]
            return [*unsigned, (Cat(Const(0, spare), operand[top:]), top - spare)]

        terms = []
        for left_piece, left_weight in pieces(left):
            for right_piece, right_weight in pieces(right):
                partial = Signal(signed(2 * width))
                m.submodules += instantiate(left_piece, right_piece, partial)
                terms.append(partial.shift_left(left_weight + right_weight))
        return sum(terms[1:], terms[0])


def _in_logic(m: Module, short: Signal, long: Signal) -> Value:
    """Long multiplication: rows are added in pairs on the first cycle, and the pairs on the second."""
    rows = [Mux(bit, long, 0) for bit in short[:-1]] + [-Mux(short[-1], long, 0)]
    pairs = [
        register(m, rows[at] + rows[at + 1].shift_left(1) if at + 1 < len(rows) else rows[at]).shift_left(at)
        for at in range(0, len(rows), 2)
    ]
    return register(m, sum(pairs[1:], pairs[0]), signed(len(short) + len(long)))
