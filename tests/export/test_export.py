"""What `prizma export` writes, in the tools that its users have."""

import csv
import ctypes
import json
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from exported import STRICT_C, CDriver, c_answer, compiled, example_answers, export, lint
from support import BUS_CONFIGS, BY_DOMAIN, EVERY_MECHANISM, LATTICE, eventful_rows, same_state

from prizma import PrizmaClassifier
from prizma.checkpoint import Checkpoint
from prizma.cli import main
from prizma.golden_model import pool
from prizma.golden_model.backend import GoldenCore
from prizma.host.encoding import encode
from prizma.host.scaling import KNEE, WORDS_PER_OCTAVE, Scaling
from prizma.sim.transport import SimulatedCore
from prizma.spec.frames import ANSWER, labelled, pack_frames
from prizma.spec.state import fresh_state, regions
from prizma.synth.yowasp import yowasp
from prizma.system.tools import run

AWKWARD_NAMES = ['*/ "quoted" \\ ??/ %s', "grün\n1", "plain"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A model, and its export."""
    folder, (_, rows, labels) = tmp_path_factory.mktemp("with space"), eventful_rows(BY_DOMAIN, 0, 600)
    model = PrizmaClassifier(config=BY_DOMAIN).fit(rows / 7 + 1000, np.array(AWKWARD_NAMES)[labels["label"]])
    model.save(folder / "model.prizma")
    return model, export(folder, "--checkpoint", folder / "model.prizma", "--top", "Gesture")


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    BUS_CONFIGS["small"].save(folder / "small.toml")
    return export(folder, "--config", folder / "small.toml", "--bus", "wishbone")


def test_verilator_finds_nothing_but_widths(trained, small):
    for path in (trained[1] / "Gesture.v", small / "prizma.v"):
        assert "%Warning" not in lint(path)


def test_yosys_reads_it_and_finds_no_fault(small):
    script = "read_verilog prizma.v; hierarchy -check -top prizma; proc; flatten; check -assert"
    assert "Found and reported 0 problems" in yowasp("yosys", "yosys", small, "-p", script)


def test_the_json_names_files_and_the_same_config_gives_the_same_text(small, tmp_path, capsys):
    export(tmp_path, "--config", small / "prizma_built.toml", "--bus", "wishbone", "--json")
    figures = json.loads(capsys.readouterr().out)
    assert figures["top"] == "prizma"
    for role in ("verilog", "c_header", "registers", "fusesoc_core", "example", "state_map", "config"):
        assert Path(figures[role]).read_text() == (small / Path(figures[role]).name).read_text()


@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
def test_the_example_runs_in_icarus_from_the_checkpoint(trained):
    model, folder = trained
    signs = (np.arange(16)[:, None] + np.arange(BY_DOMAIN.features)) % 2 * 2 - 1
    rows, labels = (signs << BY_DOMAIN.input_fraction).astype(np.int16), labelled([0, 1] * 8, np.arange(16) < 14)
    expected, _ = GoldenCore(BY_DOMAIN, model.state_).process(rows, labels)
    assert example_answers(folder)[0] == [*map(c_answer, expected)]


def test_fusesoc_takes_the_core_file(small, tmp_path):
    homes = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"), str(tmp_path))
    command = ["--cores-root", small, "run", "--setup", "--target", "example", "prizma:learner:prizma"]
    run([sys.executable, "-m", "fusesoc.main", *command], tmp_path, homes)
    assert {path.name for path in tmp_path.rglob("*.v")} == {"prizma.v", "prizma_example.v"}


def test_the_state_table_gives_each_words_address(trained):
    model, folder = trained
    with (folder / "Gesture_state.csv").open() as file:
        table = [row for row in csv.DictReader(file) if row["region"] == "power"]
    words = SimulatedCore(BY_DOMAIN, model.state_).transport.read(
        np.array([int(row["address"], 16) // 4 for row in table])
    )
    assert words.tolist() == model.state_.power.ravel().tolist()


@pytest.mark.parametrize("name", ["module", "1st", "a b", "a;b", "../up", ""])
def test_a_top_name_cannot_become_code(name, tmp_path, capsys):
    assert main(["export", "--top", name, "--out", str(tmp_path / "out")]) == 1
    assert "the top name" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_checkpoint_of_another_config_is_refused(trained, small, tmp_path, capsys):
    files = "--checkpoint", trained[1] / "model.prizma", "--config", small / "small.toml", "--out", tmp_path / "out"
    assert main(["export", *map(str, files)]) == 1
    assert "small.toml in features, classes" in capsys.readouterr().err


@pytest.fixture(scope="module")
def library(trained):
    return compiled(trained[1], "const uint32_t state_words = GESTURE_STATE_WORDS;\n")


def test_the_c_driver_sends_rewards_and_missing_modules(tmp_path):
    EVERY_MECHANISM.save(tmp_path / "every.toml")
    folder = export(tmp_path, "--config", tmp_path / "every.toml", "--top", "Gesture")
    assert "%Warning" not in lint(folder / "Gesture.v")
    library = compiled(folder, "int context(int missing, int reward) { return GESTURE_CONTEXT(missing, reward); }\n")
    state, rows, labels = eventful_rows(EVERY_MECHANISM, 0, 400)
    core, golden = SimulatedCore(EVERY_MECHANISM, state), GoldenCore(EVERY_MECHANISM, state)
    driver, answer = CDriver(library, core), np.zeros(len(ANSWER), np.int32)
    assert driver.check() == 0
    sent = pack_frames(rows, labels)[:, 0]
    for row, label, expected in zip(rows, sent, golden.process(rows, labels)[0], strict=True):
        reward, missing = row[:1].view(np.int8).tolist()
        assert driver.process(row[1:], label, library.context(missing & 0xFF, reward), answer) == 0
        assert answer.tolist() == c_answer(expected)
    erased = golden.read_state()
    pool.erase(EVERY_MECHANISM, erased, 0)
    assert driver.erase(0) == 0
    assert same_state(erased, core.read_state())


def test_the_c_driver_learns_and_changes_experts_as_python_does(library):
    state, rows, labels = eventful_rows(BY_DOMAIN, 0, 1000)
    core, golden = SimulatedCore(BY_DOMAIN, fresh_state(BY_DOMAIN)), GoldenCore(BY_DOMAIN, state)
    driver, answer = CDriver(library, core), np.zeros(len(ANSWER), np.int32)
    core.write_state(state._replace(gain=0 * state.gain, offset=0 * state.offset))
    assert (driver.check_config(), driver.check()) == (0, 2)
    for feature, scaling in enumerate(zip(state.gain, state.offset, strict=True)):
        assert driver.set_scaling(feature, *scaling) == 0
    assert driver.check() == 0

    def learn(part):
        for row, label, expected in zip(
            rows[part], pack_frames(rows, labels)[part, 0], golden.process(rows[part], labels[part])[0], strict=True
        ):
            assert driver.process(row, label, answer) == 0
            assert answer.tolist() == c_answer(expected)

    learn(slice(0, 2))
    assert driver.freeze(0) == 6  # too soon
    for step, name in enumerate(["freeze", "release", "erase"]):
        learn(slice(2 + 200 * step, 202 + 200 * step))
        changed = golden.read_state()
        expert = int(np.flatnonzero(changed.role > 2)[0])
        getattr(pool, name)(BY_DOMAIN, changed, expert)
        golden.write_state(changed)
        assert getattr(driver, name)(expert) == 0
        assert same_state(core.read_state(), changed), name
    assert driver.erase(expert) == driver.freeze(BY_DOMAIN.experts) == 4  # no such expert
    assert driver.process(rows[0], 3, answer) == 3  # a bad frame

    saved = np.zeros(ctypes.c_uint32.in_dll(library, "state_words").value, np.uint32)
    assert driver.save(saved) == driver.forget() == 0
    assert not core.read_state().role.any()
    assert driver.check() == 0
    core.write_state(fresh_state(BY_DOMAIN))
    assert (driver.check(), driver.restore(saved), driver.check()) == (2, 0, 0)
    learn(slice(602, 650))


@pytest.mark.long
def test_a_lattice_with_centres_is_exported_whole(tmp_path):
    config = LATTICE.replace(lanes=3)  # Not a power of two, so rows of lanes have gaps between them.
    config.save(tmp_path / "lattice.toml")
    folder = export(tmp_path, "--config", tmp_path / "lattice.toml", "--top", "Gesture")
    assert "%Warning" not in lint(folder / "Gesture.v")
    library = compiled(folder, "const uint32_t state_words = GESTURE_STATE_WORDS;\n")
    state, rows, labels = eventful_rows(config, 0, 600)
    core, golden = SimulatedCore(config, state), GoldenCore(config, state)
    driver, answer = CDriver(library, core), np.zeros(len(ANSWER), np.int32)

    def learn(part):
        for frame, row, expected in zip(
            pack_frames(rows, labels)[part], rows[part], golden.process(rows[part], labels[part])[0], strict=True
        ):
            assert driver.process(row, frame[0], answer) == 0
            assert answer.tolist() == c_answer(expected)

    for step, name in enumerate(["freeze", "release", "erase"]):
        learn(slice(100 * step, 100 * step + 100))
        changed = golden.read_state()
        getattr(pool, name)(config, changed, 1)
        golden.write_state(changed)
        assert getattr(driver, name)(1) == 0
        assert same_state(core.read_state(), changed), name
    learn(slice(300, 400))
    saved = np.zeros(ctypes.c_uint32.in_dll(library, "state_words").value, np.uint32)
    assert driver.save(saved) == driver.forget() == 0
    core.write_state(fresh_state(config, 1))
    assert driver.restore(saved) == 0
    learn(slice(400, 450))

    learned, header = golden.read_state(), (folder / "Gesture.h").read_text()
    with (folder / "Gesture_state.csv").open() as file:
        table = [(row["region"], int(row["index"]), int(row["address"], 16)) for row in csv.DictReader(file)]
    assert len(table) == sum(words.size for words in learned)
    words = core.transport.read(np.array([address // 4 for *_, address in table]))
    macros = {name: steps for name, *steps in re.findall(r"GESTURE_(\w+)\(i\) \((\w+)u \+ (\d+)u", header)}
    for (name, index, address), word in zip(table, words.tolist(), strict=True):
        assert word == int(getattr(learned, name).flat[index]) % 2 ** regions(config)[name].format.bits, name
        if name.upper() in macros:
            first, stride = (int(each, 0) for each in macros[name.upper()])
            assert first + stride * index == address, name


def test_the_c_driver_refuses_another_core(library):
    config = BUS_CONFIGS["small"]
    assert CDriver(library, SimulatedCore(config, fresh_state(config))).check() == 2


def test_the_c_driver_refuses_another_checkpoints_core(trained, library, tmp_path):
    model, folder = trained
    verilog = (folder / "Gesture.v").read_text().replace("module Gesture(", "module prizma(")
    core = SimulatedCore(BY_DOMAIN, fresh_state(BY_DOMAIN), edit=lambda _: verilog)
    assert CDriver(library, core).check() == 0

    ours = Checkpoint.load(folder / "model.prizma")
    doubled = replace(ours.scaling, centre=2 * ours.scaling.centre, unit=2 * ours.scaling.unit)
    for name, other in {"units": replace(ours, scaling=doubled), "names": replace(ours, classes=np.arange(3))}.items():
        other.save(tmp_path / f"{name}.prizma")
        header = export(tmp_path / name, "--checkpoint", tmp_path / f"{name}.prizma", "--top", "Gesture")
        driver = CDriver(compiled(header, ""), core)
        assert (driver.check(), driver.set_scaling(0, ours.state.gain[0], ours.state.offset[0])) == (2, 0)
        assert (driver.check(), CDriver(library, core).check()) == (2, 0)

    for region in ("gain", "offset"):
        state = model.state_
        getattr(state, region)[-1] ^= 1
        assert CDriver(library, SimulatedCore(BY_DOMAIN, state)).check() == 2
    assert CDriver(library, SimulatedCore(BY_DOMAIN, model.state_)).check() == 0


def test_names_and_scaling_reach_c_intact(trained, library):
    model, words = trained[0], np.zeros(BY_DOMAIN.features, np.int16)
    library.Gesture_class_name.restype = ctypes.c_char_p
    assert [library.Gesture_class_name(label) for label in range(4)] == [*map(str.encode, model.core_classes_), None]
    steps = np.array([0, 0.5, 1.5, -0.5, -1.5, -2.3, 77.7, 1e9, -1e9])[:, None]
    rows = model.scaling_.origin + steps * model.scaling_.resolution
    for row, expected in zip(rows, model.scaling_.encode(rows), strict=True):
        assert library.Gesture_encode(row.ctypes, words.ctypes) == 0
        assert (words == expected).all()
    for value in (np.nan, np.inf, -np.inf):
        rows[0, -1] = value
        assert library.Gesture_encode(rows[0].ctypes, words.ctypes) == 7  # not finite


@pytest.mark.parametrize("compresses", [False, True])
def test_c_encodes_far_values_as_python_does(trained, compresses, tmp_path):
    random, ours = np.random.default_rng(0), Checkpoint.load(trained[1] / "model.prizma")
    centres, units = [0, 0, 3, 1000.1, -1e12, 0, 0], [1, 0.3, 70, 0.01, 5, 1e-200, 1e200]
    scaling = Scaling(np.array(centres), np.array(units), ours.scaling.curved, compresses)
    replace(ours, scaling=scaling).save(tmp_path / "model.prizma")
    library = compiled(export(tmp_path, "--checkpoint", tmp_path / "model.prizma", "--top", "Gesture"), "")
    words = np.zeros(BY_DOMAIN.features, np.int16)

    halves = np.array([0, 0.5, 1.5, 511.5, WORDS_PER_OCTAVE - 0.5]) / WORDS_PER_OCTAVE  # ties, once compressed
    edges = np.append(np.outer(KNEE * 2.0 ** np.arange(-1, 30), 1 + halves), [KNEE - 0.5, KNEE + 0.5, 32767.5])
    nearby = np.outer(edges, 1 + np.array([0, -1, 1, -8, 8, 64]) * 2.0**-52)
    sizes = np.append(nearby, 2 ** random.uniform(-2, 45, 3000))
    rows = scaling.origin + np.append(sizes, -sizes)[:, None] * scaling.resolution
    extremes = np.outer([1, -1], [np.finfo(float).max, 1e100, 5e-324, 0]).reshape(-1, 1)
    rows = np.concatenate([rows, extremes.repeat(len(words), axis=1)])
    for row, expected in zip(rows, scaling.encode(rows), strict=True):
        assert library.Gesture_encode(row.ctypes, words.ctypes) == 0
        assert words.tolist() == expected.tolist()


def test_the_fingerprint_tells_a_scaling_that_compresses_from_one_that_clips(trained):
    ours = Checkpoint.load(trained[1] / "model.prizma")
    clips = Scaling.passing_words(BY_DOMAIN.features)
    scalings = replace(clips, compresses=True), replace(clips, unit=clips.unit * 8)
    assert np.array_equal(*(each.resolution for each in scalings))
    assert len({replace(ours, scaling=each).fingerprints.own for each in (clips, *scalings)}) == 3


def test_c_marks_missing_modules_as_python_does(tmp_path):
    random, config = np.random.default_rng(0), BY_DOMAIN.replace(modules=3, scaling="per-feature")
    rows, words = random.normal(3, size=(50, config.features)), np.zeros(config.features, np.int16)
    model = PrizmaClassifier(config=config).fit(rows, np.arange(50) % 3)
    model.save(tmp_path / "model.prizma")
    library = compiled(export(tmp_path, "--checkpoint", tmp_path / "model.prizma", "--top", "Gesture"), "")
    rows[random.random(rows.shape) < 0.2] = np.nan
    for row, (context, *expected) in zip(rows, encode(config, model.scaling_, rows).tolist(), strict=True):
        assert library.Gesture_encode(row.ctypes, words.ctypes) == 0
        assert (library.Gesture_missing(row.ctypes), words.tolist()) == (context >> 8, expected)
    assert library.Gesture_encode(np.full(config.features, np.inf).ctypes, words.ctypes) == 7


def test_the_manuals_c_compiles(small):
    snippets = re.findall(r"```c\n(.*?)```", (Path(__file__).parents[2] / "docs/integration.md").read_text(), re.DOTALL)
    options = re.search(r"prizma export (.*) \*/", snippets[1])[1]
    export(small, *options.split(), "--preset", "tiny")
    (small / "manual.c").write_text("".join(snippets))
    assert run(["gcc", "-std=c99", *STRICT_C, "-fsyntax-only", "manual.c"], small) == ""
