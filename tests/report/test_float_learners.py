from functools import partial

import numpy as np
import pytest
from scipy.signal import welch
from scipy.special import log_softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC

from prizma.errors import ConfigError, DataError
from prizma.golden_model.evaluation import evaluate
from prizma.golden_model.floating.crossbar import Crossbar, Faults
from prizma.golden_model.floating.expert import Expert, IdealStore, expert_layers
from prizma.golden_model.floating.layers import Layers, through
from prizma.golden_model.floating.paper_learner import PaperLearner
from prizma.golden_model.peers.discriminants import LinearDiscriminant, NearestMean, QuadraticDiscriminant
from prizma.golden_model.peers.ewc import Ewc
from prizma.golden_model.peers.mlp import Mlp
from prizma.golden_model.peers.neighbours import NearestNeighbours
from prizma.golden_model.peers.offline import Offline
from prizma.golden_model.peers.oracle import Oracle
from prizma.golden_model.peers.replay import Replay
from prizma.golden_model.peers.svm import OfflineSvm
from prizma.golden_model.streams import joined, structured_permuted
from prizma.golden_model.workspace.network import WorkspaceNetwork

RANDOM = np.random.default_rng(100)
Y = RANDOM.integers(3, size=600)
X = (RANDOM.normal(size=(3, 4))[Y] * 2 + RANDOM.normal(size=(600, 4)) * (1 + Y[:, None]) / 2).astype(np.float32) / 2
TWO_DOMAINS = structured_permuted(100, epochs=6, domains=2)
KINDS = [
    PaperLearner,
    Mlp,
    Ewc,
    Replay,
    Offline,
    OfflineSvm,
    NearestNeighbours,
    NearestMean,
    LinearDiscriminant,
    QuadraticDiscriminant,
    WorkspaceNetwork,
]


def slopes(loss, point):
    return np.array([(loss(point + step) - loss(point - step)) / 2e-6 for step in 1e-6 * np.eye(len(point))])


def cross_entropy(logits, labels):
    return -log_softmax(logits, axis=1)[np.arange(len(labels)), labels].mean()


@pytest.mark.parametrize("kind", KINDS)
def test_every_learner_learns_repeats_and_is_unchanged_by_answers_and_bad_rows(kind):
    plain, pestered = kind(4, 3, 1), kind(4, 3, 1)
    for _ in range(2):
        plain.partial_fit(X, Y)
        pestered.predict(X)
        for rows, labels in [(X[:, :3], Y), (X * np.nan, Y), (X, Y + 1), (X, Y[1:])]:
            with pytest.raises(DataError):
                pestered.partial_fit(rows, labels)
        pestered.partial_fit(X, Y)
    assert np.array_equal(plain.predict(X), pestered.predict(X))
    assert np.mean(plain.predict(X) == Y) > 0.7


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (NearestMean(4, 3), NearestCentroid()),
        (LinearDiscriminant(4, 3, shrinkage=1e-9), LinearDiscriminantAnalysis()),
        (QuadraticDiscriminant(4, 3, shrinkage=1e-9), QuadraticDiscriminantAnalysis()),
    ],
)
def test_streaming_discriminants_end_where_scikit_learns_do(ours, theirs):
    for part in np.array_split(np.argsort(Y), 7):
        ours.partial_fit(X[part], Y[part]).predict(X)
    probes = np.random.default_rng(0).normal(size=(1000, 4))
    assert np.mean(ours.predict(probes) == theirs.fit(X, Y).predict(probes)) > 0.997


def test_the_mlp_and_ewcs_fisher_follow_finite_differences():
    model, layers = Ewc(4, 3, hidden=(5, 2), rate=1), Layers([(4, 5), (5, 2), (2, 3)])

    def loss(weights, rows):
        first, second, last = layers.of(weights)
        return cross_entropy(through(last, np.tanh(through(second, np.tanh(through(first, X[rows]))))), Y[rows])

    start = model.weights.astype(float)
    each = np.array([slopes(partial(loss, rows=[row]), start) for row in range(6)])
    assert model.fisher(X[:6], Y[:6]) == pytest.approx(np.square(each).mean(axis=0), abs=1e-5)
    assert start - model.partial_fit(X[:6], Y[:6]).weights == pytest.approx(each.mean(axis=0), abs=1e-5)


@pytest.mark.parametrize(("feedback", "sign"), [("exact", 1), ("sign error", -1)])
def test_exact_feedback_descends_both_losses_and_the_sign_error_climbs_one(feedback, sign):
    layers, random = expert_layers(4, 5, 3), np.random.default_rng(0)
    start = layers.initial(random).astype(float)

    def loss(weights):
        encoder, decoder, head = layers.of(weights)
        hidden = np.tanh(through(encoder, X))
        squares = np.square(X - through(decoder, hidden)).sum(axis=1).mean()
        return squares / 2 + sign * cross_entropy(through(head, hidden), Y)

    expert = Expert(layers, IdealStore(start.copy(), random), feedback, random)
    expert.learn(X, Y, pace=1)
    changes, wanted = layers.of(start - expert.store.read()), layers.of(slopes(loss, start))
    for change, slope, rate in zip(changes, wanted, (0.05, 0.05, 0.1 * sign), strict=True):
        assert change == pytest.approx(rate * slope, abs=1e-7)


