import copy
import json

import pytest

from prizma import Config, ConfigError
from prizma.cli import main
from prizma.synth.fit import check_fit, multipliers
from prizma.synth.retime import absorb_output_registers
from prizma.synth.targets import TARGETS

SMALL = Config(features=3, classes=2, experts=2, latents=1, scaling="linear", update_delay=1, input_bits=10)


def test_a_small_core_becomes_a_bitstream(tmp_path, capsys):
    SMALL.save(tmp_path / "small.toml")
    folder = tmp_path / "with space"
    command = [
        "synth",
        "--config",
        str(tmp_path / "small.toml"),
        "--target",
        "ecp5-25f",
        "--out",
        str(folder),
        "--json",
    ]
    assert main(command) == 0
    figures = json.loads(capsys.readouterr().out)
    assert figures["dsps"] == multipliers(SMALL) == 5
    assert figures["luts"] > 1000
    assert figures["fmax_mhz"] > TARGETS["ecp5-25f"].mhz
    assert figures["bitstream"] == str(folder / "prizma.bit")
    assert b"LFE5U-25F" in (folder / "prizma.bit").read_bytes()
    assert '"OUTREG"' in (folder / "netlist.json").read_text()

    assert main([*command, "--mhz", "400"]) == 1
    assert "missed timing" in capsys.readouterr().err
    assert not (folder / "prizma.bit").exists()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (Config.preset("paper"), "needs 100 multipliers, and ecp5-25f has 28: lower lanes"),
        (Config.preset("image-domains", lanes=1), "bits, and ecp5-25f has 1,032,192 of block RAM"),
    ],
)
def test_what_cannot_fit_is_refused(config, message):
    with pytest.raises(ConfigError, match=message):
        check_fit(config, TARGETS["ecp5-25f"])


def cell(kind, parameters, inputs, outputs):
    directions = dict.fromkeys(inputs, "input") | dict.fromkeys(outputs, "output")
    wires = {pin: [bit] for pin, bit in (inputs | outputs).items()}
    return {"type": kind, "parameters": parameters, "port_directions": directions, "connections": wires}


def ram_and_flop(reset="0", **settings):
    plain = {"CEMUX": "1 ", "CLKMUX": "CLK", "LSRMUX": "LSR", "REGSET": "RESET"}
    return {
        "ram": cell("DP16KD", {"DATA_WIDTH_B": "10010"}, {"CLKA": 2, "CLKB": 2}, {"DOB0": 3, "DOB1": 4}),
        "flop": cell("TRELLIS_FF", plain | settings, {"CLK": 2, "DI": 3, "LSR": reset}, {"Q": 5}),
    }


def test_a_plain_register_moves_into_the_ram():
    cells = ram_and_flop()
    assert absorb_output_registers({"cells": cells}) == 1
    assert list(cells) == ["ram"]
    assert (cells["ram"]["connections"]["DOB0"], cells["ram"]["parameters"]["REGMODE_B"]) == ([5], "OUTREG")


@pytest.mark.parametrize(
    "cells",
    [
        ram_and_flop(CEMUX="CE"),
        ram_and_flop(REGSET="SET"),
        ram_and_flop(reset=9),
        ram_and_flop() | {"logic": cell("LUT4", {}, {"A": 3}, {"Z": 6})},
        ram_and_flop() | {"logic": cell("LUT4", {}, {"A": 4}, {"Z": 6})},
    ],
)
def test_any_other_use_leaves_the_ram_alone(cells):
    before = copy.deepcopy(cells)
    assert absorb_output_registers({"cells": cells}) == 0
    assert cells == before
