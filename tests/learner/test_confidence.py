import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, make_classification
from support import BY_DOMAIN

from prizma import PrizmaClassifier
from prizma.golden_model.evaluation import calibration_error
from prizma.learner.confidence import led_by, probabilities
from prizma.spec.frames import MARGIN


def synthetic(features, classes, rows=4000):
    informative = min(16, features * 3 // 4)
    return make_classification(
        rows, features, n_informative=informative, n_redundant=0, n_classes=classes, random_state=2000
    )


# No one temperature suits these: few features need a high one, and many a low one.
@pytest.mark.parametrize(
    ("preset", "features", "classes", "most"),
    [("sensor", 4, 3, 0.05), ("tiny", 4, 3, 0.05), ("tiny", 64, 4, 0.12), ("paper", 16, 8, 0.1)],
)
def test_confidence_matches_accuracy(preset, features, classes, most):
    X, y = synthetic(features, classes, 6000)
    model = PrizmaClassifier(preset=preset).fit(X[:3000], y[:3000])
    assert calibration_error(model.predict_proba(X[3000:]), y[3000:]) < most


@pytest.mark.parametrize("rows", [40, 200])
def test_a_hard_table_earns_little_confidence(rows):
    X, progress = load_diabetes(return_X_y=True)
    y, orders = (progress > np.median(progress)).astype(int), np.random.default_rng(0).random((5, len(X))).argsort()
    given = [PrizmaClassifier().fit(X[at[:rows]], y[at[:rows]]).predict_proba(X[at[rows:]]) for at in orders]
    assert calibration_error(np.concatenate(given), y[orders[:, rows:].ravel()]) < 0.15


@pytest.mark.parametrize("preset", ["sensor", "tiny", "paper"])
def test_for_two_classes_the_margin_gives_the_probability(preset):
    X, y = load_breast_cancer(return_X_y=True)
    model = PrizmaClassifier(preset=preset).fit(X[::2], y[::2])
    margins = model.process(X)["margin"]
    expected = 1 / (1 + np.exp(-margins / 256 / model.temperature_))
    exact = margins < MARGIN.highest
    assert model.predict_proba(X).max(axis=1)[exact] == pytest.approx(expected[exact]) and exact.mean() > 0.5


def test_the_margin_is_zero_with_no_class_and_greatest_with_one():
    X, y = synthetic(4, 2, 50)
    model = PrizmaClassifier().calibrate(X).partial_fit(X[:1], [None], classes=[0, 1])
    assert not model.process(X)["margin"].any() and model.predict_proba(X) == pytest.approx(0.5)
    model.partial_fit(X[y == 1], y[y == 1])
    assert (model.process(X)["margin"] == MARGIN.highest).all() and (model.predict_proba(X) == [0, 1]).all()


def test_each_further_rival_counts_less_and_ties_stay_equal():
    lags = np.array([[2, 0, 1, 3], [1, 1, 0, 2], [0, 0, 0, 0]])
    weights = np.exp(-lags / 2) / [[2, 1, 1, 3], [1, 1, 1, 3], [1, 1, 1, 1]]
    assert probabilities(77 - 256 * lags, 2) == pytest.approx(weights / weights.sum(axis=1, keepdims=True))


def test_an_average_of_draws_keeps_the_first_ones_answer():
    shares = led_by(np.array([2, 0]), np.array([[0.55, 0.2, 0.25], [0.7, 0.2, 0.1]]))
    assert shares.argmax(axis=1).tolist() == [2, 0]
    assert shares == pytest.approx(np.array([[0.4, 0.2, 0.4], [0.7, 0.2, 0.1]]))
    X, y = synthetic(BY_DOMAIN.features, BY_DOMAIN.classes, 600)
    model = PrizmaClassifier(config=BY_DOMAIN.replace(settle_steps=2, langevin_noise=0.5)).fit(X, y)
    assert np.array_equal(model.predict_proba(X).argmax(axis=1), model.predict(X))


def test_the_error_is_the_gap_within_each_bin():
    given = np.array([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [0.65, 0.35]])
    assert calibration_error(given, np.array([0, 1, 1, 0])) == pytest.approx((0.45 + 0.35) / 2)
