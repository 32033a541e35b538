"""The estimator, given recordings or images."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from support import same_state

from prizma import Config, FilterBank, Gradients, PrizmaClassifier
from prizma.errors import ConfigError, DataError

BANK, GRADIENTS = FilterBank(32, 16), Gradients(8, 8, 3)
NAMES = np.array(["hum", "buzz", "hiss"])


def recordings(seed, count=12, length=None):
    """Two channels with a tone for each class, in noise, as a signed converter gives them."""
    random, classes = np.random.default_rng(seed), np.arange(count) % 3
    X = []
    for cycles in np.array([0.04, 0.15, 0.35])[classes]:
        time = np.arange(length or random.integers(200, 300))[:, None]
        tone = np.sin(2 * np.pi * (cycles * time + random.random(2)))
        X.append(np.rint(900 * tone + random.normal(0, 300, tone.shape)).astype(np.int16))
    return X, NAMES[classes]


def images(seed):
    digits, part = load_digits(), slice(seed, 900, 2)
    return (digits.images[part] * 15).astype(np.uint8), digits.target[part]


both = pytest.mark.parametrize(("front_end", "source"), [(BANK, recordings), (GRADIENTS, images)], ids=["bank", "grad"])


def fitted(X, y, front_end=BANK):
    return PrizmaClassifier(front_end=front_end).fit(X, y)


def assert_alike(first, second):
    assert first.config_ == second.config_
    assert same_state(first.state_, second.state_)


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        tuple,
        lambda X: [each.tolist() for each in X],
        lambda X: [each.astype(float) for each in X],
        lambda X: [np.asfortranarray(each.astype(">i4")) for each in X],
        lambda X: [pd.DataFrame(each, columns=["x", "y"]) for each in X],
        pd.Series,
    ],
)
def test_recordings_come_in_any_form(form):
    X, y = recordings(0, length=200)
    assert_alike(fitted(form(X), y), fitted(X, y))


def test_one_channel_needs_no_axis():
    X, y = recordings(0, length=200)
    model = fitted([each[:, :1] for each in X], y)
    assert_alike(fitted([each[:, 0] for each in X], y), model)
    assert_alike(fitted(np.array(X)[..., 0], y), model)


@pytest.mark.parametrize("length", [None, 200])
@pytest.mark.parametrize("form", [list, tuple, pd.Series, lambda y: [each.tolist() for each in y]])
def test_labels_come_for_each_recording_or_each_sample(form, length):
    X, y = recordings(0, length=length)
    by_sample = [np.full(len(each), label) for each, label in zip(X, y, strict=True)]
    assert_alike(fitted(X, form(by_sample)), model := fitted(X, y))
    assert_alike(fitted(X, np.array(by_sample) if length else y.tolist()), model)


def test_samples_and_recordings_with_no_label_teach_nothing():
    X, y = recordings(0)
    model = fitted(X, y)
    before, length = model.state_, len(X[0])
    model.partial_fit(X[:2], [None, None])
    model.partial_fit(X[:1], [np.where(np.arange(length) % 20, "hum", None)])
    model.partial_fit(X[:1], [NAMES[np.arange(length) // 20 % 2]])
    assert same_state(model.state_, before)


@pytest.mark.parametrize("form", [list, np.ndarray.tolist, np.float32, lambda X: pd.DataFrame(X.reshape(-1, 64))])
def test_images_come_in_any_form(form):
    X, y = images(0)
    assert_alike(fitted(form(X), y, GRADIENTS), fitted(X, y, GRADIENTS))


@both
def test_one_at_a_time_is_the_same_as_all_at_once(front_end, source):
    X, y = (each[:30] for each in source(0))
    model = PrizmaClassifier(front_end=front_end)
    for at in range(len(X)):
        model.partial_fit(X[at : at + 1], y[at : at + 1], classes=np.unique(y))
    assert_alike(model, fitted(X, y, front_end))
    assert np.array_equal(model.predict(X), [model.predict([each])[0] for each in X])


@both
def test_copies_answer_and_go_on_alike(front_end, source, tmp_path):
    (X, y), (later, labels) = source(0), source(1)
    model = fitted(X, y, front_end)
    model.save(tmp_path / "model.prizma")
    config = Config.from_toml(model.config_.to_toml())
    copies = [PrizmaClassifier.load(tmp_path / "model.prizma"), pickle.loads(pickle.dumps(model))]
    assert all(copy.get_params() == model.get_params() for copy in copies)
    copies += [clone(model).fit(X, y), PrizmaClassifier(config=config).fit(X, y)]
    results = model.process(later, labels)
    for copy in copies:
        assert np.array_equal(copy.process(later, labels), results)
        assert_alike(copy, model)


@both
def test_there_is_one_answer_for_each_recording_or_image(front_end, source):
    model, (X, y) = fitted(*source(0), front_end), source(1)
    before, answers, shares = model.state_, model.predict(X), model.predict_proba(X)
    assert np.mean(answers == y) > 0.9
    assert np.array_equal(model.classes_[shares.argmax(axis=1)], answers)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert model.novelty_score(X).shape == model.is_novel(X).shape == y.shape
    assert same_state(model.state_, before)
    assert cross_val_score(model, X, y, cv=2).min() > 0.75


def test_a_recording_takes_the_answer_of_most_of_its_windows():
    model, (X, _) = fitted(*recordings(0)), recordings(1, length=200)
    mixed = [np.concatenate([X[0][:cut], X[1][cut:]]) for cut in (60, 140)]
    windows = model.classes_[model.process(mixed)["label"]].reshape(2, BANK.windows_in(200))
    assert windows[:, [0, -1]].tolist() == [["hum", "buzz"]] * 2
    assert model.predict(mixed).tolist() == ["buzz", "hum"]


SAMPLES = {
    "volts": lambda words: words * 1e-6,
    "volts on an offset": lambda words: 1.65 + words * 1e-5,
    "full scale of one": lambda words: np.float32(words / 32768),
    "24 bits": lambda words: words.astype(np.int32) * 256 + 77,
    "unsigned": lambda words: (words.astype(int) + 32768).astype(np.uint16),
    "8 bits": lambda words: (words // 32 + 128).astype(np.uint8),
    "channels in different units": lambda words: words * [1e-3, 1e4],
}


@pytest.mark.parametrize("convert", SAMPLES.values(), ids=SAMPLES)
@pytest.mark.parametrize("silence", [0, 1], ids=["", "after silence"])
def test_samples_come_in_any_units(convert, silence):
    (X, y), (later, labels) = recordings(0), recordings(1)
    model = PrizmaClassifier(front_end=BANK)
    for each, label in [(0 * X[0], "rest")] * silence + list(zip(X, y, strict=True)):
        model.partial_fit([convert(each)], [label], classes=["rest", *NAMES])
    windows = model.classes_[model.process([convert(each) for each in later])["label"]]
    assert np.mean(windows == labels.repeat([BANK.windows_in(len(each)) for each in later])) > 0.97
    assert not model.saturations_.front_end


PIXELS = {
    "0 to 1": lambda levels: levels / 255,
    "-1 to 1": lambda levels: levels / 127.5 - 1,
    "16 bits": lambda levels: levels.astype(np.uint16) * 257,
    "black and white": lambda levels: levels > 100,
}


@pytest.mark.parametrize("convert", PIXELS.values(), ids=PIXELS)
@pytest.mark.parametrize("blanks", [0, 1], ids=["", "after a blank"])
def test_pixels_come_in_any_units(convert, blanks):
    (X, y), (later, labels) = images(0), images(1)
    model = PrizmaClassifier(front_end=GRADIENTS)
    for part, named in [(0 * X[:1], [10])] * blanks + [(X, y)]:
        model.partial_fit(convert(part), named, classes=range(11))
    assert model.score(convert(later), labels) > 0.85
    assert not model.saturations_.front_end


def test_a_dim_first_image_sets_the_same_scale():
    X, y = images(0)
    dim, bright = (fitted(X[:2] / 255 * gain, y[:2], GRADIENTS).scaling_ for gain in (0.2, 1))
    assert dim.resolution == bright.resolution == 1 / 256


@pytest.mark.parametrize("level", [0, 1.65])
def test_silence_learned_before_the_units_were_known_is_still_recognised(level, tmp_path):
    (X, y), silence = recordings(0), np.full((300, 2), level)
    PrizmaClassifier(front_end=BANK).partial_fit([silence], ["rest"], ["rest", *NAMES]).save(tmp_path / "model.prizma")
    model = PrizmaClassifier.load(tmp_path / "model.prizma").partial_fit([level + each * 1e-7 for each in X], y)
    assert model.predict([silence, level + X[1] * 1e-7]).tolist() == ["rest", y[1]]


def with_gap(X, value):
    return [X[0], np.where(np.arange(len(X[1]))[:, None] == 50, value, X[1])]


BAD_RECORDINGS = [
    (lambda X, y: (X[0], y[:1]), "put a single one in a list"),
    (lambda X, y: (X[0][:, 0], y[:1]), "put a single one in a list"),
    (lambda X, y: ([X], y[:1]), "recording 0 has 3 dimensions"),
    (lambda X, y: ([], []), "no recordings"),
    (lambda X, y: ([X[0], X[1][:31]], y), "recording 1 has 31 samples, too few for a window of 32"),
    (lambda X, y: ([X[0].T], y[:1]), r"\(time, channels\)"),
    (lambda X, y: ([X[0], X[1][:, :1]], y), "recording 1 has 1 channels, but the filter bank takes 2"),
    (lambda X, y: ([np.zeros((40, 17))], y[:1]), "17 channels"),
    (lambda X, y: ([[[1, 2], [3]] * 20], y[:1]), "rows of different lengths"),
    (lambda X, y: ([X[0].astype(str)], y[:1]), "should hold numbers"),
    (lambda X, y: ([X[0] * 1j], y[:1]), "should hold numbers"),
    (lambda X, y: (with_gap(X, np.nan), y), "recording 1 contains NaN"),
    (lambda X, y: (with_gap(X, np.inf), y), "recording 1 contains NaN or infinity"),
    (lambda X, y: (X, y[:1]), "2 recordings but 1 labels"),
    (lambda X, y: (X, [y[:1].repeat(200), y[1:].repeat(199)]), "recording 1 has 200 samples but 199 labels"),
    (lambda X, y: (X, [y[:1].repeat(200)]), "2 recordings but"),
    (lambda X, y: (X, None), "y is None"),
]
BAD_IMAGES = [
    (lambda X, y: (X[:, :7], y), "each image has 7 x 8 values, but the front end takes 8 x 8"),
    (lambda X, y: (X[..., None].repeat(3, axis=3), y), "8 x 8 x 3 values.*grey"),
    (lambda X, y: (X[0], y[:1]), "put a single one in a list"),
    (lambda X, y: ([X[0], X[1][:7]], y), "images differ in size"),
    (lambda X, y: (X[:0], y[:0]), "0 sample"),
    (lambda X, y: (np.where(X, X, np.nan), y), "NaN"),
    (lambda X, y: (np.where(X, X, np.inf), y), "infinity"),
    (lambda X, y: (X, y[:1]), "2 rows but 1 labels"),
]


@pytest.mark.parametrize(
    ("front_end", "spoil", "message"),
    [(BANK, *case) for case in BAD_RECORDINGS] + [(GRADIENTS, *case) for case in BAD_IMAGES],
)
def test_bad_input_is_named_and_changes_nothing(front_end, spoil, message):
    X, y = (each[:2] for each in (recordings(0, 2, 200) if front_end is BANK else images(0)))
    model = fitted(X, y, front_end)
    before = model.state_
    for learn in (model.partial_fit, model.fit):
        with pytest.raises(ValueError, match=message):
            learn(*spoil(X, y))
    assert same_state(model.state_, before)
    assert len(model.predict(X)) == 2


@both
@pytest.mark.parametrize(("gain", "message"), [(1e3, "far larger"), (1e-4, "far smaller")])
def test_input_in_other_units_is_refused(front_end, source, gain, message):
    X, y = source(0)
    with pytest.raises(DataError, match=message):
        fitted(X, y, front_end).predict([each * gain for each in X])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: FilterBank(3, 1), "window"),
        (lambda: FilterBank(32.5, 8), "window"),
        (lambda: FilterBank(32, 0), "hop"),
        (lambda: FilterBank(1024, 3), "at least 1/256 of window"),
        (lambda: FilterBank(32, 8, segments=9), "too short for 9 segments"),
        (lambda: Gradients(257, 8), "height"),
        (lambda: Gradients(8, 8, 5), "cannot exceed half"),
        (lambda: Config.preset(front_end=BANK), "number of channels"),
        (lambda: Config.preset(front_end=FilterBank(64, 8, 16, 16, 32)), "the limit is 4,096"),
        (lambda: Config.preset(front_end=GRADIENTS, modules=2), "no context word"),
        (lambda: Config.from_toml('[front_end]\nkind = "gradient"'), "gradients"),
        (lambda: Config.from_toml('[front_end]\nkind = "gradients"\nheight = 8'), "needs its width"),
        (lambda: fitted(*images(0), "gradients"), "must be a FilterBank or Gradients"),
        (lambda: PrizmaClassifier(config=Config.preset(), front_end=BANK).fit(*recordings(0)), "its own front end"),
    ],
)
def test_a_bad_front_end_is_named(make, message):
    with pytest.raises(ConfigError, match=message):
        make()
