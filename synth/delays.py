"""Times again the paths that start at a block whose clock-to-output delay nextpnr underrates."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

_NS = 1000  # in the picoseconds of nextpnr's SDF
_SLOWEST = r"\(\d+:\d+:(\d+)\)"  # of a delay's least, typical and greatest values


def longest_path(sdf: str, clock_to_output: Mapping[str, float]) -> tuple[float, str]:
    """Its delay in ns with its setup time, and the cell that it starts at, which has a type in `clock_to_output`."""
    arcs: defaultdict[str, list[tuple[str, float]]] = defaultdict(list)
    setups: dict[str, float] = {}
    starts = []
    for source, sink, delay in re.findall(rf"\(INTERCONNECT (\S+) (\S+) {_SLOWEST}", sdf):
        arcs[source].append((sink, int(delay) / _NS))
    for kind, cell, body in re.findall(r'(?s)\(CELLTYPE "(\w+)"\)\s*\(INSTANCE (\S+)\)(.*?)(?=\(CELL\s|\Z)', sdf):
        for pin, setup in re.findall(rf"\(SETUPHOLD \(posedge (\S+)\) \(\w+ \S+\) {_SLOWEST}", body):
            setups[f"{cell}/{pin}"] = int(setup) / _NS
        for source, sink, delay in re.findall(rf"\(IOPATH (\S+) (\S+) {_SLOWEST}", body):
            if kind in clock_to_output:
                starts.append((clock_to_output[kind], cell, sink))
            else:
                arcs[f"{cell}/{source}"].append((f"{cell}/{sink}", int(delay) / _NS))

    @cache
    def to_register(pin: str) -> float:
        return max([setups.get(pin, -math.inf), *(delay + to_register(sink) for sink, delay in arcs[pin])])

    paths = ((delay + to_register(f"{cell}/{pin}"), cell.replace("\\", "")) for delay, cell, pin in starts)
    return max(paths, default=(0.0, ""))
