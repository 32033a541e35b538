# amaranth: UnusedElaboratable=no
"""The Verilog against the golden model, in Verilator."""

import numpy as np
import pytest
from support import (
    BY_CLASS,
    BY_DOMAIN,
    DETECTOR,
    EVERY_MECHANISM,
    FILTERED,
    HASTY,
    LATTICE,
    NARROW,
    POOLED,
    RADIAL,
    WIDE,
    eventful_rows,
)
from trials import TRAFFIC, eventful, extreme, lockstep, scrambled, twins

from prizma import Config, FilterBank
from prizma.golden_model.backend import GoldenCore
from prizma.host.driver import Driver
from prizma.rtl.core import Core
from prizma.rtl.timing import answer_times
from prizma.sim.transport import SimulatedCore
from prizma.spec.address_map import address_map
from prizma.spec.frames import labelled
from prizma.spec.rule import Role
from prizma.spec.state import fresh_state, regions

# A build costs more than all of its runs, so a new purpose should join one of these designs if it can.
CONFIGS = {
    "domain": BY_DOMAIN,
    "class": BY_CLASS,
    "every mechanism": EVERY_MECHANISM,
    "radial": RADIAL,
    "traces, padded head": BY_DOMAIN.replace(trace_decay=1.0, update_delay=1),
    "every lane": BY_DOMAIN.replace(lanes=7, head_lanes=5, update_delay=8, rounding="nearest", **WIDE, head_bits=20),
    "one lane": BY_DOMAIN.replace(lanes=1, head_lanes=1, update_delay=1, rounding="floor", **NARROW, head_bits=8),
    "lattice": LATTICE,
    "lattice, several to a class": LATTICE.replace(experts=6, centres=3, physical_stages=0, lanes=5, **HASTY),
    "lattice, one stage": LATTICE.replace(physical_stages=1, lanes=1, rounding="nearest", **NARROW),
    "lattice, delayed": LATTICE.replace(centres=0, update_delay=3, physical_stages=0, lanes=3, experts=6, **WIDE),
    "lattice, every way": LATTICE.replace(features=9, latents=9, physical_stages=4, lanes=9),
    "learned, with centres, at once": BY_CLASS.replace(centres=6, physical_stages=1),
    "gradients": POOLED,
    "detector": DETECTOR,
    "smallest": Config(
        features=1, classes=2, experts=1, latents=1, hidden=1, granularity="domain", conflict_limit=0, encoder="fixed"
    ),
    "domain with mechanisms, at once": EVERY_MECHANISM.replace(update_delay=0, trace_decay=0, lanes=5),
    "folded evenly": BY_CLASS.replace(latents=4, stage_latents=1, physical_stages=2, update_delay=0),
    "folded unevenly": BY_CLASS.replace(latents=5, stage_latents=1, physical_stages=2, update_delay=2, lanes=5),
    "folded to one stage, the last short": BY_DOMAIN.replace(latents=5, physical_stages=1, update_delay=0),
    "folded, with settling": EVERY_MECHANISM.replace(physical_stages=1, lanes=1),
    "filter bank": FILTERED,
    "primes, at once": Config.preset("image", features=37, classes=5, experts=5, latents=3, lanes=2, **HASTY),
}
SLOW_TO_BUILD = "every lane", "lattice, every way", "folded, with settling", "primes, at once"


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=[pytest.mark.long] * (name in SLOW_TO_BUILD)) for name in CONFIGS]
)
def config(request):
    """Its scope keeps a config's tests together, so that no worker waits for a design that another is building."""
    return CONFIGS[request.param]


def run(config, trial):
    return lockstep(config, trial, SimulatedCore(config, trial.state, trial.traffic))


@pytest.mark.parametrize("seed", TRAFFIC)
def test_bit_exact_through_gaps_and_stalls(config, seed):
    assert run(config, eventful(config, seed)).saturations


@pytest.mark.parametrize("seed", range(3))
def test_bit_exact_from_extreme_state(config, seed):
    run(config, extreme(config, seed))


def test_bit_exact_from_any_state(config):
    for seed in range(16):
        run(config, scrambled(config, seed))


def test_ties_break_alike(config):
    run(config, twins(config, 0))


def test_those_rows_take_experts_through_their_whole_lives():
    changes, reawakened, full = set(), False, False
    for seed in TRAFFIC:
        state, rows, tags = eventful_rows(BY_DOMAIN, seed)
        core = GoldenCore(BY_DOMAIN, state)
        for row in range(len(rows)):
            full |= core.process(rows[row : row + 1], tags[row : row + 1])[0]["full"].any()
            before, state = state, core.read_state()
            changes |= {(Role(old).name, Role(new).name) for old, new in zip(before.role, state.role, strict=True)}
            reawakened |= ((state.head_age < before.head_age) & (state.age > 1)).any()
    assert full
    assert reawakened
    assert changes >= {
        ("UNUSED", "ACTIVE"),
        ("PROVISIONAL", "ACTIVE"),
        ("PROVISIONAL", "ERASED"),
        ("CHALLENGER", "ACTIVE"),
        ("CHALLENGER", "ERASED"),
        ("CHALLENGER", "PROVISIONAL"),
        ("ACTIVE", "CONSOLIDATED"),
    }


@pytest.mark.parametrize("count", [1, 2, 200])
def test_the_timing_model_is_cycle_exact(config, count):
    state, rows, _ = eventful_rows(config, 0, 1000)
    state.role[:] = Role.FROZEN  # so that no head is reset, which takes longer than an update
    if isinstance(config.front_end, FilterBank):
        rows[:, 0] = 0  # one recording
    core = SimulatedCore(config, state)
    core.process(rows[:count], labelled([0] * count))
    # The BFM spends one cycle on fetching the first word, and counts the last result's own.
    assert core.transport.cycles == answer_times(Core(config), count)[-1] + 2


def test_a_driver_takes_the_cores_folding():
    config = CONFIGS["folded evenly"]
    transport = SimulatedCore(config, fresh_state(config)).transport
    assert Driver(config.replace(physical_stages=0), transport).config == config
    assert config.differences(config.replace(physical_stages=3)) == []
    assert len({address_map(config.replace(physical_stages=count)).config_hash for count in (0, 4, 9)}) == 1


def test_every_word_of_state_has_an_address(config):
    placements = Core(config).state_map.placements()
    addresses = np.concatenate([placement.addresses for placement in placements.values()])
    assert len(set(addresses)) == len(addresses)
    for name, region in regions(config).items():
        placed = set(placements[name].elements) if name in placements else set()
        assert placed == set(range(region.bits // region.format.bits)), name
