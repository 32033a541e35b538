"""`prizma tune` behind a filter bank or gradients."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pages import read_page
from recordings.signals import BANK, NAMES, WINDOW, csv, images, session, take, wav
from support import same_state

from prizma import Config, PrizmaClassifier
from prizma.checkpoint import Reading
from prizma.cli import main
from prizma.errors import DataError
from prizma.recordings.gather import Recordings
from prizma.spec.frames import labelled
from prizma.tune import front_ends
from prizma.tune.accuracy import fresh_model, sealed_marks, search_marks
from prizma.tune.folds import FOLDS, SEALED
from prizma.tune.moves import SEARCHED_FIELDS, front_end_moves, moved

START = Config.preset(front_end=replace(BANK, channels=2), classes=3)
LEARNER = ",".join({*SEARCHED_FIELDS} - {"latents", "lanes"})  # which follow the number of features


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(paths):
    return Recordings.read([*map(Path, paths)], [], Reading(), front_end=BANK)


def takes(count, length):
    return {f"{NAMES[at % 3]}_{at}.wav": take(at % 3, at, length) for at in range(3 * count)}


def with_window(window):
    return START.replace(front_end=replace(START.front_end, window=window))


def test_whole_takes_are_held_back_and_a_trial_learns_what_the_estimator_does():
    files = takes(5, 200)
    with read([wav(*each) for each in files.items()]) as recordings:
        rows = front_ends.Catalogue(recordings, START, None).start
    assert rows.folds.tolist() == np.arange(FOLDS).repeat(3 * BANK.windows_in(200)).tolist()
    model = fresh_model(START, rows, 0)
    model.learn(rows.features, labelled(rows.labels))
    assert same_state(model.state(), PrizmaClassifier(config=START).fit([*files.values()], NAMES * 5).state_)


@pytest.mark.parametrize("window", [20, 40, 80])
def test_no_sample_of_one_long_recording_is_in_two_folds(window):
    samples, labels = session([0, 1, 2], length=1000)
    Path("a.csv").write_text(csv(samples, label=labels))
    with read(["a.csv"]) as recordings:
        rows = front_ends.Catalogue(recordings, START, None).rows(with_window(window))
    starts = np.arange(0, 3001 - window, 12)
    starts = starts[starts // 200 == (starts + window - 1) // 200]
    starts = starts[(starts % 1000 >= -window % 12) | (starts == 0)]  # A frame with two labels teaches nothing.
    assert rows.folds.tolist() == (starts // 200 % FOLDS).tolist()
    assert rows.labels.tolist() == labels[starts].tolist()


@pytest.mark.parametrize("most", [None, 60])
def test_other_windows_are_judged_on_the_same_stretches(most):
    with read([wav(*each) for each in takes(5, 100).items()]) as recordings:
        catalogue = front_ends.Catalogue(recordings, START, most)
        assert len(catalogue.start.labels) == (most or 90)
        for window, mark in (20, 1), (40, 1), (80, 1), (120, 0):  # The last is longer than any take.
            config = with_window(window)
            open_marks = search_marks(catalogue.rows(config), config, 0, 2)
            assert open_marks.tolist() == [mark] * np.count_nonzero(catalogue.start.folds != SEALED)
            assert len(open_marks) + len(sealed_marks(catalogue.rows(config), config, 0)) == (most or 90)


def test_too_few_stretches_are_refused():
    with read([wav(*each) for each in takes(1, 300).items()]) as recordings, pytest.raises(DataError, match="record"):
        front_ends.Catalogue(recordings, START, None)


def tuned(capsys, *words):
    status, printed = main(["tune", "--json", "--jobs", "1", "--max-loss", "4", *words]), capsys.readouterr()
    assert not status, printed.err
    return json.loads(printed.out), Config.load("tuned.toml")


def test_spare_bands_go_and_each_front_end_is_extracted_once(capsys, monkeypatch):
    files, seen, extracted = [wav(*each) for each in takes(6, 200).items()], [], front_ends.extracted
    monkeypatch.setattr(front_ends, "extracted", lambda *given: seen.append(given[0].front_end) or extracted(*given))
    words = *files[:15], "--test", *files[15:], *WINDOW, "--bands", "4", "--keep", LEARNER, "window"
    figures, config = tuned(capsys, *words)
    assert figures["changes"]["bands"] == config.front_end.bands < 4
    assert (config.front_end.window, config.front_end.sample_rate, figures["tuned"]["test_accuracy"]) == (40, 8000, 1)
    assert [each["bands"] for each in figures["front_ends"]] == [2, 6]
    assert len(seen) == len(set(seen)) > 2
    assert "bands = 6" in read_page(Path("tuned.html")).texts


def test_a_spare_grid_goes(capsys):
    X, y = images(400)
    np.savez("a.npz", X=X, y=y)
    figures, config = tuned(capsys, "a.npz", "--image", "10x12", "--grid", "2", "--keep", LEARNER)
    assert figures["changes"]["grid"] == config.front_end.grid == 1


@pytest.mark.parametrize(("room", "longest"), [(1000, 80), (50, 50)])
def test_a_window_stays_between_its_hop_and_twice_the_start_and_fits_every_file(room, longest):
    banks = [moved(START, move, 20, frozenset()).front_end for move in front_end_moves(START, room)]
    assert (min(bank.window for bank in banks), max(bank.window for bank in banks)) == (14, longest)
    assert {bank.hop for bank in banks} == {12}
