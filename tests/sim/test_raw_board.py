"""Front ends and a detector behind the serial link, with pyserial on a pseudo-terminal to the Verilated board top."""

import json

import numpy as np
import pytest
from support import BY_CLASS, DETECTOR, same_state

from prizma import ConfigError, FilterBank, Gradients, NoveltyDetector, PrizmaClassifier
from prizma.backends import open_board
from prizma.cli import main
from prizma.sim.board import SimulatedBoard
from prizma.sim.synthetic import stripes, vibration


@pytest.mark.long
def test_a_detector_of_samples_is_watched_approved_and_saved_on_a_board(tmp_path, capsys):
    config, start, end = (
        DETECTOR.replace(front_end=FilterBank(48, 32, channels=1, bands=4)),
        tmp_path / "a",
        tmp_path / "b",
    )
    healthy, faulty = vibration(0, 8000), vibration(1, 3000)
    expected = NoveltyDetector(config=config).fit([healthy])
    with SimulatedBoard(config) as board:
        address = f"{board.port}?timeout=60"
        detector = NoveltyDetector(config=config, backend=f"serial:{address}").fit([healthy])
        detector.save(start)
        results = detector.monitor([faulty])
        assert (results == expected.monitor([faulty])).all() and results["alarm"][-1]
        (fault,) = expected.unknown_experts_

        assert main(["board", address, "--checkpoint", str(start), "--json"]) == 0
        figures = json.loads(capsys.readouterr().out)
        assert (figures["unknown_experts"], figures["threshold"]) == ([fault], -256 * expected.offset_)
        config.save(tmp_path / "core.toml")
        files = "--config", str(tmp_path / "core.toml"), "--save", str(end)
        assert main(["board", address, *files, "--approve", str(fault)]) == 0
        attached = NoveltyDetector.load(end, backend=f"serial:{address}", attach=True)
        assert attached.predict([faulty]).tolist() == [1]
    assert same_state(NoveltyDetector.load(end).state_, expected.approve([fault]).state_)


@pytest.mark.long
@pytest.mark.parametrize("front_end", [FilterBank(4096, 4096, channels=1, bands=3), Gradients(96, 96, 2)], ids=str)
def test_long_frames_cross_the_link_even_when_it_damages_one(front_end):
    config, labels, damaged = BY_CLASS.replace(front_end=front_end), [0, 1, 0, 1], []
    if isinstance(front_end, FilterBank):
        X = [vibration(label, 2 * 4096, seed=at) for at, label in enumerate(labels)]
    else:
        X = np.concatenate([stripes(label, 1, 96, 96, seed=at) for at, label in enumerate(labels)])

    def damage_once(data):
        if len(data) < 2000 or damaged:
            return data
        damaged.append(data)
        return data[:1000] + data[1001:]

    expected = PrizmaClassifier(config=config).fit(X, labels)
    with SimulatedBoard(config) as board:
        model = PrizmaClassifier(config=config, backend=f"serial:{board.port}?timeout=120").fit(X, labels)
        assert same_state(model.state_, expected.state_)
        board.to_board = damage_once
        assert (model.process(X[:2]) == expected.process(X[:2])).all() and damaged


def test_a_frame_too_long_for_any_link_is_refused_before_a_port_is_opened(tmp_path):
    config = BY_CLASS.replace(front_end=FilterBank(40000, 40000, channels=2))
    for attempt in (lambda: SimulatedBoard(config), lambda: open_board(str(tmp_path / "no port"), config)):
        with pytest.raises(ConfigError, match="80,000 samples, and a board's serial link takes at most 65,536"):
            attempt()


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--window 65536 --hop 65536 --channels 1", "lower hop"),
        ("--window 65536 --hop 65536 --channels 2", "lower hop"),
        ("--image 256x256 --grid 2", "use smaller images"),
    ],
)
def test_a_frame_too_long_for_a_part_is_named(options, advice, capsys):
    design = "--preset", "tiny", "--lanes", "1", "--board", "ulx3s", "--target", "ecp5-25f", "--estimate"
    assert main(["synth", *design, *options.split()]) == 1
    assert advice in capsys.readouterr().err
