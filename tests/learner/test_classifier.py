import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import BY_CLASS, BY_DOMAIN, same_state

from prizma import Config, PrizmaClassifier

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(3, size=600)
X = 3 * RANDOM.normal(size=(3, 5))[Y] + RANDOM.normal(size=(600, 5))


def with_cell(value):
    rows = X.copy()
    rows[-1, 2] = value
    return rows


@parametrize_with_checks([PrizmaClassifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (with_cell(np.nan), Y, "NaN"),
        (with_cell(np.inf), Y, "infinity"),
        (with_cell(-np.inf), Y, "infinity"),
        (X[:, :4], Y, "X has 4 features.* expecting 5"),
        (X, Y[:-1], "600 rows but 599 labels"),
        (X, np.r_[Y[:-1], 3], r"label 3 is not among the classes \[0, 1, 2\]"),
        (X, np.r_[Y[:-1], -1], "label -1 is not among"),
        (X, np.r_[Y[:-1], 0.5], "label 0.5 is not among"),
        (X, np.r_[Y[:-1], np.nan], "NaN"),
        (X, Y.astype(str), "is not among"),
        (X, None, "y is None"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(rows, labels, message):
    model = PrizmaClassifier().fit(X, Y)
    before = model.state_
    with pytest.raises(ValueError, match=message):
        model.partial_fit(rows, labels)
    assert same_state(before, model.state_)


def test_a_failed_fit_keeps_the_old_model():
    model = PrizmaClassifier().fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="600 identical samples"):
        model.fit(np.ones((600, 300)), Y)
    with pytest.raises(ValueError, match="did you mean 'golden'"):
        model.set_params(backend="gold").fit(X[:, :3], Y)
    assert np.array_equal(before, model.predict(X))


def test_a_failed_first_call_leaves_it_unfitted():
    model = PrizmaClassifier()
    with pytest.raises(ValueError, match="label 2"):
        model.partial_fit(X, Y, classes=[0, 1])
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_calibrating_again_is_refused():
    with pytest.raises(ValueError, match="before learning"):
        PrizmaClassifier().fit(X, Y).calibrate(X)


def test_a_config_must_suit_the_data():
    with pytest.raises(ValueError, match="X has 4 features, but the config has 5"):
        PrizmaClassifier(config=BY_CLASS).fit(X[:, :4], Y)
    with pytest.raises(ValueError, match="4 classes, but the config has room for 3"):
        PrizmaClassifier(config=BY_CLASS).partial_fit(X, Y, classes=range(4))


def test_row_by_row_equals_all_at_once():
    whole, single = PrizmaClassifier().calibrate(X).fit(X, Y), PrizmaClassifier().calibrate(X)
    for row, label in zip(X, Y, strict=True):
        single.partial_fit([row], [label], classes=range(3))
    assert same_state(whole.state_, single.state_)


def test_text_labels_and_unlabelled_rows():
    names = np.array(["rest", "fist", "wave"], object)[Y]
    names[::2] = None
    model = PrizmaClassifier().calibrate(X).fit(X, names)
    assert same_state(model.state_, PrizmaClassifier().calibrate(X).fit(X[1::2], names[1::2]).state_)
    assert (model.predict(X[1::2]) == names[1::2]).mean() > 0.95


@settings(max_examples=25)
@given(st.lists(st.integers(-200, 200), min_size=5, max_size=5), st.floats(-1e6, 1e6))
def test_raw_units_do_not_matter(exponents, shift):
    rows = (X + shift) * 10.0 ** np.array(exponents)
    assert PrizmaClassifier().fit(rows, Y).score(rows, Y) > 0.97


def test_one_wild_reading_does_not_spoil_the_calibration():
    assert PrizmaClassifier().calibrate(np.r_[X, np.full((1, 5), 1e9)]).fit(X, Y).score(X, Y) > 0.97


def test_the_seed_decides_the_rounding():
    first, again, other = (PrizmaClassifier(random_state=seed).fit(X, Y).state_ for seed in (1, 1, 2))
    assert same_state(first, again)
    assert not np.array_equal(first.lattice, other.lattice)


def test_both_back_ends_give_the_same_bits():
    models = [PrizmaClassifier(config=BY_CLASS, backend=name).fit(X[:300], Y[:300]) for name in ("golden", "rtl")]
    golden, rtl = (pickle.loads(pickle.dumps(model.freeze_expert(0).erase_expert(2))) for model in models)
    assert np.array_equal(golden.process(X[300:], Y[300:]), rtl.process(X[300:], Y[300:]))
    assert same_state(golden.state_, rtl.state_)
    assert golden.saturations_ == rtl.saturations_


@pytest.mark.parametrize("preset", ["sensor", "paper"])
def test_probabilities_agree_with_the_answers(preset):
    config = Config.preset(preset, features=5, classes=5)
    model = PrizmaClassifier(config=config).calibrate(X).partial_fit(X[:1], [None], classes=range(3))
    for _ in range(2):  # before and after learning
        probabilities = model.predict_proba(X)
        assert np.array_equal(probabilities.argmax(axis=1), model.predict(X))
        assert np.allclose(probabilities.sum(axis=1), 1)
        model.partial_fit(X, Y)
    assert probabilities[np.arange(len(Y)), Y].mean() > 0.8


def test_a_class_first_seen_in_mid_stream():
    names, order = np.array(["rest", "wave", "clench"])[Y], np.argsort(Y == 2, kind="stable")
    late, named = (PrizmaClassifier(config=BY_CLASS).calibrate(X) for _ in range(2))
    late.partial_fit(X[Y < 2], names[Y < 2])
    for labels, message in ([7], "cannot be mixed"), (["a", "b"], "label 'a' is not among"):
        with pytest.raises(ValueError, match=message):
            late.partial_fit(X[: len(labels)], labels)
    with pytest.raises(ValueError, match="label 'clench' is not among"):
        late.partial_fit(X, names, classes=["rest", "wave"])
    late.partial_fit(X[Y == 2], names[Y == 2])
    assert late.core_classes_.tolist() == ["rest", "wave", "clench"]
    assert same_state(late.state_, named.partial_fit(X[order], Y[order], classes=range(3)).state_)
    assert late.score(X, names) > 0.97


@pytest.mark.parametrize("scorer", ["roc_auc", "average_precision", "neg_log_loss", "neg_brier_score", "f1"])
def test_scorers_agree_whichever_class_came_first(scorer, tmp_path):
    rows, labels = X[Y < 2], Y[Y < 2]
    late, named = (PrizmaClassifier(config=BY_CLASS).calibrate(X) for _ in range(2))
    for model, classes in (late, None), (named, [0, 1]):
        for label in 1, 0:
            model.partial_fit(rows[labels == label], labels[labels == label], classes)
    late.save(tmp_path / "late")
    loaded, score = PrizmaClassifier.load(tmp_path / "late"), get_scorer(scorer)
    assert (loaded.classes_.tolist(), loaded.core_classes_.tolist()) == ([0, 1], [1, 0])
    assert score(late, rows, labels) == score(loaded, rows, labels)
    assert score(late, rows, labels) == pytest.approx(score(named, rows, labels), abs=0.02)


@settings(max_examples=15)
@given(st.permutations(["rest", "fist", "wave"]), st.sampled_from([BY_CLASS, BY_DOMAIN]))
def test_answers_index_the_sorted_classes(names, config):
    model = (
        PrizmaClassifier(config=config.replace(features=5, classes=6))
        .calibrate(X)
        .partial_fit(X[:1], [None], names[:1])
    )
    for label, name in enumerate(names):
        learned = model.process(X[label == Y][:20], [name] * 20)
        assert model.classes_.tolist() == sorted(names[: label + 1])
        assert learned["label"].max() <= label
        assert np.array_equal(model.classes_[model.process(X)["label"]], model.predict(X))
        assert np.array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_rewards_and_ties_keep_to_the_cores_answer():
    model = PrizmaClassifier(config=BY_DOMAIN.replace(features=5, trace_decay=0.9)).calibrate(X)
    model.reinforce(X[:1], [0], classes=["wave"])
    assert model.reinforce(X[:1], [0], classes=["fist", "wave"]).tolist() == ["wave"]
    assert model.predict_proba(X) == pytest.approx(0.5)
    assert model.predict_proba(X).argmax(axis=1).all() and model.process(X)["label"].all()


def test_later_classes_must_hold_the_earlier_ones():
    model = PrizmaClassifier(config=BY_CLASS).partial_fit(X[Y > 0], Y[Y > 0])
    for classes in [0, 1], range(4):
        with pytest.raises(ValueError, match="classes differ"):
            model.partial_fit(X[Y == 1], Y[Y == 1], classes=classes)
    assert model.partial_fit(X, Y, classes=range(3)).core_classes_.tolist() == [1, 2, 0]


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float16, np.float32])
def test_narrow_types_encode_as_doubles_do(dtype):
    rows = (np.abs(X) * 17).astype(dtype)
    scaling = PrizmaClassifier().calibrate(rows[:50] / 7).scaling_
    assert np.array_equal(scaling.encode(rows), scaling.encode(rows.astype(float)))
