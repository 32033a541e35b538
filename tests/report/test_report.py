import gzip
import json
import re
from urllib.error import URLError

import numpy as np
import pytest
from scipy import stats

from prizma import Config
from prizma.cli import main
from prizma.errors import DataError
from prizma.golden_model.streams import LabelledSet, Rows, joined, structured_permuted
from prizma.report import build, criteria, datasets, methods
from prizma.report.contests import Contest
from prizma.report.lab import Lab
from prizma.report.recipe import recipe
from prizma.report.sections import comparison, controls, word_lengths
from prizma.report.statistics import bounds, estimate
from prizma.report.trials import Core, with_room_for
from prizma.spec.presets import PRESETS

RANDOM = np.random.default_rng(100)
Y = np.arange(300) % 4
X = 3 * RANDOM.normal(size=(4, 5))[Y] + RANDOM.normal(size=(300, 5))


def report(capsys, *words):
    status = main(["report", "--quick", "--json", *map(str, words)])
    out, err = capsys.readouterr()
    return json.loads(out) if status == 0 else err


def test_intervals_are_students():
    values = [0.8, 0.83, 0.79, 0.9]
    assert bounds(estimate(values)) == pytest.approx(stats.t.interval(0.95, 3, np.mean(values), stats.sem(values)))
    assert estimate([0.8])["interval"] is None


def test_each_criterion_can_fail_and_needs_ten_seeds():
    def scores(accuracy, forgetting, seeds=10):
        jitter = np.linspace(-0.02, 0.02, seeds)
        return {"accuracy": estimate(accuracy + jitter), "forgetting": estimate(forgetting + jitter)}

    def verdicts(learner, unbroken):
        baselines = dict.fromkeys(["mlp", "ewc", "no_routing"], scores(0.5, 0.5))
        return {line["verdict"] for line in criteria.evaluated(learner, scores(0.5, 0.5), unbroken, baselines)}

    assert verdicts(scores(0.8, 0.1), scores(0.8, 0.1)) == {"met"}
    assert verdicts(scores(0.465, 0.495), scores(0.4, 0.5)) == {"not met"}  # Better means, but the intervals overlap.
    assert verdicts(scores(0.8, 0.1, 9), scores(0.8, 0.1)) == {"too few seeds"}


@pytest.mark.parametrize("preset", PRESETS)
def test_any_preset_or_config_fits_every_sweep(preset):
    for core in Core(preset), Core(Config.preset(preset)):
        for features, classes in (2, 2), (24, 8), (64, 10):
            config = core.config(features, classes)
            assert with_room_for(3, config).experts in (3, 3 * classes)
            for word, lengths in word_lengths.BITS.items():
                changed = [word_lengths.with_word(word, bits, "nearest", config) for bits in lengths]
                assert tuple(getattr(each, f"{word}_bits") for each in changed) == lengths


def test_a_resized_lattice_stays_one_unless_the_rows_are_too_wide():
    core = Core(Config.preset("sensor"))
    assert [core.config(features, 2).encoder for features in (2, 64, 784)] == ["fixed", "fixed", "learned"]


def test_a_wide_range_gives_way_before_an_inputs_fraction_does():
    shortened = (word_lengths.with_word("input", bits, "nearest", Config.preset("sensor")) for bits in (8, 10, 12, 16))
    assert [config.input_fraction for config in shortened] == [3, 5, 6, 6]


@pytest.mark.parametrize("key", ["qda", "knn", "svm"])
@pytest.mark.parametrize("is_test", [None, np.arange(300) >= 200])
def test_tuning_never_reads_a_test_row(is_test, key):
    spoiled = X.copy()
    tested = joined(Contest.of(LabelledSet("set", Rows(X, Y), is_test)).stream(2).test).features
    spoiled[np.isin(X[:, 0], tested[:, 0])] = np.nan
    contest = Contest.of(LabelledSet("set", Rows(spoiled, Y), is_test))
    assert np.isnan(joined(contest.stream(2).test).features).all()
    assert methods.tuned(key, contest.validation(2)).keys() == methods.METHODS[key].grid.keys()


def test_tuning_moves_to_a_better_setting():
    # The classes differ only along a direction that is far weaker than the rest, which shrinkage would hide.
    common, labels = RANDOM.normal(size=2000), np.arange(2000) % 2
    rows = np.column_stack([common, common + 0.003 * (labels + 0.2 * RANDOM.normal(size=2000))])
    assert methods.tuned("qda", Contest.of(LabelledSet("set", Rows(rows, labels))).validation(0))["shrinkage"] < 1e-3


