"""The serial link's packets, which a board and its host both follow.

request: header, items, checksum         reply: items, trailer, checksum

Numbers are big-endian, the checksum is CRC-16/GENIBUS, and packets are framed as in SLIP (RFC 1055). A damaged
request gets a reply of only a checksum. One whose header equals the last is not carried out again, but gets the
same reply, so a host can repeat a request safely.
"""

from __future__ import annotations

from binascii import crc_hqx
from enum import IntEnum

from prizma.errors import ConfigError
from prizma.fixed_point.formats import ceil_div, ceil_log2
from prizma.spec.config import Config
from prizma.spec.frames import row_words
from prizma.spec.front_ends import MAX_SIDE, FilterBank

BAUD = 1_000_000
END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE = 0xC0, 0xDB, 0xDC, 0xDD
OPERATION_BITS = 2  # of a header, under a sequence number. A trailer has 1 there if any item was refused, or else 0
ADDRESS_BYTES = 3
CHECKSUM_BYTES = 2
MOST_SAMPLES = MAX_SIDE**2  # in a frame, so that any image will do
_PAGE = 1024  # bytes


class Operation(IntEnum):
    """What each item is."""

    FRAMES = 0  # a word of a frame. Each frame gets an answer
    READ = 1  # an address, in words. Each gets a word
    WRITE = 2  # a word, then its address


ITEM_BYTES = {Operation.FRAMES: 2, Operation.READ: ADDRESS_BYTES, Operation.WRITE: 4 + ADDRESS_BYTES}


def buffer_bytes(config: Config) -> int:
    """A request must be shorter than this, with its checksum. It has room for a whole frame."""
    frame = 2 * (row_words(config) + 1) + 4
    if not config.front_end:
        return max(_PAGE, 1 << ceil_log2(frame))
    if (samples := row_words(config) - isinstance(config.front_end, FilterBank)) > MOST_SAMPLES:
        raise ConfigError(
            f"a frame has {samples:,} samples, and a board's serial link takes at most {MOST_SAMPLES:,}: "
            "lower hop, which leaves the window as it is"
        )
    return _PAGE * ceil_div(frame, _PAGE)


def reply_bytes(config: Config) -> int:
    """The same for a reply: a power of two, of which `buffer_bytes` is a multiple."""
    return _PAGE if config.front_end else buffer_bytes(config)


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
