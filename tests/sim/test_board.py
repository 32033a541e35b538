"""The host driver over both transports. The serial one is pyserial on a pseudo-terminal, to the Verilated board top."""

import json
import os
import random

import numpy as np
import pytest
from support import BY_DOMAIN, eventful_rows, same_state

from prizma import ConfigError, PrizmaClassifier
from prizma.backends import open_board
from prizma.cli import main
from prizma.errors import LinkError
from prizma.golden_model.backend import GoldenCore
from prizma.golden_model.streams import structured_permuted
from prizma.sim.board import SimulatedBoard
from prizma.sim.transport import SimulatedCore

STATE, ROWS, LABELS = eventful_rows(BY_DOMAIN, 0, 1000)
(X, Y), *_ = structured_permuted(features=7, classes=3, rows=250, domains=1).train
NAMES = np.array(["rest", "grip", "wave"])[Y]


@pytest.fixture
def board():
    with SimulatedBoard(BY_DOMAIN) as board:
        board.address = f"{board.port}?timeout=10"
        yield board


@pytest.fixture(params=["simulator", "serial"])
def driver(request):
    if request.param == "simulator":
        return SimulatedCore(BY_DOMAIN, STATE)
    return open_board(request.getfixturevalue("board").address, BY_DOMAIN, STATE)


def assert_in_step(driver, golden, part):
    (results, clipped), (expected, expected_clipped) = (
        each.process(ROWS[part], LABELS[part]) for each in (driver, golden)
    )
    assert (results == expected).all()
    assert clipped == expected_clipped
    assert same_state(driver.read_state(), golden.read_state())
    return results


def test_counters_and_events_follow_the_results(driver):
    golden = GoldenCore(BY_DOMAIN, STATE)
    results = assert_in_step(driver, golden, slice(0, 700))
    counters = driver.counters()
    assert (counters["rows"], counters["bad_frames"]) == (700, 0)
    assert counters["recruits"] >= (golden.read_state().role > 0).sum() > 1
    assert driver.take_events() == {name for name in ("novel", "full") if results[name].any()}
    assert driver.take_events() == set()
    driver.clear_counters()
    assert not any(driver.counters().values())


def test_learning_can_be_switched_off(driver):
    driver.learning = False
    driver.process(ROWS[:50], LABELS[:50])
    assert not driver.learning
    assert same_state(driver.read_state(), STATE)


def test_settings_take_effect_as_in_the_model(driver):
    changes = {"alarm_threshold": 2.0, "alarm_slack": 0.25, "novelty_margin": 0.0, "mastery_rows": 60}
    changes |= {"memory_shift": 4, "conflict_limit": 2, "head_rate_shift": 2}
    driver.adjust(**changes)
    assert driver.settings() == changes
    assert_in_step(driver, GoldenCore(BY_DOMAIN, driver.read_state()), slice(0, 400))


def test_a_full_reset_keeps_only_what_the_host_set(driver):
    driver.process(ROWS[:100], LABELS[:100])
    driver.forget()
    state = driver.read_state()
    assert same_state(state._replace(generator=STATE.generator), STATE)
    assert not any(driver.counters().values())


def test_a_noisy_line_changes_nothing(board):
    noise, hits = random.Random(0), []

    def damage(data):
        if noise.random() > len(data) / 3000:
            return data
        place = noise.randrange(len(data))
        hits.append(place)
        return data[:place] + noise.choice([b"", b"\xc0", bytes([data[place] ^ 16])]) + data[place + 1 :]

    driver = open_board(f"{board.port}?timeout=1", BY_DOMAIN, STATE)
    board.to_board = board.to_host = damage
    assert_in_step(driver, GoldenCore(BY_DOMAIN, STATE), slice(0, 400))
    assert len(hits) > 3
    assert driver.counters()["rows"] == 400


def test_the_driver_takes_the_cores_lanes_and_refuses_any_other_difference(board):
    assert open_board(board.address, BY_DOMAIN.replace(lanes=1, head_lanes=1, alarm_slack=1)).config.lanes == 3
    for change in ({"weight_fraction": 10}, {"young_rows": 17}, {"features": 2, "latents": 2, "lanes": 1}):
        with pytest.raises(LinkError, match="built for another config"):
            open_board(board.address, BY_DOMAIN.replace(**change))


def test_learning_moves_to_a_board_and_back(board, tmp_path, capsys):
    expected = PrizmaClassifier(config=BY_DOMAIN).calibrate(X).partial_fit(X, NAMES)
    model = PrizmaClassifier(config=BY_DOMAIN).calibrate(X).partial_fit(X[:80], NAMES[:80])
    model.save(tmp_path / "start.prizma")
    PrizmaClassifier.load(tmp_path / "start.prizma", backend=f"serial:{board.address}").partial_fit(
        X[80:150], NAMES[80:150]
    )
    with pytest.raises(LinkError, match="holds 1 learned expert, which this would wipe"):
        PrizmaClassifier(config=BY_DOMAIN, backend=f"serial:{board.address}").fit(X, NAMES)

    files = "--checkpoint", str(tmp_path / "start.prizma"), "--save", str(tmp_path / "end.prizma")
    assert main(["board", board.address, *files, "--forget", "--json"]) == 0
    assert set(json.loads(capsys.readouterr().out)["roles"]) == {"unused"}
    resumed = PrizmaClassifier.load(tmp_path / "end.prizma").partial_fit(X[150:], NAMES[150:])
    assert same_state(resumed.state_, expected.state_)


