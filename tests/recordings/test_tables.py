from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings.files import HEADER, TEST, TRAIN, X, Y, assert_as_the_estimator, saved, table, text, with_cell
from support import same_state

from prizma import PrizmaClassifier
from prizma.checkpoint import Checkpoint, Reading
from prizma.cli import main
from prizma.errors import DataError
from prizma.recordings.gather import Recordings

NAMES = np.array(["rest", "fist", "wave"])[Y]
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
    "comments": lambda rows: "# rate: 100, 2\n% a, b\n" + text(rows[:9]) + "// 1,2,3,4,5,1\n#" + text(rows[8:]),
    "commented header": lambda rows: "# By a logger\n% " + text(rows),
    "units": lambda rows: text([rows[0], ["m/s2", "g", "1", "", "°C", "-"], *rows[1:]]),
    "no units": lambda rows: text([rows[0], ["-"] * 6, *rows[1:]]),
    "settings above the header": lambda rows: "Rate,100\nGain,1,2,4\nLogger,A,7,B,C,D,E,F\n" + text(rows),
    "restarts": lambda rows: "".join("\ufeffLog\n" + text([rows[0], *part]) for part in (rows[1:9], rows[9:])),
    "semicolon at the end": lambda rows: text(rows[1:], end=";\n"),
    "no last line break": lambda rows: text(rows).rstrip(),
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


