"""The USB serial bridges on the boards, and the baud rates that they can make."""

from __future__ import annotations

from typing import NamedTuple

from prizma.errors import ConfigError

LEAST_BAUD, MOST_BAUD = 1200, 12_000_000


class Bridge(NamedTuple):
    """An FTDI chip. It divides `most_baud` by 1, by 1.5, or by any number of eighths from 2 up."""

    name: str
    usb_id: tuple[int, int]  # vendor and product
    most_baud: int

    def real_baud(self, baud: int) -> float:
        """The rate on the line. Asked for an impossible one, Linux would give no error and use another."""
        eighths = round(8 * self.most_baud / baud)
        if baud > self.most_baud or (eighths < 16 and eighths not in (8, 12)):
            raise ConfigError(
                f"the board's {self.name} cannot make {baud} baud: it has {self.most_baud}, "
                f"{self.most_baud * 2 // 3}, and rates up to {self.most_baud // 2}"
            )
        return 8 * self.most_baud / eighths


FT231X = Bridge("FT231X", (0x0403, 0x6015), 3_000_000)
FT2232H = Bridge("FT2232H", (0x0403, 0x6010), MOST_BAUD)
# A microcontroller that poses as the older FT2232D. That has the FT2232H's id, so a host cannot look it up.
BL616 = Bridge("BL616", FT2232H.usb_id, 3_000_000)
BRIDGES = {bridge.usb_id: bridge for bridge in (FT231X, FT2232H)}
