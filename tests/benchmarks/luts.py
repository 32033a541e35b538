# amaranth: UnusedElaboratable=no
"""Fits the weights in `synth/logic.py` to real runs of the tools, and checks them on runs kept out of the fit."""

import json
from pathlib import Path

import numpy as np
from scipy.optimize import lsq_linear

from prizma import Config
from prizma.rtl.core import Core
from prizma.synth.estimate import estimate
from prizma.synth.flow import NETLIST, synthesise
from prizma.synth.logic import WEIGHTS, measures
from prizma.synth.report import cells_used
from prizma.synth.shell import shell_sources
from prizma.synth.targets import TARGETS

ECP5, UP5K = TARGETS["ecp5-85f"], TARGETS["ice40-up5k"]
HEAD = Config.preset("paper", latents=1, lanes=1, head_lanes=1)
NOISY = {"modules": 4, "settle_steps": 2, "outlier_limit": 1, "langevin_noise": 0.25, "gate_temperature": 0.1}
FITTED = {
    "paper": (ECP5, Config.preset("paper")),
    "image": (ECP5, Config.preset("image")),
    "sensor": (ECP5, Config.preset("sensor", lanes=8, physical_stages=8)),
    "sensor-learned": (ECP5, Config.preset("sensor", latents=12, update_delay=3)),
    "sensor-narrow": (ECP5, Config.preset("sensor", lanes=4, physical_stages=2)),
    "tiny-ecp5": (ECP5, Config.preset("tiny")),
    "least": (ECP5, Config(features=3, classes=2, experts=2, latents=1, scaling="linear", update_delay=1)),
    "head": (ECP5, Config.preset("paper", latents=2, lanes=1, head_lanes=2)),
    "banks": (ECP5, Config.preset("image-domains", latents=1, experts=30, lanes=4)),
    "lattice": (ECP5, Config.preset("sensor", features=4, classes=3, lanes=2, centres=0)),
    "radial": (ECP5, HEAD.replace(features=2, lift="radial", lift_units=48)),
    "settling": (ECP5, HEAD.replace(lanes=4, **NOISY)),
    "traces": (ECP5, HEAD.replace(trace_decay=0.9, update_delay=8, feedback="learned")),
    "tiny": (UP5K, Config.preset("tiny")),
    "least-up5k": (UP5K, Config.preset("tiny", features=4, classes=2, experts=2, latents=1, memory_shift=5)),
}
KEPT_OUT = {
    "workspace": (ECP5, Config.preset("workspace")),
    "many-experts": (ECP5, Config.preset("sensor", features=100, classes=40, latents=2, lanes=2)),
    "one-chunk": (ECP5, Config.preset("paper", features=6, classes=2, latents=2, hidden=8, lanes=6, head_lanes=2)),
    "one-stage": (ECP5, Config.preset("sensor", features=64, classes=10, lanes=1, physical_stages=1)),
    "groups-up5k": (UP5K, Config.preset("tiny", features=8, classes=3, experts=9, latents=1, scaling="per-feature")),
}


def real(name, target, config):
    """What nextpnr counts once it has packed the netlist."""
    folder = Path("build/luts", name)
    if not (folder / "used.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        router = target.router
        synthesise(shell_sources(Core(config, target.primitives)), target.family, folder)
        options = *target.device_options, "--json", NETLIST, "--pack-only"
        used = cells_used(router.nextpnr(folder, *options), router)
        (folder / "used.json").write_text(json.dumps(used))
    return json.loads((folder / "used.json").read_text())


if __name__ == "__main__":
    used = {name: real(name, *case) for name, case in (FITTED | KEPT_OUT).items()}
    sizes = {
        name: measures(Core(config, target.primitives)) for name, (target, config) in FITTED.items() if target is ECP5
    }
    relative = np.array([[each[key] / used[name]["luts"] for key in WEIGHTS] for name, each in sizes.items()])
    # The runs are few, so each weight stays within a factor of 1.5 of its present value.
    present = np.array([*WEIGHTS.values()])
    fitted = lsq_linear(relative, np.ones(len(sizes)), (present / 1.5, present * 1.5)).x
    print("Fitted weights:", dict(zip(WEIGHTS, fitted.round(2).tolist(), strict=True)))
    for name, (target, config) in (FITTED | KEPT_OUT).items():
        expected, found = estimate(config, target), used[name]
        blocks = "exact" if (expected.dsps, expected.brams) == (found["dsps"], found["brams"]) else "WRONG"
        print(f"{name:14} {found['luts']:6} LUTs, estimate {expected.luts / found['luts'] - 1:+.1%}, blocks {blocks}")
