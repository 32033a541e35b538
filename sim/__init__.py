"""The core in Verilator: builds, the cocotb bench, the scoreboard and the `rtl` back end."""
