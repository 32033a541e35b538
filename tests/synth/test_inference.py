# amaranth: UnusedElaboratable=no
"""Other vendors' tools can make RAMs and multipliers of the exported Verilog. Yosys stands in for them."""

import json
import re
from collections import Counter

import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from prizma import Config
from prizma.rtl.core import Core
from prizma.rtl.interface.top import DEFAULT_NAME, Top
from prizma.rtl.lib.memory import Ram
from prizma.rtl.vendor.primitives import PORTABLE
from prizma.rtl.verilog import to_rtlil, to_verilog
from prizma.synth.estimate import estimate
from prizma.synth.flow import NETLIST, TOP, Sources, synthesise
from prizma.synth.targets import TARGETS
from prizma.synth.yowasp import yowasp

CONFIG = Config.preset("paper", latents=2, lanes=2, head_lanes=2)
MOST_FLIP_FLOPS = 512  # in a memory that a tool may leave to them


@pytest.fixture(scope="module")
def exported():
    core = Core(CONFIG)
    return core.parts, to_verilog(Top(core), DEFAULT_NAME)


def test_every_memory_is_written_whole(exported):
    """Quartus and Efinity infer no RAM that is written through part-selects."""
    parts, verilog = exported
    writes = re.findall(r"\S+ ?\[[^]:]+\](\[[\d:]+\])? <= ", verilog)
    assert len(writes) >= sum(len(store.lanes) for store in parts.stores.values() if store.latency)
    assert set(writes) == {""}


def test_a_memory_of_zeros_is_cleared_by_loops_that_quartus_takes():
    m, top = Module(), wiring.Component({"address": In(14), "word": Out(3)})
    m.d.comb += top.word.eq(Ram(PORTABLE, [3], 9000, 1)(m, top.address))
    top.elaborate = lambda _: m
    verilog = to_verilog(top, "top")
    assert re.findall(r"for \(at_ = (\d+); at_ < (\d+);", verilog) == [
        ("0", "4096"),
        ("4096", "8192"),
        ("8192", "9000"),
    ]
    assert len(verilog) < 2000


@pytest.mark.long
@pytest.mark.parametrize(
    ("synthesis", "multiplier", "ram"),
    [
        ("synth_xilinx -family xc7 -flatten", "DSP48E1", "RAMB"),
        ("synth_intel_alm -family cyclonev", "MISTRAL_MUL", "MISTRAL_M10K"),
        ("synth_gowin -family gw2a", "MULT", "S?DP"),
    ],
    ids=["xilinx", "intel", "gowin"],
)
def test_rams_and_multipliers_are_inferred(exported, synthesis, multiplier, ram, tmp_path):
    """Synthesis stops where it would turn the memories that are left into flip-flops."""
    parts, verilog = exported
    (tmp_path / "core.v").write_text(verilog)
    script = f"read_verilog core.v; {synthesis} -top {DEFAULT_NAME} -run :map_ffram; json -o cells.json {DEFAULT_NAME}"
    yowasp("yosys", "yosys", tmp_path, "-q", "-p", script)
    cells = json.loads((tmp_path / "cells.json").read_text())["modules"][DEFAULT_NAME]["cells"].values()
    kinds = Counter(cell["type"] for cell in cells)

    def count(pattern):
        return sum(number for kind, number in kinds.items() if re.match(pattern, kind))

    left = [cell["parameters"] for cell in cells if cell["type"] == "$mem_v2"]
    bits = [int(each["SIZE"], 2) * int(each["WIDTH"], 2) for each in left if int(each["WR_PORTS"], 2)]
    assert max(bits, default=0) <= MOST_FLIP_FLOPS
    assert count(ram) > 0
    assert count(multiplier) == len(parts.multipliers)


@pytest.mark.long
@pytest.mark.parametrize(
    "config",
    [Config.preset("tiny"), Config.preset("sensor", features=16, classes=4, lanes=2, physical_stages=2), CONFIG],
    ids=["tiny", "sensor", "paper"],
)
def test_an_artix7_estimate_is_near_what_yosys_makes(config, tmp_path):
    target = TARGETS["artix7-35t"]
    synthesise(Sources(to_rtlil(Top(Core(config)), TOP)), target.family, tmp_path)
    cells = json.loads((tmp_path / NETLIST).read_text())["modules"][TOP]["cells"].values()
    kinds, expected = Counter(cell["type"] for cell in cells), estimate(config, target)
    luts = sum(number for kind, number in kinds.items() if re.match("LUT|INV|SRL", kind))
    assert expected.luts == pytest.approx(luts + 4 * (kinds["RAM32M"] + kinds["RAM64M"]), rel=0.1)
    assert 0 <= expected.dsps - kinds["DSP48E1"] <= 1
    assert 0 <= expected.brams - kinds["RAMB18E1"] - 2 * kinds["RAMB36E1"] <= 3
