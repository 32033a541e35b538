"""The benches must notice faults that Yosys plants at random in every component.

A change to a design's Verilog draws new faults. A survivor then needs a new test, or an argument here.
"""

import pkgutil
from contextlib import suppress
from importlib import import_module
from inspect import getmembers, getmodule, isabstract, isclass

import pytest
from amaranth.lib import wiring
from cocotb_benches import BenchFailed
from verify.benches import BENCHES
from verify.mutations import VARIABLE, draw, planted

import prizma.rtl
from prizma.errors import LinkError, SimulationError
from prizma.sim.build import Aim, build_design

PER_COMPONENT = 5
LEAST_CAUGHT = 0.95

# Survivors, and why no input to that design could show them at its ports.
EQUIVALENT = {
    "domain": {
        "peripheral.core.energy $229.A[0] const0": (
            "The search for the total's leading one misses bit 2. That matters only if no higher bit is set, "
            "and every total includes the energy floor, which is 3584 here."
        ),
        "peripheral.core.head output.jobs__ready[0] const1": (
            "A job would leave its queue while the output layer is busy. That layer takes 9 cycles for an unlabelled "
            "row and at most 22 for a labelled one, and the sequencer lets the next follow after 15 and 23 at least. "
            "Neither layer ever waits for a decision, which comes three labelled rows ahead."
        ),
    },
    "mechanisms": {
        "peripheral.core.head.neuromodulator $77[75:44].D[28] const1": (
            "This bit of a job is in its ticket's seed, which nothing after the gate reads. "
            "It outlives optimisation because it goes into a queue's memory."
        ),
    },
    "serial": {
        "uart $87[8:1][7:1][6:1][5:1][4:1][3:1][2:1][1].Q[0] inv": (
            "The transmitter's top bit is inverted on each cycle that it is held, and once more as it is shifted on. "
            "That makes as many inversions as the divisor, which is even."
        ),
    },
}


def test_every_component_is_mutated():
    modules = [import_module(each.name) for each in pkgutil.walk_packages(prizma.rtl.__path__, "prizma.rtl.")]
    kinds = [each for module in modules for _, each in getmembers(module, isclass) if getmodule(each) is module]
    components = {each.__name__ for each in kinds if issubclass(each, wiring.Component) and not isabstract(each)}
    assert components == {name for bench in BENCHES.values() for name in bench.components}


def test_few_enough_survive():
    """`test_all_but_the_equivalent_are_caught` shows that the survivors are exactly those."""
    total = PER_COMPONENT * sum(len(bench.components) for bench in BENCHES.values())
    assert total >= 100
    assert total - sum(map(len, EQUIVALENT.values())) >= LEAST_CAUGHT * total


@pytest.mark.verify
@pytest.mark.parametrize("name", BENCHES)
def test_all_but_the_equivalent_are_caught(name, tmp_path, monkeypatch, figure):
    design, flavour, check, components = BENCHES[name]
    mutants = draw(design, components, PER_COMPONENT, tmp_path)
    program = build_design(design, flavour, lambda _: planted(mutants, tmp_path), Aim.SHORT_RUN)

    def run(number):
        monkeypatch.setenv(VARIABLE, str(number))
        (tmp_path / str(number)).mkdir()
        check(program, tmp_path / str(number))

    run(0)
    survivors = {}
    for number, mutant in enumerate(mutants, 1):
        with suppress(SimulationError, LinkError, BenchFailed):
            run(number)
            survivors[str(mutant)] = mutant
    figure(f"planted faults, {name}: {len(mutants) - len(survivors)} of {len(mutants)} caught")
    assert survivors.keys() == EQUIVALENT.get(name, {}).keys(), f"see {tmp_path}/sound.il for {[*survivors.values()]}"
