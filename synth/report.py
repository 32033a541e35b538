"""The size and clock rate of a routed design, from what nextpnr wrote."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path

from prizma.synth.delays import longest_path
from prizma.synth.family import Router

LOG, REPORT, DELAYS = "nextpnr.log", "report.json", "delays.sdf"


@dataclass(frozen=True)
class Routed:
    fmax_mhz: float  # an estimate after routing
    luts: int
    dsps: int
    brams: int
    critical_path: str


def cells_used(log: str, router: Router) -> dict[str, int]:
    """Once packed, if nextpnr got that far. Its report counts later, when Gowin's LUTs no longer include the adders."""
    found = {resource: re.search(rf"\s{cell}: +(\d+)/", log) for resource, cell in router.cells.items()}
    return {resource: int(match[1]) for resource, match in found.items() if match}


def read_report(folder: Path, router: Router) -> Routed:
    report = json.loads((folder / REPORT).read_text())
    used = {"dsps": 0} | cells_used((folder / LOG).read_text(errors="replace"), router)
    steps = next(path["path"] for path in report["critical_paths"] if path["from"] == path["to"] != "<async>")
    routing = sum(step["delay"] for step in steps if step["type"] == "routing")
    total = sum(step["delay"] for step in steps)
    ends = (_component(step["to"]["cell"]) for step in (steps[0], steps[-1]))
    critical_path = f"{' to '.join(ends)}, {total:.1f} ns, of which {routing:.1f} is routing"
    mhz = min(clock["achieved"] for clock in report["fmax"].values())
    if router.timing_gaps:
        delay, start = longest_path((folder / DELAYS).read_text(), router.timing_gaps)
        if delay > 1000 / mhz:
            mhz, critical_path = 1000 / delay, f"from {_component(start)}, {delay:.1f} ns"
    return Routed(mhz, **used, critical_path=critical_path)


def _component(cell: str) -> str:
    """The part of a cell's name that comes from the design's hierarchy."""
    return (
        re.split(r"[$\[]|_[A-Z]|\.[A-Z]", cell.rpartition("peripheral.")[2].removeprefix("core."))[0].rstrip(".")
        or "the shell"
    )
