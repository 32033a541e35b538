"""Makes up for what nextpnr does not time: it checks that multipliers are registered, and times the design again."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from prizma.errors import ToolError
from prizma.synth.family import Netlist, TimingGaps

_NS = 1000  # in the picoseconds of nextpnr's SDF
_SLOWEST = r"\(\d+:\d+:(\d+)\)"  # of a delay's least, typical and greatest values


def require_registered(module: Netlist, multipliers: str, settings: Mapping[str, int]) -> None:
    """Where nextpnr times no path through a multiplier, a clock rate holds only if each is registered on both sides.

    `multipliers` is a pattern for their cell types, and `settings` are the parameters that turn the registers on.
    """
    for name, cell in module["cells"].items():
        for setting, value in settings.items() if re.fullmatch(multipliers, cell["type"]) else ():
            if int(cell["parameters"].get(setting, "0"), 2) != value:
                raise ToolError(f"the multiplier {name} is not registered: its {setting} is not {value}")


def longest_path(sdf: str, gaps: TimingGaps) -> tuple[float, str]:
    """From a register to a register, with `gaps` filled: its delay in ns, and the cell that it starts at."""
    arcs: defaultdict[str, list[tuple[str, float]]] = defaultdict(list)
    inputs: defaultdict[str, set[str]] = defaultdict(set)
    outputs: defaultdict[str, set[str]] = defaultdict(set)
    for source, sink, delay in re.findall(rf"\(INTERCONNECT (\S+) (\S+) {_SLOWEST}", sdf):
        arcs[source].append((sink, int(delay) / _NS))
        outputs[source.rpartition("/")[0]].add(source)
        inputs[sink.rpartition("/")[0]].add(sink)

    starts: dict[str, float] = {}
    setups: dict[str, float] = {}
    for kind, cell, body in re.findall(r'(?s)\(CELLTYPE "(\w+)"\)\s*\(INSTANCE (\S+)\)(.*?)(?=\(CELL\s|\Z)', sdf):
        for pin, setup in re.findall(rf"\(SETUPHOLD \(posedge (\S+)\) \(\w+ \S+\) {_SLOWEST}", body):
            setups[f"{cell}/{pin}"] = int(setup) / _NS
        paths = re.findall(rf"\(IOPATH (\S+) (\S+) {_SLOWEST}", body)
        for source, sink, delay in paths:
            if "CLK" in source:
                starts[f"{cell}/{sink}"] = int(delay) / _NS
            else:
                arcs[f"{cell}/{source}"].append((f"{cell}/{sink}", int(delay) / _NS))
        if kind in gaps.clock_to_output:
            starts |= dict.fromkeys(outputs[cell], gaps.clock_to_output[kind])
        if kind in gaps.setup:
            setups |= {pin: gaps.setup[kind] for pin in inputs[cell] if pin not in setups}
        for pin in inputs[cell] if kind in gaps.logic and not paths else ():
            arcs[pin] += [(output, gaps.logic[kind]) for output in outputs[cell]]

    @cache
    def to_register(pin: str) -> float:
        return max([setups.get(pin, -math.inf), *(delay + to_register(sink) for sink, delay in arcs[pin])])

    longest, start = max(((delay + to_register(pin), pin) for pin, delay in starts.items()), default=(0.0, ""))
    return longest, start.rpartition("/")[0].replace("\\", "")
