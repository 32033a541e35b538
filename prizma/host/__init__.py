"""The host side: one driver, and the transports that carry it to a core."""
