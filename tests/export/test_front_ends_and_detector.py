"""Exports that take samples or pixels, or that detect novelty, with their C drivers on the simulated core."""

import ctypes
import re
import shutil

import numpy as np
import pytest
from exported import CDriver, c_answer, compiled, example_answers, export, lint
from support import DETECTOR, FILTERED, POOLED, eventful_rows, same_state

from prizma import ConfigError, PrizmaClassifier
from prizma.checkpoint import Checkpoint
from prizma.cli import main
from prizma.errors import DataError
from prizma.golden_model import pool
from prizma.golden_model.backend import GoldenCore
from prizma.host.windows import frames_of
from prizma.sim.synthetic import stripes, vibration
from prizma.sim.transport import ExportedCore, SimulatedCore
from prizma.spec.frames import ANSWER, NO_LABEL, NO_WINDOW, RowKind, labelled, pack_frames
from prizma.spec.registers import register_address
from prizma.spec.rule import NORMAL, WATCHED
from prizma.spec.settings import read_threshold
from prizma.spec.state import fresh_state

BANK, NAMES = FILTERED.front_end, np.array(["hum", "knock", "rattle"])
RECORDINGS = [vibration(fault, 200, BANK.channels) for fault in range(3)]
IMAGES = np.concatenate([stripes(kind, 20, 7, 10) for kind in range(3)])


def exported(folder, source, *options):
    source.save(folder / "source")
    kind = "--checkpoint" if isinstance(source, PrizmaClassifier) else "--config"
    return export(folder, kind, folder / "source", "--top", "Gesture", *options)


def trained(config, convert=np.asarray, names=NAMES):
    if config is FILTERED:
        return PrizmaClassifier(config=config).fit([*map(convert, RECORDINGS)], names)
    return PrizmaClassifier(config=config).fit(convert(IMAGES), names.repeat(20))


def has_no_floating_point(folder):
    return not re.search(r"\b(double|float)\b", (folder / "Gesture.h").read_text())


def test_c_sends_samples_as_they_are(tmp_path):
    model = trained(FILTERED)
    folder = exported(tmp_path, model)
    assert has_no_floating_point(folder) and "%Warning" not in lint(folder / "Gesture.v")
    library, core = compiled(folder, "const int lead = GESTURE_LEAD;\n"), SimulatedCore(FILTERED, model.state_)
    driver, answer = CDriver(library, core), np.zeros(len(ANSWER), np.int32)
    assert driver.check() == 0

    def send(recording, label):
        padded = np.concatenate([recording[:1].repeat(ctypes.c_int.in_dll(library, "lead").value, axis=0), recording])
        for first in range(0, len(padded) - BANK.hop + 1, BANK.hop):
            assert driver.process(padded[first:], label, first == 0, answer) == 0
            assert library.Gesture_filling(answer.ctypes) == (first < (BANK.frames - 1) * BANK.hop)
            if not library.Gesture_filling(answer.ctypes):
                yield answer.tolist()

    for fault in (2, 0):
        recording = vibration(fault, 90, BANK.channels, seed=1)
        assert [*send(recording, NO_LABEL)] == [*map(c_answer, model.process([recording]))]
        assert [*send(recording, fault)]
        assert same_state(core.read_state(), model.partial_fit([recording], [NAMES[fault]]).state_)


def test_c_sends_pixels_as_bytes(tmp_path):
    folder = exported(tmp_path, POOLED)
    assert has_no_floating_point(folder)
    core, golden = SimulatedCore(POOLED, fresh_state(POOLED)), GoldenCore(POOLED, fresh_state(POOLED))
    driver, answer = CDriver(compiled(folder, ""), core), np.zeros(len(ANSWER), np.int32)
    labels = np.arange(3).repeat(20)
    results, _ = golden.process(IMAGES.reshape(60, -1).astype(np.int16), labelled(labels))
    for image, label, expected in zip(IMAGES, labels, results, strict=True):
        assert (driver.process(image, label, answer), answer.tolist()) == (0, c_answer(expected))
    assert same_state(core.read_state(), golden.read_state())


@pytest.mark.parametrize("config", [FILTERED, POOLED], ids=["samples", "pixels"])
def test_c_encodes_other_units_as_python_does(config, tmp_path):
    def convert(values):
        return values * [1e-3, 7.0] + [2.5, 0] if config is FILTERED else values / 255

    model = trained(config, convert)
    library = compiled(exported(tmp_path, model), "")
    frames = frames_of(BANK, convert(RECORDINGS[1]))[:, 1:] if config is FILTERED else convert(IMAGES).reshape(60, -1)
    words = np.zeros(frames.shape[1], np.int16)
    for frame, expected in zip(frames, model.scaling_.encode(frames), strict=True):
        assert (library.Gesture_encode(frame.ctypes, words.ctypes), words.tolist()) == (0, expected.tolist())
    assert "must first be scaled" in (tmp_path / "Gesture_registers.md").read_text()


def test_a_core_with_other_names_is_refused_though_no_scaling_differs(tmp_path):
    ours, theirs = trained(FILTERED), trained(FILTERED, names=np.char.upper(NAMES))
    core = SimulatedCore(FILTERED, ours.state_)
    driver = CDriver(compiled(exported(tmp_path, ours), ""), core)
    for model, status in ((ours, 0), (theirs, 2)):
        model.save(tmp_path / "held")
        assert (
            driver.write(4 * register_address("fingerprint"), Checkpoint.load(tmp_path / "held").fingerprints.own) == 0
        )
        assert driver.check() == status


