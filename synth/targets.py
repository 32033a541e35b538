"""The FPGAs that Prizma synthesises for, and how each family's tools are called."""

from __future__ import annotations

from dataclasses import dataclass

from prizma.errors import ConfigError, unknown
from prizma.rtl.vendor.primitives import Primitives, ecp5, ice40


@dataclass(frozen=True, eq=False)
class Family:
    name: str
    synthesis: str  # Yosys commands, the last of which is told the top's name and the netlist's
    layout_option: str  # makes nextpnr write what the packer reads
    pins_option: str
    packer: str
    suffix: str
    cells: dict[str, str]  # nextpnr's name for each resource
    routable_share: float  # of the LUTs, which the choice of lanes stays within
    mapping: str | None = None  # a script for ABC, in place of its own
    placer_options: tuple[str, ...] = ()
    needs_floorplan: bool = False


# Wide LUTs take more cells and more wires here than they save in delay.
ECP5 = Family(
    name="ecp5",
    synthesis="synth_ecp5 -nodsp -nowidelut",
    layout_option="--textcfg",
    pins_option="--lpf",
    packer="ecppack",
    suffix=".bit",
    cells={"luts": "TRELLIS_COMB", "dsps": "MULT18X18D", "brams": "DP16KD"},
    routable_share=0.7,
    # On a full part the static placer gives a fifth less wire than the default, and routing is far quicker.
    placer_options=("--placer", "static"),
    needs_floorplan=True,
)
ICE40 = Family(
    name="ice40",
    # Yosys 0.71 lets the undefined bits of a part-filled block spoil its other initial bits, so they are zeroed first.
    synthesis="synth_ice40 -device u -dff -run :map_ram; memory_libmap -lib +/ice40/brams.txt; "
    "setundef -zero -params t:$__ICE40_RAM4K_; synth_ice40 -device u -dff -run map_ram:",
    layout_option="--asc",
    pins_option="--pcf",
    packer="icepack",
    suffix=".bin",
    cells={"luts": "ICESTORM_LC", "dsps": "ICESTORM_DSP", "brams": "ICESTORM_RAM"},
    routable_share=0.9,
    # On so small a part, LUTs matter more than delay.
    mapping="&scorr; &sweep; &dc2; &dch -f; &if -K 4 -a; &mfs; &st; &syn2; &dch -f; &if -K 4 -a; &mfs; "
    "&st; &dch; &if -K 4 -a -F 4 -A 4; &mfs",
)


@dataclass(frozen=True)
class Target:
    name: str
    part: str
    family: Family
    primitives: Primitives
    device_options: tuple[str, ...]
    mhz: float  # the clock that a design must meet unless the user names another
    luts: int
    brams: int

    @property
    def dsps(self) -> int:
        return self.primitives.multiplier_blocks


def _ecp5(size: int, luts: int, dsps: int, brams: int) -> Target:
    options = f"--{size}k", "--package", "CABGA381", "--speed", "6"
    return Target(f"ecp5-{size}f", f"LFE5U-{size}F, speed grade 6", ECP5, ecp5(dsps), options, 60, luts, brams)


_UP5K = Target("ice40-up5k", "iCE40UP5K", ICE40, ice40(8), ("--up5k", "--package", "sg48"), 30, 5280, 30)
TARGETS = {
    target.name: target
    for target in (_ecp5(25, 24288, 28, 56), _ecp5(45, 43848, 72, 108), _ecp5(85, 83640, 156, 208), _UP5K)
}


def find_target(name: str) -> Target:
    if name.lower() not in TARGETS:
        raise ConfigError(unknown("target", name, TARGETS))
    return TARGETS[name.lower()]
