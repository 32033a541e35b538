"""`prizma run --unlabelled`."""

from csv import DictReader
from pathlib import Path

import numpy as np
import pytest
from pages import read_page
from recordings.files import saved, text
from recordings.signals import BANK, WINDOW, csv, images, take, wav
from sklearn.metrics import roc_auc_score
from support import same_state

from prizma import Config, NoveltyDetector
from prizma.checkpoint import Checkpoint
from prizma.cli import main
from prizma.run.alarms import stretches
from prizma.spec.frames import RESULT

RANDOM, COLUMNS = np.random.default_rng(0), ["heat", "flow", "speed", "amps"]
HEALTHY = RANDOM.normal(size=(800, 4)).round(2)
KINDS = np.repeat([0, 1, 0, 2], 150)
LATER = (RANDOM.normal(size=(600, 4)) + np.array([[0, 0, 0, 0], [0, 0, -12, 0], [0, 12, 0, 0]])[KINDS]).round(2)
STATES = np.array(["ok", "stall", "leak"])[KINDS]
BOTH, SAVE = ("healthy.csv", "--unlabelled", "--test", "later.csv"), ("--save", "model")


def write(name, rows, labels=None, column="state", header=True, first=False):
    lines = [COLUMNS] * header + [[*map(str, row)] for row in rows.tolist()]
    if labels is not None:
        cells = [column] * header + [*map(str, np.broadcast_to(labels, len(rows)))]
        lines = [[cell, *line] if first else [*line, cell] for line, cell in zip(lines, cells, strict=True)]
    Path(name).write_text(text(lines))


@pytest.fixture(autouse=True)
def machine(folder):
    write("healthy.csv", HEALTHY), write("later.csv", LATER, STATES)


@pytest.fixture(scope="module")
def expected():
    detector = NoveltyDetector().fit(HEALTHY)
    return detector, detector.monitor(LATER)


def test_the_scores_predictions_and_checkpoint_are_the_estimators(run, expected):
    (detector, results), figures = expected, run(*BOTH, *SAVE, "--predictions", "answers.csv")
    assert same_state(NoveltyDetector.load("model").state_, detector.state_)
    assert figures["auroc"] == pytest.approx(roc_auc_score(KINDS > 0, results["surprise"]))
    assert figures["false_alarms"] == results["novel"][KINDS == 0].mean() < 0.05
    stall, leak = figures["faults"]["stall"], figures["faults"]["leak"]
    assert (stall["recall"], stall["delay_to_flag"], stall["delay_to_alarm"]) == (1, 0, 3)
    assert stall["experts"] + leak["experts"] == detector.unknown_experts_ == figures["unknown_experts"]
    with Path("answers.csv").open() as file:
        rows = [*DictReader(file)]
    assert [int(row["alarm"]) for row in rows] == results["alarm"].tolist()
    assert [rows[at]["prediction"] for at in (0, 150, 299)] == ["normal", "novel", "unknown"]
    run(*BOTH, "--predictions", "answers.csv")  # which replaces its own


@pytest.mark.parametrize(
    ("healthy", "later", "options"),
    [
        ({}, {"labels": KINDS}, ()),
        ({"header": False}, {"labels": KINDS, "header": False, "first": True}, ()),
        ({"labels": "idle"}, {"labels": np.where(KINDS, STATES, "idle")}, ()),
        ({"labels": 0, "column": "label"}, {"labels": KINDS, "column": "label"}, ()),
        ({"labels": 0}, {"labels": KINDS}, ("--label", "state")),
        ({}, {"labels": STATES, "first": True}, ("--label", "state")),
        ({}, {"labels": np.where(KINDS, -1, 1)}, ("--normal", "1")),
    ],
)
def test_labels_are_found_and_are_never_features(run, expected, healthy, later, options):
    write("healthy.csv", HEALTHY, **healthy), write("later.csv", LATER, **later)
    assert run(*BOTH, *SAVE, *options)["false_alarms"] == expected[1]["novel"][KINDS == 0].mean()
    assert same_state(Checkpoint.load("model").state, expected[0].state_)


@pytest.mark.parametrize(
    ("healthy", "later", "options", "complaint"),
    [
        ({"labels": 0}, {"labels": KINDS}, (), "looks like a label. Pass --label state"),
        ({"labels": 0}, {"labels": KINDS}, ("--label", "file"), "looks like a label"),
        ({"labels": 0, "header": False}, {"labels": KINDS, "header": False}, (), "Pass --label 5"),
        ({}, {"labels": np.where(KINDS, -1, 1)}, (), "say which mean normal with --normal"),
        ({}, {"labels": 1 - KINDS.clip(0, 1), "column": "healthy"}, (), "say which mean normal"),
        ({"labels": ["ok", "leak"] * 400}, {"labels": STATES}, (), "some may be faults"),
        ({}, {"labels": STATES}, ("--normal", "fine"), "the labels are 'ok', 'stall', 'leak'"),
        ({}, {}, ("--label", "state"), "no file has labels in 'state'"),
        ({}, {}, ("--approve", "12"), "needs --resume"),
    ],
)
def test_a_doubt_stops_the_run(run, healthy, later, options, complaint):
    write("healthy.csv", HEALTHY, **healthy), write("later.csv", LATER, **later)
    assert complaint in run(*BOTH, *options, fails=True)


