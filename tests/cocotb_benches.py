# amaranth: UnusedElaboratable=no
"""Runs the cocotb benches in `tests/rtl` on a program, and stops at the first that fails."""

import os
import sys
from pathlib import Path
from unittest.mock import patch
from xml.etree import ElementTree

from support import BUS_CONFIGS, UART_DIVISOR

from prizma.rtl.core import Core
from prizma.rtl.interface.serial_top import SerialTop
from prizma.rtl.interface.top import DEFAULT_NAME
from prizma.sim.build import Design
from prizma.sim.cosimulation import run_cocotb


class BenchFailed(AssertionError):
    """A bench ran and found a fault, as opposed to not running."""


def serial_design():
    config = BUS_CONFIGS["small"]
    return Design(lambda: SerialTop(Core(config), UART_DIVISOR), (config, UART_DIVISOR), None)


def bus_bench(config, program, folder):
    _run(program, "bus_benches", config, folder, tests=12)


def window_bench(program, folder):
    _run(program, "window_benches", "filtered", folder, tests=5)


def uart_bench(program, folder):
    _run(program, "uart_benches", "small", folder, tests=9)


def _run(program, module, config, folder, tests):
    settings = {"BENCH_CONFIG": config, "BENCH_ROWS": os.environ.get("BENCH_ROWS", "600")}
    settings |= {"COCOTB_LOG_LEVEL": "WARNING", "COCOTB_RANDOM_SEED": "1", "COCOTB_MAX_FAILURES": "1"}
    settings["PYTHONWARNINGS"] = "ignore::DeprecationWarning"  # the bus models' own, which would bury a failure
    with patch.object(sys, "path", [str(Path(__file__).with_name("rtl")), *sys.path]):
        run_cocotb(program, DEFAULT_NAME, module, folder, **settings)
    log = (folder / "log.txt").read_text()[-6000:]
    assert (folder / "results.xml").exists(), log
    cases = list(ElementTree.parse(folder / "results.xml").iter("testcase"))
    for case in cases:
        if case.find("failure") is not None:
            raise BenchFailed(f"{case.get('name')}\n{log}")
    assert len(cases) == tests, log