BAD = [
    (with_cell(""), "row 8, column 2 ('b') is empty"),
    (with_cell("n/a"), "row 8, column 2 ('b'): 'n/a' is not a number"),
    (with_cell("nan", row=290), "row 291, column 2 ('b'): 'nan' is not a number"),
    (with_cell("1e999"), "too large"),
    (with_cell("1,5"), "row 8 has 7 columns, but the header has 6"),
    (with_cell("?", row=1).partition("\n")[2], "row 1, column 2: '?' is not a number"),
    (with_cell("0.5", column=-1), "neither a whole number nor text"),
    (with_cell('"1', row=299, column=-1), "not closed"),
    (text(table(labels=np.array(["rest", "Rest", "x"])[Y])), "--label-case"),
    (text(table(labels=np.arange(400))), "more than 256 labels"),
    (text(table(labels=np.array(["rest", "rest.", "x"])[Y])), "a full stop"),
    (text([["NA"] * 5 + ["1"], *table()[1:]]), "row 1, column 1: 'NA' is not a number"),
    ("a;b;c\n1.234;2;x\n5;6;y\n", "'1.234' could be a fraction or thousands"),
    ("a;b;c\n1,5;2;x\n1.500;6;y\n", "row 3, column 1 ('a'): '1.500' does not have the file's decimal mark"),
    (text([list("012345"), *table()[1:]]), "--header"),
    (text(table()).replace("a", "ä").encode("latin-1"), "not UTF-8"),
    (text([["", "", "", *table()[1][3:]], *table()[2:]]), "row 1, column 1 is empty"),
    (text([*table(), HEADER[::-1], *table()[1:]]), "row 302 is a header with the columns in another order"),
    (text([["410", "435", "460", "510", "585", "fruit"], *table(labels=NAMES)[1:]]), "could be a header or data"),
    (text([["400", "410", "420", "430", "440", "0"], *table()[1:]]), "row 1 could be a header"),
    ("@relation r\n@attribute a real\n@attribute class {x,y}\n@data\n1,x\n2,z\n", "row 6 is not valid ARFF"),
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
    message = run(
        put("bad", content), "--save", put("model", "prizma checkpoint 3\nold"), "--predictions", "out.csv", fails=True
    )
    assert cause in message.partition("prizma: bad: ")[2]
    assert (folder / "model").read_text() == "prizma checkpoint 3\nold"
    assert {path.name for path in folder.iterdir()} == {"bad", "model", "test.csv", "train.csv"}


def test_options_settle_what_is_unclear(run, put):
    cased = put("a.csv", text(table(labels=np.array(["rest", "Rest", "x"])[Y])))
    assert [len(run(cased, "--label-case", case)["classes"]) for case in ("ignore", "keep")] == [2, 3]
    counting = put("b.csv", text([list("012345"), *table()[1:]]))
    assert [run(counting, "--header", answer)["samples"] for answer in ("yes", "no")] == [300, 301]
    run(put("c.csv", "a;c\n1,250;x\n1,750;y\n"), "--decimal", "comma", "--save", "model")
    assert Checkpoint.load("model").scaling.centre.tolist() == [1.5]


@pytest.mark.parametrize(
    "end", ["1.5,2", "1,2,3,4,5,", "1,2,3,4,5,wa", '1,2,3,4,5,"wave', "1,2,3,4,5,wave\0\0", "\0" * 9]
)
def test_a_last_line_that_is_cut_short_is_left_out(run, put, end):
    figures = run(put("a.csv", text(table(labels=NAMES)) + end))
    assert (figures["samples"], figures["skipped_samples"], len(figures["classes"])) == (300, 1, 3)


@pytest.mark.parametrize(("end", "rows"), [("0.1", 300), ("-", 300), ("0.125", 301)])
def test_a_last_number_that_is_cut_short_is_left_out(run, put, end, rows):
    content = text([name, *(f"{value:.3f}" for value in row)] for name, row in zip(NAMES, X[TRAIN], strict=False))
    assert run(put("a.csv", f"{content}rest,1,2,3,4,{end}"))["samples"] == rows


def test_a_label_that_is_cut_short_before_a_restart(run, put):
    name = put("a.csv", text([*table(labels=NAMES), [*list("12345"), "wa"], *table(labels=NAMES)]))
    assert "may be 'wave' cut short" in run(name, fails=True)
    assert "wa" in run(name, "--label-case", "keep")["classes"]


@pytest.mark.parametrize("gap", ["NA", "nan", "?", "<NA>", "NULL", "None", "#N/A"])
@pytest.mark.parametrize("labels", [Y, NAMES], ids=["numbers", "names"])
def test_a_label_that_may_be_a_gap(run, put, gap, labels):
    name = put("a.csv", text([*table(labels=labels), [*"12345", gap]]))
    assert "--na-label" in run(name, fails=True)
    assert run(name, "--na-label", "empty")["learned_samples"] == 300
    assert gap in run(name, "--na-label", "class")["classes"]


def test_none_is_a_class_among_names_like_it(run, put):
    assert "none" in run(put("a.csv", text(table(labels=np.array(["none", "fist", "wave"])[Y]))))["classes"]


def test_rows_with_gaps_are_skipped_only_if_asked(run, put):
    gaps = [["#N/A", *"23451"], ["1", "", *"3451"], ["1", "2"], ["1", "ovf", *"3451"], ["inf", *"23451"]]
    name = put("a.csv", text([HEADER, gaps[0], *table()[1:200], *gaps[1:], *table()[200:]]))
    assert "--gaps skip" in run(name, fails=True)
    assert_as_the_estimator(run, name, "--gaps", "skip", "--test", "test.csv")
    assert run(name, "--gaps", "skip")["skipped_samples"] == len(gaps)


def test_labels_that_start_like_comments(run, put, capsys):
    name = put("a.csv", text([row[-1], *row[:-1]] for row in table(labels=np.array(["#f00", "red", "tan"])[Y])))
    assert main(["run", name]) == 0
    assert f"(--comments no reads them as rows): {np.sum(Y[TRAIN] == 0)}\n" in capsys.readouterr().err
    assert run(name, "--comments", "no")["samples"] == 300


@pytest.mark.parametrize(("label", "cause"), [("1 # moved", "'1' with a comment"), ("Total", "a total")])
def test_a_stray_label_among_numbers(run, put, label, cause):
    assert cause in run(put("a.csv", with_cell(label, column=-1)), fails=True)


CELLS = st.sampled_from(["1", "2", "0.5", "7", "", "a", "label", "NA", "#", '"', "1,5", "-", " ", "1:2", "\0"])
LINES = st.lists(st.lists(CELLS, max_size=4) | st.just(["3", "4.5", "1"]), max_size=8)
OPTIONS = st.builds(
    Reading,
    label=st.sampled_from([None, "first", "file"]),
    header=st.sampled_from([None, "yes", "no"]),
    gaps=st.sampled_from([None, "skip"]),
)


def test_any_table_is_read_or_refused(put):
    @given(LINES, st.sampled_from(",; \t"), st.sampled_from(["", "\n", ";\n"]), OPTIONS)
    def check(lines, delimiter, end, options):
        path = Path(put("a.csv", text(lines, delimiter).removesuffix("\n") + end))
        with suppress(DataError), Recordings.read([path], [path], options) as recordings:
            rows = np.concatenate([block.features for block in recordings.blocks(recordings.train)])
            assert rows.shape == (recordings.train.rows, recordings.features)
            assert len(rows) <= len(lines) and np.isfinite(rows).all()

    check()