def test_a_folder_gives_its_npz_and_idx_sets(tmp_path):
    np.savez(tmp_path / "worn.npz", X=X, y=np.array([*"dcba"])[Y], domain=np.arange(300) // 150)
    (tmp_path / "fashion").mkdir()
    pixels = RANDOM.integers(256, size=(50, 12, 12), dtype=np.uint8)
    for part, rows in ("train", slice(40)), ("t10k", slice(40, 50)):
        for name, array in ("images-idx3", pixels[rows]), ("labels-idx1", Y[rows].astype(np.uint8)):
            content = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()
            (tmp_path / "fashion" / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(content))
    worn, fashion = datasets.from_folder(tmp_path)
    assert (worn.title, worn.is_test, worn.pictures) == ("worn", None, False)
    assert np.array_equal(worn.rows.labels, 3 - Y)
    assert len(Contest.of(worn).stream(0).train[0].labels) == 105
    assert (fashion.title, fashion.is_test.sum(), fashion.domains, fashion.pictures) == ("fashion", 10, None, True)
    assert np.array_equal(fashion.rows.features, pixels.reshape(50, -1))


def test_openml_through_a_mock(monkeypatch):
    asked = []

    def fetch(name, **options):
        asked.append(name)
        return np.full((70, 784), 255.0), (np.arange(70) % 10).astype(str).astype(object)

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch)
    mnist, fashion = datasets.from_openml()
    assert asked == ["mnist_784", "Fashion-MNIST"]
    assert (mnist.rows.labels.max(), mnist.rows.features.min(), fashion.is_test.argmax()) == (9, 255, 60)

    def offline(name, **options):
        raise URLError("no route")

    monkeypatch.setattr("sklearn.datasets.fetch_openml", offline)
    with pytest.raises(DataError, match=r"mnist_784 from OpenML.*no route"):
        datasets.from_openml()


@pytest.mark.parametrize(
    ("arrays", "words", "complaint"),
    [
        ({}, [], "no .npz file"),
        ({"X": X}, [], "unknown array 'y'"),
        ({"X": X, "y": Y * 0}, [], "only one class"),
        ({"X": X[:8], "y": Y[:8]}, [], "too few rows"),
        ({"X": X * 0, "y": Y}, [], "set: cannot set the input scaling"),
        ({"X": X, "y": Y, "is_test": Y == 3}, [], "in no training row"),
        ({}, ["--only", "peer"], "did you mean 'peers'"),
        ({}, ["--only", "crossbar"], "which --only leaves out"),
        ({}, ["--preset", "papr"], "did you mean 'paper'"),
    ],
)
def test_bad_input_fails_before_any_experiment(tmp_path, capsys, arrays, words, complaint):
    if arrays:
        np.savez(tmp_path / "set.npz", **arrays)
    message = report(capsys, "--data", tmp_path, "--out", tmp_path / "out", *words)
    assert complaint in message
    assert "[1/" not in message


def test_a_folder_that_cannot_be_made_fails_at_once(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert "cannot write the report there" in report(capsys, "--out", tmp_path / "file")


def test_a_users_set_and_preset_reach_the_page(tmp_path, capsys):
    np.savez(tmp_path / "<b>$x$.npz", X=X, y=Y)
    paths = report(capsys, "--only", "peers", "--data", tmp_path, "--preset", "tiny", "--out", tmp_path)
    found = json.loads((tmp_path / "results.json").read_text())["sections"]["peers"]["<b>$x$"]
    assert found["prizma"].keys() == {"tiny preset"}
    assert found["peers"].keys() == methods.METHODS.keys()
    assert found["peers"]["lda"]["accuracy"]["mean"] > 0.9
    assert found["peers"]["nearest_mean"]["memory_bits"]["mean"] == 32 * 4 * (5 + 1)
    assert (paths["html"], paths["results"]) == (str(tmp_path / "report.html"), str(tmp_path / "results.json"))
    assert "&lt;b&gt;$x$" in (tmp_path / "report.html").read_text()


def test_a_lab_runs_each_distinct_trial_once():
    steps = []
    lab = Lab(show=lambda *step: steps.append(step))
    pair = Core("paper").learner(), recipe(structured_permuted, rows=200)
    results = lab.compare({"a": pair, "b": {"c": pair}}, range(2))
    assert results["a"] == results["b"]["c"] == lab.compare({"d": pair}, range(2))["d"]
    assert len(steps) == 2


@pytest.mark.long
def test_the_quick_report_is_whole_and_repeats_on_any_number_of_workers(tmp_path, capsys):
    first, second = (tmp_path / jobs for jobs in "12")
    for folder in first, second:
        report(capsys, "--out", folder, "--jobs", folder.name)
    for name in "results.json", "report.html":
        assert (first / name).read_bytes() == (second / name).read_bytes()
    html = (first / "report.html").read_text()
    assert html.count("<h2>") == len(build.SECTIONS)
    assert html.count("<img") == len([*first.glob("*.svg")])
    assert not re.search(r'(src|href)="(?!data:|#)', html)


@pytest.mark.long
def test_the_float_learners_reproduce_the_paper():
    lab = Lab(workers=2)
    main_results, gaps = comparison.measure(lab), controls.measure(lab)["largest_gap_from_printed"]
    outside = [name for name, within in main_results["within_printed_interval"].items() if not all(within.values())]
    assert outside == ["exact"]
    assert max(gaps["E2"], gaps["E3"], gaps["E5"]) < 0.03
    assert {line["verdict"] for lines in main_results["criteria"].values() for line in lines} == {"met"}
