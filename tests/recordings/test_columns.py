from pathlib import Path

import numpy as np
import pytest
from recordings.files import HEADER, TEST, TRAIN, X, Y, assert_as_the_estimator, saved, table, text
from sklearn.datasets import load_digits, load_iris, load_wine

from prizma.checkpoint import Reading
from prizma.recordings.gather import Recordings

ROWS = np.arange(300)
JITTER = np.random.default_rng(1).uniform(5, 15, 300).cumsum()


def beside(name, values, rows=None):
    return text([str(cell), *row] for cell, row in zip([name, *values], rows or table(), strict=True))


def test_test_columns_in_another_order_and_case(run, put):
    assert_as_the_estimator(run, "train.csv", "--test", put("b.csv", text(row[::-1] for row in table(TEST)).upper()))


@pytest.mark.parametrize("label", ["first", "1", "-7", "GESTURE"])
def test_choosing_columns(run, put, label):
    a, b = (text([row[-1], *row[:-1], "time"] for row in table(part)) for part in (TRAIN, TEST))
    assert_as_the_estimator(run, put("a.csv", a), "--test", put("b.csv", b), "--label", label, "--ignore", "last")


NO_MEASUREMENTS = {
    "a counter": ("n", ROWS),
    "a counter that wraps": ("q", ROWS % 16),
    "a countdown": ("left", -ROWS),
    "a clock that jitters and restarts": ("u", JITTER % 1000),
    "a clock that is slower than the rows": ("u", ROWS // 25),
    "an uneven clock with a name": ("Time since start (s)", np.random.default_rng(2).pareto(1, 300).cumsum()),
    "an uneven clock since 1970": ("u", 1.7e9 + np.random.default_rng(2).pareto(1, 300).cumsum()),
    "the times of events": ("u", np.random.default_rng(2).exponential(size=300).cumsum()),
    "a subject with an unusual name": ("wearer", np.repeat([7, 2, 4], [120, 80, 100])),
    "a shuffled clock": ("loggingTimestamp", np.random.default_rng(3).permutation(JITTER)),
    "a subject": ("Participant No", ROWS // 100),
    "an id": ("sensor_id", ROWS % 2),
    "the label again": ("label_encoded", Y[TRAIN]),
}


@pytest.mark.parametrize(("name", "values"), NO_MEASUREMENTS.values(), ids=NO_MEASUREMENTS)
def test_a_column_that_is_no_measurement(run, put, name, values):
    message = run(put("a.csv", beside(name, values)), fails=True)
    assert all(words in message for words in (f"column 1 ({name!r}) looks like", "--ignore", "--feature"))
    assert_as_the_estimator(run, "a.csv", "--ignore", name, "--test", "test.csv")
    assert run("a.csv", "--feature", name)["features"] == 6


def test_a_clock_with_no_header(run, put):
    assert "--ignore 1" in run(put("a.csv", beside("", JITTER).partition("\n")[2]), fails=True)


def test_an_index_that_repeats_is_left_out(run, put):
    assert_as_the_estimator(run, put("a.csv", beside("", ROWS % 7)), "--test", "test.csv")
    assert run("a.csv", "--feature", "1")["features"] == 6


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
def test_ordinary_tables_raise_no_doubt_however_they_are_sorted(put, load):
    rows, labels = load(return_X_y=True)
    for key in labels, *rows.T[:13]:
        content = np.column_stack([rows, labels])[key.argsort(kind="stable")]
        name = put("a.csv", saved(np.savetxt, content, fmt="%g", delimiter=","))
        with Recordings.read([Path(name)], [], Reading()) as recordings:
            assert (recordings.features, recordings.train.rows) == rows.shape[::-1]


READINGS = (X * 9).round().astype(int)[TRAIN].astype(str).tolist()
DIGITS = np.column_stack(load_digits(return_X_y=True)[::-1]).astype(int).astype(str).tolist()
UNSURE_LABELS = {
    "a measurement": text(READINGS),
    "a channel": text([["ch1", "ch2", "ch3", "ch4", "ch5", "ch6"], *table()[1:]]),
    "a subject": text([[*HEADER[:-1], "subject"], *table()[1:]]),
    "text first and numbers last": beside("", np.repeat(["ann", "bob"], 150)).partition("\n")[2],
    "numbers at both ends": beside("", ROWS % 4 * ROWS % 3).partition("\n")[2],
    "a quiet converter": text(np.random.default_rng(4).integers(17, size=(300, 6)).astype(str).tolist()),
    "two columns of codes": text(
        [*row[:3], row[5], str(at % 7 % 4) if at else "rig"] for at, row in enumerate(table())
    ).replace("gesture", "state"),
    "a last pixel": text(DIGITS),
}


@pytest.mark.parametrize("content", UNSURE_LABELS.values(), ids=UNSURE_LABELS)
def test_a_label_is_not_guessed_in_doubt(run, put, content):
    assert "could be the label, but" in run(put("a.csv", content), fails=True)
    assert run("a.csv", "--label", "last", *["--ignore", "1"] * content.startswith("ann"))["samples"] >= 300


def test_a_file_for_each_class(run, put):
    names = [put(f"{name}.csv", text(row[:-1] for row in table() if row[-1] in ("gesture", name))) for name in "012"]
    assert "--label file" in run(*names, fails=True)
    figures = run(*names, "--label", "file", "--save", "model")
    assert (figures["features"], figures["classes"], figures["samples"]) == (5, [0, 1, 2], 300)
    assert [*run("--resume", "model", "--test", "1.csv")["group_accuracy"]] == ["1"]


def test_a_later_header_may_move_the_label(run, put):
    moved = put("b.csv", text([row[-1].replace("gesture", "label"), *row[:-1]] for row in table(TEST)))
    assert_as_the_estimator(run, put("a.csv", text(table()[1:])), "--test", moved)
