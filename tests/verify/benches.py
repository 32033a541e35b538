# amaranth: UnusedElaboratable=no
"""The designs that are mutated and measured for coverage, each with the checks that the ordinary tests give it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from cocotb_benches import bus_bench, serial_design, uart_bench
from support import BUS_CONFIGS, BY_CLASS, BY_DOMAIN, EVERY_MECHANISM, RADIAL
from trials import every_trial, lockstep

from prizma.sim.build import Design, Flavour, bare_top, played_top
from prizma.sim.transport import PlayedCore, load_player


class Bench(NamedTuple):
    design: Design
    flavour: Flavour
    check: Callable  # takes the program and an empty folder, and raises if the design is wrong
    components: list[str]  # those that are mutated here


def _scoreboard(config, program, folder):
    play = load_player(program)
    for trial in every_trial(config):
        core = PlayedCore(config, trial.state, play, trial.traffic)
        core.write_state(trial.state)  # in full, over what the last trial left
        lockstep(config, trial, core)


def _played(config, components):
    return Bench(played_top(config), Flavour.LIBRARY, partial(_scoreboard, config), components.split())


def _on_bus(name, bus, components):
    return Bench(bare_top(BUS_CONFIGS[name], bus), Flavour.STOCK, partial(bus_bench, name), components.split())


BENCHES = {
    "domain": _played(
        BY_DOMAIN,
        "Sequencer RowQueue Centring ErrorNeurons Synapses Turns LatentShare Plasticity Energy Gate PhaseDetector "
        "Head HeadLayer HeadVerdict Store StatePort",
    ),
    "class": _played(BY_CLASS, "InputScaling ErrorNeurons Plasticity Gate PhaseDetector"),
    "mechanisms": _played(EVERY_MECHANISM, "Lift Settling Feedback Neuromodulator"),
    "radial": _played(RADIAL, "Lift"),
    "axi-lite": _on_bus("pipelined", "axi-lite", "Top AxiLite Peripheral Control Framer Core"),
    "wishbone": _on_bus("small", "wishbone", "Wishbone"),
    "serial": Bench(serial_design(), Flavour.STOCK, uart_bench, ["SerialTop", "Uart", "PacketLink", "PacketServer"]),
}
