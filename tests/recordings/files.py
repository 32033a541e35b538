"""A small data set, the ways to write it, and fixtures that run the command on it."""

import io
import json

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from support import same_state

from prizma import PrizmaClassifier
from prizma.checkpoint import Checkpoint
from prizma.cli import main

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
        run.notes = printed.err
        return printed.err if fails else json.loads(printed.out)

    return run


def assert_as_the_estimator(run, *words):
    figures, model = run(*words, "--save", "model"), PrizmaClassifier().fit(X[TRAIN], Y[TRAIN])
    assert same_state(Checkpoint.load("model").state, model.state_)
    assert figures["accuracy"] == model.score(X[TEST], Y[TEST])
    assert (figures["samples"], figures["experts_used"]) == (300, model.n_experts_used_)
    assert (figures["saturations"], figures["classes"]) == (sum(model.saturations_), [0, 1, 2])
