"""`prizma run` on raw samples and pixels."""

import gzip
from csv import DictReader
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pages import read_page
from recordings.files import saved
from recordings.signals import BANK, NAMES, WINDOW, csv, images, session, take, wav
from support import same_state

from prizma import FilterBank, Gradients, PrizmaClassifier
from prizma.checkpoint import Checkpoint
from prizma.host.windows import frames_of
from prizma.recordings.spool import Coded
from prizma.run.extraction import framed
from prizma.spec.config import Config

SAMPLES, LABELS = session([0, 1, 0, 2, 1, 2])
OTHER, OTHER_LABELS = session([2, 0, 1], seed=50)
SAVE = "--save", "model"


def predictions():
    with Path("answers.csv").open() as file:
        return list(DictReader(file))


def assert_learned_as(model):
    assert same_state(Checkpoint.load("model").state, model.state_)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(4, 20), st.integers(1, 25), st.lists(st.integers(1, 30), min_size=1, max_size=8))
def test_frames_do_not_depend_on_how_a_recording_is_read(window, hop, sizes):
    bank, samples = FilterBank(window, hop, channels=2, bands=3), take(0, length=sum(sizes))
    whole = Coded(samples, *np.zeros((2, len(samples)), np.int16), 0)
    pieces = map(whole.samples, np.cumsum([0, *sizes]).tolist(), np.cumsum(sizes).tolist())
    found = [row for block in framed(bank, pieces) for row in block.features.tolist()]
    assert found == (frames_of(bank, samples).tolist() if len(samples) >= window else [])


@pytest.mark.parametrize("unit", [1, 0.001])
def test_a_table_of_samples_is_learned_as_the_estimator_learns_it_despite_the_tests_in_between(run, put, unit):
    put("a.csv", csv(SAMPLES * unit, label=LABELS)), put("b.csv", csv(OTHER * unit, label=OTHER_LABELS))
    figures = run("a.csv", "--test", "b.csv", *WINDOW, *SAVE, "--predictions", "answers.csv")
    assert_learned_as(model := PrizmaClassifier(front_end=BANK).fit([SAMPLES * unit], [LABELS]))
    assert figures["samples"] == BANK.windows_in(len(SAMPLES)) > figures["learned_samples"]
    assert figures["accuracy"] == figures["baseline"]["accuracy"] == 1
    assert figures["forgetting"] == 0
    rows = predictions()
    assert [int(row["prediction"]) for row in rows] == model.process([OTHER * unit])["label"].tolist()
    assert [int(row["sample"]) for row in rows] == list(range(1, len(OTHER) - 38, 12))
    for row in rows:
        inside = {str(label) for label in OTHER_LABELS[int(row["sample"]) - 1 :][:40]}
        assert not row["label"] or inside == {row["label"]}
    assert 0 < sum(not row["label"] for row in rows) <= 8


@pytest.mark.parametrize("column", ["domain", "recording", "trial"])
def test_windows_do_not_span_recordings(run, put, column):
    marks = np.repeat(["x", "y", "z"], 300)
    put("a.csv", csv(SAMPLES, **{column: marks}, label=LABELS))
    named = ["--recording", "trial"] * (column == "trial")
    figures = run("a.csv", "--test", "a.csv", *WINDOW, *SAVE, *named, "--predictions", "answers.csv")
    assert_learned_as(PrizmaClassifier(front_end=BANK).fit(np.split(SAMPLES, 3), np.split(LABELS, 3)))
    assert figures["samples"] == 3 * BANK.windows_in(300)
    starts = [(row["file"], row["recording"]) for row in predictions() if row["sample"] == "1"]
    assert starts == [("a.csv", name) for name in ("123" if column == "domain" else "xyz")]


