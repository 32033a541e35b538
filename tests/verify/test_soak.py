"""Long lives: no counter wraps, no expert is recruited for nothing, and accuracy does not decay."""

from dataclasses import replace

import numpy as np
import pytest
from support import BY_DOMAIN, unlabelled
from trials import eventful, extreme

from prizma import Config
from prizma.checkpoint import Checkpoint
from prizma.golden_model.backend import GoldenCore
from prizma.golden_model.pool import in_use
from prizma.golden_model.streams import structured_permuted
from prizma.host.scaling import Scaling
from prizma.sim.build import Aim, Flavour, build_design, top_with_bfm
from prizma.sim.cosimulation import Plan, cosimulate
from prizma.sim.jobs import Traffic
from prizma.sim.transport import BfmCore, load_bfm
from prizma.spec.registers import COUNTERS
from prizma.spec.rule import MAX_ABSENCE, MAX_AGE
from prizma.spec.state import COUNTER, fresh_state, regions

pytestmark = pytest.mark.verify

PAPER = Config.preset("paper")
SENSOR = Config.preset("sensor", features=12, classes=4)
NEVER_CONSOLIDATING = PAPER.replace(mastery_rows=0, load_balancing=False)
# The config, its domains, and its rows.
SOAKS = {
    "paper": (PAPER, 5, 100_000_000),
    "paper, never consolidating": (NEVER_CONSOLIDATING, 5, 20_000_000),
}
STAY = 200_000  # rows in one domain: at first, and at most
CHECKS = 20
LATTICE_ROWS, LATTICE_STAYS = 100_800_000, 1200
MOST_DECAY = 0.01


def encoded(config, domains, rows):
    stream = structured_permuted(features=config.features, classes=config.classes, domains=domains, rows=rows)
    plan = Plan.of(config, stream)
    return plan.state, plan.stream


def accuracies(core, stream):
    tests = (test.pick(slice(10_000)) for test in stream.test)
    return np.array([np.mean(core.process(rows, unlabelled(rows))[0]["label"] == labels) for rows, labels in tests])


def assert_no_wrap(config, before, after):
    for name, (_, word) in regions(config).items():
        assert ((word.lowest <= getattr(after, name)) & (getattr(after, name) <= word.highest)).all(), name
    assert (after.age >= before.age).all()
    assert (after.head_age >= before.head_age).all()


