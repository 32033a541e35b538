import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import same_state

from prizma import Config, ConfigError, FilterBank, Gradients, NoveltyDetector, PrizmaClassifier
from prizma.errors import DataError
from prizma.spec.state import EXPERT_REGIONS

FEATURES = 8


def regime(number, rows=1500, seed=0):
    """Gaussian rows about a place that the number decides."""
    place = np.random.default_rng([number, 1]).normal(size=FEATURES) * 4
    return place + np.random.default_rng([number, seed, 2]).normal(size=(rows, FEATURES))


def flagged(detector, rows):
    return (detector.predict(rows) == -1).mean()


def normal_words(detector):
    """All that the normal experts have learned."""
    own = (getattr(detector.state_, name)[detector.normal_experts_] for name in ("mean", "lattice", "centre", "level"))
    return [each.tolist() for each in own]


@parametrize_with_checks([NoveltyDetector()])
def test_it_is_a_scikit_learn_outlier_detector(estimator, check):
    check(estimator)


@pytest.mark.parametrize("preset", ["sensor", "paper", "tiny"])
def test_each_normal_regime_gets_an_expert_and_none_is_forgotten(preset):
    detector = NoveltyDetector(preset).calibrate(np.concatenate([regime(k, 100) for k in range(5)]))
    for number in range(3):
        detector.partial_fit(regime(number, 3000))
    experts = [np.unique(detector.process(regime(number, seed=1))["expert"]).tolist() for number in range(3)]
    assert experts == [[0], [1], [2]]
    assert max(flagged(detector, regime(number, seed=1)) for number in range(3)) < 0.04
    assert flagged(detector, regime(3)) > 0.98


@pytest.mark.parametrize("rate", [0.002, 0.01, 0.1])
def test_the_threshold_holds_the_named_rate_on_heavy_tails(rate):
    rows = np.random.default_rng(0).standard_t(5, size=(60_000, 4))
    assert flagged(NoveltyDetector(false_alarm_rate=rate).fit(rows[:30_000]), rows[30_000:]) == pytest.approx(rate, 0.4)


@pytest.mark.parametrize("preset", ["sensor", "paper"])
@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_a_classifier_keeps_the_same_threshold(preset, rate):
    labels = np.random.default_rng(0).integers(2, size=20_000)
    rows = regime(0, len(labels)) + labels[:, None]
    model = PrizmaClassifier(preset, false_alarm_rate=rate).fit(rows[:10_000], labels[:10_000])
    assert model.is_novel(rows[10_000:]).mean() == pytest.approx(rate, 0.4)
    assert model.is_novel(regime(1)).mean() > 0.98


def test_a_config_that_names_a_margin_and_no_rate_keeps_its_fixed_threshold():
    assert Config.from_toml("novelty_margin = 0.25").false_alarm_rate == 0
    assert Config.from_toml("classes = 3").false_alarm_rate == 0.01


def test_lasting_faults_stay_flagged_and_apart_until_one_is_approved():
    detector = NoveltyDetector().fit(regime(0))
    before = normal_words(detector)
    first, second, again = (detector.monitor(regime(number, seed=seed)) for seed, number in enumerate([1, 2, 1]))
    assert all(each["novel"].all() for each in (first, second, again))
    one, other = detector.unknown_experts_
    for results, expert in (first, one), (second, other), (again, one):
        assert (results["expert"] == expert).mean() > 0.95
        assert np.array_equal(results["label"], results["expert"] != 0)
    assert normal_words(detector) == before

    detector.approve([0, one])
    assert (detector.normal_experts_, detector.unknown_experts_) == ([0, one], [other])
    assert flagged(detector, regime(1, seed=5)) < 0.03
    assert flagged(detector, regime(2, seed=5)) == 1
    assert flagged(detector.freeze_expert(one), regime(1, seed=5)) < 0.03
    assert flagged(detector.release_expert(one), regime(1, seed=5)) == 1


