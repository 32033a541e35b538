import csv
import io
import subprocess
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from pages import read_page
from recordings.files import (
    HEADER,
    TEST,
    TRAIN,
    X,
    Y,
    saved,
    table,
    text,
)
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import BY_CLASS, LATTICE

from prizma import PrizmaClassifier
from prizma.checkpoint import Checkpoint
from prizma.cli import main
from prizma.host.scaling import Scaling, spread_over
from prizma.run.lda import StreamingLda
from prizma.spec.frames import labelled


def test_with_no_test_file_each_row_is_scored_before_it_is_learned(run, put, folder):
    names = np.array(["=1+1", 'say "a, b"', "", "007"], object)[np.where(np.arange(400) % 5, Y, 3)]
    csv.writer(content := io.StringIO()).writerows(table(labels=names))
    figures = run(put("a.csv", content.getvalue()), "--predictions", "out.csv")
    labels = np.where(names == "", None, names)[TRAIN]
    model = PrizmaClassifier().calibrate(X[TRAIN]).partial_fit(X[:1], [None], classes=labels)
    answers = model.classes_[model.process(X[TRAIN], labels)["label"]]
    assert figures["accuracy"] == np.mean((answers == labels)[names[TRAIN] != ""])
    assert figures["learned_samples"] == np.sum(names[TRAIN] != "")
    written = list(csv.DictReader((folder / "out.csv").read_text().splitlines()))
    for column, expected in ("prediction", answers), ("label", names[TRAIN]):
        assert [row[column] for row in written] == [name.replace("=", "'=") for name in expected]


def test_domains_are_for_scoring_only(run, put):
    def two_days(part):  # The second day swaps the labels, so the first is forgotten.
        days = zip(("mon", "tue"), (table(part)[1:], table(part, (Y + 1) % 3)[1:]), strict=True)
        return text([["day", *HEADER], *([day, *row] for day, rows in days for row in rows)])

    words = put("a.csv", two_days(TRAIN)), "--test", put("b.csv", two_days(TEST))
    figures = run(*words, "--domain", "day")
    first_day = PrizmaClassifier().calibrate(np.r_[X[TRAIN], X[TRAIN]]).fit(X[TRAIN], Y[TRAIN]).score(X[TEST], Y[TEST])
    assert figures["forgetting"] == first_day - figures["group_accuracy"]["mon"] > 0.1
    assert figures["accuracy"] == run(*words, "--ignore", "day")["accuracy"]


def test_a_lasting_change_calls_for_more_experts_only_without_centres(put, folder, capsys):
    put("a.npz", saved(np.savez, X=np.vstack([*[X] * 9, 30 * X]), y=np.tile(Y, 10)))
    for preset, short in ("sensor", False), ("tiny", True):
        assert main(["run", "a.npz", "--preset", preset, "--report", "run.html", "--save", "model"]) == 0
        assert Checkpoint.load("model").pool_full
        printed, page = capsys.readouterr().out, " ".join(read_page(folder / "run.html").texts)
        assert ("pool ran out" in printed, "More experts" in page, "Drift" in printed) == (short, short, not short)


def test_a_wide_range_can_start_from_one_row(run, put):
    LATTICE.save("config.toml")
    run(put("one.csv", text(table(slice(1)))), "--config", "config.toml", "--label", "last", "--save", "model")
    assert (
        run("train.csv", "--resume", "model", "--test", "test.csv")["accuracy"]
        > run("train.csv", "--test", "test.csv")["accuracy"] - 0.05
    )


def test_the_page_has_the_scores_and_keeps_names_as_text(run, put, folder):
    names = np.array(["<script>alert(1)</script>", "$x^$ & 手", "rest"])[Y]
    a, b = (text(table(part, names)).replace("gesture", "<b>pose") for part in (TRAIN, TEST))
    figures = run(put("a.csv", a), "--test", put("b.csv", b), "--report", "run.html", "--predictions", "out.csv")
    page = read_page(folder / "run.html")
    assert not {"script", "b"} & page.tags
    assert {f"{figures['accuracy']:.3f}", f"{figures['baseline']['accuracy']:.3f}"} <= set(page.texts)
    assert set(names) <= set(page.texts) and "$x^$ & 手" in page.figure_texts
    assert "3 classes, from column 6 ('<b>pose')" in page.texts
    written = csv.DictReader((folder / "out.csv").read_text().splitlines())
    mistakes = Counter((row["label"], row["prediction"]) for row in written if row["label"] != row["prediction"])
    assert {(label, answer): int(rows) for label, answer, rows, _ in page.tables["Label"]} == mistakes != {}


