import json

import numpy as np
import pytest
from sklearn.covariance import EmpiricalCovariance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import BUS_CONFIGS

from prizma import Config, FilterBank, Gradients
from prizma.bench import contenders, grid, peers
from prizma.bench.workload import Cost, Workload
from prizma.cli import main

CONFIG = BUS_CONFIGS["small"]
BANK = Config.preset("sensor", front_end=FilterBank(64, 24, 2, channels=2), classes=3)
PIXELS = Config.preset("sensor", front_end=Gradients(10, 14, 3), classes=3)


def test_every_interface_is_timed_beside_its_peers(tmp_path, capsys):
    CONFIG.save(tmp_path / "small.toml")
    assert main(["bench", "--config", str(tmp_path / "small.toml"), "--rows", "1", "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    timed = {(each["interface"], each["learner"], each["operation"]) for each in figures["timings"]}
    pairs = [("python", "prizma"), ("python", "mlp"), ("python", "lda"), ("cli", "prizma"), ("rtl", "prizma")]
    assert timed == {(*pair, operation) for pair in pairs for operation in ("fit", "predict")} | {("cli", "mlp", "fit")}
    assert set(figures["cosimulation_cycles_per_second"][0]) == {"features", "prizma", "stock"}


@pytest.mark.parametrize(
    "through", ["python", *(pytest.param(each, marks=pytest.mark.long) for each in ("cli", "rtl"))]
)
@pytest.mark.parametrize(
    ("options", "rivals"),
    [
        ("--window 16 --channels 1", ["mlp", "lda"]),
        ("--image 4x6 --grid 1", ["mlp", "lda"]),
        ("--unlabelled --features 3", ["forest", "mahalanobis"]),
    ],
)
def test_the_front_ends_and_the_detector_are_timed(options, rivals, through, capsys, monkeypatch):
    monkeypatch.setattr("prizma.bench.workload._LONG_ENOUGH", 0.001)
    assert main(["bench", "--preset", "tiny", *options.split(), "--through", through, "--rows", "1", "--json"]) == 0
    timed = [each["learner"] for each in json.loads(capsys.readouterr().out)["timings"] if each["operation"] == "fit"]
    assert timed == ["prizma", *rivals[: ["rtl", "cli", "python"].index(through)]]


@pytest.mark.parametrize(
    ("options", "complaint"), [("--features 8", "leave out --features"), ("--through cosim", "leave out cosim")]
)
def test_options_that_do_not_go_with_a_front_end_are_refused(options, complaint, capsys):
    assert main(["bench", "--image", "8x8", *options.split()]) != 0
    assert complaint in capsys.readouterr().err


@pytest.mark.parametrize(("rows", "calls"), [(1, 1), (2000, 1), (24_001, 1), (2_000_001, 2)])
def test_a_workload_gives_exactly_the_rows_asked_for_in_few_calls(rows, calls):
    chunks = Workload.of(CONFIG).chunks(rows)
    assert (sum(len(chunk.inputs) for chunk in chunks), len(chunks)) == (rows, calls)
    recordings = [each for chunk in Workload.of(BANK).chunks(rows) for each in chunk.inputs]
    assert sum(BANK.front_end.windows_in(len(each)) for each in recordings) == rows


@pytest.mark.parametrize("config", [BANK, PIXELS], ids=["samples", "pixels"])
def test_a_peers_front_end_does_the_same_job_in_single_precision(config):
    rows, labels = peers.as_rows(*Workload.of(config).block, contenders.float_front_end(config))
    assert (rows.dtype, rows.shape) == (np.float32, (len(labels), config.features))
    lda = peers.Lda(3)
    lda.learn(rows[::2], labels[::2])
    assert np.mean(lda.predict(rows[1::2]) == labels[1::2]) > 0.95


def test_the_linear_peers_agree_with_scikit_learn():
    random, labels = np.random.default_rng(0), np.arange(600) % 3
    rows = (random.normal(size=(600, 4)) + random.normal(size=(3, 4))[labels]).astype(np.float32)
    lda, distance = peers.Lda(3), peers.Mahalanobis()
    for part in slice(100), slice(100, None):
        lda.learn(rows[part], labels[part])
        distance.learn(rows[part], 0 * labels[part])
    assert np.mean(lda.predict(rows) == LinearDiscriminantAnalysis().fit(rows, labels).predict(rows)) > 0.99
    assert distance.predict(rows) == pytest.approx(EmpiricalCovariance().fit(rows).mahalanobis(rows), rel=0.01)


def test_a_size_past_the_budget_is_left_out(monkeypatch):
    monkeypatch.setattr(grid.contenders, "prizma", lambda *_: {"fit": lambda rows: Cost(2 + rows / 100, 0)})
    found = grid.timings(Workload.of(CONFIG), "rtl", [1, 10, 500, 900], budget=10, show=str)
    assert [each.rows for each in found] == [1, 10, 500]
