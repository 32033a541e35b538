"""cocotb benches for the board top, driven by `cocotbext-uart`. `test_buses.py` runs them."""

import os

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, with_timeout
from cocotbext.uart import UartSink, UartSource
from support import BUS_CONFIGS, UART_DIVISOR, eventful_rows

from prizma import packets
from prizma.frames import RESULT, Fault, answer_field, pack_frames
from prizma.golden_model.core import GoldenCore
from prizma.packets import END, ESCAPE, Operation
from prizma.registers import IDENTITY, register_address
from prizma.state import fresh_state

CONFIG = BUS_CONFIGS[os.environ["BENCH_CONFIG"]]
PERIOD_NS = 100


class Line:
    def __init__(self, top, baud_error):
        baud = 1e9 / PERIOD_NS / UART_DIVISOR * (1 + baud_error)
        self.top, self.source, self.sink = top, UartSource(top.rx, baud=baud), UartSink(top.tx, baud=baud)
        cocotb.start_soon(Clock(top.aclk, PERIOD_NS, "ns").start())

    sequence = 0

    def packet(self, operation, items):
        Line.sequence = (Line.sequence + 1) % 64
        return packets.encode(bytes([Line.sequence << 2 | operation]) + items)

    async def reply(self):
        received = b""
        while received.count(END) < 2:
            received += await with_timeout(self.sink.read(1), 20, "ms")
        return packets.decode(received.strip(bytes([END])))

    async def ask(self, packet):
        await self.source.write(packet)
        return await self.reply()

    async def settle(self):
        """Everything that the board says until it falls silent."""
        await self.source.wait()
        heard = None
        while heard != self.sink.count():
            heard = self.sink.count()
            await ClockCycles(self.top.aclk, 30 * UART_DIVISOR)
        return [packets.decode(each) for each in bytes(self.sink.read_nowait()).split(bytes([END])) if each]

    async def register(self, name):
        reply = await self.ask(self.packet(Operation.READ, register_address(name).to_bytes(3)))
        return int.from_bytes(reply[:-1])


@cocotb.test()
async def a_corrupted_byte_anywhere_is_refused_and_a_repeat_is_not_learned_twice(top):
    line, golden = Line(top, 0), GoldenCore(CONFIG, fresh_state(CONFIG))
    await ClockCycles(top.aclk, 20)
    _, rows, labels = eventful_rows(CONFIG, 0, 600)
    rows[::3, 0] = np.array([END, ESCAPE], np.uint8).view(">i2")[0]
    frames, refusals = pack_frames(CONFIG, rows, labels).astype(">u2"), 0
    for row in range(48):
        packet = line.packet(Operation.FRAMES, frames[row].tobytes())
        place = 1 + row % (len(packet) - 2)
        wrong = [packet[place] ^ 1 << row % 8, END, ESCAPE][row % 3]
        wrong ^= 2 * (wrong == packet[place])
        await line.source.write(packet[:place] + bytes([wrong]) + packet[place + 1 :])
        said = await line.settle()
        if said[0]:  # After an escape only one bit counts, so the packet may be as good as whole.
            assert packet[place - 1] == ESCAPE or (wrong == END and place == 1)
        else:
            assert set(said) == {b""}, (packet, place, said)
            refusals += len(said)
        reply = await line.ask(packet)
        assert row % 4 or await line.ask(packet) == reply
        expected, _ = golden.process(rows[row : row + 1], labels[row : row + 1])
        answer = np.frombuffer(reply[:-1], ">i8").astype(np.int64)
        assert [answer_field(answer, name) for name in RESULT.names] == list(expected[0])
    assert await line.register("rows") == 48
    assert await line.register("bad_frames") == refusals >= 40


@cocotb.test()
async def malformed_requests_are_answered(top):
    line = Line(top, 0)
    for body in (b"\x03", b"\x00\x00", b"\x05" + bytes(packets.buffer_bytes(CONFIG))):
        assert await line.ask(packets.encode(body)) == b""
    short = await line.ask(line.packet(Operation.FRAMES, bytes(2)))
    assert answer_field(np.frombuffer(short[:-1], ">i8"), "fault") == Fault.SHORT
    for operation, items in [(Operation.READ, b"\xff" * 3), (Operation.READ, bytes(2)), (Operation.WRITE, bytes(7))]:
        assert (await line.ask(line.packet(operation, items)))[-1] & 3 == 1
    assert await line.register("identity") == IDENTITY


@cocotb.test()
@cocotb.parametrize(error=[-0.02, 0.02])
async def the_baud_rate_may_be_off(top, error):
    assert await Line(top, error).register("identity") == IDENTITY