@pytest.mark.parametrize("name", ["a.csv", "a.npz"])
def test_windows_do_not_span_a_gap(run, put, name):
    holed = SAMPLES.astype(float)
    holed[200:203, 1] = np.nan
    put(name, csv(holed, label=LABELS) if name == "a.csv" else saved(np.savez, X=holed, y=LABELS))
    run(name, "--test", name, "--gaps", "skip", *WINDOW, *SAVE, "--predictions", "answers.csv")
    model = PrizmaClassifier(front_end=BANK).fit([SAMPLES[:200], SAMPLES[203:]], [LABELS[:200], LABELS[203:]])
    assert_learned_as(model)
    assert [int(row["sample"]) for row in predictions()[13:15]] == [157, 204]


def test_windows_do_not_span_a_restart_of_the_logger(run, put):
    put("a.csv", csv(SAMPLES[:200], label=LABELS[:200]) + csv(SAMPLES[200:], label=LABELS[200:]))
    run("a.csv", *WINDOW, *SAVE)
    assert_learned_as(PrizmaClassifier(front_end=BANK).fit(np.split(SAMPLES, [200]), np.split(LABELS, [200])))


def test_time_columns_must_agree_on_the_rate_in_whatever_unit(run, put):
    for name, times in {
        "s": np.arange(900) / 200,
        "ms": np.arange(900) // 2 * 10,
        "slow": np.arange(900) / 100,
    }.items():
        put(name, csv(SAMPLES, time=times, label=LABELS))
    words = "--ignore", "time", *WINDOW
    assert run("s", "--test", "ms", *words, "--sample-rate", "200", *SAVE)["accuracy"] == 1
    assert "moves by 0.01 from one sample to the next, and that of s by 0.005" in run("s", "slow", *words, fails=True)
    assert "the checkpoint has a sample rate of 200 Hz" in run("slow", "--resume", "model", fails=True)


