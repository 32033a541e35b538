import csv
import gzip
import io
import json
import subprocess
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from pages import read_page
from sklearn.datasets import dump_svmlight_file
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import BY_CLASS, same_state

from prizma import PrizmaClassifier
from prizma.checkpoint import Checkpoint
from prizma.cli import main
from prizma.host.scaling import Scaling, spread_over
from prizma.run.lda import StreamingLda

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(3, size=400)
X = (1.5 * RANDOM.normal(size=(3, 5))[Y] + RANDOM.normal(size=(400, 5))).round(2)
TRAIN, TEST = slice(300), slice(300, None)
HEADER = ["a", "b", "c", "d", "e", "gesture"]


def table(part=TRAIN, labels=Y):
    return [HEADER, *([*map(str, row), str(label)] for row, label in zip(X[part].tolist(), labels[part], strict=True))]


def text(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def with_cell(value, row=7, column=1):
    rows = table()
    rows[row][column] = value
    return text(rows)


def saved(write, *arrays, **named):
    write(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def libsvm(part, **options):
    return saved(lambda file: dump_svmlight_file(X[part], Y[part], file, **options))


def idx(array, code):
    return bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text(text(table()))
    (tmp_path / "test.csv").write_text(text(table(TEST)))
    return tmp_path


@pytest.fixture
def put(folder):
    def put(name, content):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return put


@pytest.fixture
def run(capsys):
    def run(*words, fails=False):
        status, printed = main(["run", "--json", *words]), capsys.readouterr()
        assert status == fails, printed.err
        return printed.err if fails else json.loads(printed.out)

    return run


def assert_as_the_estimator(run, *words):
    figures, model = run(*words, "--save", "model"), PrizmaClassifier().fit(X[TRAIN], Y[TRAIN])
    assert same_state(Checkpoint.load("model").state, model.state_)
    assert figures["accuracy"] == model.score(X[TEST], Y[TEST])
    assert (figures["samples"], figures["experts_used"]) == (300, model.n_experts_used_)
    assert (figures["saturations"], figures["classes"]) == (sum(model.saturations_), [0, 1, 2])


FORMS = {
    "clean": text,
    "tabs": lambda rows: text(rows, "\t"),
    "spaces": lambda rows: text(rows, "   "),
    "no header": lambda rows: text(rows[1:]),
    "decimal commas": lambda rows: text(rows, ";").replace(".", ","),
    "quoted decimal commas": lambda rows: text([f'"{cell.replace(".", ",")}"' for cell in row] for row in rows),
    "windows": lambda rows: "\ufeff" + text(rows, end="\r\n"),
    "padded": lambda rows: text(rows, " , ", " \n"),
    "blank rows": lambda rows: "\n" + text(rows, end="\n,,,,,\n\n"),
    "title": lambda rows: "Wrist, left, 2 May 10:30\nsep=,\nNotes,,,,,\n\n" + text(rows),
    "delimiter at the end": lambda rows: text(rows, end=",\n"),
    "index": lambda rows: text([str(at - 1) if at else "", *row] for at, row in enumerate(rows)),
    "label first": lambda rows: text([row[-1].replace("gesture", "Class"), *row[:-1]] for row in rows),
    "savetxt": lambda rows: saved(np.savetxt, np.array(rows[1:], float), header=" ".join(HEADER)),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_tables_as_people_save_them(run, put, form):
    assert_as_the_estimator(run, put("a.csv", form(table())), "--test", put("b.csv", form(table(TEST))))


def test_fractions_that_start_after_many_whole_numbers(run, put):
    content = "1;-2;a\n3;4;b\n5;6;b\n" * 60_001 + "2,5;1;a\n"
    run(put("a.csv", content), "--preset", "tiny", "--save", "model")
    rows, labels = np.array([[1, -2], [3, 4], [5, 6]] * 60_001 + [[2.5, 1]]), ["a", "b", "b"] * 60_001 + ["a"]
    assert same_state(Checkpoint.load("model").state, PrizmaClassifier("tiny").fit(rows, labels).state_)
    assert "row 180005, column 2: 'x'" in run(put("a.csv", content + "1;x;b\n"), fails=True)


@pytest.mark.parametrize("names", [["walk 3 km", "walk 5 km", "rest"], ["1 rest", "2 fist", "3 wave"]])
@pytest.mark.parametrize("first_row", [0, 1])
def test_tabs_divide_a_table_whose_labels_hold_numbers(run, put, names, first_row):
    figures = run(put("a.tsv", text(table(labels=np.array(names)[Y])[first_row:], "\t")))
    assert (figures["features"], figures["classes"]) == (5, sorted(names))


def test_test_columns_in_another_order_and_case(run, put):
    assert_as_the_estimator(run, "train.csv", "--test", put("b.csv", text(row[::-1] for row in table(TEST)).upper()))


@pytest.mark.parametrize("label", ["first", "1", "-7", "GESTURE"])
def test_choosing_columns(run, put, label):
    a, b = (text([row[-1], *row[:-1], "time"] for row in table(part)) for part in (TRAIN, TEST))
    assert_as_the_estimator(run, put("a.csv", a), "--test", put("b.csv", b), "--label", label, "--ignore", "last")


def test_several_files_in_several_formats(run, put):
    first = put("a.csv.gz", gzip.compress(text(table(slice(100))).encode()))
    second = put("b.npz", saved(np.savez_compressed, X=np.asfortranarray(X[100:200]), y=Y[100:200].astype(float)))
    assert_as_the_estimator(
        run, first, second, put("c", libsvm(slice(200, 300), zero_based=False)), "--test", "test.csv"
    )


@pytest.mark.parametrize("options", [{"zero_based": False}, {"zero_based": True, "comment": "a, b"}])
def test_libsvm(run, put, options):
    assert_as_the_estimator(run, put("a", libsvm(TRAIN, **options)), "--test", put("b", libsvm(TEST, **options)))


def test_archives_that_hold_their_own_test_rows(run, put):
    assert_as_the_estimator(run, put("a.npz", saved(np.savez, X=X, y=Y, is_test=np.arange(400) >= 300)))
    keras = saved(np.savez, x_train=X[TRAIN], y_train=Y[TRAIN], x_test=X[TEST], y_test=Y[TEST])
    assert_as_the_estimator(run, put("b.npz", keras))


def test_idx(run, put):
    put("a-labels-idx1-ubyte", idx(Y[TRAIN].astype("u1"), 8))
    images = put("a-images-idx3-ubyte", idx(X[TRAIN].reshape(-1, 5, 1).astype(">f8"), 14))
    assert_as_the_estimator(run, images, "--test", "test.csv")
    assert "would overwrite" in run(images, "--save", "a-labels-idx1-ubyte", fails=True)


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


BAD = [
    (with_cell(""), "row 8, column 2 ('b') is empty"),
    (with_cell("n/a"), "row 8, column 2 ('b'): 'n/a' is not a number"),
    (with_cell("nan", row=290), "row 291, column 2 ('b'): 'nan' is not a number"),
    (with_cell("1e999"), "too large"),
    (with_cell("1,5"), "row 8 has 7 columns, but the header has 6"),
    (with_cell("?", row=1).partition("\n")[2], "row 1, column 2: '?' is not a number"),
    (with_cell("NA", column=-1), "leave the cell empty"),
    (with_cell("0.5", column=-1), "neither a whole number nor text"),
    (with_cell('"1', row=299, column=-1), "not closed"),
    (text(table(labels=np.array(["rest", "Rest", "x"])[Y])), "--label-case"),
    (text(table(labels=np.arange(400))), "more than 256 labels"),
    (text(table(labels=np.array(["rest", "rest.", "x"])[Y])), "a full stop"),
    (text([["NA"] * 5 + ["1"], *table()[1:]]), "row 1, column 1: 'NA' is not a number"),
    ("a;b;c\n1.234;2;x\n5;6;y\n", "'1.234' could be a fraction or thousands"),
    ("a;b;c\n1,5;2;x\n1.500;6;y\n", "row 3, column 1 ('a'): '1.500' does not have the file's decimal mark"),
    (text([list("012345"), *table()[1:]]), "--header"),
    (text(table()).encode("utf-16"), "not UTF-8"),
    ("", "no rows"),
    (text([HEADER]), "no columns of numbers"),
    ("7," * 5000 + "1\n", "5,000 features"),
    ("1 1:2 3:4\n2 1:1 99999999999:1\n", "row 2 is not valid LIBSVM: index 99,999,999,999"),
    ("1 1:2 3:4\n2 1:1 2:3\n1 1:1 2:x\n", "row 3 is not valid LIBSVM: '2:x'"),
    ("1 1:2 1:4\n", "repeated"),
    (saved(np.savez, X=X, labels=Y), "unknown array 'y'"),
    (saved(np.savez, X=X, y=Y[1:]), "one value for each of the 400 rows"),
    (saved(np.savez, X=X, y=Y.astype(object)), "not object"),
    (saved(np.savez, X=[[1, 2], [3, np.inf]], y=[0, 1]), "row 2, column 2 is inf"),
    (saved(np.savez, X=X, y=Y)[:999], "not a zip"),
]


@pytest.mark.parametrize(("content", "cause"), BAD, ids=[cause for _, cause in BAD])
def test_bad_files_are_named_and_nothing_is_lost(run, put, folder, content, cause):
    message = run(put("bad", content), "--save", put("model", "old"), "--predictions", "out.csv", fails=True)
    assert cause in message.partition("prizma: bad: ")[2]
    assert (folder / "model").read_text() == "old"
    assert {path.name for path in folder.iterdir()} == {"bad", "model", "test.csv", "train.csv"}


def test_options_settle_what_is_unclear(run, put):
    cased = put("a.csv", text(table(labels=np.array(["rest", "Rest", "x"])[Y])))
    assert [len(run(cased, "--label-case", case)["classes"]) for case in ("ignore", "keep")] == [2, 3]
    counting = put("b.csv", text([list("012345"), *table()[1:]]))
    assert [run(counting, "--header", answer)["samples"] for answer in ("yes", "no")] == [300, 301]
    run(put("c.csv", "a;c\n1,250;x\n1,750;y\n"), "--decimal", "comma", "--save", "model")
    assert Checkpoint.load("model").scaling.centre.tolist() == [1.5]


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

    run("train.csv")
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


def test_the_baseline_is_lda():
    scaling, labels = Scaling.calibrate(BY_CLASS, X), Y.astype(np.int16)
    whole, single = StreamingLda(scaling, 3), StreamingLda(scaling, 3)
    answers = whole.answer_and_learn(X, labels)
    assert answers.tolist() == [single.answer_and_learn(X[[at]], labels[[at]]).item() for at in range(400)]
    wrong = StreamingLda(scaling, 3).answer_and_learn(X, np.r_[labels[:-1], (labels[-1] + 1) % 3])
    assert np.array_equal(answers, wrong)  # No answer sees its own label.
    assert np.array_equal(whole.predict(X), LinearDiscriminantAnalysis().fit(X, Y).predict(X))
