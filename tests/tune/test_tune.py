import json
import shlex
import socket
from dataclasses import replace

import numpy as np
import pytest
from pages import read_page
from support import BY_CLASS, BY_DOMAIN, LATTICE, eventful_rows

from prizma import Config, PrizmaClassifier
from prizma.cli import main
from prizma.errors import ToolError
from prizma.host.scaling import Scaling
from prizma.spec.frames import RowKind
from prizma.synth.targets import TARGETS
from prizma.tune import search, signals, workers
from prizma.tune.accuracy import fresh_model
from prizma.tune.folds import FOLDS, SEALED, Rows, cut_into_folds
from prizma.tune.journal import Journal
from prizma.tune.moves import FOR_SPEED, LAST_RESORTS, MOVES, SEARCHED_FIELDS, moved, other_encoder
from prizma.tune.sizing import Aim

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(3, size=900)
X = (1.5 * RANDOM.normal(size=(3, 5))[Y] + RANDOM.normal(size=(900, 5))).round(2)
NAMES = np.array(["<script>rest</script>", "fist", "$wave$"])
TRAIN, TEST = slice(750), slice(750, None)
START = BY_CLASS.replace(novelty_margin=0.5)
# Sizing a design takes most of a trial's time here, so most tests leave the search only two moves.
NARROW = frozenset(SEARCHED_FIELDS) - {"experts", "latents", "stage_latents", "lanes"}
QUICK = f"train.csv --config start.toml --max-loss 3 --keep {','.join(NARROW)}"


def write_table(path, rows, labels):
    lines = (",".join([*map(str, row), name]) for row, name in zip(rows.tolist(), NAMES[labels], strict=True))
    path.write_text("\n".join(["a,b,c,d,e,label", *lines]))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(tmp_path / "train.csv", X[TRAIN], Y[TRAIN])
    write_table(tmp_path / "test.csv", X[TEST], Y[TEST])
    START.save("start.toml")
    return tmp_path


@pytest.fixture
def prizma(capsys):
    def prizma(line, fails=False):
        status, printed = main([*shlex.split(line), "--json"]), capsys.readouterr()
        assert status == fails, printed.err
        return printed.err if fails else json.loads(printed.out)

    return prizma


def findings(figures):
    return {name: value for name, value in figures.items() if name not in ("config", "html", "trials", "trials_run")}


def rows_of(features, labels, config):
    folds = cut_into_folds(labels[:, None])
    scaling = Scaling.calibrate(config, features[folds != SEALED])
    return Rows(features, labels.astype(np.int16), folds, np.unique(labels), {config.scaling: scaling}, len(labels))


def searched(folder, rows, max_loss=0.03):
    aim = Aim(TARGETS["ecp5-25f"], False, "smallest", max_loss, NARROW)
    with Journal.open(folder / "trials") as journal, workers.Workers.start(journal, rows, 1, None) as pool:
        return search.Search(rows, START, aim, 0, pool).run(lambda _: None)


def test_the_tuned_design_is_smaller_and_other_commands_take_it(prizma, folder):
    figures = prizma("tune train.csv --test test.csv --config start.toml --board icebreaker --max-loss 5 --jobs 1")
    start, tuned, config = figures["start"], figures["tuned"], Config.load("tuned.toml")
    assert (start["fits"], tuned["fits"]) == (False, True)
    assert tuned["weight_memory_bits"] < start["weight_memory_bits"] / 2
    assert start["sealed_accuracy"] - tuned["sealed_accuracy"] == pytest.approx(figures["loss_points"] / 100)
    assert figures["loss_points"] <= 5
    assert set(config.differences(START)) <= set(SEARCHED_FIELDS)

    estimated = prizma("synth --config tuned.toml --board icebreaker --estimate")
    for name in "luts", "dsps", "brams", "lanes", "cycles_per_learned_sample":
        assert estimated[name] == tuned[name], name
    for name, design in ("start", start), ("tuned", tuned):
        assert prizma(f"run train.csv --test test.csv --config {name}.toml")["accuracy"] == design["test_accuracy"]

    page = read_page(folder / "tuned.html")
    assert "script" not in page.tags
    assert {row[0] for row in page.tables["Class"]} == set(NAMES)
    assert [row[0] for row in page.tables["Signal"]] == list(figures["signals"])
    assert {"Area (% of ice40-up5k)", f"input, {config.input_bits} bits", "Underflows"} <= set(page.figure_texts)


