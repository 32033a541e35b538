"""What each optional mechanism is for, through the estimator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BY_DOMAIN, EVERY_MECHANISM, eventful_rows, learn, same_state, unlabelled

from prizma import Config, PrizmaClassifier
from prizma.errors import ConfigError, DataError
from prizma.golden_model.backend import GoldenCore
from prizma.golden_model.disturbances import play_late_rewards, with_dropouts, with_spikes
from prizma.golden_model.streams import joined, structured_permuted
from prizma.spec.packets import buffer_bytes
from prizma.spec.patterns import patterns
from prizma.spec.rule import OCTAVE, Role

STREAM = structured_permuted(100, features=64, domains=3, noise=0.1, epochs=2)
TEST = joined(STREAM.test)
X, Y = (column[:600] for column in structured_permuted(100, features=7, classes=3).train[0])


@pytest.fixture(scope="module")
def model():
    return learn(STREAM, "workspace")[0]


def with_config(model, **changes):
    """The same learned state in a core that differs only in how it answers."""
    other = PrizmaClassifier(config=model.config_.replace(**changes)).fit(*STREAM.train[0].pick(slice(9)))
    other._model.scaling = model.scaling_
    other._model._core.write_state(model.state_)
    return other


def test_the_broadcast_wins_back_most_of_what_a_missing_module_costs(model):
    gaps = with_dropouts(TEST, patterns(model.config_).input_modules, 0).features
    filled = np.where(np.isnan(gaps), model.scaling_.centre, gaps)
    whole, settled, plain = (model.score(rows, TEST.labels) for rows in (TEST.features, gaps, filled))
    assert whole - plain > 0.05
    assert settled - plain > (whole - plain) / 2


def test_each_step_of_settling_lowers_the_free_energy(model):
    gaps = with_dropouts(TEST, patterns(model.config_).input_modules, 0).features
    settled = (with_config(model, settle_steps=steps, langevin_noise=0) for steps in range(4))
    assert (np.diff([each.novelty_score(gaps).mean() for each in settled]) < 0).all()


def test_an_outlier_limit_discounts_spikes():
    stream = structured_permuted(100, domains=2, noise=0.1)
    spiky = with_spikes(joined(stream.test), 0)
    plain, limited = (learn(stream, settle_steps=3, outlier_limit=limit)[0].score(*spiky) for limit in (0, 1))
    assert limited > plain + 0.05


def test_a_missing_modules_words_are_ignored():
    state, rows, labels = eventful_rows(EVERY_MECHANISM, 0, 600)
    absent = (rows[:, :1] >> 8 + patterns(EVERY_MECHANISM).input_modules & 1).astype(bool)
    garbled = np.c_[rows[:, :1], np.where(absent, -32768, rows[:, 1:])].astype(np.int16)
    first, second = (GoldenCore(EVERY_MECHANISM, state).process(each, labels) for each in (rows, garbled))
    assert absent.any()
    assert (first[0].tolist(), first[1]) == (second[0].tolist(), second[1])


def test_rows_with_a_missing_module_teach_only_the_head():
    model = PrizmaClassifier(config=BY_DOMAIN.replace(modules=3, settle_steps=2)).fit(X, Y)
    gaps = np.where(np.arange(7) == 3, np.nan, X)
    before = model.partial_fit(gaps[:9], Y[:9]).state_
    after = model.partial_fit(gaps, Y).partial_fit(gaps[:, ::-1] * 3, Y).state_
    for name in ("mean", "encoder", "decoder", "role", "level", "cusum"):
        assert np.array_equal(getattr(before, name), getattr(after, name)), name
    assert not np.array_equal(before.output, after.output)


@settings(max_examples=20)
@given(st.lists(st.integers(0, len(TEST.labels) - 1), min_size=1, max_size=20))
def test_a_noisy_answer_changes_no_state_and_depends_on_no_other_row(model, picked):
    before = model.state_
    together = model.process(TEST.features[picked])
    assert together.tolist() == [model.process(TEST.features[[row]])[0].item() for row in picked]
    assert same_state(before, model.state_)


def test_the_gate_samples_the_softmax_of_the_bids():
    """Two experts with no weights have the same energy, so their levels alone set their bids apart."""
    config = Config(features=4, classes=2, experts=2, latents=1, gate_temperature=0.5)
    state, rows, _ = eventful_rows(config, 0, 20000)
    state.role[:], state.level[:] = Role.FROZEN, [0, 2 * OCTAVE << 8]
    winners = GoldenCore(config, state).process(rows, unlabelled(rows))[0]["expert"]
    lead = 2 / 4  # octaves: a quarter of the difference in surprise
    assert winners.mean() == pytest.approx(1 / (1 + np.exp(-lead / config.gate_temperature)), abs=0.015)


def test_noise_has_its_size_and_annealing_halves_it_at_each_step():
    config = Config(features=64, classes=2, experts=2, latents=1, settle_steps=3, langevin_noise=1.0, noise_shift=16)
    energies = []
    for schedule in ("fixed", "annealed"):
        cooled = config.replace(langevin_schedule=schedule)
        state, rows, _ = eventful_rows(cooled, 0, 100)
        state.role[:], state.gain[:], state.offset[:] = Role.FROZEN, 0, 0
        energies.append(GoldenCore(cooled, state).process(rows, unlabelled(rows))[0]["surprise"].mean())
    expected = np.log2(64 * (np.array([1, 1 / 4]) * 2**config.input_fraction) ** 2)
    assert np.array(energies) / OCTAVE == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("lags", [(1, 1), (8, 8), (1, 8)])
def test_traces_learn_from_late_rewards(lags):
    stream = structured_permuted(100, domains=1, epochs=4)
    (rows, labels), test = stream.train[0], stream.test[0]
    model = PrizmaClassifier(config=Config.preset("paper", trace_decay=0.95, update_delay=8)).calibrate(rows)
    play_late_rewards(
        lambda row, reward: model.reinforce(rows[row : row + 1], reward, range(8))[0],
        labels,
        np.random.default_rng(0).integers(*lags, len(labels), endpoint=True),
    )
    assert model.score(*test) > np.bincount(test.labels).max() / len(test.labels) + 0.3


def test_learned_feedback_keeps_equal_to_the_weights_that_it_never_reads(model):
    state = model.state_
    assert np.array_equal(state.feedback, state.output)
    assert not np.array_equal(state.feedback[0], patterns(model.config_).output)


def test_the_radial_lift_learns_a_checkerboard():
    points = np.random.default_rng(100).uniform(-2, 2, (6000, 2))
    colours = np.floor(points).sum(axis=1) % 2
    lifted, plain = (
        PrizmaClassifier(preset).fit(points[:4000], colours[:4000]).score(points[4000:], colours[4000:])
        for preset in ("workspace", "paper")
    )
    assert plain < 0.8 < 0.9 < lifted


@pytest.mark.parametrize("features", [1, 3, 4, 32, 33, 784])
def test_the_preset_fits_any_number_of_features(features):
    rows = np.random.default_rng(0).normal(size=(50, features))
    config = PrizmaClassifier("workspace").fit(rows, rows[:, 0] > 0).config_
    assert config.lift == ("radial" if features < 4 else "random" if features > 32 else "none")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"lift": "random"}, "go together"),
        ({"lift_units": 4}, "go together"),
        ({"modules": 8}, "modules"),
        ({"lift": "random", "lift_units": 2}, r"latents \(3\) cannot exceed lift_units"),
        ({"lift": "radial", "lift_units": 9, "features": 9}, "at most 8 features"),
        ({"langevin_noise": 0.5}, "settle_steps above 0"),
        ({"langevin_noise": 0.001, "settle_steps": 1}, "at least 0.0156"),
        ({"outlier_limit": 0.25, "settle_steps": 1}, "at least 0.5"),
        ({"encoder": "fixed", "latents": 24, "modules": 2, "settle_steps": 1}, "broadcast"),
        ({"gate_temperature": 0.001}, "1/256"),
        ({"granularity": "class", "hidden": 0, "experts": 3, "trace_decay": 0.9}, "for a head"),
    ],
)
def test_an_option_that_could_not_work_is_refused(changes, cause):
    with pytest.raises(ConfigError, match=cause):
        BY_DOMAIN.replace(**changes)


@pytest.mark.parametrize(
    ("rewards", "cause"), [(2.5, "-2 to 2"), (np.nan, "nan"), ([1, 1], "each of"), ("1", "number")]
)
def test_a_bad_reward_is_refused_and_nothing_is_learned(rewards, cause):
    fresh, fitted = PrizmaClassifier(config=EVERY_MECHANISM), PrizmaClassifier(config=EVERY_MECHANISM).fit(X, Y)
    before = fitted.state_
    for model in (fresh, fitted):
        with pytest.raises(DataError, match=cause):
            model.reinforce(X, rewards, range(3))
    assert not hasattr(fresh, "n_features_in_")
    assert same_state(before, fitted.state_)


def test_a_row_without_its_context_word_is_refused():
    state, rows, labels = eventful_rows(EVERY_MECHANISM, 0, 200)
    with pytest.raises(DataError, match="7 words, but this config takes 8"):
        GoldenCore(EVERY_MECHANISM, state).process(rows[:, 1:].copy(), labels)


def test_a_serial_packet_has_room_for_the_context_word():
    plain = Config.preset("tiny", features=509)
    assert (buffer_bytes(plain), buffer_bytes(plain.replace(modules=2))) == (1024, 2048)


def test_rewards_and_gaps_need_their_mechanisms():
    model = PrizmaClassifier(config=BY_DOMAIN).fit(X, Y)
    with pytest.raises(ConfigError, match="trace_decay"):
        model.reinforce(X, 1)
    with pytest.raises(DataError, match=r"NaN.*modules"):
        model.predict(X * np.nan)
    with pytest.raises(DataError, match="every row has a NaN"):
        PrizmaClassifier(config=EVERY_MECHANISM).fit(X * np.nan, Y)
