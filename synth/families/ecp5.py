"""The Lattice ECP5: its passes over the netlist, its PLL, its tools and its parts."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from amaranth import Instance, Module, Signal
from amaranth.lib import io

from prizma.rtl.vendor.ecp5 import primitives
from prizma.synth.family import Family, Netlist, Pll, Router, Target
from prizma.synth.yowasp import yowasp

_MULTIPLIER_CONTROLS = "CE0", "RST0", "SIGNEDA", "SIGNEDB", "SOURCEA", "SOURCEB"
_PLAIN_FLOP = {"CEMUX": "1", "CLKMUX": "CLK", "LSRMUX": "LSR", "REGSET": "RESET"}


def absorb_output_registers(module: Netlist) -> int:
    """Move the flip-flops that follow a block RAM into its own output register, which Yosys never uses.

    The latency stays, and the RAM's clock-to-output time falls from 5.8 ns to 1.0 ns. Returns how many RAMs changed.
    """
    cells: dict[str, Any] = module["cells"]
    readers: defaultdict[int, list[str]] = defaultdict(list)
    for name, cell in cells.items():
        for pin, bits in cell["connections"].items():
            for bit in bits if cell["port_directions"][pin] == "input" else ():
                readers[bit].append(name)

    absorbed = 0
    for ram in [cell for cell in cells.values() if cell["type"] == "DP16KD"]:
        wires, settings = ram["connections"], ram["parameters"]
        used = {
            pin: readers[bits[0]] for pin, bits in wires.items() if pin.startswith("DO") and bits and readers[bits[0]]
        }
        # At 36 bits wide, port B reads through both ports' output registers.
        wide = int(settings["DATA_WIDTH_B"], 2) == 36
        ports = {"A", "B"} if wide else {pin[2] for pin in used}
        clocks = [wires[f"CLK{port}"] for port in ports]
        if not used or not all(len(names) == 1 and _is_plain_flop(cells[names[0]], clocks) for names in used.values()):
            continue
        for pin, (name,) in used.items():
            wires[pin] = cells.pop(name)["connections"]["Q"]
        for port in ports:
            settings[f"REGMODE_{port}"], wires[f"OCE{port}"] = "OUTREG", ["1"]
        absorbed += 1
    return absorbed


def _is_plain_flop(cell: dict[str, Any], clocks: list[Any]) -> bool:
    """No enable and no reset, on the RAM's clock, and starting at zero as the RAM's register does."""
    if cell["type"] != "TRELLIS_FF":
        return False
    wires, plain = cell["connections"], all(cell["parameters"][name].strip() == to for name, to in _PLAIN_FLOP.items())
    return plain and wires["LSR"] == ["0"] and all(clock == wires["CLK"] for clock in clocks)


def tie_locally(module: Netlist) -> None:
    """Give each multiplier its own constants.

    nextpnr feeds every constant control pin from one LUT. Those pins are routed last and are hard to reach, and from so
    far away each search floods the whole chip: the router can spend longer on them than on the rest of the design.
    """
    cells = module["cells"]
    nets = itertools.count(
        1 + max(bit for net in module["netnames"].values() for bit in net["bits"] if isinstance(bit, int))
    )
    for name, cell in list(cells.items()):
        for level in "01" if cell["type"] == "MULT18X18D" else ():
            net = next(nets)
            cell["connections"] |= {pin: [net] for pin in _MULTIPLIER_CONTROLS if cell["connections"][pin] == [level]}
            cells[f"{name}.tie_{level}"] = {
                "type": "LUT4",
                "parameters": {"INIT": level * 16},
                "port_directions": dict.fromkeys("ABCD", "input") | {"Z": "output"},
                "connections": {pin: ["0"] for pin in "ABCD"} | {"Z": [net]},
            }


def _prepare_placement(module: Netlist, target: Target, folder: Path) -> None:
    from prizma.synth.floorplan import find_sites, place_blocks  # An estimate must not wait for Numba to load.

    place_blocks(module, find_sites(target, folder))
    tie_locally(module)


def _plls(oscillator_mhz: float) -> Iterator[Pll]:
    """The datasheet's ranges, in MHz: 10 to 400 at the phase detector, 400 to 800 at the VCO, and 3.125 to 400 out.

    CLKOP only closes the loop, and the clock comes from CLKOS. So it need not be a multiple of the detector's rate.
    """
    for reference in range(1, int(oscillator_mhz / 10) + 1):
        detector = oscillator_mhz / reference
        for feedback in sorted(range(1, 129), key=lambda divider: abs(detector * divider - 600)):
            vco = detector * feedback
            for output in range(1, 129) if 400 <= vco <= 800 else ():
                if vco / output <= 400:
                    yield Pll(vco / output, partial(_ehxplll, reference, feedback, output))


def _ehxplll(
    reference: int, feedback: int, output: int, m: Module, oscillator: io.SingleEndedPort, clock: Signal, locked: Signal
) -> None:
    m.submodules.oscillator = pad = io.Buffer(io.Direction.Input, oscillator)
    loop = Signal()
    pins: dict[str, Any] = {"p_CLKI_DIV": reference, "p_CLKFB_DIV": 1, "p_FEEDBK_PATH": "CLKOP"}
    for name, divider in ("CLKOP", feedback), ("CLKOS", output):
        pins |= {f"p_{name}_ENABLE": "ENABLED", f"p_{name}_DIV": divider, f"p_{name}_CPHASE": divider - 1}
    # The loop filter and the idle inputs are as Project Trellis's ecppll sets them.
    pins |= {"a_ICP_CURRENT": "12", "a_LPF_RESISTOR": "8", "a_MFG_ENABLE_FILTEROPAMP": "1", "a_MFG_GMCREF_SEL": "2"}
    pins |= {f"i_{name}": 0 for name in ("RST", "STDBY", "PHASESEL0", "PHASESEL1", "PLLWAKESYNC", "ENCLKOP")}
    pins |= {f"i_{name}": 1 for name in ("PHASEDIR", "PHASESTEP", "PHASELOADREG")}
    pins |= {"i_CLKI": pad.i, "i_CLKFB": loop, "o_CLKOP": loop, "o_CLKOS": clock, "o_LOCK": locked}
    m.submodules.pll = Instance("EHXPLLL", **pins)


ECP5 = Family(
    name="ecp5",
    # Wide LUTs take more cells and more wires here than they save in delay.
    synthesis="synth_ecp5 -nodsp -nowidelut",
    after_synthesis=absorb_output_registers,
    router=Router(
        name="ecp5",
        before_placement=_prepare_placement,
        # On a full part the static placer gives a fifth less wire than the default, and routing is far quicker.
        options=("--placer", "static"),
        layout_option="--textcfg",
        pins_option="--lpf",
        pack=partial(yowasp, "nextpnr_ecp5", "ecppack"),
        suffix=".bit",
        cells={"luts": "TRELLIS_COMB", "dsps": "MULT18X18D", "brams": "DP16KD"},
    ),
    plls=_plls,
    routable_share=0.7,
)


def _part(size: int, luts: int, dsps: int, brams: int) -> Target:
    options = f"--{size}k", "--package", "CABGA381", "--speed", "6"
    return Target(f"ecp5-{size}f", f"LFE5U-{size}F, speed grade 6", ECP5, primitives(dsps), options, 60, luts, brams)


TARGETS = [_part(25, 24288, 28, 56), _part(45, 43848, 72, 108), _part(85, 83640, 156, 208)]