def test_a_board_saved_alone_takes_the_cores_words(board, tmp_path):
    driver = open_board(board.address, BY_DOMAIN, STATE)
    driver.process(ROWS[:200], LABELS[:200])
    BY_DOMAIN.save(tmp_path / "core.toml")
    assert (
        main(["board", board.address, "--config", str(tmp_path / "core.toml"), "--save", str(tmp_path / "saved")]) == 0
    )
    expected, _ = driver.process(ROWS[200:300], np.full(100, 3, np.int16))
    assert (PrizmaClassifier.load(tmp_path / "saved").process(ROWS[200:300]) == expected).all()


def test_silence_ends_in_a_timeout():
    near, far = os.openpty()
    with pytest.raises(LinkError, match=r"after 5 tries: nothing came within 0\.05 s"):
        open_board(f"{os.ttyname(far)}?timeout=0.05", BY_DOMAIN)
    os.close(near)
    os.close(far)


@pytest.mark.parametrize(
    ("suffix", "error", "message"),
    [
        ("", LinkError, "cannot open the serial port"),
        ("?buad=9600", ConfigError, "did you mean 'baud'"),
        ("?baud=fast", ConfigError, "baud cannot be 'fast'"),
        ("?overwrite=no", ConfigError, "overwrite cannot be 'no'"),
    ],
)
def test_a_wrong_address_is_named(tmp_path, suffix, error, message):
    with pytest.raises(error, match=message):
        open_board(f"{tmp_path / 'missing'}{suffix}", BY_DOMAIN)


def test_an_estimator_switches_learning_back_on(board, tmp_path):
    PrizmaClassifier(config=BY_DOMAIN).fit(X, NAMES).save(tmp_path / "model.prizma")
    open_board(board.address, BY_DOMAIN, PrizmaClassifier.load(tmp_path / "model.prizma").state_).learning = False
    model = PrizmaClassifier.load(tmp_path / "model.prizma", backend=f"serial:{board.address}", attach=True)
    before = model.state_
    assert not same_state(model.partial_fit(X[:20], NAMES[:20]).state_, before)


def saved(path, rows=X, names=NAMES):
    PrizmaClassifier(config=BY_DOMAIN).calibrate(rows).fit(rows[:40], names[:40]).save(path)
    return path


def attach(board, path):
    return PrizmaClassifier.load(path, backend=f"serial:{board.address}", attach=True)


@pytest.mark.parametrize(
    ("rows", "names"),
    [(3 * X, NAMES), (1024 * (X + 100), NAMES), (X + 200, NAMES), (X + 100, np.char.upper(NAMES))],
    ids=["gains", "only the resolution", "only the origin", "only the names"],
)
def test_another_checkpoints_board_is_refused_until_it_is_overwritten(board, tmp_path, capsys, rows, names):
    ours, theirs = saved(tmp_path / "ours", X + 100), saved(tmp_path / "theirs", rows, names)
    model = PrizmaClassifier.load(ours, backend=f"serial:{board.address}")
    with pytest.raises(LinkError, match="another input scaling"):
        attach(board, theirs)
    assert main(["board", board.address, "--checkpoint", str(theirs), "--forget"]) == 1
    assert "another input scaling" in capsys.readouterr().err
    assert attach(board, ours).n_experts_used_ == 1

    model.predict(X[:1])
    PrizmaClassifier.load(theirs, backend=f"serial:{board.address}", overwrite=True)
    for use in (lambda: model.partial_fit(X[:5], NAMES[:5]), lambda: model.save(tmp_path / "mixed")):
        with pytest.raises(LinkError, match="given another learner"):
            use()
    assert same_state(attach(board, theirs).state_, PrizmaClassifier.load(theirs).state_)
    open_board(board.address, BY_DOMAIN).forget()
    assert attach(board, theirs).n_experts_used_ == 0


def test_a_class_that_arrives_late_is_part_of_what_a_board_holds(board, tmp_path):
    early = saved(tmp_path / "early", names=np.where(NAMES == "wave", "rest", NAMES))
    PrizmaClassifier.load(early).partial_fit(X[:2], ["wave"] * 2).save(tmp_path / "later")
    PrizmaClassifier.load(early, backend=f"serial:{board.address}").partial_fit(X[:2], ["pinch"] * 2)
    for path in (early, tmp_path / "later"):
        with pytest.raises(LinkError, match="other class names"):
            attach(board, path)
    PrizmaClassifier.load(early, backend=f"serial:{board.address}", overwrite=True)
    assert "wave" in attach(board, tmp_path / "later").classes_


def test_a_board_saved_in_its_own_words_can_be_attached_to(board, tmp_path):
    ours, words = saved(tmp_path / "ours"), str(tmp_path / "words")
    PrizmaClassifier.load(ours, backend=f"serial:{board.address}")
    BY_DOMAIN.save(tmp_path / "core.toml")
    assert main(["board", board.address, "--config", str(tmp_path / "core.toml"), "--save", words]) == 0
    assert same_state(attach(board, words).state_, attach(board, ours).state_)
