"""The serial transport on a mock of a board behind an FTDI bridge, with a clock of its own."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import BUS_CONFIGS

from prizma import ConfigError
from prizma.backends import open_board
from prizma.host import serial_port
from prizma.spec import packets
from prizma.spec.address_map import address_map
from prizma.spec.frames import row_words
from prizma.spec.packets import OPERATION_BITS, Operation
from prizma.spec.registers import IDENTITY, register_address

CONFIG = BUS_CONFIGS["small"]


class Bridge:
    """`write` returns at once, each byte takes ten bits on the line, and a reply waits for the latency timer."""

    in_waiting, latency = 1, 0.016

    def __init__(self):
        self.now, self.due, self.reply, self.requests = 0.0, 0.0, b"", 0
        known = {"identity": IDENTITY, "config_hash": address_map(CONFIG).config_hash, "lanes": 0x10001}
        self.registers = {register_address(name): word for name, word in known.items()}

    def open(self, port, baud, timeout, **_):
        self.port, self.baudrate, self.timeout = port, baud, timeout
        return self

    def set_low_latency_mode(self, enabled):
        self.latency = 0.001 if enabled else 0.016

    def write(self, packet):
        body = packets.decode(packet[1:-1])
        operation, items, reply = body[0] % (1 << OPERATION_BITS), body[1:], b""
        if operation == Operation.READ:
            addresses = (int.from_bytes(items[at : at + 3]) for at in range(0, len(items), 3))
            reply = b"".join(self.registers.get(address, 0).to_bytes(4) for address in addresses)
        elif operation == Operation.FRAMES:
            reply = bytes(8 * len(items) // (2 * row_words(CONFIG) + 2))
        self.reply = packets.encode(reply + bytes([body[0] - operation]))
        self.due = max(self.now, self.due) + 10 * len(packet) / self.baudrate + self.latency
        self.requests += 1

    def read(self, size):
        if not self.reply or self.due > self.now + self.timeout:
            self.now += self.timeout
            return b""
        byte, self.reply = self.reply[:1], self.reply[1:]
        self.now = self.due = max(self.now, self.due + 10 / self.baudrate)
        return byte

    def reset_input_buffer(self):
        pass

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def bridge(monkeypatch):
    bridge, ft231x = Bridge(), SimpleNamespace(device="ulx3s", vid=0x0403, pid=0x6015)
    monkeypatch.setattr("serial.Serial", bridge.open)
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: [ft231x])
    monkeypatch.setattr(serial_port, "time", bridge)
    monkeypatch.setattr(serial_port, "_links", {})
    return bridge


def send(driver, rows):
    return driver.process(np.zeros((rows, CONFIG.features), np.int16), np.zeros(rows, np.int16))


def test_a_single_row_takes_two_short_round_trips(bridge):
    driver = open_board("ulx3s", CONFIG)
    send(driver, 1)
    start, requests = bridge.now, bridge.requests
    for _ in range(100):
        send(driver, 1)
    rate = 100 / (bridge.now - start)
    print(f"{rate:.0f} single rows a second")
    assert bridge.requests - requests == 200
    assert rate > 300


def test_a_row_is_not_charged_with_what_another_driver_clipped(bridge):
    first, second = open_board("ulx3s", CONFIG), open_board("ulx3s", CONFIG)
    send(first, 1)
    bridge.registers[register_address("front_end_saturations")] = 5
    send(second, 1)
    assert not any(send(first, 1)[1])
    bridge.registers[register_address("front_end_saturations")] = 2  # zeroed by a new bitstream, and then two more
    assert send(first, 1)[1].front_end == 2


@pytest.mark.parametrize("baud", [1200, 9600])
def test_a_full_packet_at_a_low_rate_is_sent_once(bridge, baud):
    driver = open_board(f"ulx3s?baud={baud}", CONFIG)
    requests = bridge.requests
    assert len(send(driver, 127)[0]) == 127
    assert bridge.requests - requests == 3


@pytest.mark.parametrize("error", [NotImplementedError, ValueError, AttributeError])
def test_a_port_with_no_low_latency_mode_still_works(bridge, error):
    def refuse(_):
        raise error

    bridge.set_low_latency_mode = refuse
    assert len(send(open_board("ulx3s", CONFIG), 1)[0]) == 1


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("ulx3s?baud=6000000", "FT231X cannot make 6000000 baud"),
        ("ulx3s?baud=2500000", "it has 3000000, 2000000, and rates up to 1500000"),
        ("other?baud=300", "no board runs at 300 baud"),
        ("other?baud=24000000", "no board runs at 24000000 baud"),
    ],
)
def test_an_impossible_rate_is_refused_before_anything_is_sent(bridge, address, message):
    with pytest.raises(ConfigError, match=message):
        open_board(address, CONFIG)
    assert not bridge.requests
    open_board("other?baud=2500000", CONFIG)
