# amaranth: UnusedElaboratable=no
"""Configs drawn from the ranges that `Config` itself declares, so that a new field is drawn as soon as it exists."""

import re
from contextlib import suppress
from dataclasses import fields
from functools import cache
from itertools import product

import numpy as np
import pytest
from banks import run_bank
from support import LATTICE, eventful_frames
from trials import eventful, extreme, huddled, lockstep, scrambled, twins

from prizma import Config, ConfigError, FilterBank, Gradients
from prizma.rtl.core import Core
from prizma.rtl.timing import answer_times
from prizma.sim.build import Aim, Flavour, build_design, top_with_bfm
from prizma.sim.transport import BfmCore, load_bfm
from prizma.spec.config import MAX_LATTICE, MECHANISMS
from prizma.spec.frames import labelled
from prizma.spec.front_ends import MAX_BANDS, MAX_CHANNELS, PLANES
from prizma.spec.rule import Role

SEEDS = range(1, 51)
BANK_SEEDS, MOST_FEATURES_ALONE, CORES_WITH_FRONT_ENDS = range(24), 80, 5
# Only to keep the builds short. A field that adds logic belongs here.
LARGEST = {"features": 20, "classes": 6, "experts": 9, "latents": 5, "stage_latents": 5, "hidden": 7}
LARGEST |= {"lanes": 5, "head_lanes": 4, "lift_units": 12, "physical_stages": 3, "centres": 12}
MOST_UNFOLDED = 8  # features of a lattice with a physical stage for each
FIELDS = [spec for spec in fields(Config) if spec.name != "front_end"]  # A filter bank is drawn apart.
NUMBERS = {spec.name: spec for spec in FIELDS if "range" in spec.metadata}


def ends(spec):
    """The values that a field must take in some config: every choice, or both limits."""
    if spec.name not in NUMBERS:
        return spec.metadata.get("choices", (False, True))
    lowest, highest = spec.metadata["range"]
    return lowest, LARGEST.get(spec.name, highest)


def draw(spec, random):
    if spec.name not in NUMBERS or random.random() < 0.4:
        return random.choice(ends(spec)).item()
    lowest, highest = ends(spec)
    # Counts of rows lean to the low end, where a short run can reach them.
    value = lowest + (highest - lowest) * random.random() ** (5 if highest > 32 else 1)
    return round(value) if spec.type == "int" else value


@cache
def random_config(seed):
    """While `Config` refuses the values, draw again one of the fields that its complaint names."""
    random = np.random.default_rng(seed)
    values = {spec.name: draw(spec, random) for spec in FIELDS}
    # A third of the configs have no optional mechanism, and the rest have some.
    values |= {name: Config.default(name) for name in MECHANISMS if seed % 3 == 0 or random.random() < 0.3}
    # A lattice needs a latent for each feature, which chance alone would seldom give it.
    if values["encoder"] == "fixed":
        values["latents"] = MAX_LATTICE
    for _ in range(2000):
        try:
            config = Config(**values)
            return config.replace(physical_stages=2) if config.latents > MOST_UNFOLDED and not config.folded else config
        except ConfigError as error:
            named = [word for word in re.findall(r"\w+", str(error)) if word in values]
            # Numbers first, or the choices with the fewest constraints would crowd out the rest.
            numbers = [word for word in named if word in NUMBERS and random.random() < 0.98]
            name = random.choice(numbers or named).item()
            values[name] = draw(next(spec for spec in FIELDS if spec.name == name), random)
    raise AssertionError(f"no valid config came of {values}")


@pytest.mark.parametrize("spec", FIELDS, ids=lambda spec: spec.name)
def test_the_configs_reach_every_choice_and_limit(spec):
    assert {getattr(random_config(seed), spec.name) for seed in SEEDS} >= set(ends(spec))


def test_the_configs_reach_the_limits_and_pairs_that_no_one_field_sets():
    configs = [random_config(seed) for seed in SEEDS]
    lattices = [each for each in configs if each.encoder == "fixed"]
    assert {each.input_bits - each.input_fraction for each in configs} >= {2, 10}
    assert {(each.encoder, each.centres > 0) for each in configs} == set(product(("learned", "fixed"), (False, True)))
    for name in ("folded", "has_wide_range", "update_delay", "hidden", "lift_units", "settle_steps"):
        assert {bool(getattr(each, name)) for each in lattices} == {False, True}, name


