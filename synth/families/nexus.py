"""The Lattice Nexus: its pass over the netlist, its tools and its part."""

from __future__ import annotations

from pathlib import Path

from prizma.rtl.vendor.nexus import primitives
from prizma.synth.family import Family, Netlist, Router, Target, shell_pins
from prizma.synth.yowasp import yowasp

_STARTS_A_CHAIN = "0x00AA"  # the table that Yosys gives a first cell


def open_carry_inputs(module: Netlist) -> None:
    """Yosys ties the carry into a chain's first cell low, and nextpnr accepts a carry only from another such cell.

    That first cell's table makes its own carry and ignores this one, so the wire can go.
    """
    for cell in module["cells"].values():
        if cell["type"] == "CCU2" and cell["parameters"]["INIT1"] == _STARTS_A_CHAIN:
            cell["connections"].pop("CIN", None)


def _pack(folder: Path, layout: str, bitstream: str) -> None:
    yowasp("nextpnr_nexus", "prjoxide", folder, "pack", layout, bitstream)


NEXUS = Family(
    name="nexus",
    synthesis="synth_nexus -nodsp -nowidelut",
    after_synthesis=open_carry_inputs,
    router=Router(
        name="nexus",
        layout_option="--fasm",
        pins_option="--pdc",
        pack=_pack,
        suffix=".bit",
        cells={"luts": "OXIDE_COMB", "dsps": "MULT18_CORE", "brams": "OXIDE_EBR"},
    ),
    routable_share=0.7,
)

_PINS = shell_pins("#", "ldc_set_location -site {{{pin}}} [get_ports {port}]", "J1", "G14", "G15", "E17")
_OPTIONS = "--device", "LIFCL-40-9BG400C"
TARGETS = [Target("nexus-40", "LIFCL-40, speed grade 9", NEXUS, primitives(56), _OPTIONS, 60, 32256, 84, _PINS)]