def test_a_page_needs_neither_test_rows_nor_training_rows(run, folder):
    run("train.csv", "--no-baseline", "--save", "model", "--report", "learned.html")
    run("--resume", "model", "--test", "test.csv", "--report", "scored.html")
    learned, scored = (read_page(folder / f"{name}.html").texts for name in ("learned", "scored"))
    assert ("Learning" in learned, "Learning" in scored, "By class" in scored) == (True, False, True)


def test_a_page_pairs_training_files_with_test_files(run, folder):
    run("train.csv", "test.csv", "--test", "test.csv", "train.csv", "--report", "run.html")
    page = read_page(folder / "run.html")
    assert [row[0] for row in page.tables["File"]] == ["test.csv", "train.csv"]
    assert {"file 1", "file 2"} <= set(page.figure_texts)


def test_both_back_ends_give_the_same_figures(run):
    BY_CLASS.save("config.toml")
    words = "train.csv", "--test", "test.csv", "--config", "config.toml"
    assert run(*words) == run(*words, "--backend", "rtl")


def test_bad_arguments(run, put):
    assert "did you mean 'gesture'" in run("train.csv", "--label", "gestur", fails=True)
    assert "every label in column 6" in run(put("a.csv", text(table(labels=Y * 0))), fails=True)
    assert "200 labels in 300 rows" in run(put("a.csv", text(table(labels=np.arange(400) % 200))), fails=True)
    assert "count from 1" in run("train.csv", "--label", "0", fails=True)
    assert "would overwrite" in run("train.csv", "--predictions", "./train.csv", fails=True)
    assert "would overwrite" in run("train.csv", "--predictions", "out", "--save", "out", fails=True)
    assert "a .html file" in run("--report", "train.csv", "test.csv", fails=True)
    assert "would overwrite" in run(put("a.html", text(table())), "--report", "a.html", fails=True)
    assert "cannot write" in run("train.csv", "--save", "nowhere/model", fails=True)
    assert "absent.csv: No such file" in run("absent.csv", fails=True)
    narrow = put("b.csv", text(row[1:] for row in table()))
    assert "b.csv: it has no columns named 'a'" in run("train.csv", "--test", narrow, fails=True)


def test_memory_stays_flat(run, put):
    def peak(copies):
        name = put("long.csv", text(table()[1:]) * copies)
        tracemalloc.start()
        assert run(name, "--preset", "tiny")["samples"] == 300 * copies
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    run("train.csv", "--preset", "tiny")  # Its short words have compiled code of their own, which this loads.
    assert peak(1200) < 1.1 * peak(400)


def test_calibration_sees_every_phase_of_a_long_periodic_stream(run, put):
    labels = np.arange(60_000) % 3
    rows = np.random.default_rng(1).normal(size=(60_000, 2)) + 100 * labels[:, None]
    run(put("a.npz", saved(np.savez, X=np.tile(rows, 4), y=labels)), "--preset", "tiny", "--save", "model")
    saved_model = Checkpoint.load("model")
    assert saved_model.scaling.centre == pytest.approx(np.full(8, 100), abs=2)
    assert saved_model.saturations.front_end == 0
    assert np.array_equal(saved_model.scaling.unit, Scaling.calibrate(saved_model.config, np.tile(rows, 4)).unit)
    assert spread_over(20_000, 20_000).tolist() == list(range(20_000))


def test_a_run_imports_no_scikit_learn():
    code = "import sys, prizma.cli; prizma.cli.main(['run', 'train.csv']); print('sklearn' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "Streaming LDA" in printed
    assert printed.endswith("False\n")


def test_the_baseline_holds_two_matrices_and_copies_neither():
    rows = np.random.default_rng(0).normal(size=(400, 600))
    lda = StreamingLda(Scaling.passing_words(600), 3)
    tracemalloc.start()
    for part in np.split(rows, 20):
        lda.answer_and_learn(part, labelled(np.arange(20) % 3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * 600 * 8 / 2


def test_the_baseline_is_lda():
    scaling, labels = Scaling.calibrate(BY_CLASS, X), labelled(Y)
    whole, single = StreamingLda(scaling, 3), StreamingLda(scaling, 3)
    answers = whole.answer_and_learn(X, labels)
    assert answers.tolist() == [single.answer_and_learn(X[[at]], labels[[at]]).item() for at in range(400)]
    wrong = StreamingLda(scaling, 3).answer_and_learn(X, labelled(np.r_[Y[:-1], (Y[-1] + 1) % 3]))
    assert np.array_equal(answers, wrong)  # No answer sees its own label.
    assert np.array_equal(whole.predict(X), LinearDiscriminantAnalysis().fit(X, Y).predict(X))
