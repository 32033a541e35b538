"""The serial link's packets, which a board and its host both follow.

request: header, items, checksum         reply: items, trailer, checksum

Numbers are big-endian, the checksum is CRC-16/GENIBUS, and packets are framed as in SLIP (RFC 1055). A damaged
request gets a reply of only a checksum. One whose header equals the last is not carried out again, but gets the
same reply, so a host can repeat a request safely.
"""

from __future__ import annotations

from binascii import crc_hqx
from enum import IntEnum

from prizma.fixed_point.formats import ceil_log2
from prizma.spec.config import Config
from prizma.spec.frames import row_words

BAUD = 1_000_000
END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE = 0xC0, 0xDB, 0xDC, 0xDD
OPERATION_BITS = 2  # of a header, under a sequence number. A trailer has 1 there if any item was refused, or else 0
ADDRESS_BYTES = 3
CHECKSUM_BYTES = 2


class Operation(IntEnum):
    """What each item is."""

    FRAMES = 0  # a word of a frame. Each frame gets an answer
    READ = 1  # an address, in words. Each gets a word
    WRITE = 2  # a word, then its address


ITEM_BYTES = {Operation.FRAMES: 2, Operation.READ: ADDRESS_BYTES, Operation.WRITE: 4 + ADDRESS_BYTES}


def buffer_bytes(config: Config) -> int:
    """A request or a reply must be shorter than this, with its checksum."""
    return max(1024, 1 << ceil_log2(2 * (row_words(config) + 1) + 4))


def _checksum(body: bytes) -> bytes:
    return (crc_hqx(body, 0xFFFF) ^ 0xFFFF).to_bytes(CHECKSUM_BYTES)


_ESCAPES = (bytes([ESCAPE]), bytes([ESCAPE, ESCAPED_ESCAPE])), (bytes([END]), bytes([ESCAPE, ESCAPED_END]))


def encode(body: bytes) -> bytes:
    packet = body + _checksum(body)
    for plain, escaped in _ESCAPES:
        packet = packet.replace(plain, escaped)
    return bytes([END]) + packet + bytes([END])


def decode(packet: bytes) -> bytes | None:
    """The body of what lay between two END bytes, or None if it is damaged."""
    for plain, escaped in reversed(_ESCAPES):
        packet = packet.replace(escaped, plain)
    body = packet[:-CHECKSUM_BYTES]
    return body if packet[-CHECKSUM_BYTES:] == _checksum(body) else None
