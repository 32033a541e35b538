"""What the rule is for. Each mechanism is shown beside the same learner without it."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import learn

from prizma import Config, PrizmaClassifier
from prizma.errors import DataError
from prizma.golden_model.evaluation import Scores
from prizma.golden_model.streams import Rows, drifting, interleaved, relabelled, split_digits, structured_permuted
from prizma.spec.rule import Role

SEED = 100


def test_accuracy_and_forgetting_by_hand():
    scores = Scores(np.array([[0.9, 0.7, 0.0], [0.95, 0.6, 0.0], [0.8, 0.5, 0.8]]))
    assert (scores.accuracy, scores.forgetting) == pytest.approx((0.7, 0.125))


def test_five_domains_in_one_pass():
    model, scores = learn(structured_permuted(SEED))
    assert (model.n_experts_used_, model.pool_full_) == (5, False)
    assert scores.accuracy > 0.83
    assert scores.forgetting < 0.005


@pytest.mark.parametrize(
    ("preset", "least"), [("sensor", 0.95), ("image", 0.95), ("image-domains", 0.9), ("tiny", 0.85)]
)
def test_digits_two_classes_at_a_time(preset, least):
    assert learn(split_digits(SEED), preset)[1].accuracy > least


def test_load_balancing_separates_interleaved_domains():
    stream = interleaved(structured_permuted(SEED, epochs=8), SEED)
    assert learn(stream)[1].accuracy > learn(stream, load_balancing=False)[1].accuracy + 0.05


def test_consolidation_holds_a_domain_through_slow_drift():
    stream = drifting(structured_permuted(SEED, epochs=15, domains=2))
    assert learn(stream)[1].forgetting < 0.02
    assert learn(stream, mastery_rows=0, load_balancing=False)[1].forgetting > 0.2


def test_reawakening_takes_corrected_labels():
    stream = relabelled(structured_permuted(SEED, epochs=15, domains=2))
    assert learn(stream)[1].matrix[-1, 0] > 0.8
    assert learn(stream, conflict_limit=0)[1].matrix[-1, 0] < 0.1


def test_the_plasticity_window_protects_a_full_pool():
    stream = structured_permuted(SEED)
    model, scores = learn(stream, experts=3)
    assert model.pool_full_
    assert (scores.matrix[-1, :3] >= scores.matrix[2, :3] - 0.005).all()
    assert (
        learn(stream, experts=3, plasticity_window=False)[1].matrix[-1, :3].mean() < scores.matrix[-1, :3].mean() - 0.1
    )


def test_a_full_class_does_not_lock_out_a_new_one():
    random = np.random.default_rng(SEED)
    model = PrizmaClassifier().calibrate(random.normal(size=(500, 12)))
    for centre in random.normal(size=(12, 12)):
        model.partial_fit(centre + 0.1 * random.normal(size=(200, 12)), np.zeros(200, int), classes=[0, 1])
    assert model.pool_full_
    rows = random.normal(size=12) + 0.1 * random.normal(size=(200, 12))
    assert model.partial_fit(rows[:100], np.ones(100, int)).predict(rows[100:]).all()


def test_a_returning_domain_goes_to_its_expert_and_improves():
    stream = structured_permuted(SEED, domains=3)
    first = stream.train[0]
    model, scores = learn(replace(stream, train=[first.pick(slice(1000)), *stream.train[1:]]))
    routed = model.process(*first.pick(slice(1000, None)))["expert"]
    assert (routed == 0).mean() > 0.98
    assert model.n_experts_used_ == 3
    assert model.score(*stream.test[0]) > scores.matrix[-1, 0] + 0.02


def test_a_burst_from_a_stuck_sensor_leaves_no_expert():
    stream = structured_permuted(SEED, domains=1)
    features = stream.train[0].features.copy()
    features[2000:2500] = 4.0
    model, scores = learn(replace(stream, train=[Rows(features, stream.train[0].labels)]))
    assert model.n_experts_used_ == 1
    assert scores.accuracy > learn(stream)[1].accuracy - 0.02


@pytest.mark.parametrize("features", [16, 40])
def test_classes_that_differ_only_in_size_are_told_apart(features):
    random = np.random.default_rng(SEED)
    labels = random.integers(2, size=3000)
    rows = random.normal(size=(3000, features)) * (1 + labels[:, None])
    assert PrizmaClassifier().fit(rows[:2000], labels[:2000]).score(rows[2000:], labels[2000:]) > 0.93


def test_unknown_classes_are_flagged():
    stream = split_digits(SEED)
    model, _ = learn(replace(stream, train=stream.train[:4]), "sensor", false_alarm_rate=0.05)
    known, unknown = np.concatenate([rows.features for rows in stream.test[:4]]), stream.test[4].features
    is_unknown = np.arange(len(known) + len(unknown)) >= len(known)
    assert roc_auc_score(is_unknown, model.novelty_score(np.concatenate([known, unknown]))) > 0.8
    assert model.is_novel(unknown).mean() > 4 * model.is_novel(known).mean()


def test_twenty_rows_enrol_a_class():
    stream = split_digits(SEED)
    last, test = stream.train[4], stream.test[4]
    twenty = last.pick(np.flatnonzero(last.labels == 9)[:20])
    model, _ = learn(replace(stream, train=[*stream.train[:4], twenty]), "sensor")
    assert model.score(*test.pick(test.labels == 9)) > 0.6


@pytest.fixture
def two_domains():
    stream = structured_permuted(SEED, domains=3)
    return learn(replace(stream, train=stream.train[:2]), experts=2)[0], stream


def test_a_frozen_expert_never_changes_until_released(two_domains):
    model, stream = two_domains
    before = model.freeze_expert(1).state_
    after = model.partial_fit(*stream.train[1]).state_
    for name in ("mean", "encoder", "decoder", "hidden", "output", "level"):
        assert np.array_equal(getattr(before, name)[1], getattr(after, name)[1]), name
    after = model.release_expert(1).partial_fit(*stream.train[1].pick(slice(100))).state_
    assert not np.array_equal(before.encoder[1], after.encoder[1])
    assert not np.array_equal(before.hidden[1], after.hidden[1])


def test_an_erased_expert_takes_a_new_domain(two_domains):
    model, stream = two_domains
    assert model.partial_fit(*stream.train[2]).pool_full_
    state = model.erase_expert(0).state_
    assert (state.role[0], state.encoder[0].any(), model.pool_full_) == (Role.UNUSED, False, False)
    with pytest.raises(DataError, match=r"expert 0 is not in use: choose from \[1\]"):
        model.freeze_expert(0)
    model.partial_fit(*stream.train[2])
    assert min(model.score(*stream.test[1]), model.score(*stream.test[2])) > 0.8


def test_a_steady_stream_recruits_nothing_once_its_experts_have_consolidated():
    rows, labels = structured_permuted(0, rows=250_000, features=12, classes=4, domains=1).train[0]
    model = PrizmaClassifier(config=Config.preset("sensor", features=12, classes=4, latents=6)).fit(rows, labels)
    experts = model.n_experts_used_
    for _ in range(3):
        model.partial_fit(rows, labels)
    assert model.n_experts_used_ == experts
