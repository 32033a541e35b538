import numpy as np
import pytest
from support import BY_CLASS, BY_DOMAIN, DETECTOR, eventful_rows, same_state

from prizma import ConfigError, NoveltyDetector, PrizmaClassifier
from prizma.spec.rule import SETTINGS

CHANGES = {
    "alarm_threshold": 1.5,
    "alarm_slack": 0.75,
    "novelty_margin": 2.0,
    "mastery_rows": 60,
    "memory_shift": 4,
    "conflict_limit": 1,
    "head_rate_shift": 2,
}
_, ROWS, TAGS = eventful_rows(BY_DOMAIN, 0)
NUMBERS = np.where(TAGS["kind"], TAGS["label"], BY_DOMAIN.classes)
# Then a few rows until a head is old and sure of them, and the same rows with other labels.
AGAIN = np.tile(np.flatnonzero(NUMBERS < 3)[:6], 500)
ROWS, NUMBERS = np.r_[ROWS, ROWS[AGAIN], ROWS[AGAIN]], np.r_[NUMBERS, NUMBERS[AGAIN], (NUMBERS[AGAIN] + 1) % 3]
LABELS = np.where(BY_DOMAIN.classes > NUMBERS, NUMBERS, None)


DETECTOR_CHANGES = {"alarm_rows": 9, "drift_limit": 0.0}


def test_every_setting_is_tried():
    assert {*CHANGES, *DETECTOR_CHANGES} == set(SETTINGS)


@pytest.mark.parametrize("name", DETECTOR_CHANGES)
def test_a_detectors_setting_does_so_too(name):
    change, rows = {name: DETECTOR_CHANGES[name]}, np.random.default_rng(0).normal(size=(3000, DETECTOR.features))
    configs = DETECTOR, DETECTOR, DETECTOR.replace(**change)
    plain, adjusted, built = (NoveltyDetector(config=each).fit(rows[:500]) for each in configs)
    adjusted.adjust(**change)
    before, after, expected = (
        each.monitor(rows + np.linspace(0, 3, 3000)[:, None]) for each in (plain, adjusted, built)
    )
    assert not np.array_equal(before, after)
    assert np.array_equal(after, expected)
    with pytest.raises(ConfigError, match="this config has no detector"):
        started(BY_CLASS).adjust(**change)


def started(config):
    rows = ROWS[:, : config.features]
    return PrizmaClassifier(config=config).calibrate(rows).partial_fit(rows[:1], [None], classes=range(3))


@pytest.mark.parametrize("name", CHANGES)
def test_a_setting_changes_behaviour_as_the_config_field_does(name):
    change = {name: CHANGES[name]}
    config = BY_DOMAIN.replace(
        plasticity_window=False
    )  # so that a head learns those last rows, though the pool is full
    plain, adjusted, built = started(config), started(config).adjust(**change), started(config.replace(**change))
    assert adjusted.settings_ == built.settings_ == plain.settings_ | change
    before, after, expected = (model.process(ROWS, LABELS) for model in (plain, adjusted, built))
    assert not np.array_equal(before, after)
    assert np.array_equal(after, expected)
    assert same_state(adjusted.state_, built.state_)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alarm_threshold": 100}, "from 1 to 64"),
        ({"mastery_rows": 1.5}, "whole number"),
        ({"memory_shift": 6}, "cannot exceed the 5"),
        ({"conflict_limit": 3}, "no head"),
        ({"alarm_treshold": 3}, "did you mean 'alarm_threshold'"),
        ({"experts": 3}, "fixed once a core is built"),
    ],
)
def test_a_bad_change_is_refused_whole(change, message):
    model = started(BY_CLASS)
    before = model.state_
    with pytest.raises(ConfigError, match=message):
        model.adjust(novelty_margin=1, **change)
    assert same_state(before, model.state_)
    assert "conflict_limit" not in model.settings_