def test_routing_keeps_a_domain_and_its_return_trains_nothing():
    model = PaperLearner(24, 8)
    scores = evaluate(model, TWO_DOMAINS)
    assert (model.n_experts_used_, scores.forgetting) == (2, 0)
    assert scores.accuracy > 0.7
    seen = [expert.rows_seen for expert in model.experts]
    model.partial_fit(*TWO_DOMAINS.train[0].pick(slice(1280)))
    assert [expert.rows_seen for expert in model.experts] == seen
    assert evaluate(PaperLearner(24, 8, routing=False), TWO_DOMAINS).forgetting > 0.25
    assert evaluate(PaperLearner(24, 8, experts=1), TWO_DOMAINS).forgetting == 0


def test_each_baseline_forgets_less_than_the_mlp():
    kinds = Mlp, partial(Ewc, strength=500), Replay, Oracle
    naive, *guarded = (evaluate(kind(24, 8, hidden=(32,)), TWO_DOMAINS).forgetting for kind in kinds)
    assert max(guarded) < naive - 0.1
    assert guarded[-1] == 0


def test_the_reservoir_holds_each_task_in_proportion():
    model = Replay(4, 3, hidden=(2,), capacity=400)
    for label, times in enumerate((1, 1, 2)):
        model.partial_fit(np.tile(X, (times, 1)), np.full(600 * times, label))
    assert np.bincount(model.reservoir.labels) == pytest.approx([100, 100, 200], abs=25)


def crossbar(size=2000, **faults):
    return Crossbar(np.zeros(size, np.float32), np.random.default_rng(0), Faults(**faults))


def test_a_perfect_crossbar_changes_nothing():
    rows, tests = TWO_DOMAINS.train[0], joined(TWO_DOMAINS.test).features
    ideal = PaperLearner(24, 8).partial_fit(*rows)
    analog = PaperLearner(24, 8, store=partial(Crossbar, faults=Faults(weight_range=4))).partial_fit(*rows)
    assert np.mean(ideal.predict(tests) == analog.predict(tests)) > 0.999


def test_levels_round_without_bias_and_only_a_move_is_a_write():
    device = crossbar(levels=5)
    device.add(np.full(2000, 0.25, np.float32))
    assert set(device.read()) == {0, 1}
    assert device.read().mean() == pytest.approx(0.25, abs=0.03)
    assert np.array_equal(device.writes, device.read())
    device.add(np.full(2000, 9, np.float32))
    assert set(device.read()) == {2}


def test_cells_wear_out_around_their_endurance():
    device = crossbar(endurance=20)
    for _ in range(200):
        device.add(np.full(2000, 0.001, np.float32))
    assert np.median(device.writes) == pytest.approx(20, abs=2)
    assert device.read() == pytest.approx(0.001 * device.writes, abs=1e-4)


def test_variation_is_fixed_in_time():
    device = crossbar(variation=0.1)
    assert np.array_equal(device.read(), device.read())
    assert device.read().std() == pytest.approx(2 * 0.1 / 2**0.5, rel=0.1)


@pytest.mark.parametrize(("fault", "band", "slope"), [("flicker", (0.01, 0.2), -1), ("telegraph", (0.04, 0.15), -2)])
def test_read_noise_has_its_size_and_its_spectrum(fault, band, slope):
    device = crossbar(100, **{fault: 0.1})
    reads = np.array([device.read() for _ in range(2048)])
    assert reads.std() == pytest.approx(0.2, rel=0.05)
    frequencies, power = welch(reads, axis=0, nperseg=512)
    inside = (frequencies > band[0]) & (frequencies < band[1])
    assert np.polyfit(np.log(frequencies[inside]), np.log(power[inside].mean(axis=1)), 1)[0] == pytest.approx(
        slope, abs=0.2
    )


def test_bad_settings_are_named():
    with pytest.raises(ConfigError, match="levels"):
        Faults(levels=1)
    with pytest.raises(ConfigError, match="did you mean 'exact'"):
        PaperLearner(4, 3, feedback="exakt")


def test_the_svm_is_scikit_learns_and_counts_its_support_vectors():
    ours = OfflineSvm(4, 3, sharpness=2, penalty=3).partial_fit(X[:300], Y[:300]).partial_fit(X[300:], Y[300:])
    theirs, probes = SVC(C=3, gamma=2 / X.var(axis=0).sum()).fit(X, Y), np.tile(X, (4, 1)) + 0.1
    assert np.mean(ours.predict(probes) == theirs.predict(probes)) > 0.995
    assert ours.state_bits_ == pytest.approx(32 * (len(theirs.support_) * (4 + 2) + 3), rel=0.02)


def test_nearest_neighbours_keeps_every_row_up_to_its_limit_and_then_some_of_each_phase():
    assert NearestNeighbours(4, 3).partial_fit(X, Y).state_bits_ == 32 * 600 * 5
    bounded = NearestNeighbours(4, 3, most_rows=60)
    for label in range(3):
        bounded.partial_fit(X[label == Y], Y[label == Y])
    assert bounded.state_bits_ == 32 * 60 * 5
    assert set(bounded.predict(X)) == {0, 1, 2}


@pytest.mark.parametrize("kind", [NearestNeighbours, OfflineSvm])
def test_a_peer_that_keeps_rows_answers_from_one_row_of_each_class(kind):
    learner = kind(4, 3).partial_fit(X[:1], [2])
    assert set(learner.predict(X)) == {2}
    assert learner.partial_fit(X[1:2], [1]).predict(X[:2]).tolist() == [2, 1]