def after_one_tour(name):
    config, domains, _ = SOAKS[name]
    state, stream = encoded(config, domains, STAY * 5 // 4)
    core = GoldenCore(config, state)
    for phase in stream.train:
        core.process(*phase)
    return core, stream


@pytest.mark.parametrize("name", [name for name, (config, *_) in SOAKS.items() if config.probation_rows])
def test_with_probation_the_first_tour_takes_one_expert_for_each_domain(name):
    """Without it, an expert that has not yet consolidated may be split on a false alarm."""
    assert len(in_use(after_one_tour(name)[0].read_state().role)) == SOAKS[name][1]


@pytest.mark.parametrize("name", SOAKS)
def test_the_golden_model(name, figure):
    """Domains come back in random order, each for 100 to 200,000 rows drawn from its 200,000."""
    config, domains, total = SOAKS[name]
    (core, stream), random = after_one_tour(name), np.random.default_rng(0)
    state, first = core.read_state(), accuracies(core, stream)
    experts, least, rows = in_use(state.role), first, 0
    for check in range(1, CHECKS + 1):
        while rows < total * check // CHECKS:
            stay = random.integers(STAY, size=int(100 * (STAY / 100) ** random.random()))
            results, _ = core.process(*stream.train[random.integers(domains)].pick(stay))
            rows += len(stay)
            assert set(np.flatnonzero(np.bincount(results["expert"]))) <= set(experts), f"by row {rows:,}"
            assert not results["full"].any(), f"by row {rows:,}"
        before, state = state, core.read_state()
        assert_no_wrap(config, before, state)
        assert in_use(state.role) == experts
        least = np.minimum(least, last := accuracies(core, stream))
    figure(
        f"soak, {name}: {rows:,} rows, {len(experts)} experts throughout, accuracy {first.mean():.3f} at first and "
        f"{last.mean():.3f} at last, worst fall in a domain {(first - least).max():.3f}"
    )
    assert (first - least).max() <= MOST_DECAY
    assert (state.head_age[experts[: len(state.head_age)]] == MAX_AGE).all()


def test_sensor_learns_as_well_in_old_age(figure):
    """With one expert for each class it follows each new domain and forgets the last, so it is scored on the present.

    It never stops learning either, so single scores wander, and only their means can show a decay.
    """
    (state, stream), random = encoded(SENSOR, 3, STAY * 5 // 4), np.random.default_rng(0)
    core, scores, stay = GoldenCore(SENSOR, state), [], LATTICE_ROWS // LATTICE_STAYS
    for turn in range(LATTICE_STAYS):
        domain, start = turn % len(stream.train), random.integers(STAY - stay)
        core.process(*stream.train[domain].pick(slice(start, start + stay)))
        rows, labels = stream.test[domain].pick(slice(2000))
        scores.append(np.mean(core.process(rows, unlabelled(rows))[0]["label"] == labels))
        before, state = state, core.read_state()
        assert_no_wrap(SENSOR, before, state)
    first, *later = np.reshape(scores, (4, -1)).mean(axis=1)
    figure(
        f"soak, sensor: {LATTICE_ROWS:,} rows, accuracy {first:.3f} in the first quarter and {later[-1]:.3f} in the "
        f"last, single scores from {min(scores):.3f} to {max(scores):.3f}"
    )
    assert first - min(later) <= MOST_DECAY
    assert (state.age == MAX_AGE).all()


def test_the_core_from_a_checkpoint_near_every_limit(tmp_path, figure):
    config = NEVER_CONSOLIDATING.replace(features=12, classes=4, experts=4, latents=4, stage_latents=4, hidden=16)
    config = config.replace(lanes=3, head_lanes=2)
    state, stream = encoded(config, 3, 100_000)
    golden = GoldenCore(config, state)
    for phase in stream.train:
        golden.process(*phase)
    state = golden.read_state()
    experts = in_use(state.role)
    state.age[experts] = state.head_age[experts] = MAX_AGE - 100
    state.absence[experts], state.conflict[experts] = MAX_ABSENCE - 1, state.conflict_limit[0] - 2
    state.cusum[:], state.cursor[:] = state.alarm_threshold[0] - 1, config.update_delay
    scaling = Scaling.calibrate(config, stream.test[0].features)
    Checkpoint(config, state, scaling, np.arange(config.classes)).save(tmp_path / "old.prizma")

    start = Checkpoint.load(tmp_path / "old.prizma").state
    # The stream goes on in the domain that it was in, or else the CUSUM would rise with reason.
    train = [phase.pick(slice(2000)) for phase in reversed(stream.train)]
    short = replace(stream, train=train, test=[test.pick(slice(2000)) for test in stream.test])
    first = accuracies(GoldenCore(config, start), short)
    outcome = cosimulate(Plan(config, start, short, Traffic()))
    last = outcome.scores.matrix[-1]
    figure(
        f"co-simulation near the limits: {outcome.tally.rows:,} rows, {outcome.experts_used} experts throughout, "
        f"accuracy {first.mean():.3f} at first and {last.mean():.3f} at last"
    )
    assert outcome.experts_used == len(experts) == len(train)
    assert last.mean() >= first.mean() - MOST_DECAY
    # The co-simulation has shown the core's state to be this one.
    golden = GoldenCore(config, start)
    for phase in train:
        golden.process(*phase)
    end = golden.read_state()
    assert_no_wrap(config, start, end)
    assert (end.age[experts] == MAX_AGE).all() and (end.head_age[experts] == MAX_AGE).all()
    assert end.absence.max() == MAX_ABSENCE


def test_the_cores_event_counters_stop_at_their_limit():
    """No checkpoint holds these, so the Verilog is edited to clear them to just short of it."""
    start = COUNTER.highest - 1

    def edit(verilog):
        return verilog.replace("? 33'h000000000 :", f"? 33'd{start} :")

    library = build_design(top_with_bfm(BY_DOMAIN), Flavour.LIBRARY, edit, Aim.SHORT_RUN)
    core = BfmCore(BY_DOMAIN, fresh_state(BY_DOMAIN), load_bfm(library))
    assert core.counters() == dict.fromkeys(COUNTERS, start)
    for state, rows, tags, _ in (extreme(BY_DOMAIN, 1), eventful(BY_DOMAIN, 0)):
        core.write_state(state)
        core.process(rows, tags)
    core.transport.exchange(np.zeros((5, 1), np.uint16))
    assert core.counters() == dict.fromkeys(COUNTERS, COUNTER.highest)