def test_the_rule_changes_only_if_nothing_else_makes_a_design_fit(prizma):
    Config.preset("tiny", features=5, classes=3, latents=1, scaling="per-feature", input_bits=9).save("curved.toml")
    words = f"tune train.csv --config curved.toml --jobs 1 --keep {','.join(set(SEARCHED_FIELDS) - {'scaling'})}"
    assert prizma(f"{words} --target ecp5-25f")["changes"] == {}
    assert prizma(f"{words} --target ice40-up5k")["changes"] == {"scaling": "linear"}


def test_the_fastest_design_takes_more_lanes_unless_they_are_kept(prizma):
    fastest = prizma(f"tune {QUICK} --jobs 1 --goal fastest --keep latents stage_latents")["tuned"]
    kept = prizma(f"tune {QUICK} --jobs 1 --goal fastest --keep latents stage_latents lanes")["tuned"]
    assert fastest["lanes"] > kept["lanes"] == START.lanes
    assert fastest["cycles_per_learned_sample"] < kept["cycles_per_learned_sample"]


def test_the_default_preset_shrinks_and_keeps_its_range(prizma):
    figures = prizma("tune train.csv --jobs 1 --max-loss 5 --keep encoder weight_bits step_bits")
    config = Config.load("tuned.toml")
    assert (config.lanes, config.physical_stages, config.input_bits - config.input_fraction) == (1, 1, 10)
    assert figures["start"]["weight_memory_bits"] == 3 * (5 * 18 + 10 * 14 + 32 * 5 * 16)  # mean, lattice and centres
    assert 0 < config.centres < 32 and "--keep centres" in "".join(figures["cautions"])
    assert {"lattice", "centre"} <= figures["signals"].keys()


def test_only_a_sacrifice_takes_a_defence_away():
    for start in LATTICE, moved(LATTICE, other_encoder, 1, frozenset()):
        for move in *MOVES, *LAST_RESORTS, *FOR_SPEED:
            config = moved(start.replace(centres=24), move, 20, frozenset())
            assert (config.encoder, config.input_bits - config.input_fraction) == (start.encoder, 10)
            assert config.centres >= 4
            assert moved(start.replace(centres=0), move, 20, frozenset()).update_delay == 0
    assert start.encoder == "learned" and moved(start, other_encoder, 1, frozenset()) == LATTICE


def test_the_range_narrows_only_to_fit_and_the_user_is_told(prizma, monkeypatch):
    LATTICE.save("start.toml")
    size = Aim.size
    monkeypatch.setattr(Aim, "size", lambda aim, each: size(aim, each)._replace(overflow=float(each.input_bits > 12)))
    keep = ",".join(set(SEARCHED_FIELDS) - {"input_bits", "centres"})
    figures = prizma(f"tune train.csv --test test.csv --config start.toml --jobs 1 --max-loss 5 --keep {keep}")
    assert figures["changes"].keys() == {"input_bits"} and "inputs now clip at" in "".join(figures["cautions"])


def test_a_trial_scales_as_calibrating_for_its_config_would():
    rows, far = rows_of(X, Y, LATTICE), 1000 * X
    for config in LATTICE, LATTICE.replace(input_fraction=11):
        ours, expected = fresh_model(config, rows, 0).scaling, rows_of(X, Y, config).scalings[config.scaling]
        assert np.array_equal(ours.encode(far), expected.encode(far))


