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
from prizma.sim.build import Aim, Flavour, build_design

PER_COMPONENT = 5
LEAST_CAUGHT = 0.95

# Survivors, and why no input to that design could show them at its ports.
EQUIVALENT = {
    "domain": {
        "peripheral.core.energy $229.A[0] const0": (
            "The search for the total's leading one misses bit 2. That matters only if no higher bit is set, "
            "and every total includes the energy floor, which is 3584 here."
        ),
        "peripheral.core.stage_1 $373.Q[0] cnot0 by [1]": (
            "Bit 0 of the peak error is wrong. That changes its bit length only between 0 and 1, and a peak of under "
            "six bits puts no bound on the step."
        ),
        "peripheral.core.stage_1.plasticity $573.Q[3] inv": (
            "A bit of a new precision is inverted on each cycle that it waits for its learn token. That token follows "
            "the probe by a fixed number of cycles, which here makes the inversions cancel."
        ),
        "peripheral.core.sequencer.old_rows $55.A[1] cnot1 by [0]": (
            "A lane's number is compared with 0. Its upper bit is inverted only if its lower bit is set, and then it "
            "is not 0."
        ),
        "peripheral.core.head $procmux$322[1].B[0] const0": (
            "A third row could enter the hidden layer while two still hold the slots for activity. The output layer "
            "takes 9 cycles for an unlabelled row and at most 22 for a labelled one, and the sequencer lets the next "
            "follow after 15 and 23 at least. So a slot is free again before the row after next can write to it."
        ),
    },
    "mechanisms": {
        "peripheral.core.sampling $187[25:0][18:13][3:2][1].Q[0] inv": (
            "Bit 16 of the draw is inverted on each cycle that it is held. Only the next expert's draw reads it, "
            "as many cycles later as a row has chunks. That is two here, so the inversions cancel."
        ),
        "peripheral.core.settling $683[3].Q[0] inv": (
            "A token's flag is inverted on each cycle that the first register of its delay holds it. Only the second "
            "register reads it, two cycles later, so the inversions cancel."
        ),
        "peripheral.core.head.neuromodulator $81[11:4].D[1] const0": (
            "This is bit 1 of a job's reward, once the modulator has been taken from it. From there on only its sign "
            "is read. It outlives optimisation because it goes into a queue's memory."
        ),
    },
    "lattice": {
        "peripheral.core.stage_1.variance $962[0].Q[0] const1": (
            "The old power, the square and the damping are taken on every cycle, and not only after a probe. With no "
            "update delay no token comes between a probe and its learn token, so their sources hold still until then."
        ),
        "peripheral.core.energy $327[1:0][0].Q[0] const1": (
            "A token's bid flag moves through its delay too soon, so a share may meet the flag of a later token. "
            "A fold drains after a row's last bid, and a probe is followed by its learn token, which is no bid either."
        ),
        "peripheral.core.centres.search $172.A[1] cnot1 by [0]": (
            "A count is compared with 2. Its upper bit is inverted only if its lower bit is set, and then it is not 2."
        ),
    },
    "gradients": {
        "peripheral.core.front_end.pooling $404.Y[0] cnot1 by [1]": (
            "A stretch's three beats are counted 0, 1, 3. The count is only compared with 1, which marks the next beat "
            "as the last, and then it is cleared."
        ),
    },
    "axi-lite": {
        "peripheral.framer $procmux$148.Y[0] cnot1 by [1]": (
            "With two classes, an unlabelled row is marked 3 in place of 2. Without traces, the intake takes any "
            "label past the last class for none."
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
    # The compiler is repaid by a small design's long benches, and by survivors, each of which sits every trial.
    aim = Aim.SPEED if flavour is Flavour.STOCK or len(EQUIVALENT.get(name, ())) > 1 else Aim.SHORT_RUN
    program = build_design(design, flavour, lambda _: planted(mutants, tmp_path), aim)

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
