"""Moves the flip-flops that follow an ECP5 block RAM into the RAM's own output register, which Yosys never uses.

The delay in cycles stays the same. The RAM's clock-to-output time falls from 5.8 ns to 1.0 ns.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

Cell = dict[str, Any]


def absorb_output_registers(module: dict[str, Any]) -> int:
    """Change a module of Yosys's JSON netlist in place. Returns how many RAMs took their registers in."""
    cells: dict[str, Cell] = module["cells"]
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


def _is_plain_flop(cell: Cell, clocks: list[Any]) -> bool:
    """No enable and no reset, on the RAM's clock, and starting at zero as the RAM's register does."""
    if cell["type"] != "TRELLIS_FF":
        return False
    wires, settings = cell["connections"], {name: value.strip() for name, value in cell["parameters"].items()}
    plain = (settings["CEMUX"], settings["CLKMUX"], settings["LSRMUX"], settings["REGSET"]) == (
        "1",
        "CLK",
        "LSR",
        "RESET",
    )
    return plain and wires["LSR"] == ["0"] and all(clock == wires["CLK"] for clock in clocks)
