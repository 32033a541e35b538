"""Pipeline registers, and the three ways to delay a signal through them.

    delay         data, which has no reset
    delay_strobe  a control bit, which a reset clears
    delay_burst   a start strobe, with the header that holds throughout the burst that it starts

Each function adds registers to the module that it is given. Call it outside `m.If`, or the condition becomes their
enable. In a waveform they are named after the variable that takes the result, or else after the signal that goes in,
or else after the calling function.
"""

from __future__ import annotations

import sys
from typing import Any, TypeVar

from amaranth import Cat, Module, Signal, Value, tracer
from amaranth.hdl import ShapeLike, ValueLike
from amaranth.lib import data

from prizma.rtl.lib.counters import Sweep

Data = TypeVar("Data", Value, data.View)

_LONGEST_SHIFT = 8  # a longer wait is cheaper as a counter


def register(
    m: Module, value: Data, shape: ShapeLike | None = None, *, enable: ValueLike | None = None, name: str = ""
) -> Data:
    """`value` one cycle later. It is data, so it has no reset."""
    held: Any = Signal(value.shape() if shape is None else shape, reset_less=True, name=name or _name(value))
    if enable is None:
        m.d.sync += held.eq(value)
    else:
        with m.If(enable):
            m.d.sync += held.eq(value)
    return held  # type: ignore[no-any-return]


def subtrahend(m: Module, value: Value, *, enable: ValueLike | None = None) -> Value:
    """`register`, for a value that will be subtracted. It keeps the complement, which a carry chain takes as it is.

    That saves an iCE40 a cell for each bit, since the inverter can share the flip-flop's.
    """
    return ~register(m, ~value, enable=enable, name=f"{_name(value)}_inverted")


def delay(m: Module, value: Data, cycles: int, *, stable: int = 1, strobe: ValueLike = 1, spacing: int = 1) -> Data:
    """`value` after `cycles` cycles, from a shift register.

    Two promises save registers. With either, the result is sure only on the cycle that was asked for.

    - `value` stays as it is for `stable` cycles, counting this one. Those cycles need no registers.
    - `strobe` marks each new value, and strobes come at least `spacing` apart. Each register then holds for that long.

        cycle                    0  1  2  3  4  5  6  7    with cycles=7, stable=2, spacing=3
        strobe                   1  .  .  1  .  .  .  .
        value                    A  A  .  B  B  .  .  .
        first register           .  .  A  A  A  B  B  B
        second, and the result   .  .  .  .  .  A  A  A
    """
    name, wait = _name(value), stable - 1
    for stage, _ in enumerate(range(wait, cycles, spacing), start=1):
        if spacing > 1:
            strobe, wait = delay_strobe(m, strobe, wait, sparse=True, name=f"{name}_load"), spacing
        value = register(m, value, enable=strobe if spacing > 1 else None, name=f"{name}_{stage}")
    return value


def delay_strobe(m: Module, strobe: ValueLike, cycles: int, *, sparse: bool = False, name: str = "") -> Value:
    """A control bit after `cycles` cycles, from a shift register that a reset clears.

    `sparse` promises that strobes come at least `cycles` apart, so that a counter can replace a long shift register.
    """
    if cycles == 0:
        return Value.cast(strobe)
    if sparse and cycles > _LONGEST_SHIFT:
        return Sweep(m, strobe, cycles, name=name or _name(strobe)).last
    history = Signal(int(cycles), name=name or _name(strobe))
    m.d.sync += history.eq(Cat(strobe, history))
    return history[-1]


def delay_burst(m: Module, start: Value, header: Data, cycles: int, length: int) -> tuple[Value, Data]:
    """Both after `cycles` cycles, where `header` holds for the `length` cycles that follow `start`.

    Bursts do not overlap, so one register covers `length` cycles of the delay.

        cycle        0  1  2  3  4  5  6  7  8    with cycles=2, length=3
        start        1  .  .  1  .  .  .  .  .
        header       .  A  A  A  B  B  B  .  .
        start out    .  .  1  .  .  1  .  .  .
        header out   .  .  .  A  A  A  B  B  B
    """
    name = _name(header)
    for stage, waited in enumerate(range(0, cycles, length), start=1):
        wait = min(cycles - waited, length)
        start = delay_strobe(m, start, wait, sparse=True, name=f"{name}_start")
        header = register(m, header, enable=start if wait > 1 else None, name=f"{name}_{stage}")
    return start, header


def _name(value: ValueLike) -> str:
    """For the registers of the function that calls this one."""
    if variable := tracer.get_var_name(depth=3, default=""):
        return variable
    if isinstance(signal := Value.cast(value), Signal):
        return f"{signal.name}_d"
    # Comprehensions have frames of their own, with names such as `adder_tree.<locals>.<listcomp>`.
    function = sys._getframe(2).f_code.co_qualname.split(".<")[0]
    return f"{function.replace('.', '_')}_d"
