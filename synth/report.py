"""Reads nextpnr's JSON report."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path

from prizma.synth.targets import Family


@dataclass(frozen=True)
class Routed:
    fmax_mhz: float  # nextpnr's estimate after routing
    luts: int
    dsps: int
    brams: int
    critical_path: str


def read_report(path: Path, family: Family) -> Routed:
    report = json.loads(path.read_text())
    used = {resource: report["utilization"][cell]["used"] for resource, cell in family.cells.items()}
    steps = next(path["path"] for path in report["critical_paths"] if path["from"] == path["to"] != "<async>")
    routing = sum(step["delay"] for step in steps if step["type"] == "routing")
    total = sum(step["delay"] for step in steps)
    ends = (_component(step["to"]["cell"]) for step in (steps[0], steps[-1]))
    critical_path = f"{' to '.join(ends)}, {total:.1f} ns, of which {routing:.1f} is routing"
    return Routed(min(clock["achieved"] for clock in report["fmax"].values()), **used, critical_path=critical_path)


def _component(cell: str) -> str:
    """The part of a cell's name that comes from the design's hierarchy."""
    return (
        re.split(r"[$\[]|_[A-Z]|\.[A-Z]", cell.rpartition("peripheral.")[2].removeprefix("core."))[0].rstrip(".")
        or "the shell"
    )
