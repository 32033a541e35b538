"""`prizma tune --unlabelled`."""

import json
from pathlib import Path

import numpy as np
import pytest
from recordings.signals import WINDOW, take, wav
from sklearn.metrics import roc_auc_score

from prizma import Config
from prizma.cli import main
from prizma.tune.moves import SEARCHED_FIELDS
from prizma.tune.novelty import auroc_marks

RANDOM = np.random.default_rng(0)
ROWS = (RANDOM.normal(size=(900, 2)) @ RANDOM.normal(size=(2, 4)) + 0.1 * RANDOM.normal(size=(900, 4))).round(3)
QUICK = "--unlabelled", "--jobs", "1", "--keep", ",".join({*SEARCHED_FIELDS} - {"experts"})


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(*words):
        assert main([*words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return command


def write(name, normal, faults=ROWS[:0]):
    np.savez(name, X=np.concatenate([normal, faults]), y=np.repeat(["ok", "bad"], [len(normal), len(faults)]))
    return name


def test_the_marks_average_to_the_auroc():
    is_fault = np.arange(200) < 30
    surprise = np.random.default_rng(0).integers(9, size=200) + 3 * is_fault
    assert auroc_marks(surprise, is_fault).mean() == pytest.approx(roc_auc_score(is_fault, surprise))


def test_with_no_faults_it_scores_disturbed_rows_and_the_test_rows_change_nothing(command):
    np.save("healthy.npy", ROWS[:700])
    alone = command("tune", "healthy.npy", *QUICK)
    assert alone["fault_samples"] == 0
    assert alone["tuned"]["sealed_auroc"] > 0.8
    assert alone["changes"]["experts"] == 8
    Path("tuned.trials").unlink()
    test = "--test", write("later.npz", ROWS[700:800], ROWS[800:] + 0.3)
    tested = command("tune", "healthy.npy", *QUICK, *test)
    assert tested["tuned"] | {"test_auroc": None} == alone["tuned"]
    assert tested["tuned"]["test_auroc"] == command("run", "healthy.npy", "--config", "tuned.toml", *test)["auroc"]


def test_faults_in_the_training_files_are_scored_and_never_learned(command):
    figures = command("tune", write("all.npz", ROWS[:600], ROWS[600:] + 5), *QUICK, "--normal", "ok")
    assert figures["fault_samples"] == 300
    assert figures["start"]["sealed_auroc"] > 0.9  # Had it learned them, a third of the strange rows would pass.


@pytest.mark.long
def test_a_detectors_front_end_is_left_alone(command):
    figures = command("tune", wav("healthy.wav", take(0, length=6000, channels=1)), *WINDOW, *QUICK)
    assert [*figures["changes"]] == ["experts"]
    assert Config.load("tuned.toml").front_end.window == 40