def bit_exact(config, trials, aim=Aim.SHORT_RUN):
    library = build_design(top_with_bfm(config), Flavour.LIBRARY, aim=aim)
    for trial in trials:
        lockstep(config, trial, BfmCore(config, trial.state, load_bfm(library), trial.traffic))


@pytest.mark.verify
@pytest.mark.parametrize("seed", SEEDS)
def test_bit_exact(seed):
    config = random_config(seed)
    trials = [eventful(config, seed, 600), extreme(config, seed % 2, 200), twins(config, seed, 100)]
    trials += [scrambled(config, each) for each in range(8)]
    bit_exact(config, trials + [huddled(config, each) for each in range(4 * bool(config.centres))])


@pytest.mark.verify
@pytest.mark.parametrize("sizes", [(MAX_LATTICE, 1), (2, Config.highest("centres"))], ids=["features", "centres"])
def test_the_largest_lattice_and_the_most_centres(sizes):
    """Folded, they add little logic, but they have the widest sums and addresses."""
    features, centres = sizes
    config = LATTICE.replace(features=features, latents=features, centres=centres, classes=2, experts=2)
    config = config.replace(physical_stages=1, lanes=min(features, 4))
    bit_exact(config, [scrambled(config, 0, 5), huddled(config, 1, 5)], Aim.SPEED)


@cache
def random_bank(seed, most_features):
    """Small windows, which a short run can fill many times. A hop may be longer than a window."""
    random = np.random.default_rng([seed, 1])
    while True:
        most = {"window": 24, "hop": 16, "segments": 6, "channels": MAX_CHANNELS, "bands": MAX_BANDS}
        sizes = {name: 1 + round((highest - 1) * random.random() ** 2) for name, highest in most.items()}
        with suppress(ConfigError):
            if (bank := FilterBank(**sizes)).features <= most_features:
                return bank


def test_the_banks_reach_each_kind_of_window():
    banks = [random_bank(seed, MOST_FEATURES_ALONE) for seed in BANK_SEEDS]
    kinds = {
        (bank.hop == 1, bank.hop > bank.window, bank.lead > 0, bank.window % bank.segments > 0, bank.channels == 1)
        for bank in banks
    }
    assert all(set(each) == {False, True} for each in zip(*kinds, strict=True))


@pytest.mark.verify
@pytest.mark.parametrize("seed", BANK_SEEDS)
def test_a_filter_bank_alone_is_bit_exact(seed):
    bank = random_bank(seed, MOST_FEATURES_ALONE)
    run_bank(bank, *eventful_frames(bank, 3, seed, bank.frames + 5), hesitation=0.3 * (seed % 2))


def random_gradients(seed, most_features):
    """Small images, with about as many features as that. `rtl/input/test_gradients.py` draws larger grids."""
    grid = round(np.sqrt(most_features / PLANES) + seed % 2)
    return Gradients(*np.random.default_rng([seed, 2]).integers(2 * max(2, grid), 20, 2).tolist(), grid)


@pytest.mark.verify
@pytest.mark.parametrize("place", range(CORES_WITH_FRONT_ENDS))
@pytest.mark.parametrize("draw_front_end", [random_bank, random_gradients])
def test_bit_exact_and_cycle_exact_behind_a_front_end(draw_front_end, place):
    seed = [seed for seed in SEEDS if not random_config(seed).has_context][place]
    front_end, drawn = draw_front_end(seed, LARGEST["features"]), random_config(seed)
    fitted = {name: min(getattr(drawn, name), front_end.features) for name in ("latents", "stage_latents", "lanes")}
    # A radial lift takes only a few features.
    config = drawn.replace(front_end=front_end, lift=drawn.lift.replace("radial", "random"), **fitted)
    bit_exact(config, [eventful(config, seed, 600), extreme(config, seed % 2, 200), scrambled(config, seed)])

    state, rows, _, _ = eventful(config, seed, 100)
    state.role[:], rows[:, 0] = Role.FROZEN, 0  # so that no head is reset, and there is one recording
    core = BfmCore(config, state, load_bfm(build_design(top_with_bfm(config), Flavour.LIBRARY, aim=Aim.SHORT_RUN)))
    core.process(rows, labelled([0] * len(rows)))
    assert core.transport.cycles == answer_times(Core(config), len(rows))[-1] + 2  # as in `test_lockstep.py`
