# amaranth: UnusedElaboratable=no
"""The designs that are mutated and measured for coverage, each with the checks that the ordinary tests give it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from cocotb_benches import bus_bench, serial_design, uart_bench, window_bench
from support import (
    BUS_CONFIGS,
    BY_CLASS,
    BY_DOMAIN,
    DETECTOR,
    EVERY_MECHANISM,
    FILTERED,
    FOLDED,
    LATTICE,
    POOLED,
    RADIAL,
)
from trials import every_trial, lockstep

from prizma.sim.build import Design, Flavour, bare_top, top_with_bfm
from prizma.sim.transport import BfmCore, load_bfm


class Bench(NamedTuple):
    design: Design
    flavour: Flavour
    check: Callable  # takes the program and an empty folder, and raises if the design is wrong
    components: list[str]  # those that are mutated here


def _scoreboard(config, program, folder):
    run_job = load_bfm(program)
    for trial in every_trial(config):
        core = BfmCore(config, trial.state, run_job, trial.traffic)
        core.write_state(trial.state)  # in full, over what the last trial left
        lockstep(config, trial, core)


def _with_bfm(config, components):
    return Bench(top_with_bfm(config), Flavour.LIBRARY, partial(_scoreboard, config), components.split())


def _on_bus(name, bus, components):
    return Bench(bare_top(BUS_CONFIGS[name], bus), Flavour.STOCK, partial(bus_bench, name), components.split())


BENCHES = {
    "domain": _with_bfm(
        BY_DOMAIN,
        "Sequencer RowQueue Centring ErrorNeurons Synapses TimeMultiplexer LatentShare Plasticity Energy Gate "
        "PhaseDetector Head HeadLayer HeadVerdict FixedFeedback Store StatePort",
    ),
    "class": _with_bfm(BY_CLASS, "Intake InputScaling ErrorNeurons Plasticity Gate PhaseDetector"),
    "mechanisms": _with_bfm(EVERY_MECHANISM, "ContextWord Lift Sampling Settling LearnedFeedback Neuromodulator"),
    "folded": _with_bfm(FOLDED, "Fold Sequencer Plasticity"),
    "lattice": _with_bfm(
        LATTICE, "Muting LatticeStage Variance LatticeEnergy Centres CentreSearch Fold Sequencer Gate PhaseDetector"
    ),
    "detector": _with_bfm(DETECTOR, "Novelty Gate PhaseDetector"),
    "filter bank": _with_bfm(FILTERED, "Filtering"),
    "radial": _with_bfm(RADIAL, "Lift"),
    "gradients": _with_bfm(POOLED, "GradientsFrontEnd Edges CellSums"),
    "axi-lite": _on_bus("pipelined", "axi-lite", "Top AxiLite Peripheral Control Framer Core"),
    "windows": Bench(bare_top(FILTERED, "axi-lite"), Flavour.STOCK, window_bench, ["Core"]),
    "wishbone": _on_bus("small", "wishbone", "Wishbone"),
    "serial": Bench(serial_design(), Flavour.STOCK, uart_bench, ["SerialTop", "Uart", "PacketLink", "PacketServer"]),
}
