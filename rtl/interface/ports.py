"""How a peripheral talks to whichever bus or link is wrapped around it."""

from __future__ import annotations

from typing import Protocol

from amaranth import Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.lib.shapes import Port, shape_of
from prizma.spec.frames import ANSWER, ANSWER_BITS, RAW
from prizma.spec.registers import REGISTER_BITS

BYTES, UNSTALLED_BYTES = stream.Signature(8), stream.Signature(8, always_ready=True)
FRAMES = stream.Signature(data.StructLayout({"word": RAW.bits, "last": 1}))
ANSWERS = stream.Signature(ANSWER_BITS)
ANSWER_LAYOUT = data.FlexibleLayout(
    ANSWER_BITS, {name: data.Field(shape_of(each.format), each.offset) for name, each in ANSWER.items()}
)


class Pins(Port, Protocol):
    """Single signals, with the names that a bus's own specification gives them."""

    def __getattr__(self, name: str) -> Signal: ...


class Bus(Port, Protocol):
    request: stream.Interface  # a read or write of one word. One marked `refused` gets an error and has no effect
    response: data.View  # one for each request, in order, with no back-pressure. Its `data` holds until the next


def bus_signature(address_bits: int) -> wiring.Signature:
    request = data.StructLayout({"write": 1, "refused": 1, "address": address_bits, "data": REGISTER_BITS})
    response = data.StructLayout({"valid": 1, "write": 1, "error": 1, "data": REGISTER_BITS})
    return wiring.Signature({"request": Out(stream.Signature(request)), "response": In(response)})