def test_the_fastest_lattice_ends_at_its_best_folding(prizma):
    LATTICE.save("start.toml")
    keep = ",".join(set(SEARCHED_FIELDS) - {"centres", "lanes", "physical_stages"})
    tuned = prizma(f"tune train.csv --config start.toml --jobs 1 --goal fastest --keep {keep}")["tuned"]
    aim, config = Aim(TARGETS["ecp5-85f"], False, "fastest", 0), LATTICE.replace(physical_stages=0)
    # The descent's own folding can be faster still, since the exact one gives up a few cycles to save area.
    assert tuned["cycles_per_learned_sample"] <= aim.size(config).cycles
    assert tuned["cycles_per_learned_sample"] < replace(aim, lattice_stages=2).size(config).cycles


def test_optional_mechanisms_pass_through(prizma):
    sizes = {"lift_units": 4, "modules": 2, "experts": 2, "latents": 2, "hidden": 4, "head_lanes": 1}
    start = Config.preset("workspace", features=5, classes=3, lift="random", **sizes)
    start.save("start.toml")
    keep = ",".join(set(SEARCHED_FIELDS) - {"head_bits", "update_delay", "lanes"})
    figures = prizma(f"tune train.csv --config start.toml --jobs 1 --goal fastest --keep {keep}")
    assert set(Config.load("tuned.toml").differences(start)) <= {"head_bits"}
    assert figures["signals"]["feedback"]["underflowed"] < 1 and figures["signals"]["input"]["underflowed"] is None
    assert prizma("synth --preset workspace --estimate")["multipliers_busy"] <= 1


def test_workers_and_clusters_change_nothing(prizma, folder):
    from distributed import LocalCluster

    alone = prizma(f"tune {QUICK} --jobs 1 --out alone.toml")
    assert findings(prizma(f"tune {QUICK} --jobs 2 --out two.toml")) == findings(alone)
    local = {"host": "127.0.0.1", "protocol": "tcp", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster:
        assert findings(prizma(f"tune {QUICK} --scheduler {cluster.scheduler_address}")) == findings(alone)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) >= alone["trials_run"] > 0
    assert (folder / "alone.toml").read_text() == (folder / "tuned.toml").read_text()


