"""Configs drawn from the ranges that `Config` itself declares, so that a new field is drawn as soon as it exists."""

import re
from dataclasses import fields
from functools import cache
from itertools import product

import numpy as np
import pytest
from support import LATTICE
from trials import eventful, extreme, huddled, lockstep, scrambled, twins

from prizma import Config, ConfigError
from prizma.sim.build import Aim, Flavour, build_design, top_with_bfm
from prizma.sim.transport import BfmCore, load_bfm
from prizma.spec.config import MAX_LATTICE, MECHANISMS

SEEDS = range(50)
# Only to keep the builds short. A field that adds logic belongs here.
LARGEST = {"features": 20, "classes": 6, "experts": 9, "latents": 5, "stage_latents": 5, "hidden": 7}
LARGEST |= {"lanes": 5, "head_lanes": 4, "lift_units": 12, "physical_stages": 3, "centres": 12}
MOST_UNFOLDED = 8  # features of a lattice with a physical stage for each
NUMBERS = {spec.name: spec for spec in fields(Config) if "range" in spec.metadata}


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
    values = {spec.name: draw(spec, random) for spec in fields(Config)}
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
            values[name] = draw(next(spec for spec in fields(Config) if spec.name == name), random)
    raise AssertionError(f"no valid config came of {values}")


@pytest.mark.parametrize("spec", fields(Config), ids=lambda spec: spec.name)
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
