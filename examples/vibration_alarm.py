"""Learns a healthy machine's raw vibration, exports the core, and simulates that Verilog while a fault sets in.

It writes the folder `monitor`, and needs what `prizma sim` needs. The first run takes a minute or two to build.
"""

import numpy as np

from prizma import FilterBank, NoveltyDetector
from prizma.cli import main
from prizma.host.windows import frames_of
from prizma.sim.synthetic import vibration
from prizma.sim.transport import ExportedCore

HEALTHY, KNOCKING, ONSET = 0, 1, 40_000  # The onset is in samples.

detector = NoveltyDetector(front_end=FilterBank(window=256, hop=128, bands=8)).fit([vibration(HEALTHY, 100_000)])
detector.save("monitor.prizma")
assert main(["export", "--checkpoint", "monitor.prizma", "--top", "monitor", "--out", "monitor"]) == 0

core = ExportedCore("monitor", top="monitor")  # It powers up knowing what is normal.
core.enable_interrupts("alarm")
bank = core.config.front_end
assert isinstance(bank, FilterBank)
recording = np.concatenate([vibration(HEALTHY, ONSET, seed=1), vibration(KNOCKING, 10_000, seed=1)])
pin, answers = [], []
for frame in frames_of(bank, recording):
    answers.append(core.monitor(frame[None])[0])
    pin.append(core.transport.irq)

rose = (pin.index(True) + 1) * bank.hop
print(f"irq stayed low for {ONSET:,} healthy samples, and rose {rose - ONSET} samples into the fault")
assert ONSET < rose < ONSET + 4 * bank.window

# The fault has lasted, so it has an expert of its own. An operator who finds it harmless approves that.
fault = int(answers[-1]["expert"])
core.approve(fault)
core.take_events()
later = core.monitor(frames_of(bank, vibration(KNOCKING, 10_000, seed=2)))
assert not core.transport.irq
print(f"With expert {fault} approved, {later['novel'].mean():.0%} of its windows are novel, and irq stays low")
