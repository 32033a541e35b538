# amaranth: UnusedElaboratable=no
"""Synthesises each front end alone, and compares its size with the estimate's."""

import json
from pathlib import Path

from amaranth.back import rtlil

from prizma import Config, FilterBank, Gradients
from prizma.rtl.input.filter_bank import Filtering
from prizma.rtl.input.gradients import GradientsFrontEnd
from prizma.rtl.lib.parts import Parts
from prizma.spec.state import fresh_state
from prizma.synth.flow import NETLIST, TOP, Sources, synthesise
from prizma.synth.front_end_logic import front_end_luts
from prizma.synth.logic import WEIGHTS, measures_of_parts
from prizma.synth.report import cells_used
from prizma.synth.targets import TARGETS

ECP5, UP5K = TARGETS["ecp5-85f"], TARGETS["ice40-up5k"]
FITTED = {
    "28x28": (ECP5, Gradients(28, 28)),
    "emg": (ECP5, FilterBank(40, 10, channels=8)),
    "96x96": (ECP5, Gradients(96, 96)),
    "speech": (ECP5, FilterBank(4000, 4000, segments=4, channels=1)),
    "28x28-up5k": (UP5K, Gradients(28, 28, 3)),
    "motion-up5k": (UP5K, FilterBank(128, 32, channels=3, bands=4)),
    "20x20": (ECP5, Gradients(20, 20)),
    "vibration": (ECP5, FilterBank(1024, 256, channels=2)),
}
KEPT_OUT = {
    "48x64": (ECP5, Gradients(48, 64, 6)),
    "96x96-up5k": (UP5K, Gradients(96, 96)),
    "16-channels": (ECP5, FilterBank(200, 50, channels=16, bands=6)),
    "8x8": (ECP5, Gradients(8, 8, 3)),
}


def built(target, front_end):
    config = Config.preset("tiny", front_end=front_end)
    parts = Parts(config, target.primitives, fresh_state(config))
    return (Filtering if isinstance(front_end, FilterBank) else GradientsFrontEnd)(config, parts), config, parts


def real(name, target, block):
    """What nextpnr counts once it has packed the netlist."""
    folder = Path("build/luts", name)
    if not (folder / "used.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        synthesise(Sources(rtlil.convert(block, TOP)), target.family, folder)
        log = target.router.nextpnr(folder, *target.device_options, "--json", NETLIST, "--pack-only")
        (folder / "used.json").write_text(json.dumps(cells_used(log, target.router)))
    return json.loads((folder / "used.json").read_text())


if __name__ == "__main__":
    for name, (target, front_end) in (FITTED | KEPT_OUT).items():
        block, config, parts = built(target, front_end)
        in_parts = sum(WEIGHTS[key] * size for key, size in measures_of_parts(parts).items())
        luts = target.family.lut_scale * (in_parts + front_end_luts(config.front_end, target.primitives))
        found = real(name, target, block)
        blocks = "exact" if (parts.multiplier_blocks, parts.ram_blocks) == (found["dsps"], found["brams"]) else "WRONG"
        print(f"{name:12} {found}, estimate {luts / found['luts'] - 1:+.1%}, blocks {blocks}", flush=True)
