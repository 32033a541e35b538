# amaranth: UnusedElaboratable=no
"""Cutting memories and multipliers to fit a part changes no bit. The blocks here are so small that all are cut."""

from dataclasses import replace

from blocks import signed_block
from support import BUS_CONFIGS, eventful_rows

from prizma.rtl.core import Core
from prizma.rtl.interface.top import DEFAULT_NAME, Top
from prizma.rtl.vendor.primitives import BlockShape, Primitives
from prizma.rtl.verilog import to_verilog
from prizma.sim.scoreboard import Scoreboard
from prizma.sim.transport import SimulatedCore


def test_banks_split_multipliers_and_one_in_logic():
    config = BUS_CONFIGS["small"].replace(features=11, lanes=2)
    state, rows, tags = eventful_rows(config, 0, 1000)
    offered = Primitives(12, signed_block, 1000, (BlockShape(8, 9, 2),))
    needed = Core(config, offered).parts.multiplier_blocks
    core = Core(config, replace(offered, multiplier_blocks=needed - 1))
    assert max(ram.banks for ram in core.parts.rams) > 2
    assert {each.blocks for each in core.parts.multipliers} == {0, 1, 2, 4}

    simulated = SimulatedCore(config, state, edit=lambda _: to_verilog(Top(core), DEFAULT_NAME))
    board = Scoreboard(config, state, simulated)
    board.process(rows, tags)
    board.compare_state()
