"""What the default preset meets in the field. Nobody calibrates it, so it never sees a row before its time."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_digits, make_moons
from support import same_state

from prizma import Config, PrizmaClassifier

PLACES = 4 * np.eye(3, 6)  # of three classes, which overlap by about 0.5%


@pytest.fixture
def draw():
    random = np.random.default_rng(7)

    def rows(count, places=PLACES, spread=1.0):
        labels = random.integers(len(places), size=count)
        return places[labels] + spread * random.normal(size=(count, places.shape[1])), labels

    return rows


def learned(*parts, classes=3, **changes):
    config = Config.preset("sensor", features=parts[0][0].shape[1], classes=classes, **changes)
    model = PrizmaClassifier(config=config)
    for part in parts:
        model.partial_fit(*part, classes=range(classes))
    return model


def test_centres_follow_classes_that_are_not_ellipsoids():
    train, test = (make_moons(2000, noise=0.1, random_state=seed) for seed in (0, 1))
    assert learned(train, classes=2).score(*test) > 0.98
    assert learned(train, classes=2, centres=0).score(*test) < 0.92


@pytest.mark.parametrize("features", [40, 128, 200])
def test_classes_apart_in_a_weak_direction_are_told_apart(features):
    random = np.random.default_rng(7)
    turn, labels = np.linalg.qr(random.normal(size=(features, features)))[0], random.integers(2, size=4000)
    rows = random.normal(size=(4000, features))
    rows[:, 0] = 0.1 * rows[:, 0] + labels
    model = learned(((rows @ turn)[:3000], labels[:3000]), classes=2)
    assert model.config_.encoder == "fixed"
    assert model.score((rows @ turn)[3000:], labels[3000:]) > 0.95


@pytest.mark.parametrize("preset", ["sensor", "image", "image-domains", "tiny"])
@pytest.mark.parametrize("count", [1, 3])
def test_every_row_counts_at_once(preset, count, draw):
    (rows, labels), new = draw(600), draw(50, -2 * PLACES[:1], 0.3)[0]
    model = PrizmaClassifier(preset).calibrate(np.r_[rows, new]).partial_fit(rows, labels, classes=range(4))
    assert (model.partial_fit(new[:count], [3] * count).predict(new) == 3).mean() > 0.9


def test_five_rows_enrol_a_digit():
    X, y = load_digits(return_X_y=True)
    recalls = []
    for new in (0, 4, 7):
        model = learned((X[y != new], y[y != new]), (X[y == new][:5], [new] * 5), classes=10)
        recalls.append(model.score(X[y == new][5:], y[y == new][5:]))
        assert model.score(X[y != new], y[y != new]) > 0.95
    assert np.mean(recalls) > 0.75


@pytest.mark.parametrize("noise", [1e-2, 1e-4])
def test_a_device_at_rest_does_not_fix_the_range(noise, draw):
    rest = draw(300, np.zeros((1, 6)), noise)[0], np.full(300, 3)
    model = learned(rest, draw(1500, PLACES + 3), classes=4)
    assert model.score(*draw(1000, PLACES + 3)) > 0.95
    assert model.score(*rest) == 1


@pytest.mark.parametrize(("size", "offset"), [(1e-6, 0), (1, 0), (1e6, 0), (0.01, 1013.25), (1, [0, 1e9] * 3)])
@pytest.mark.parametrize("zeroed", [False, True], ids=["as read", "less the first"])
def test_learning_starts_from_one_row(size, offset, zeroed, draw):
    rows, labels = draw(2000)
    rows = (rows - rows[0] * zeroed) * size + offset
    model = learned((rows[:1], labels[:1]), (rows[1:1000], labels[1:1000]))
    assert model.score(rows[1000:], labels[1000:]) > 0.97


def test_a_start_from_one_row_does_not_depend_on_later_cuts(draw, tmp_path):
    rows, labels = draw(40)
    rows[:4] = rows[0]
    single = learned((rows[:1] + 500, labels[:1]))
    for row in range(1, 40):
        single.save(tmp_path / "model.prizma")
        single = PrizmaClassifier.load(tmp_path / "model.prizma").partial_fit(rows[[row]] + 500, labels[[row]])
    whole = learned((rows[:1] + 500, labels[:1]), (rows[1:] + 500, labels[1:]))
    assert same_state(single.state_, whole.state_)
    assert np.array_equal(single.scaling_.unit, whole.scaling_.unit)


def test_far_places_are_learned_and_near_ones_kept(draw):
    model = learned(draw(2000), draw(2000, PLACES - 80))
    assert min(model.score(*draw(1000, places)) for places in (PLACES, PLACES - 80)) > 0.97


def test_long_sessions_are_all_kept(draw):
    sessions = PLACES + 4 * np.random.default_rng(1).normal(size=(5, 1, 6))
    model = learned(*(draw(15_000, places) for places in sessions))
    assert min(model.score(*draw(1000, places)) for places in sessions) > 0.95


def test_stray_readings_teach_nothing(draw):
    first, (rows, labels) = draw(90), draw(3)
    spoiled = learned(first, (rows * 0 - 9999, labels)).state_
    for name in ("mean", "lattice", "power", "centre", "level"):
        assert np.array_equal(getattr(spoiled, name), getattr(learned(first).state_, name)), name


def test_a_constant_feature_is_ignored_until_it_is_seen_to_matter(draw):
    def with_flag(rows, labels, flag):
        return np.c_[rows, np.broadcast_to(flag, len(rows))], labels

    model = learned(with_flag(*draw(900), 5), classes=4)
    assert model.score(*with_flag(*draw(900), 50)) > 0.97
    model.partial_fit(*with_flag(draw(300)[0], [3] * 300, 50))
    assert min(model.score(*with_flag(*draw(900), 5)), model.score(*with_flag(draw(300)[0], [3] * 300, 50))) > 0.97


def test_wrong_labels_fill_nothing_and_are_unlearned(draw):
    rows, labels = draw(60_000)
    burst, noisy = (draw(300, PLACES[:1])[0], [1] * 300), np.where(np.arange(60_000) % 20, labels, (labels + 1) % 3)
    model = learned((rows[:3000], (labels[:3000] + 1) % 3), draw(3000), burst, (rows, noisy))
    assert model.score(*draw(3000)) > 0.98


def test_an_absent_class_is_kept_however_long_a_neighbour_lasts(draw):
    model = learned(draw(1500))
    before, test = model.state_, draw(1000, PLACES[:1])
    model.partial_fit(draw(50_000, PLACES[1:2])[0], np.ones(50_000, int))
    assert np.array_equal(model.state_.centre[0], before.centre[0])
    assert model.score(*test) > 0.97


def test_a_steady_stream_never_fills_the_pool(draw):
    assert not learned(draw(200_000, PLACES[:, :3])).pool_full_


def test_a_frozen_class_keeps_its_centres_and_an_erased_one_starts_again(draw):
    model = learned(draw(600)).freeze_expert(0)
    before, after = model.state_, model.partial_fit(*draw(600, PLACES + 1)).state_
    for name in ("mean", "lattice", "centre", "wins"):
        assert np.array_equal(getattr(before, name)[0], getattr(after, name)[0]), name
    assert not model.erase_expert(0).state_.wins[0].any()
    assert model.partial_fit(*draw(600)).score(*draw(600)) > 0.97


@settings(max_examples=20)
@given(st.lists(st.integers(1, 299), max_size=8, unique=True))
def test_neither_cuts_nor_predictions_change_what_is_learned(cuts):
    random = np.random.default_rng(7)
    labels = random.integers(3, size=300)
    rows = PLACES[labels] + random.normal(size=(300, 6))
    whole, pieces = (PrizmaClassifier().calibrate(rows[:20]) for _ in range(2))
    for part in np.split(np.arange(300), sorted(cuts)):
        pieces.partial_fit(rows[part], labels[part], classes=range(3)).predict(-rows)
    assert same_state(whole.fit(rows, labels).state_, pieces.state_)
