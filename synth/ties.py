"""Gives each ECP5 multiplier its own constants.

nextpnr feeds every constant control pin from one LUT. Those pins are routed last and are hard to reach, and from so
far away each search floods the whole chip: the router can spend longer on them than on the rest of the design.
"""

from __future__ import annotations

import itertools
from typing import Any

_CONTROLS = "CE0", "RST0", "SIGNEDA", "SIGNEDB", "SOURCEA", "SOURCEB"


def tie_locally(module: dict[str, Any]) -> None:
    """Change a module of Yosys's JSON netlist in place."""
    cells = module["cells"]
    nets = itertools.count(
        1 + max(bit for net in module["netnames"].values() for bit in net["bits"] if isinstance(bit, int))
    )
    for name, cell in list(cells.items()):
        for level in "01" if cell["type"] == "MULT18X18D" else ():
            net = next(nets)
            cell["connections"] |= {pin: [net] for pin in _CONTROLS if cell["connections"][pin] == [level]}
            cells[f"{name}.tie_{level}"] = {
                "type": "LUT4",
                "parameters": {"INIT": level * 16},
                "port_directions": dict.fromkeys("ABCD", "input") | {"Z": "output"},
                "connections": {pin: ["0"] for pin in "ABCD"} | {"Z": [net]},
            }
