# amaranth: UnusedElaboratable=no
"""The exported Verilog in Icarus, which has X where Verilator has zero: none may reach an output after reset."""

import re
import subprocess
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

import numpy as np
import pytest
from amaranth.lib import wiring
from jinja2 import Template
from support import BUS_CONFIGS, BY_CLASS, BY_DOMAIN, EVERY_MECHANISM, FILTERED, FOLDED, LATTICE, eventful_rows

from prizma.host.driver import Driver
from prizma.rtl.core import Core
from prizma.rtl.interface.top import DEFAULT_NAME, Top
from prizma.rtl.verilog import to_verilog
from prizma.sim.scoreboard import Scoreboard
from prizma.sim.transport import patience
from prizma.spec.filters import START
from prizma.spec.frames import RAW, Fault, answer_field, row_words
from prizma.spec.registers import REGISTER_BITS, REGISTERS
from prizma.system.tools import run

Step = IntEnum("Step", ["BEAT", "READ", "WRITE", "WRITE_BYTE", "RESET", "AWAIT"])
pytestmark = pytest.mark.verify


class Icarus:
    """A transport for the host driver."""

    def __init__(self, process, folder):
        self._process, self._steps = process, folder / "steps.txt"

    def play(self, step, addresses=0, words=0, responses=None):
        steps = np.column_stack(np.broadcast_arrays(step, addresses, words))
        np.savetxt(self._steps, [*steps, (Step.AWAIT, 0, len(steps) if responses is None else responses)], "%d")
        self._process.stdin.write("\n")
        self._process.stdin.flush()
        received = []
        while (line := self._process.stdout.readline().strip()).isdigit():
            received.append(int(line))
        assert line == "done", line
        return np.array(received, np.uint64).view(np.int64)

    def read(self, addresses):
        return self.play(Step.READ, addresses)

    def write(self, addresses, words):
        assert not self.play(Step.WRITE, addresses, words).any()

    def exchange(self, frames):
        beats = [int(word) | (at == len(frame)) << RAW.bits for frame in frames for at, word in enumerate(frame, 1)]
        return self.play(Step.BEAT, words=beats, responses=len(frames))


@contextmanager
def simulated(config, bus, folder, state=None, edit=str):
    top = Top(Core(config, state=state), bus)
    ports = top.signature.members
    inputs, outputs = (
        {name: port.shape for name, port in ports.items() if port.flow == flow} for flow in (wiring.In, wiring.Out)
    )
    bench = Template(Path(__file__).with_name("four_state_bench.v.jinja").read_text()).render(
        ports=ports, inputs=inputs, outputs=outputs, wishbone=bus == "wishbone", patience=patience(config), Step=Step
    )
    (folder / "bench.v").write_text(bench)
    (folder / "core.v").write_text(edit(to_verilog(top, DEFAULT_NAME)))
    run(["iverilog", "-o", "bench", "bench.v", "core.v"], folder)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["vvp", "-n", "bench"], cwd=folder, text=True, **pipes) as process:
        yield Icarus(process, folder), top.address_map


def stray_accesses(icarus, addresses):
    """Read every address there is, and write to those that hold nothing."""
    everywhere = np.arange(1 << addresses.bits)
    refused = icarus.read(everywhere) >> REGISTER_BITS != 0
    assert np.array_equal(np.flatnonzero(refused), np.arange(len(REGISTERS), addresses.state_base))
    held = [
        span.first + row * span.stride + np.arange(span.words) for span in addresses.spans for row in range(span.rows)
    ]
    holes = np.setdiff1d(everywhere[addresses.state_base :], np.concatenate(held))
    icarus.write(holes, 0xFFFFFFFF)
    assert not icarus.read(holes).any()
    assert icarus.play(Step.WRITE_BYTE, [0, addresses.state_base], 0xFF).all()


def bad_frames(icarus, config):
    whole = [0] * (row_words(config) + 1)
    answers = icarus.exchange([whole[:1], whole[:-1], whole * 2, [config.classes, *whole[1:]]])
    assert answer_field(answers, "fault").tolist() == [Fault.SHORT, Fault.SHORT, Fault.LONG, Fault.LABEL]


@pytest.mark.parametrize(
    ("config", "bus"),
    [
        (BY_DOMAIN, "axi-lite"),
        (BY_CLASS, "wishbone"),
        (BUS_CONFIGS["small"], "axi-lite"),
        (FOLDED, "axi-lite"),
        (LATTICE, "axi-lite"),
        (EVERY_MECHANISM, "axi-lite"),
        (FILTERED, "axi-lite"),
    ],
    ids=[
        "a head on AXI",
        "Wishbone",
        "one access at a time",
        "folded",
        "a lattice with centres",
        "every mechanism",
        "a filter bank",
    ],
)
def test_no_x_reaches_an_output(config, bus, tmp_path):
    state, rows, tags = eventful_rows(config, 0, 200)
    if config == FILTERED:
        rows[100, 0] = START  # as the reset before it does, which the model knows nothing of
    with simulated(config, bus, tmp_path, state) as (icarus, addresses):
        driver = Driver(config, icarus)
        driver.enable_interrupts("novel", "full", "bad_frame")
        board = Scoreboard(config, state, driver)
        board.process(rows[:100], tags[:100])
        bad_frames(icarus, config)
        stray_accesses(icarus, addresses)
        icarus.play(Step.BEAT, words=[0, 1], responses=0)
        icarus.play(Step.RESET, responses=0)
        board.process(rows[100:], tags[100:])
        board.compare_state()

        driver.forget()
        Scoreboard(config, driver.read_state(), driver).process(rows[:10], tags[:10])


def test_a_memory_that_starts_undefined_is_seen(tmp_path):
    config = BUS_CONFIGS["small"]

    def undefined(verilog):
        return re.sub(r"(?m)^ *(for .*|\S+ ?\[\d+\] = \d+'h\w+;)$", "", verilog)

    with (
        simulated(config, "axi-lite", tmp_path, edit=undefined) as (icarus, _),
        pytest.raises(AssertionError, match="X on"),
    ):
        bad_frames(icarus, config)
