"""cocotb benches for the board top, driven by `cocotbext-uart`. `test_buses.py` runs them."""

import os

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, with_timeout
from cocotbext.uart import UartSink, UartSource
from support import BUS_CONFIGS, UART_DIVISOR, eventful_rows, unlabelled
from trials import scrambled

from prizma.golden_model.backend import GoldenCore
from prizma.spec import packets
from prizma.spec.address_map import address_map
from prizma.spec.frames import ANSWER_BITS, RAW, RESULT, Fault, answer_field, pack_frames
from prizma.spec.packets import (
    ADDRESS_BYTES,
    CHECKSUM_BYTES,
    END,
    ESCAPE,
    ESCAPED_END,
    ESCAPED_ESCAPE,
    OPERATION_BITS,
    Operation,
)
from prizma.spec.registers import IDENTITY, flag_mask, register_address
from prizma.spec.state import fresh_state, regions

CONFIG = BUS_CONFIGS[os.environ["BENCH_CONFIG"]]
GOLDEN = GoldenCore(CONFIG, fresh_state(CONFIG))  # A reset keeps the state, so both go on from bench to bench.
PERIOD_NS = 100
ANSWER_BYTES = ANSWER_BITS // 8
bench = cocotb.test(timeout_time=100, timeout_unit="ms")  # so that a faulty board cannot hang a run


class Line:
    def __init__(self, top, baud_error):
        baud = 1e9 / PERIOD_NS / UART_DIVISOR * (1 + baud_error)
        self.top, self.source, self.sink = top, UartSource(top.rx, baud=baud), UartSink(top.tx, baud=baud)
        top.reset.value = 0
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
        return int.from_bytes(accepted(reply))


def accepted(reply):
    """Its items. Its trailer must name the last request, and say that nothing was refused."""
    assert reply[-1] == Line.sequence << OPERATION_BITS
    return reply[:-1]


def assert_answers(reply, expected):
    answers = np.frombuffer(accepted(reply), ">i8").astype(np.int64)
    assert not answer_field(answers, "fault").any()
    for name in RESULT.names:
        assert answer_field(answers, name).tolist() == expected[name].tolist(), name


@bench
async def a_corrupted_byte_anywhere_is_refused_and_a_repeat_is_not_learned_twice(top):
    line = Line(top, 0)
    await ClockCycles(top.aclk, 20)
    _, rows, tags = eventful_rows(CONFIG, 0, 600)
    rows[::3, 0] = np.array([END, ESCAPE], np.uint8).view(">i2")[0]
    frames, refusals = pack_frames(rows, tags).astype(">u2"), 0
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
        assert row % 4 or [await line.ask(packet), await line.ask(packet)] == [reply, reply]
        assert_answers(reply, GOLDEN.process(rows[row : row + 1], tags[row : row + 1])[0])
    assert await line.register("rows") == 48
    assert await line.register("bad_frames") == refusals >= 40


@bench
async def words_are_written_and_read_back_and_raise_the_interrupt(top):
    line = Line(top, 0)
    awkward = int.from_bytes([END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE])
    generator = int(address_map(CONFIG).placements["generator"].addresses[0]).to_bytes(ADDRESS_BYTES)
    for word in (awkward, awkward ^ 0xFFFFFFFF, 0x01020408):
        assert accepted(await line.ask(line.packet(Operation.WRITE, word.to_bytes(4) + generator))) == b""
        reply = await line.ask(line.packet(Operation.READ, 2 * generator))
        assert accepted(reply) == 2 * word.to_bytes(4)

    def flag(register):
        return flag_mask(register, "bad_frame").to_bytes(4) + register_address(register).to_bytes(ADDRESS_BYTES)

    await line.ask(line.packet(Operation.WRITE, flag("irq_status") + flag("irq_enable")))
    assert not top.irq.value
    await line.ask(line.packet(Operation.FRAMES, bytes(2)))
    assert top.irq.value


@bench
async def the_longest_packets_get_through(top):
    line, room = Line(top, 0), packets.buffer_bytes(CONFIG) - CHECKSUM_BYTES - 2
    count = room // ANSWER_BYTES
    rows = np.random.default_rng(0).integers(RAW.lowest, RAW.highest, (count, CONFIG.features), np.int16)
    tags = unlabelled(rows)
    reply = await line.ask(line.packet(Operation.FRAMES, pack_frames(rows, tags).astype(">u2").tobytes()))
    assert_answers(reply, GOLDEN.process(rows, tags)[0])


@bench
async def a_glitch_is_no_start_bit(top):
    line = Line(top, 0)
    await ClockCycles(top.aclk, 20)
    top.rx.value = 0
    await ClockCycles(top.aclk, 2)
    top.rx.value = 1
    await ClockCycles(top.aclk, UART_DIVISOR)
    assert await line.register("identity") == IDENTITY


@bench
async def malformed_requests_are_answered(top):
    line = Line(top, 0)
    for body in (b"\x03", b"\x00\x00", b"\x05" + bytes(packets.buffer_bytes(CONFIG))):
        assert await line.ask(packets.encode(body)) == b""
    short = await line.ask(line.packet(Operation.FRAMES, bytes(2)))
    assert answer_field(np.frombuffer(short[:-1], ">i8"), "fault") == Fault.SHORT
    for operation, items in [(Operation.READ, b"\xff" * 3), (Operation.READ, bytes(2)), (Operation.WRITE, bytes(7))]:
        assert (await line.ask(line.packet(operation, items)))[-1] & 3 == 1
    assert await line.register("identity") == IDENTITY


@bench
async def a_reset_holds_the_link_and_keeps_the_fingerprint(top):
    line = Line(top, 0)
    write = (0xABCD).to_bytes(4) + register_address("fingerprint").to_bytes(ADDRESS_BYTES)
    await line.ask(line.packet(Operation.WRITE, write))
    top.reset.value = 1
    await line.source.write(line.packet(Operation.WRITE, bytes(4) + write[4:]))
    assert not await line.settle()
    top.reset.value = 0
    assert await line.register("fingerprint") == 0xABCD


@bench
@cocotb.parametrize(error=[-0.02, 0.02])
async def the_baud_rate_may_be_off(top, error):
    assert await Line(top, error).register("identity") == IDENTITY


@bench
async def any_state_is_written_learned_from_and_read_back(top):
    line, placements = Line(top, 0), address_map(CONFIG).placements
    addresses = [int(each).to_bytes(ADDRESS_BYTES) for _, places in placements.values() for each in places]

    def words(state):
        masks = {name: (1 << regions(CONFIG)[name].format.bits) - 1 for name in placements}
        stored = ((getattr(state, name).ravel()[elements], masks[name]) for name, (elements, _) in placements.items())
        return [(word & mask).to_bytes(4) for region, mask in stored for word in region.tolist()]

    for seed in range(3):
        state, rows, tags, _ = scrambled(CONFIG, seed, 24)
        GOLDEN.write_state(state)
        await line.ask(line.packet(Operation.WRITE, b"".join(map(bytes.__add__, words(state), addresses))))
        reply = await line.ask(line.packet(Operation.FRAMES, pack_frames(rows, tags).astype(">u2").tobytes()))
        assert_answers(reply, GOLDEN.process(rows, tags)[0])
        reply = await line.ask(line.packet(Operation.READ, b"".join(addresses)))
        assert accepted(reply) == b"".join(words(GOLDEN.read_state()))
