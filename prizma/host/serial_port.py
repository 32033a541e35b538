"""The transport to a board's UART. `prizma.spec.packets` describes what goes over it."""

from __future__ import annotations

import contextlib
import os
import threading
import time
import weakref

import numpy as np
import serial
from numpy.typing import NDArray
from serial.tools import list_ports

from prizma.errors import LinkError
from prizma.host.bridges import BRIDGES
from prizma.host.driver import Numbers
from prizma.spec import packets
from prizma.spec.config import Config
from prizma.spec.frames import ANSWER_BITS
from prizma.spec.packets import ADDRESS_BYTES, CHECKSUM_BYTES, END, OPERATION_BITS, Operation
from prizma.spec.registers import REGISTER_BYTES

ATTEMPTS = 5
_FIRST_PAUSE = 0.02  # seconds, and longer than a USB bridge holds bytes back
_LINE_BITS = 10  # for each byte, with its start and stop bits
# In bytes on the line: the largest config's buffers, all escaped.
_LONGEST_REQUEST, _LONGEST_REPLY = 2 * (2 * packets.MOST_SAMPLES + 1024), 2 * 16384


class Link:
    """Sends a request until a whole reply comes. The board carries it out only once."""

    def __init__(self, port: str, baud: int, timeout: float) -> None:
        for found in list_ports.comports():
            if (bridge := BRIDGES.get((found.vid, found.pid))) and os.path.realpath(found.device) == os.path.realpath(
                port
            ):
                bridge.real_baud(baud)
        self.port, self.requests, self._timeout, self._lock = port, 0, timeout, threading.Lock()
        self._byte_seconds = _LINE_BITS / baud
        to_write = timeout + _LONGEST_REQUEST * self._byte_seconds
        try:
            self._port = serial.Serial(port, baud, timeout=min(timeout, 0.05), write_timeout=to_write, exclusive=True)
        except (serial.SerialException, ValueError) as error:
            raise LinkError(f"cannot open the serial port {port}: {error}") from None
        # An FTDI bridge otherwise holds a short reply for 16 ms. Only Linux has this mode, and not on every port.
        with contextlib.suppress(AttributeError, NotImplementedError, ValueError):
            self._port.set_low_latency_mode(True)
        # The board may take the first header for a repeat from an earlier host, so that request must not matter.
        self.request(Operation.READ, b"", check=False)

    def request(self, operation: Operation, items: bytes, *, check: bool = True) -> bytes:
        with self._lock:
            self.requests += 1
            packet = packets.encode(bytes([self._sequence << OPERATION_BITS | operation]) + items)
            try:
                reply = self._repeat(packet)
            except (serial.SerialException, OSError) as error:
                raise LinkError(f"the serial port {self.port} failed: {error}") from None
        if check and reply[-1] & (1 << OPERATION_BITS) - 1:
            raise LinkError("the core refused an access")
        return reply[:-1]

    @property
    def _sequence(self) -> int:
        return self.requests % (1 << 8 - OPERATION_BITS)

    def _repeat(self, packet: bytes) -> bytes:
        heard = False
        for attempt in range(ATTEMPTS):
            # `write` returns once the system has the bytes, which at a low rate is long before the board does.
            sent = time.monotonic() + len(packet) * self._byte_seconds
            self._port.write(packet)
            reply, noise = self._await_reply(max(sent, time.monotonic()))
            if reply:
                return reply
            heard |= noise
            # The board cannot listen while it talks, so let it finish.
            time.sleep(max(0, sent - time.monotonic()) + _FIRST_PAUSE * 3**attempt)
            self._port.reset_input_buffer()
        cause = "only damaged packets came" if heard else f"nothing came within {self._timeout:g} s"
        raise LinkError(
            f"no reply on {self.port} after {ATTEMPTS} tries: {cause}. "
            f"Check the cable, that the bitstream is loaded, and that it was built for {self._port.baudrate} baud"
        )

    def _await_reply(self, sent: float) -> tuple[bytes | None, bool]:
        """The reply to the request that has left by the time `sent`, if one comes, and whether anything did."""
        received, heard = b"", False
        quiet_until, give_up = sent + self._timeout, sent + 4 * (self._timeout + _LONGEST_REPLY * self._byte_seconds)
        while time.monotonic() < min(quiet_until, give_up):
            if more := self._port.read(max(1, self._port.in_waiting)):
                quiet_until, heard = max(sent, time.monotonic()) + self._timeout, True
            *whole, received = (received[-_LONGEST_REPLY:] + more).split(bytes([END]))
            for body in map(packets.decode, filter(None, whole)):
                if not body:
                    return None, True
                if body[-1] >> OPERATION_BITS == self._sequence:
                    return body, True
        return None, heard


_links: weakref.WeakValueDictionary[tuple[str, int], Link] = weakref.WeakValueDictionary()


class SerialTransport:
    """Drivers in one process share a port. No other process can open it meanwhile."""

    def __init__(self, config: Config, port: str, baud: int = packets.BAUD, timeout: float = 1.0) -> None:
        self._request_room, self._reply_room = (
            size(config) - CHECKSUM_BYTES - 2 for size in (packets.buffer_bytes, packets.reply_bytes)
        )
        self.link = _links[port, baud] = _links.get((port, baud)) or Link(port, baud, timeout)

    def read(self, addresses: Numbers) -> Numbers:
        reply = self._send(Operation.READ, _big_endian(addresses, ADDRESS_BYTES), REGISTER_BYTES)
        return np.frombuffer(reply, ">u4").astype(np.int64)

    def write(self, addresses: Numbers, words: Numbers) -> None:
        items = np.hstack([_big_endian(words, REGISTER_BYTES), _big_endian(addresses, ADDRESS_BYTES)])
        self._send(Operation.WRITE, items, 0)

    def exchange(self, frames: NDArray[np.uint16]) -> Numbers:
        reply = self._send(Operation.FRAMES, frames.astype(">u2").view(np.uint8), ANSWER_BITS // 8)
        return np.frombuffer(reply, ">i8").astype(np.int64)

    def _send(self, operation: Operation, items: NDArray[np.uint8], reply_bytes: int) -> bytes:
        count, replies = min(self._request_room // items.shape[1], self._reply_room // max(1, reply_bytes)), []
        for at in range(0, len(items), count):
            part = items[at : at + count]
            replies.append(self.link.request(operation, part.tobytes()))
            if len(replies[-1]) != (due := len(part) * reply_bytes):
                raise LinkError(f"the core replied with {len(replies[-1])} bytes, where {due} were due")
        return b"".join(replies)


def _big_endian(numbers: Numbers, size: int) -> NDArray[np.uint8]:
    return np.asarray(numbers.astype(">u4").view(np.uint8).reshape(-1, 4)[:, 4 - size :])
