"""The FPGAs that Prizma synthesises for, and how each family's tools are called."""

from __future__ import annotations

from dataclasses import dataclass

from prizma.errors import ConfigError, unknown
from prizma.rtl.primitives import Primitives, ecp5


@dataclass(frozen=True)
class Family:
    name: str
    primitives: Primitives
    synthesis: str
    layout_option: str  # makes nextpnr write what the packer reads
    packer: str
    suffix: str
    cells: dict[str, str]  # nextpnr's name for each resource


ECP5 = Family(
    name="ecp5",
    primitives=ecp5(156),
    synthesis="synth_ecp5",
    layout_option="--textcfg",
    packer="ecppack",
    suffix=".bit",
    cells={"luts": "TRELLIS_COMB", "dsps": "MULT18X18D", "brams": "DP16KD"},
)


@dataclass(frozen=True)
class Target:
    name: str
    part: str
    family: Family
    options: tuple[str, ...]
    mhz: float  # the clock that a design must meet unless the user names another
    luts: int
    dsps: int
    brams: int
    bram_bits: int


def _ecp5(size: int, luts: int, dsps: int, brams: int) -> Target:
    # On a full part the static placer gives a fifth less wire than the default, and routing is far quicker.
    options = f"--{size}k", "--package", "CABGA381", "--speed", "6", "--placer", "static"
    return Target(f"ecp5-{size}f", f"LFE5U-{size}F, speed grade 6", ECP5, options, 60, luts, dsps, brams, 18 << 10)


TARGETS = {
    target.name: target for target in (_ecp5(25, 24288, 28, 56), _ecp5(45, 43848, 72, 108), _ecp5(85, 83640, 156, 208))
}


def find_target(name: str) -> Target:
    if name.lower() not in TARGETS:
        raise ConfigError(unknown("target", name, TARGETS))
    return TARGETS[name.lower()]
