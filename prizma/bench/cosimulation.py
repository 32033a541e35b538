"""Prizma's co-simulation beside an ordinary cocotb bench, on the same core."""

from __future__ import annotations

import json
import resource
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from prizma.bench.workload import cost_of
from prizma.errors import SimulationError, ToolError
from prizma.golden_model.streams import structured_permuted
from prizma.rtl.interface.top import DEFAULT_NAME
from prizma.sim.build import Flavour, build, build_stock
from prizma.sim.cosimulation import Plan, cosimulate, run_cocotb
from prizma.spec.config import Config
from prizma.spec.frames import pack_frames
from prizma.system.tools import last_lines

FRAMES, RATE = "frames.npy", "rate.json"
_WORDS_IN_A_DOMAIN = 1 << 17
_STOCK_WORDS = 1 << 13


def cycles_per_second(config: Config) -> dict[str, float]:
    """Of processor time. Prizma's includes its start-up and every comparison; the stock bench's has neither."""
    if not (find_spec("cocotbext") and find_spec("cocotbext.axi")):
        raise ToolError("the stock bench needs cocotbext-axi: install Prizma with its 'bench' extra")
    rows = max(100, min(6000, _WORDS_IN_A_DOMAIN // config.features))
    plan = Plan.of(config, structured_permuted(features=config.features, classes=config.classes, rows=rows))
    build(config, Flavour.COCOTB)
    before = cost_of(resource.getrusage(resource.RUSAGE_CHILDREN)).seconds
    cycles = cosimulate(plan).cycles
    ours = cycles / (cost_of(resource.getrusage(resource.RUSAGE_CHILDREN)).seconds - before)

    with tempfile.TemporaryDirectory(prefix="prizma-") as name:
        folder, sample = Path(name), plan.stream.train[0].pick(slice(_STOCK_WORDS // config.features + 1))
        np.save(folder / FRAMES, pack_frames(sample.features, sample.labels))
        run_cocotb(build_stock(config), DEFAULT_NAME, "prizma.bench.stock", folder)
        if not (folder / RATE).exists():
            raise SimulationError(f"the stock bench failed:\n{last_lines((folder / 'log.txt').read_text())}")
        return {"prizma": ours, "stock": json.loads((folder / RATE).read_text())}