def test_a_short_burst_raises_the_alarm_and_takes_no_expert():
    detector = NoveltyDetector().fit(regime(0)).adjust(alarm_rows=6)
    rows = regime(0, 5000, seed=1)
    rows[100:105], rows[200:210] = regime(1, 5), regime(2, 10)
    assert np.flatnonzero(detector.monitor(rows)["alarm"]).tolist() == [*range(205, 210)]
    assert detector.unknown_experts_ == []
    assert not detector.process(regime(1))["alarm"].any()


def test_a_fault_does_not_inherit_the_expert_of_a_brief_one_before_it():
    detector = NoveltyDetector().fit(regime(0))
    brief = detector.monitor(np.concatenate([regime(1, 20), regime(0, 50, seed=1)]))["expert"].max()
    assert detector.unknown_experts_ == [brief]
    assert brief not in detector.monitor(regime(2, 300))["expert"]


def test_with_no_expert_free_a_fault_is_still_flagged_and_normal_rows_still_learned():
    detector = NoveltyDetector(config=Config.preset(granularity="regime", features=FEATURES, experts=2)).fit(regime(0))
    assert not detector.monitor(regime(1))["full"].any()
    results = detector.monitor(regime(2))
    assert results["novel"].all()
    assert results["full"].any()
    assert flagged(detector.partial_fit(regime(3, 4000)), regime(3, seed=1)) < 0.1


@pytest.mark.parametrize(("distance", "follows"), [(0.8, True), (4, False)])
def test_slow_drift_is_followed_up_to_its_limit(distance, follows):
    detector = NoveltyDetector().fit(regime(0, 3000))
    before, moved = normal_words(detector), regime(0, seed=2) + distance
    assert flagged(detector, moved) > 0.1
    detector.monitor(regime(0, 20_000, seed=1) + np.linspace(0, distance, 20_000)[:, None])
    assert flagged(detector, moved) < 0.03 if follows else flagged(detector, moved) > 0.99
    assert (detector.drift_[0] == detector.settings_["drift_limit"]) != follows
    assert normal_words(detector) == before
    assert flagged(detector, regime(0, seed=3)) < 0.02


def test_a_sudden_step_is_not_taken_for_drift():
    detector = NoveltyDetector().fit(regime(0, 3000))
    novel = detector.monitor(regime(0, 20_000, seed=1) + 1.2)["novel"]
    assert novel[-2000:].mean() == pytest.approx(novel[:2000].mean(), abs=0.05)
    assert novel.mean() > 0.4


def test_a_feature_that_never_moved_is_news_when_it_does():
    rows = regime(0) * (np.arange(FEATURES) > 0)
    assert flagged(NoveltyDetector().fit(rows), rows + 3 * (np.arange(FEATURES) == 0)) > 0.98


def test_features_that_stop_moving_together_are_flagged_within_their_usual_ranges():
    rows = regime(0, 4000)
    rows[:, 1] = rows[:, 0] + 0.03 * rows[:, 1]
    rows[3000:, 1] += 1.5
    assert flagged(NoveltyDetector().fit(rows[:3000]), rows[3000:]) > 0.8


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 599), min_size=1, max_size=4, unique=True))
def test_watching_gives_the_same_however_the_rows_are_cut_and_asking_changes_nothing(cuts):
    rows = np.concatenate([regime(number, 200, seed=1) for number in (0, 1, 2)])
    whole, pieces = (NoveltyDetector().fit(regime(0, 200)) for _ in range(2))
    results = []
    for piece in np.split(rows, sorted(cuts)):
        pieces.process(rows), pieces.contributions(piece)
        results.append(pieces.monitor(piece))
    assert np.array_equal(np.concatenate(results), whole.monitor(rows))
    assert same_state(whole.state_, pieces.state_)


def test_scores_and_flags_agree_even_with_no_normal_expert():
    detector, rows = NoveltyDetector().fit(regime(0)), regime(0, seed=1) * 1.2
    assert 0.05 < flagged(detector, rows) < 0.95
    assert np.array_equal(detector.predict(rows) == -1, detector.process(rows)["novel"])
    assert flagged(detector.erase_expert(0), rows) == 1
    assert not any(getattr(detector.state_, name)[:1].any() for name in set(EXPERT_REGIONS) - {"role"})