def test_both_drivers_run_a_detector_as_the_model_does(tmp_path):
    state, rows, tags = eventful_rows(DETECTOR, 0, 1500)
    in_c, in_python, golden = (kind(DETECTOR, state) for kind in (SimulatedCore, SimulatedCore, GoldenCore))
    driver = CDriver(compiled(exported(tmp_path, DETECTOR), ""), in_c)
    answer, number = np.zeros(len(ANSWER), np.int32), np.zeros(1, np.int32)
    rows, tags = (each[tags["kind"] == RowKind.LABELLED] for each in (rows, tags))
    in_c.enable_interrupts("bad_frame")
    assert driver.enable_alarm(1) == 0
    alarms, thresholds = 0, set()
    for at, label in enumerate(pack_frames(rows, tags)[:, 0]):
        row, call = rows[at : at + 1], {NORMAL: "learn_normal", WATCHED: "monitor"}[label]
        (expected,), _ = golden.process(row, tags[at : at + 1])
        assert (getattr(driver, call)(row, answer), answer.tolist()) == (0, c_answer(expected))
        assert getattr(in_python, call)(row)[0] == expected
        assert in_c.transport.irq == expected["alarm"]
        if expected["alarm"] or at % 50 == 0:
            assert (driver.take_alarm(number), number[0], in_c.transport.irq) == (0, expected["alarm"], False)
            alarms += int(expected["alarm"])
        if at % 50 == 0:
            thresholds.add(threshold := read_threshold(DETECTOR, golden.read_region))
            assert (driver.threshold(number), number[0], in_python.threshold()) == (0, threshold, threshold)
    assert alarms and len(thresholds) > 2
    assert driver.enable_alarm(0) == 0 and in_c._flags("irq_enable") == {"bad_frame"}

    changed = golden.read_state()
    changed.threshold[0], changed.streak[0] = -12345, 20  # It can fall below where it starts. Approving ends a streak.
    for core in (in_c, in_python):
        core.write_state(changed)
    assert (driver.threshold(number), number[0]) == (0, read_threshold(DETECTOR, changed._asdict().get))
    unknown = max(pool.in_use(changed.role))
    assert unknown not in pool.normal(DETECTOR, changed.role)
    for expert in (0, unknown):
        pool.approve(DETECTOR, changed, expert)
        in_python.approve(expert)
        assert driver.approve(expert) == 0
        assert same_state(in_c.read_state(), changed) and same_state(in_python.read_state(), changed)
    assert not changed.streak[0]
    for name, expert in (("freeze", unknown), ("release", unknown), ("erase", unknown), ("erase", 0)):
        getattr(pool, name)(DETECTOR, changed, expert)
        assert getattr(driver, name)(expert) == 0
        assert same_state(in_c.read_state(), changed), name
    assert driver.approve(unknown) == driver.approve(DETECTOR.experts) == 4  # no such expert
    with pytest.raises(DataError, match="expert 99 is not in use"):
        in_python.approve(0, 99)


def test_a_classifiers_driver_refuses_a_detectors_calls_and_frames_of_another_length():
    core = SimulatedCore(FILTERED, fresh_state(FILTERED))
    with pytest.raises(ConfigError, match="is a classifier"):
        core.monitor(frames_of(BANK, RECORDINGS[0]))
    with pytest.raises(DataError, match="takes 9 words"):
        core.process(RECORDINGS[0], np.zeros(200, np.int16))


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
@pytest.mark.parametrize(
    ("config", "bus"),
    [
        (FILTERED, "axi-lite"),
        (POOLED, "axi-lite"),
        (DETECTOR, "wishbone"),
        (DETECTOR.replace(front_end=BANK), "axi-lite"),
    ],
    ids=["samples", "pixels", "detector", "detector of samples"],
)
def test_the_example_bench_shows_what_its_comments_say(config, bus, tmp_path):
    answers, printed = example_answers(exported(tmp_path, config, "--bus", bus))
    fields = dict(zip(ANSWER, np.transpose(answers), strict=True))
    assert not fields["fault"].any()
    takes = np.split(fields["label"], 3 if config.detects else 16 if config is POOLED else 4)
    silent = getattr(config.front_end, "frames", 1) - 1
    assert all((take == NO_WINDOW % 2**16).tolist() == [at < silent for at in range(len(take))] for take in takes)
    if config.detects:
        assert not fields["alarm"][: 2 * len(takes[0])].any() and fields["alarm"][-1] and "irq rose" in printed
        compiled(tmp_path, "")
    else:
        assert [take[-1] for take in takes[-2:]] == [0, 1]


def test_only_an_export_with_axi_can_be_simulated(tmp_path):
    with pytest.raises(ConfigError, match="--bus axi-lite"):
        ExportedCore(export(tmp_path, "--preset", "tiny", "--features", 2, "--unlabelled", "--bus", "wishbone"))
    assert "prizma_monitor(" in (tmp_path / "prizma.h").read_text()


def test_a_classifiers_config_cannot_be_made_a_detector(tmp_path, capsys):
    FILTERED.save(tmp_path / "core.toml")
    assert main(["export", "--config", str(tmp_path / "core.toml"), "--unlabelled", "--out", str(tmp_path)]) == 1
    assert "is a classifier's" in capsys.readouterr().err
