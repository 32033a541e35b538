import numpy as np
import pytest
from blocks import BlockBench

from prizma.rtl.interface.uart import LEAST_DIVISOR, Uart

BYTES = [0x00, 0xFF, 0x01, 0x80, 0x55, 0xAA, *np.random.default_rng(0).integers(256, size=10).tolist()]
each_divisor = pytest.mark.parametrize("divisor", [LEAST_DIVISOR, 13])


def on_the_line(byte):
    return [0, *(byte >> bit & 1 for bit in range(8)), 1]


@each_divisor
@pytest.mark.parametrize("rate", [0.98, 1, 1.02])
def test_it_receives_bytes_back_to_back_and_ignores_a_glitch(divisor, rate):
    bench, uart, bits = BlockBench(), Uart(divisor), np.ravel([on_the_line(byte) for byte in BYTES])
    times = np.arange(int(len(bits) * divisor / rate)) * rate / divisor
    for cycle, level in enumerate([1, 1, 0, *[1] * 2 * divisor, *bits[times.astype(int)], *[1] * divisor]):
        bench.drive(uart.rx, cycle, level)
    valid, payloads = bench.watch(uart.received.valid), bench.watch(uart.received.payload)
    bench.run(uart)
    assert [byte for byte, arrived in zip(payloads, valid, strict=True) if arrived] == BYTES


@each_divisor
def test_it_sends_each_bit_for_its_time(divisor):
    bench, uart, cycle = BlockBench(), Uart(divisor), 0
    bench.scramble(uart.send.payload)
    for byte in BYTES:
        bench.drive(uart.send.valid, cycle, 1, 10 * divisor + 1)
        bench.drive(uart.send.payload, cycle, byte)
        bench.expect(uart.send.ready, cycle, 1)
        bench.expect(uart.tx, cycle, 1)
        bench.expect(uart.send.ready, cycle + 1, 0, 10 * divisor)
        for number, bit in enumerate(on_the_line(byte)):
            bench.expect(uart.tx, cycle + 1 + number * divisor, bit, divisor)
        cycle += 10 * divisor + 1
    bench.run(uart)
