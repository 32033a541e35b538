import json

import numpy as np
import pytest

from prizma.cli import main
from prizma.errors import DataError
from prizma.golden_model.streams import LabelledSet, Rows, joined
from prizma.report import detection_trials as trials
from prizma.report.contests import Contest
from prizma.report.outliers import PEERS


def blobs(classes, rows):
    random, labels = np.random.default_rng(0), np.arange(rows) % classes
    return Rows(4 * random.normal(size=(classes, 6))[labels] + random.normal(size=(rows, 6)), labels)


def contest_of(rows):
    return Contest.of(LabelledSet("set", rows), trials.half_normal)


@pytest.mark.parametrize(("classes", "phases"), [(2, [{0}]), (7, [{0, 1}, {2}]), (8, [{0, 1}, {2, 3}])])
def test_only_normal_classes_are_learned_and_two_at_a_time(classes, phases):
    stream = contest_of(blobs(classes, 400)).stream(0)
    assert [{*rows.labels} for rows in stream.train] == phases
    assert [{*rows.labels} for rows in stream.test] == [{*range(classes // 2)}, {*range(classes // 2, classes)}]


def test_a_set_with_no_strange_test_row_is_refused():
    rows = blobs(2, 100)
    with pytest.raises(DataError, match="set: too few rows"):
        trials.half_normal(LabelledSet("set", rows, (rows.labels == 0) & (np.arange(100) < 20)), 0)


def test_tuning_finds_a_better_setting_and_reads_no_test_row():
    # Strange rows differ only along a direction that is far weaker than the rest, which shrinkage would hide.
    random, labels = np.random.default_rng(0), np.arange(1000) % 2
    rows = random.normal(size=(1000, 1)) + [0, 0.003] * random.normal(labels, 0.2)[:, None]
    rows[np.isin(rows[:, 0], joined(contest_of(Rows(rows, labels)).stream(2).test).features[:, 0])] = np.nan
    assert trials.tuned("mahalanobis", contest_of(Rows(rows, labels)).unscaled_validation(2))["shrinkage"] < 1e-3


def test_a_peer_that_stores_its_rows_still_keeps_the_rate():
    figures = trials.peer_trial("knn", contest_of(blobs(2, 30_000)).stream, 0, neighbours=1)
    assert figures["false_alarms"] == pytest.approx(trials.RATE, abs=0.005)


def test_near_copies_in_a_recording_do_not_lower_its_threshold():
    rows = blobs(2, 2000).pick(np.arange(2000).repeat(4))
    contest = Contest.of(LabelledSet("set", rows, np.arange(8000) >= 4000), trials.half_normal)
    assert trials.peer_trial("knn", contest.stream, 0, neighbours=1)["false_alarms"] < 0.05


def test_a_short_slow_move_is_followed_and_a_long_or_sudden_one_is_flagged():
    slow, sudden, far = (trials.drift_trial("sensor", *move, 0) for move in [(1, 10_000), (1, 1), (4, 10_000)])
    assert slow["flagged"] < 0.05 < 0.2 < min(slow["flagged_unmonitored"], sudden["flagged"])
    assert min(far["flagged"], far["original_passed"]) > 0.97


def test_a_users_set_reaches_the_page(tmp_path):
    rows = blobs(4, 1000)
    np.savez(tmp_path / "<b>.npz", X=rows.features, y=rows.labels)
    assert main(["report", "--quick", "--only", "detection", "--data", str(tmp_path), "--out", str(tmp_path)]) == 0
    found = json.loads((tmp_path / "results.json").read_text())["sections"]["detection"]["sets"]["<b>"]
    assert min(found[key]["auroc"]["mean"] for key in ("prizma", *PEERS)) > 0.9
    assert [found[key]["memory_bits"]["mean"] for key in ("knn", "mahalanobis")] == [32 * 300 * 6, 32 * (6 + 21)]
    assert "&lt;b&gt;" in (tmp_path / "report.html").read_text()
