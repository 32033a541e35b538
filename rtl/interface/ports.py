"""How a peripheral talks to whichever bus or link is wrapped around it."""

from __future__ import annotations

from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.spec.frames import ANSWER_BITS, RAW
from prizma.spec.registers import REGISTER_BITS

FRAMES = stream.Signature(data.StructLayout({"word": RAW.bits, "last": 1}))
ANSWERS = stream.Signature(ANSWER_BITS)


def bus_signature(address_bits: int) -> wiring.Signature:
    """Every request gets a response, in order, with no back-pressure. Its `data` holds until the next.

    A request marked `refused` gets an error and has no effect.
    """
    request = data.StructLayout({"write": 1, "refused": 1, "address": address_bits, "data": REGISTER_BITS})
    response = wiring.Signature({"valid": Out(1), "write": Out(1), "error": Out(1), "data": Out(REGISTER_BITS)})
    return wiring.Signature({"request": Out(stream.Signature(request)), "response": In(response)})
