"""The buses and the UART against other people's models of them. BENCH_ROWS sets how many rows each bus carries."""

import pytest
from cocotb_benches import bus_bench, serial_design, uart_bench, window_bench
from support import BUS_CONFIGS

from prizma.sim.build import Flavour, build_design, build_stock


@pytest.mark.parametrize(("config", "bus"), [("pipelined", "axi-lite"), ("small", "axi-lite"), ("small", "wishbone")])
def test_the_exported_top(config, bus, tmp_path):
    bus_bench(config, build_stock(BUS_CONFIGS[config], bus), tmp_path)


@pytest.mark.long
def test_a_filter_bank_behind_the_buses(tmp_path):
    window_bench(build_stock(BUS_CONFIGS["filtered"], "axi-lite"), tmp_path)


def test_the_board_top(tmp_path):
    uart_bench(build_design(serial_design(), Flavour.STOCK), tmp_path)