@pytest.mark.parametrize(
    ("pattern", "options", "said"),
    [
        ("{name}_{take}.csv", ["--label", "file"], "files' names: fist (2 files), rest (2 files)"),
        ("{name} ({take}).npy", ["--label", "file"], "--takes no"),
        ("{name}{take}.wav", [], "files' names"),
        ("day{take}/{name}.csv", ["--label", "file"], "--label folder"),
        ("{name}/take{take}.csv", ["--label", "file"], "folders' names"),
        ("{name}/{take}.wav", [], "folders' names"),
        ("{name}/{take}{name}.csv", ["--label", "folder"], "folders' names"),
    ],
)
def test_takes_and_folders_name_their_classes(run, put, pattern, options, said):
    takes, paths = [take(label, number) for label in range(3) for number in (1, 2)], []
    for at, samples in enumerate(takes):
        paths.append(path := Path("data", pattern.format(name=NAMES[at // 2], take=at % 2 + 1)))
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".wav":
            wav(path, samples)
        else:
            put(path, csv(samples) if path.suffix == ".csv" else saved(np.save, samples))
    put("data/.DS_Store", b"\0")
    files = map(str, paths) if pattern.startswith("day") else ["data"]
    figures = run(*files, *options, *WINDOW, *SAVE, "--predictions", "answers.csv")
    assert said in run.notes
    assert_learned_as(PrizmaClassifier(front_end=BANK).fit(takes, np.repeat(NAMES, 2)))
    assert (figures["classes"], figures["accuracy"]) == ([*NAMES], 1)
    assert {row["file"] for row in predictions()} == {*map(str, paths[1::2])}
    assert run("--resume", "model", "--test", str(paths[2]))["group_accuracy"] == {"rest": 1}


@pytest.mark.parametrize("names", [("class_1", "class_2"), ("0", "1"), ("g1", "g2", "rest")])
def test_numbers_that_are_the_classes_stay(run, put, names):
    files = [put(f"{name}.csv", csv(take(label))) for label, name in enumerate(names)]
    assert [*map(str, run(*files, "--label", "file", *WINDOW)["classes"])] == [*names]


def test_a_lone_take_gives_up_its_end_and_no_tested_sample_has_been_learned(run, put):
    # The end of each take sounds like the next class, which only a learner that had heard it could know.
    takes = [np.vstack([take(label), take((label + 1) % 3, 1, length=100)]) for label in range(3)]
    files = [put(f"{name}.csv", csv(samples)) for name, samples in zip(NAMES, takes, strict=True)]
    figures = run(*files, "--label", "file", *WINDOW, "--predictions", "answers.csv")
    assert [int(row["sample"]) for row in predictions()] == [*range(401, 462, 12)] * 3
    assert (figures["accuracy"], figures["learned_samples"]) == (0, 3 * BANK.windows_in(500))


def test_single_windows_are_learned_and_not_scored(run, put):
    files = [put(f"{name}.csv", csv(take(label, length=40))) for label, name in enumerate(NAMES)]
    figures = run(*files, "--label", "file", *WINDOW)
    assert (figures["accuracy"], figures["learned_samples"]) == (None, 3)


@pytest.mark.parametrize(
    ("subtype", "channels"), [("PCM_U8", 1), ("PCM_16", 16), ("PCM_24", 2), ("PCM_32", 1), ("FLOAT", 3)]
)
def test_every_depth_of_wav_gives_the_same_samples(run, subtype, channels):
    takes = [take(label, channels=channels) & -256 for label in range(3)]
    files = [wav(f"{name}.wav", each, subtype=subtype) for name, each in zip(NAMES, takes, strict=True)]
    Path("fist.wav.gz").write_bytes(gzip.compress(Path("fist.wav").read_bytes()))
    run("fist.wav.gz", *files[1:], *WINDOW, *SAVE)
    assert_learned_as(PrizmaClassifier(front_end=BANK).fit(takes, NAMES))
    assert Checkpoint.load("model").config.front_end.sample_rate == 8000


def test_an_array_of_recordings(run, put):
    clips, labels = np.array([take(at % 3, at, length=60) for at in range(30)]), np.arange(30) % 3
    figures = run(put("a.npz", saved(np.savez, X=clips, y=labels, is_test=np.arange(30) >= 24)), *WINDOW, *SAVE)
    assert_learned_as(PrizmaClassifier(front_end=BANK).fit(clips[:24], labels[:24]))
    assert figures["test_samples"] == 12


def test_a_config_or_a_checkpoint_brings_its_front_end(run):
    config = Config.preset(front_end=replace(BANK, channels=2), classes=3)
    config.save("core.toml")
    files = [wav(f"{name}_1.wav", take(label)) for label, name in enumerate(NAMES)]
    run(*files[:2], "--config", "core.toml", *SAVE)
    assert run(files[2], "--resume", "model", "--config", "core.toml", *WINDOW, *SAVE)["classes"] == [*NAMES]
    assert_learned_as(PrizmaClassifier(config=config).fit([take(label) for label in range(3)], NAMES))


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("fist.wav fast.wav --window 40", "fast.wav: its sample rate is 16000 Hz, but fist.wav has 8000 Hz"),
        ("fist.wav rest.wav --window 40 --sample-rate 100", "8000 Hz, but --sample-rate has 100 Hz"),
        ("--resume model --test fast.wav", "16000 Hz, but the checkpoint has 8000 Hz"),
        ("--resume model --test fist.wav --sample-rate 100", "--sample-rate differs from that of the checkpoint"),
        ("--resume model --test fist.wav --image 8x8", "no front end that takes --image"),
        ("--resume model --test mono.wav", "mono.wav: it has 1 channels, but the checkpoint has 2"),
        ("--resume model --test volts.csv", "volts.csv: these values, from"),
        ("fist.wav mono.wav --window 40", "mono.wav: it has 1 channels, but fist.wav has 2"),
        ("wide.wav --window 40", "17 channels, and a filter bank takes 1 to 16"),
        ("fist.wav rest.wav --window 401", "fist.wav: it has 400 samples, too few for a window of 401"),
        ("fist.wav rest.wav --hop 4", "--hop needs --window"),
        ("fist.wav rest.wav", "WAV audio, which needs a filter bank: pass --window"),
        ("fist.wav broken.wav --window 40", "broken.wav: it cannot be read as WAV"),
        ("timed.csv --window 40", "column 3 ('t') looks like a clock"),
        ("train.csv --window 40", "the labels never agree for a whole window"),
        ("train.csv --image 4x4", "its rows have 5 pixels, but an image of 4 x 4 has 16"),
        ("sorted.csv --image 4x4 --label last", "'p15' comes before 'p2'"),
        ("fist.wav hollow.wav --window 40", "hollow.wav: its header counts no samples"),
        ("images.npz --image 12x10", "has shape (4, 10, 12), but grey images of 12 x 10"),
    ],
)
def test_unsuitable_input_is_refused(run, put, words, complaint):
    for name, channels in {"fist": 2, "rest": 2, "mono": 1, "wide": 17}.items():
        wav(f"{name}.wav", take(0, channels=channels))
    wav("fast.wav", take(1), rate=16000), put("broken.wav", b"RIFF\0\0\0\0WAVEfmt ")
    put("volts.csv", csv(take(0) / 32768)), put("timed.csv", csv(SAMPLES, t=np.arange(900) / 200, label=LABELS))
    put("images.npz", saved(np.savez, X=images(4)[0], y=range(4)))
    pixels = dict(zip(sorted(f"p{at}" for at in range(16)), take(0, channels=16).T, strict=True))
    put("sorted.csv", csv(np.empty((400, 0)), **pixels, label=LABELS[:400])), wav("hollow.wav", take(0, length=0))
    if "model" in words:
        run("fist.wav", "rest.wav", *WINDOW, *SAVE)
    assert complaint in run(*words.split(), fails=True)


@pytest.mark.long
def test_the_rtl_gives_the_same_figures_and_state(run, put):
    put("a.csv", csv(SAMPLES, label=LABELS))
    golden, rtl = (run("a.csv", *WINDOW, "--backend", name, "--save", name) for name in ("golden", "rtl"))
    assert golden == rtl
    assert same_state(Checkpoint.load("golden").state, Checkpoint.load("rtl").state)


@pytest.mark.parametrize("form", ["array", "fractions", "table", "large"])
def test_images_are_learned_as_the_estimator_learns_them(run, put, form):
    height, width = (70, 66) if form == "large" else (10, 12)
    X, y = images(90, height=height, width=width)
    X = X / 255 if form == "fractions" else X
    if form == "table":
        files = [
            put(f"{at}.csv", csv(X[part].reshape(-1, 120), label=y[part])) for at, part in enumerate(np.s_[:60, 60:])
        ]
    else:
        files = [put(f"{at}.npz", saved(np.savez, X=X[part], y=y[part])) for at, part in enumerate(np.s_[:60, 60:])]
    figures = run(files[0], "--test", files[1], "--image", f"{height}x{width}", "--grid", "2", *SAVE)
    assert_learned_as(model := PrizmaClassifier(front_end=Gradients(height, width, 2)).fit(X[:60], y[:60]))
    assert figures["accuracy"] == model.score(X[60:], y[60:]) > 0.9
    assert figures["baseline"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("words", "drawn"),
    [
        ("a.csv --window 40 --sample-rate 200", ["Frequency (Hz)", "emg1"]),
        ("a.csv --window 40 --ignore emg1", ["Frequency (cycles a sample)", "Class"]),
        ("a.npz --image 10x12 --grid 2", ["wave"]),
    ],
)
def test_the_page_pictures_each_class(run, put, words, drawn):
    X, y = images(30)
    put("a.csv", csv(SAMPLES, label=LABELS)), put("a.npz", saved(np.savez, X=X, y=np.array(NAMES)[y]))
    run(*words.split(), "--report", "page.html")
    page = read_page(Path("page.html"))
    assert "The mean features of each class" in "".join(page.texts)
    assert {*drawn} <= {*page.figure_texts}
