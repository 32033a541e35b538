# amaranth: UnusedElaboratable=no
"""No `Config` field is silently ignored: each changes the answers, or else the cycles and no answer."""

from dataclasses import fields, replace
from itertools import combinations

import numpy as np
import pytest
from support import BY_CLASS, BY_DOMAIN, DETECTOR, EVERY_MECHANISM, FILTERED, LATTICE, POOLED, eventful_rows
from trials import TRAFFIC

from prizma import Config
from prizma.golden_model.backend import GoldenCore
from prizma.rtl.core import Core
from prizma.rtl.timing import answer_times
from prizma.spec.frames import row_words
from prizma.spec.state import fresh_state

# For each field, a config and a second value. A choice or a flag takes all its values. A third item gives the other
# fields that `Config` ties to it.
CHANGES = {
    "features": (BY_DOMAIN, 8),
    "classes": (BY_DOMAIN, 4),
    "experts": (BY_DOMAIN, 4),
    "latents": (BY_DOMAIN, 2),
    "stage_latents": (BY_DOMAIN, 1),
    "encoder": (LATTICE, None),
    "centres": (LATTICE, 3),
    "hidden": (BY_DOMAIN, 4),
    "granularity": (DETECTOR, None, {"domain": {"hidden": 5}}),
    "scaling": (BY_CLASS, None),
    "input_bits": (BY_DOMAIN, 9),
    "input_fraction": (BY_DOMAIN, 7),
    "weight_bits": (BY_DOMAIN, 10),
    "weight_fraction": (BY_DOMAIN, 10),
    "step_bits": (BY_DOMAIN, 11),
    "head_bits": (BY_DOMAIN, 12),
    "rounding": (BY_DOMAIN, None),
    "update_delay": (BY_DOMAIN, 2),
    "noise_shift": (BY_DOMAIN, 4),
    "memory_shift": (BY_DOMAIN, 6),
    "young_rows": (BY_DOMAIN, 17),
    "probation_rows": (BY_DOMAIN, 41),
    "mastery_rows": (BY_DOMAIN, 151),
    "alarm_threshold": (BY_DOMAIN, 5),
    "alarm_slack": (BY_DOMAIN, 0.125),
    "plasticity_window": (BY_DOMAIN, None),
    "load_balancing": (BY_DOMAIN, None),
    "conflict_limit": (BY_DOMAIN, 2),
    "head_rate_shift": (BY_DOMAIN, 1),
    "novelty_margin": (BY_DOMAIN, 0.5),
    "false_alarm_rate": (BY_DOMAIN, 0.05),
    "alarm_rows": (DETECTOR, 5),
    "drift_limit": (DETECTOR, 0),
    "lift": (EVERY_MECHANISM, None, {"none": {"lift_units": 0}}),
    "lift_units": (EVERY_MECHANISM, 6),
    "modules": (EVERY_MECHANISM, 2),
    "settle_steps": (EVERY_MECHANISM, 3),
    "outlier_limit": (EVERY_MECHANISM, 1.5),
    "langevin_noise": (EVERY_MECHANISM, 0.5),
    "langevin_schedule": (EVERY_MECHANISM, None),
    "gate_temperature": (EVERY_MECHANISM, 0.2),
    "trace_decay": (EVERY_MECHANISM, 0.5),
    "feedback": (EVERY_MECHANISM, None),
}
IN_A_LATTICE = {"input_bits": 15, "input_fraction": 7, "weight_bits": 12, "weight_fraction": 11, "step_bits": 12}
IN_A_LATTICE |= {"rounding": "nearest", "noise_shift": 4, "memory_shift": 5}
SPEED_ONLY = "lanes", "head_lanes", "physical_stages"


def answers(config):
    """Not the state, in which a setting differs whether or not anything reads it."""
    runs = (eventful_rows(config, seed) for seed in TRAFFIC)
    return np.concatenate([GoldenCore(config, state).process(rows, labels)[0] for state, rows, labels in runs])


@pytest.mark.parametrize(
    "spec", [spec for spec in fields(Config) if spec.name not in (*SPEED_ONLY, "front_end")], ids=lambda s: s.name
)
def test_a_field_changes_the_answers(spec):
    config, other, *tied = CHANGES[spec.name]
    values = spec.metadata.get("choices", (False, True)) if other is None else (getattr(config, spec.name), other)
    results = [answers(config.replace(**{spec.name: value}, **dict(*tied).get(value, {}))) for value in values]
    assert not any(np.array_equal(*pair) for pair in combinations(results, 2))


@pytest.mark.parametrize(
    ("config", "name"),
    [(config, spec.name) for config in (FILTERED, POOLED) for spec in fields(config.front_end) if spec.init],
    ids=lambda each: each if isinstance(each, str) else each.front_end.kind,
)
def test_a_front_ends_field_changes_the_answers(config, name):
    """But for the sample rate, which only names the rate that files must have."""
    value = getattr(config.front_end, name) + (1 if name == "sample_rate" else -1)
    other = config.replace(front_end=replace(config.front_end, **{name: value}))
    # Frames of one length are the same for both, or they alone would explain a difference.
    sources = config, (config if row_words(other) == row_words(config) else other)
    first, second = (
        GoldenCore(each, fresh_state(each)).process(*eventful_rows(source, 0, 400)[1:])[0]
        for each, source in zip((config, other), sources, strict=True)
    )
    assert np.array_equal(first, second) == (name == "sample_rate")


@pytest.mark.parametrize("name", IN_A_LATTICE)
def test_a_field_changes_the_answers_of_a_lattice(name):
    """It has arithmetic of its own, which must heed these too."""
    assert not np.array_equal(answers(LATTICE), answers(LATTICE.replace(**{name: IN_A_LATTICE[name]})))


@pytest.mark.parametrize(
    ("config", "name"), [*((BY_DOMAIN, name) for name in SPEED_ONLY), (LATTICE, "lanes"), (LATTICE, "physical_stages")]
)
def test_lanes_and_folding_change_only_the_cycles(config, name):
    """`test_lockstep.py` shows that the timing model is exact, and that cores of any lanes match the golden model."""
    slower = config.replace(**{name: 1})
    assert np.array_equal(answers(config), answers(slower))
    assert answer_times(Core(slower), 20)[-1] > answer_times(Core(config), 20)[-1]
