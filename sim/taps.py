"""The simulator's half of the monitor: SystemVerilog that watches the stores from outside the exported Verilog."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from amaranth import Fragment

from prizma.rtl.interface.top import DEFAULT_NAME


def write_taps(top: Any, verilog: str) -> str:
    """Statements for `axi_bfm.sv` that report each write to a store of `top`, whose exported text is `verilog`."""
    parts, lines = top.core.parts, []
    paths = dict(_paths(Fragment.get(top, None), [DEFAULT_NAME]))
    for name, store in parts.stores.items():
        layout, base = store.layout, parts.state_map.bases[name]
        # Amaranth numbers a submodule whose name a signal already has.
        pattern = r"\.".join(rf"{re.escape(level)}(?:\$\d+)?" for level in paths[id(store)])
        (module,) = re.findall(rf"^module \\({pattern}) ", verilog, re.MULTILINE)
        port = "core." + "".join(f"\\{level} ." for level in module.split(".")[1:])
        row = f"64'({port}write_address) * {1 << layout.lane_bits}" if layout.depth > 1 else 0
        lines.append(f"if ({port}write) begin")
        for lane, (region, end) in enumerate(zip(layout.lane_regions, accumulate(store.lanes), strict=True)):
            kept = f"1'({port}keep >> {list(layout.places).index(region)})"
            word = f"{store.lanes[lane]}'({port}write_data >> {end - store.lanes[lane]})"
            lines.append(f"  if (!{kept}) note_write(change_log, {base + lane} + {row}, {word});")
        lines.append("end")
    return "\n".join(lines)


def _paths(fragment: Any, path: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The `id` of each component, with its place in the hierarchy."""
    for origin in fragment.origins or ():
        yield id(origin), path
    for child, name, _ in fragment.subfragments:
        yield from _paths(child, [*path, name])
