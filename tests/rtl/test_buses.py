# amaranth: UnusedElaboratable=no
"""The buses and the UART against other people's models of them. `make buses` runs 100,000 rows."""

import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import BUS_CONFIGS, UART_DIVISOR

from prizma.rtl.core import Core
from prizma.rtl.interface.serial_top import SerialTop
from prizma.rtl.interface.top import DEFAULT_NAME
from prizma.sim.build import Design, Flavour, build_design, build_stock
from prizma.sim.cosimulation import run_cocotb


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)

    def run(program, module, config, tests):
        settings = {"BENCH_ROWS": os.environ.get("BENCH_ROWS", "600"), "COCOTB_LOG_LEVEL": "WARNING"}
        run_cocotb(program, DEFAULT_NAME, module, tmp_path, BENCH_CONFIG=config, COCOTB_RANDOM_SEED="1", **settings)
        log = (tmp_path / "log.txt").read_text()[-6000:]
        assert (tmp_path / "results.xml").exists(), log
        cases = list(ElementTree.parse(tmp_path / "results.xml").iter("testcase"))
        assert [case.get("name") for case in cases if case.find("failure") is not None] == [], log
        assert len(cases) == tests, log

    return run


@pytest.mark.parametrize(("config", "bus"), [("pipelined", "axi-lite"), ("small", "axi-lite"), ("small", "wishbone")])
def test_the_exported_top(run, config, bus):
    run(build_stock(BUS_CONFIGS[config], bus), "bus_benches", config, tests=7)


def test_the_board_top(run):
    config = BUS_CONFIGS["small"]
    design = Design(lambda: SerialTop(Core(config), UART_DIVISOR), (config, UART_DIVISOR), None)
    run(build_design(design, Flavour.STOCK), "uart_benches", "small", tests=4)
