"""From the core to a bitstream with Yosys and nextpnr."""