@pytest.mark.parametrize(("preset", "fault"), [("sensor", 1), ("paper", 2)])
def test_contributions_name_the_feature_that_broke_with_the_others(preset, fault):
    random = np.random.default_rng(0)
    rows = random.normal(size=(4500, 2)) @ random.normal(size=(2, 12)) + 0.05 * random.normal(size=(4500, 12))
    detector = NoveltyDetector(preset).fit(rows[:4000])
    for feature in (0, 5, 11):
        shares = detector.contributions(rows[4000:] + fault * rows.std(axis=0) * (np.arange(12) == feature))
        assert shares.sum(axis=1) == pytest.approx(1)
        assert (shares.argmax(axis=1) == feature).mean() > 0.9


def test_behind_a_filter_bank_it_names_the_band_of_a_new_tone():
    noise = np.random.default_rng(0).normal(size=(3, 60_000, 2)) * 100
    detector = NoveltyDetector(front_end=FilterBank(256, 128, sample_rate=1000)).fit(noise[:1])
    noise[2, :, 1] += 150 * np.sin(2 * np.pi * 0.2 * np.arange(60_000))
    assert detector.predict(noise[1:]).tolist() == [1, -1]
    channel, band = detector.feature_labels_[detector.contributions(noise[2:]).argmax()].split(", ")
    assert channel == "channel 1"
    assert float(band.split()[0]) < 200 < float(band.split()[2])
    assert [detector.monitor([each])["alarm"].mean().round() for each in noise[1:]] == [0, 1]


def test_behind_gradients_it_names_the_cell_of_a_blemish():
    images = np.random.default_rng(0).integers(100, 110, (500, 12, 12))
    detector = NoveltyDetector(front_end=Gradients(12, 12, 3)).fit(images[:400])
    images[450:, :2, -2:] = 255
    assert flagged(detector, images[400:450]) < 0.1
    assert flagged(detector, images[450:]) == 1
    assert detector.feature_labels_[detector.contributions(images[450:]).sum(axis=0).argmax()].startswith("cell (0, 2)")


def test_a_checkpoint_goes_on_bit_for_bit(tmp_path):
    detector = NoveltyDetector(false_alarm_rate=0.05).fit(regime(0))
    detector.monitor(regime(1, 100))
    detector.approve(detector.unknown_experts_).monitor(regime(2, 10))
    detector.save(tmp_path / "saved.prizma")
    copies = NoveltyDetector.load(tmp_path / "saved.prizma"), pickle.loads(pickle.dumps(detector))
    rows = np.concatenate([regime(2, 50), regime(1, 50, seed=1)])
    expected = detector.monitor(rows)
    for each in copies:
        assert each.get_params() == detector.get_params()
        assert np.array_equal(each.monitor(rows), expected)
    with pytest.raises(ConfigError, match="use NoveltyDetector"):
        PrizmaClassifier.load(tmp_path / "saved.prizma")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_alarm_rate": 0}, "must be at least 0.0001"),
        ({"false_alarm_rate": 5}, "false_alarm_rate must be from 0 to 0.25"),
        ({"preset": "workspace"}, "granularity 'regime' works without"),
        ({"config": Config.preset(features=FEATURES)}, "a classifier's config"),
        ({"config": Config.preset(granularity="regime", features=FEATURES), "false_alarm_rate": 0.1}, "its own false"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        NoveltyDetector(**options).fit(regime(0, 50))


@pytest.mark.parametrize(("experts", "message"), [([12, 13], "expert 13 is not in use"), ([0.5], "must be numbers")])
def test_a_bad_approval_approves_nothing(experts, message):
    detector = NoveltyDetector().fit(regime(0))
    detector.monitor(regime(1, 100))
    with pytest.raises(DataError, match=message):
        detector.approve(experts)
    assert detector.unknown_experts_ == [12]
