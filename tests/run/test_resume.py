import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from recordings.files import (
    HEADER,
    TEST,
    TRAIN,
    X,
    Y,
    saved,
    table,
    text,
    with_cell,
)
from sklearn.datasets import dump_svmlight_file
from support import BY_CLASS, same_state

from prizma import PrizmaClassifier
from prizma.checkpoint import Checkpoint


def test_resuming_with_a_new_class(run, put):
    BY_CLASS.save("config.toml")
    old, new = (put(name, text([HEADER, *(row for row in table()[1:] if row[-1] in name)])) for name in ("12", "0"))
    run(old, "--config", "config.toml", "--save", "model")
    assert run("--resume", "model", "--test", "test.csv")["unseen_classes"] == ["0"]
    figures = run(new, "--resume", "model", "--save", "model", "--test", "test.csv")
    rows, labels = X[TRAIN], Y[TRAIN]
    model = PrizmaClassifier(config=BY_CLASS).fit(rows[labels > 0], labels[labels > 0])
    assert same_state(Checkpoint.load("model").state, model.partial_fit(rows[labels == 0], labels[labels == 0]).state_)
    assert figures["accuracy"] == model.score(X[TEST], Y[TEST])
    assert "room for 3" in run(put("a.csv", with_cell("9", column=-1)), "--resume", "model", fails=True)
    assert "another config" in run(new, "--resume", "model", "--preset", "tiny", fails=True)


def forget_how_files_were_read():
    """As a checkpoint of an older format, or from Python, has."""
    replace(Checkpoint.load("model"), reading=None).save("model")


def test_libsvm_indices_keep_their_base(run, put):
    rows = np.column_stack([np.arange(400) < 9, X])  # No test row has index 0.
    a, b = (saved(lambda file, at: dump_svmlight_file(rows[at], Y[at], file), part) for part in (TRAIN, TEST))
    accuracy = run(put("a", a), "--test", put("b", b), "--save", "model")["accuracy"]
    assert run("--resume", "model", "--test", "b")["accuracy"] == accuracy
    forget_how_files_were_read()
    assert "--first-index" in run("--resume", "model", "--test", "b", fails=True)
    assert run("--resume", "model", "--test", "b", "--first-index", "0")["accuracy"] == accuracy


@pytest.mark.parametrize("first_row", [0, 1], ids=["header", "no header"])
def test_columns_keep_their_roles_through_python(run, put, first_row):
    a, b = (text([row[-1], *row[:-1], "7"] for row in table(part)[first_row:]) for part in (TRAIN, TEST))
    accuracy = run(put("a", a), "--test", put("b", b), "--label", "1", "--ignore", "-1", "--save", "model")["accuracy"]
    PrizmaClassifier.load("model").save("model")
    assert run("--resume", "model", "--test", "b", "--save", "model")["accuracy"] == accuracy
    assert run("a", "--resume", "model")["classes"] == [0, 1, 2]


def test_with_no_record_a_label_is_not_guessed_in_doubt(run, put):
    run(put("a", text([row[-1], *row[:-2], "0"] for row in table()[1:])), "--label", "first", "--save", "model")
    forget_how_files_were_read()
    assert "does not record" in run("a", "--resume", "model", fails=True)
    assert run("a", "--resume", "model", "--label", "first")["classes"] == [0, 1, 2]


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize(
    "content",
    [
        text(row[-2::-1] for row in table(TEST)),
        text(row[:-1] for row in table(TEST)[1:]),
        saved(np.save, X[TEST]),
        saved(np.savez, X=X[TEST]),
    ],
    ids=["header", "no header", "npy", "npz"],
)
def test_predicting_a_file_with_no_labels(run, put, folder, content, recorded):
    run("train.csv", "--save", "model")
    if not recorded:
        forget_how_files_were_read()
    assert run("--resume", "model", "--test", put("new", content), "--predictions", "out.csv")["accuracy"] is None
    written = [int(row["prediction"]) for row in csv.DictReader((folder / "out.csv").read_text().splitlines())]
    assert written == PrizmaClassifier().fit(X[TRAIN], Y[TRAIN]).predict(X[TEST]).tolist()
    assert re.search("no labels|unknown array 'y'", run("new", "--resume", "model", fails=True))


def test_forgetting_counts_what_was_learned_before(run, put):
    BY_CLASS.save("config.toml")
    old = put("a.csv", text(table(labels=Y % 2)))
    tested = put("b.csv", text(table(TEST, Y % 2)))
    before = run(old, "--config", "config.toml", "--save", "model", "--test", tested)["group_accuracy"]
    after = run(put("c.csv", text(table(labels=Y * 0 + 2))), "--resume", "model", "--test", tested)
    falls = [max(0, before[name] - after["group_accuracy"][name]) for name in "01"]
    assert after["forgetting"] == pytest.approx(np.mean(falls)) and after["forgetting"] > 0.1


def test_forgetting_counts_the_domains_that_were_learned_before(run, put):
    def day(name, part, labels):
        return [[name, *row] for row in table(part, labels)[1:]]

    header, swapped = ["day", *HEADER], (Y + 1) % 3
    tested = put("b.csv", text([header, *day("mon", TEST, Y), *day("tue", TEST, swapped)]))
    first = put("a.csv", text([header, *day("mon", TRAIN, Y)]))
    before = run(first, "--domain", "day", "--test", tested, "--save", "model")["group_accuracy"]["mon"]
    after = run(put("c.csv", text([header, *day("tue", TRAIN, swapped)])), "--resume", "model", "--test", tested)
    assert after["forgetting"] == before - after["group_accuracy"]["mon"] > 0.1