def test_faults_among_the_training_rows_are_left_out(run):
    write("mixed.csv", np.concatenate([LATER[150:300], HEALTHY]), ["stall"] * 150 + ["ok"] * 800)
    figures = run("mixed.csv", "--unlabelled", "--normal", "OK", *SAVE)
    assert (figures["held_back"], figures["test_samples"], figures["learned_samples"]) == (True, 160, 800)
    assert figures["false_alarms"] < 0.05
    assert same_state(Checkpoint.load("model").state, NoveltyDetector().fit(HEALTHY).state_)


def test_rows_with_no_labels_get_a_timeline_and_a_page_that_names_what_was_strange(capsys, folder):
    write("later.csv", LATER)
    assert main(["run", *BOTH, "--report", "run.html"]) == 0
    assert "row 451  row 600   150      150  13" in capsys.readouterr().out
    page = read_page(folder / "run.html")
    assert [(row[0], row[-1].split()[0]) for row in page.tables["From"]] == [("row 151", "speed"), ("row 451", "flow")]
    assert {"Threshold", "Alarm", "Expert 12", "speed"} <= {*page.figure_texts}


def test_a_stretch_needs_an_alarm_and_ends_where_another_regime_starts():
    results = np.zeros(100, RESULT)
    results["novel"][[3, *range(20, 40), *range(42, 90)]], results["alarm"][23:40] = 1, 1
    results["label"][25:40], results["label"][42:50], results["label"][60:90] = 1, 1, 1
    results["expert"][25:50], results["expert"][60:90] = 7, 8
    assert stretches(results, 4) == [(20, 50, 28, [7]), (50, 90, 40, [8])]


def test_a_checkpoint_knows_its_normal_labels_and_its_experts_can_be_approved(run):
    write("healthy.csv", HEALTHY, "idle"), write("later.csv", LATER, np.where(KINDS, STATES, "idle"))
    (expert,) = run(*BOTH, *SAVE, "--false-alarm-rate", "0.02")["faults"]["stall"]["experts"]
    assert expert in run("--resume", "model", "--approve", str(expert), *SAVE)["normal_experts"]
    figures = run("--resume", "model", "--test", "later.csv")
    assert figures["faults"]["stall"]["recall"] < 0.2 < 0.9 < figures["faults"]["leak"]["recall"]
    assert (figures["normal_labels"], figures["false_alarm_rate"]) == (["idle"], 0.02)
    assert "expert 23" in run("--resume", "model", "--approve", "23", *SAVE, fails=True)
    assert "which is 0.02" in run("--resume", "model", "--test", "later.csv", "--false-alarm-rate", "0.1", fails=True)


def test_a_detectors_config_implies_unlabelled_and_a_classifiers_refuses_it(run, expected):
    expected[0].config_.save("detector.toml"), Config.preset(features=4).save("classifier.toml")
    assert run("healthy.csv", "--config", "detector.toml", "--test", "later.csv") == run(*BOTH)
    assert "is a classifier's" in run(*BOTH, "--config", "classifier.toml", fails=True)


def test_a_faked_label_or_none_points_to_unlabelled(run):
    assert "--unlabelled" in run("healthy.csv", fails=True)
    write("healthy.csv", HEALTHY, "ok")
    assert "--unlabelled" in run("healthy.csv", fails=True)
    run("healthy.csv", "--label", "state", "--test", "later.csv")
    assert "--unlabelled" in run.notes


def test_samples_are_monitored_as_the_estimator_monitors_them(run, put):
    healthy, later = take(0, length=9000), np.concatenate([take(0, 1, 1200), take(2, 1, 1200)])
    files = wav("healthy.wav", healthy), "--unlabelled", *WINDOW
    figures = run(*files, "--test", wav("later.wav", later), *SAVE)
    detector = NoveltyDetector(front_end=BANK).fit([healthy])
    assert figures["flagged_samples"] == detector.monitor([later])["novel"].sum()
    assert same_state(Checkpoint.load("model").state, detector.state_)
    assert figures["auroc"] is None
    assert 1140 < figures["stretches"][-1]["first"]["sample"] <= 1201
    labelled = put("later.csv", csv(later, state=np.repeat(["good", "worn"], 1200)))
    assert run(*files, "--test", labelled)["faults"]["worn"]["recall"] == 1
    held = run(*files)
    assert 0.15 < held["test_samples"] / held["learned_samples"] < 0.2


def test_images_need_no_labels_to_learn(run, put):
    pixels, labels = images(900)
    put("good.npz", saved(np.savez, X=pixels[:700][labels[:700] == 0]))
    put("all.npz", saved(np.savez, X=pixels[700:], y=labels[700:]))
    figures = run("good.npz", "--unlabelled", "--image", "10x12", "--grid", "2", "--test", "all.npz")
    assert figures["auroc"] > 0.99
    assert sorted(figures["faults"]) == ["1", "2"]


@pytest.mark.long
def test_the_rtl_gives_the_same_figures(run):
    assert run(*BOTH, "--preset", "tiny", "--backend", "rtl") == run(*BOTH, "--preset", "tiny")