def test_a_scheduler_that_does_not_answer_is_named(prizma, monkeypatch):
    monkeypatch.setattr(workers, "_PATIENCE", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"cannot reach a Dask scheduler at {address}" in prizma(f"tune {QUICK} --scheduler {address}", True)


def test_a_worker_with_other_code_is_refused():
    with pytest.raises(ToolError, match="another version"):
        workers._trial("0" * 15, tuple)


def test_an_interrupted_search_resumes_only_its_own_trials(prizma, folder, monkeypatch):
    whole, add, added = prizma(f"tune {QUICK} --jobs 1 --out whole.toml"), Journal.add, []

    def add_three(*arguments):
        if len(added) == 3:
            raise KeyboardInterrupt
        added.append(add(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "add", add_three)
        assert main(shlex.split(f"tune {QUICK} --jobs 1")) == 130
    assert not (folder / "tuned.toml").exists()
    (folder / "tuned.trials").write_bytes((folder / "tuned.trials").read_bytes()[:-5])  # as a power cut would
    resumed = prizma(f"tune {QUICK} --jobs 1")
    assert (findings(resumed), resumed["trials_run"]) == (findings(whole), whole["trials_run"] - 2)

    assert prizma(f"tune {QUICK} --jobs 1 --test test.csv")["trials_run"] == 0
    assert prizma(f"tune {QUICK} --jobs 1 --seed 1")["trials_run"] > 0
    write_table(folder / "train.csv", X[TRAIN] * [1, 1, 1, 1, 0], Y[TRAIN])
    other = prizma(f"tune {QUICK} --jobs 1")
    assert findings(other) == findings(prizma(f"tune {QUICK} --jobs 1 --out other.toml")) != findings(whole)


def test_the_search_never_sees_the_sealed_rows(folder):
    rows = rows_of(X, Y, START)
    spoiled = replace(rows, features=np.where((rows.folds == SEALED)[:, None], -X, X))
    honest, misled = searched(folder, rows), searched(folder, spoiled)
    assert honest.designs == misled.designs and len(honest.designs) > 2
    assert honest.start.score.accuracy > misled.start.score.accuracy + 0.3


def test_a_design_that_fails_on_the_sealed_rows_is_not_picked(folder, monkeypatch):
    rows, marks = rows_of(X, Y, START), search.sealed_marks
    best = searched(folder, rows).pick.design
    monkeypatch.setattr(search, "sealed_marks", lambda *given: marks(*given) * (given[1] != best.config))
    outcome = searched(folder, rows)
    assert outcome.refuted[0].design == best
    assert outcome.pick.design.size.area > best.size.area and outcome.pick.score.loss <= 0.03


def test_a_loss_within_the_limit_only_by_luck_is_not_picked(folder, monkeypatch):
    rows, marks = rows_of(X, Y, START), search.sealed_marks
    best = searched(folder, rows).pick.design
    reference = marks(rows, START, 0)
    worse = reference.copy()
    worse[np.flatnonzero(reference == 1)[: len(worse) * 3 // 100]] = 0
    monkeypatch.setattr(search, "sealed_marks", lambda *given: worse if given[1] == best.config else reference)
    refuted = searched(folder, rows).refuted[0]
    assert refuted.design == best and refuted.score.loss <= 0.03


def test_rows_too_few_to_show_a_loss_leave_the_start_alone(folder):
    easy = rows_of(X[:60] + 20 * np.eye(5)[Y[:60]], Y[:60], START)
    outcome = searched(folder, easy, max_loss=0.01)
    assert outcome.designs[1].score.loss == 0
    assert outcome.pick.design == outcome.start.design


def test_a_loss_on_the_test_rows_fails_the_command_and_changes_no_choice(prizma, folder):
    words = f"tune {QUICK} --jobs 1"
    prizma(f"{words} --out untested.toml")
    # Of rows unlike those learned, keep the ones that only the start gets right.
    strange = (4 * np.random.default_rng(2).normal(size=(300, 5))).round(2)
    start, tuned = (
        PrizmaClassifier(config=config).fit(X[TRAIN], NAMES[Y[TRAIN]]).predict(strange)
        for config in (START, Config.load("untested.toml"))
    )
    write_table(folder / "test.csv", strange[start != tuned], (start[start != tuned, None] == NAMES).argmax(axis=1))
    assert "points on the test rows, against a limit of 3" in prizma(f"{words} --test test.csv", fails=True)
    assert Config.load("tuned.toml") == Config.load("untested.toml")


def test_folds_are_stretches_that_cover_every_group():
    groups = np.repeat([0, 1, 0, 2], [700, 30, 600, 3])[:, None]
    folds = cut_into_folds(groups)
    assert folds[700:730].tolist() == np.arange(FOLDS).repeat(6).tolist()
    long = folds[groups[:, 0] == 0]
    assert np.count_nonzero(np.diff(long)) == 14 and np.ptp(np.bincount(long)) <= 3
    assert np.bincount(cut_into_folds(np.arange(100)[:, None])).tolist() == [20] * FOLDS


def test_a_long_stream_is_thinned_and_unlabelled_rows_are_left_out(prizma, folder):
    (folder / "more.csv").write_text("a,b,c,d,e,label\n" + "1,2,3,4,5,\n" * 200)
    figures = prizma(f"tune more.csv {QUICK} --jobs 1 --rows 300 --keep latents experts")
    assert figures["samples"] == 300 and "300 of the 750 labelled rows" in figures["cautions"][-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (f"{QUICK} --keep expert", "did you mean 'experts'"),
        (f"{QUICK} --target ecp5-86f", "did you mean 'ecp5-85f'"),
        (f"{QUICK} --out start.toml", "--out would overwrite start.toml"),
        (f"{QUICK} --out test.csv", "a .toml file"),
        (f"{QUICK} --out nowhere/tuned.toml", "cannot write it"),
        (f"{QUICK} --out notes.toml", "notes.trials is not a record of trials"),
        ("few.csv", "20 labelled rows"),
        ("same.csv --label label", "of one class"),
        (f"{QUICK} --target ice40-up5k --keep lanes latents", "found no design that fits ice40-up5k with room"),
    ],
)
def test_what_cannot_be_done_is_refused_and_nothing_is_lost(prizma, folder, options, message):
    write_table(folder / "few.csv", X[:20], Y[:20])
    write_table(folder / "same.csv", X, Y * 0)
    for name in "notes.trials", "tuned.toml":
        (folder / name).write_text("# The smallest design that `prizma tune` found earlier")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in prizma(f"tune {options} --jobs 1", fails=True)
    assert {path: path.read_bytes() for path in folder.iterdir() if path.name != "tuned.trials"} == before


def test_a_loss_that_is_too_high_is_named(prizma, folder):
    # Classes that differ only in how their features vary together need the latents that the part has no room for.
    random = np.random.default_rng(1)
    mixings = random.normal(size=(3, 4, 5))
    write_table(folder / "train.csv", np.einsum("rc,rcf->rf", random.normal(size=(900, 4)), mixings[Y]).round(3), Y)
    keep = "input_fraction,weight_fraction,experts,encoder,input_bits,weight_bits,step_bits,physical_stages"
    line = f"tune train.csv --config wide.toml --target ice40-up5k --jobs 1 --keep {keep}"
    Config.preset("tiny", features=5, classes=3, latents=4, stage_latents=4).save("wide.toml")
    assert "the best that fits loses" in prizma(line, fails=True)
    assert not (folder / "tuned.toml").exists()


def surveyed(config, count=400):
    _, words, tags = eventful_rows(config, 0, count)
    taught = tags["kind"] == RowKind.LABELLED
    rows = rows_of(words[taught].astype(float), tags["label"][taught], config)
    found = signals.survey(config, rows, 0)
    return rows, found, {signal.name: signal for signal in found.signals}


def test_signals_agree_with_the_cores_own_counts():
    config = BY_CLASS.replace(input_bits=9)
    rows, found, signal = surveyed(config)
    assert found.probes == len(rows.labels) - config.update_delay
    unprobed_words = config.update_delay * config.features
    assert signal["input"].saturations == pytest.approx(found.saturations.front_end, abs=unprobed_words)
    assert found.saturations.front_end > 10 * unprobed_words
    assert signal["input"].value(signal["input"].least) == -2
    assert signal["error"].words > signal["latent"].words > 0


def test_with_no_delay_each_rows_own_update_is_surveyed():
    _, found, signal = surveyed(BY_DOMAIN.replace(update_delay=0, input_bits=8), 200)
    assert signal["input"].saturations == pytest.approx(found.saturations.front_end, abs=BY_DOMAIN.features)
    assert signal["mean"].underflows < signal["mean"].chances / 2


def test_a_lattice_and_its_centres_are_surveyed():
    wide = surveyed(LATTICE.replace(weight_bits=18, weight_fraction=15, input_fraction=8), 200)[2]
    short = surveyed(
        LATTICE.replace(weight_bits=6, weight_fraction=6, input_fraction=3, input_bits=13, noise_shift=6), 200
    )[2]
    assert wide.keys() == {"input", "error", "latent", "mean", "lattice", "power", "centre"}
    for name in "lattice", "centre":
        assert short[name].underflows / short[name].chances > 2 * wide[name].underflows / wide[name].chances, name
    assert short["lattice"].saturations > wide["lattice"].saturations


def test_short_words_saturate_and_underflow_more():
    wide = surveyed(BY_DOMAIN.replace(weight_bits=18, weight_fraction=15, head_bits=20), 200)[2]
    short = surveyed(BY_DOMAIN.replace(weight_bits=6, weight_fraction=8, head_bits=8), 200)[2]
    for name in "mean", "encoder", "decoder", "hidden", "output":
        assert short[name].underflows / short[name].chances > 2 * wide[name].underflows / wide[name].chances, name
    assert short["decoder"].saturations > wide["decoder"].saturations == 0
