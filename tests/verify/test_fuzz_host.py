"""Any bytes from a board into the host's transport: the right reply, or a `LinkError`, in bounded time and memory."""

from itertools import chain, repeat
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import strategies as st
from support import BUS_CONFIGS
from verify.fuzzing import LINE_NOISE, allocating_at_most, damaged, examples

from prizma.errors import LinkError
from prizma.host import serial_port
from prizma.spec import packets
from prizma.spec.packets import ADDRESS_BYTES, BAUD, END, OPERATION_BITS
from prizma.spec.registers import REGISTER_BYTES


class Wire:
    """Stands in for the port and the clock. `answer(trailer, addresses)` gives the pieces that follow a request."""

    port, baudrate, in_waiting = "wire", BAUD, 1

    def __init__(self, answer):
        self._answer, self._pieces, self._now = answer, iter([]), 0.0

    def write(self, packet):
        header, *items = packets.decode(packet[1:-1])
        trailer = header >> OPERATION_BITS << OPERATION_BITS
        self._pieces = iter(self._answer(trailer, len(items) // ADDRESS_BYTES) if items else [sealed(b"", trailer)])

    def read(self, size):
        piece = next(self._pieces, b"")
        self.sleep(10 * len(piece) / BAUD or 0.05)
        return piece

    def reset_input_buffer(self):
        self._pieces = iter([])

    def monotonic(self):
        return self._now

    def sleep(self, seconds):
        self._now += seconds
        assert self._now < 60, "it waits for ever"


def sealed(words, trailer):
    return packets.encode(words + bytes([trailer]))


def read(answer, count):
    wire = Wire(answer)
    with patch("serial.Serial", return_value=wire), patch.object(serial_port, "time", wire):
        serial_port._links.clear()
        return serial_port.SerialTransport(BUS_CONFIGS["small"], wire.port).read(np.arange(count))


@examples(100, 3000)
def test_a_packet_comes_through_whole_or_not_at_all(fuzz):
    @fuzz(LINE_NOISE.filter(len), st.data())
    def _(body, data):
        packet = packets.encode(body)
        assert packet.count(END) == 2
        assert packets.decode(packet[1:-1]) == body
        assert {*map(packets.decode, data.draw(damaged(packet)).split(bytes([END])))} <= {body, b"", None}


@examples(100, 1000)
def test_any_reply(fuzz):
    seen = set()

    @fuzz(st.binary(min_size=2 * REGISTER_BYTES, max_size=2 * REGISTER_BYTES), st.data())
    def _(words, data):
        last = []

        def answer(trailer, _):
            right = sealed(words, trailer)
            wrong_size = LINE_NOISE.filter(lambda other: len(other) != len(words))
            others = (st.just(trailer | 1) | st.integers(0, 255)).filter(trailer.__ne__)
            wrong = st.builds(sealed, wrong_size, st.just(trailer)) | st.builds(sealed, st.just(words[::-1]), others)
            parts = data.draw(st.lists(LINE_NOISE | damaged(right) | wrong | st.just(right), max_size=3))
            last[:], line, size = [parts[:1] == [right]], b"".join(parts), data.draw(st.integers(1, 30))
            return [line[at : at + size] for at in range(0, len(line), size)]

        try:
            found = read(answer, 2)
        except LinkError as error:
            assert last == [False], "a sound reply was refused"
            seen.add(str(error)[:12])
        else:
            assert found.astype(">u4").tobytes() == words
            seen.add("right")

    assert seen == {"right", "no reply on ", "the core ref", "the core rep"}


@pytest.mark.parametrize(
    "piece", [bytes(4096), bytes([END]) * 4096, sealed(bytes(4096), 0xFC)], ids=["no end", "only ends", "stale replies"]
)
def test_a_board_that_never_stops_talking(piece):
    with allocating_at_most(1 << 19), pytest.raises(LinkError, match="only damaged packets"):
        read(lambda *_: repeat(piece), 1)


def test_a_short_reply_is_not_made_up_for_by_a_long_one():
    errors = chain([-1, 1], repeat(0))
    with pytest.raises(LinkError, match="were due"):
        read(lambda trailer, count: [sealed(bytes(REGISTER_BYTES * (count + next(errors))), trailer)], 300)
