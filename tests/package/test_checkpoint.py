import hashlib
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from support import BY_CLASS, BY_DOMAIN, eventful_rows, same_state

from prizma import PrizmaClassifier, PrizmaError
from prizma.checkpoint import Checkpoint, Reading
from prizma.sim.board import SimulatedBoard
from prizma.spec.config import Config
from prizma.spec.frames import RowKind

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1.prizma"
CONTENT = FIXTURE.read_bytes()
NAMES = np.array(["fist", "rest", "wäve"])


def fixture_stream(start, stop):
    """Integer arithmetic, so that it is the same under every NumPy. The fixture has learned rows 0 to 600."""
    row = np.arange(start, stop)[:, None]
    noise = (row * row * np.arange(3, 17, 2) + row * 7919) % 41
    return noise + (row % 3 * np.arange(1, 8) % 4) * 40 + row // 450 * 150 * (-1) ** np.arange(7), NAMES[row[:, 0] % 3]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("checkpoints") / "model.prizma"


def refused(path, content, cause=""):
    path.write_bytes(content)
    with pytest.raises(PrizmaError, match=f"{re.escape(str(path))}: .*{cause}"):
        PrizmaClassifier.load(path)


def resealed(change):
    """The fixture with a changed header or words, under a checksum that matches."""
    first, line, words = CONTENT[:-32].split(b"\n", 2)
    header, words = json.loads(line), bytearray(words)
    change(header, words)
    body = b"\n".join([first, json.dumps(header).encode(), words])
    return body + hashlib.sha256(body).digest()


def test_format_1_opens_and_goes_on_learning():
    model = PrizmaClassifier.load(FIXTURE)
    assert (model.classes_.tolist(), model.settings_["novelty_margin"]) == (NAMES.tolist(), 0.5)
    results = model.process(*fixture_stream(600, 1200))
    assert (model.n_experts_used_, int(results["surprise"].sum()), int(model.state_.hidden.sum())) == (4, 5599, 197358)
    released = results[["label", "expert", "surprise", "novel", "full"]]  # the fields of the release that wrote it
    assert hashlib.sha256(str(released.tolist()).encode()).hexdigest()[:16] == "884680da21116e83"


def test_format_1_comes_back_whole_in_the_present_format(scratch):
    Checkpoint.load(FIXTURE).save(scratch)
    assert scratch.read_bytes().startswith(b"prizma checkpoint 3\n")
    old, new = Checkpoint.load(FIXTURE), Checkpoint.load(scratch)
    assert old.config == new.config
    assert same_state(old.state, new.state)
    assert CONTENT[:-32].split(b"\n", 2)[2] == scratch.read_bytes()[:-32].split(b"\n", 2)[2]


def test_a_waiting_update_cannot_have_its_label_for_its_rival():
    checkpoint = Checkpoint.load(FIXTURE)
    checkpoint.state.head_action[:], checkpoint.state.head_rival[:] = 1, checkpoint.state.head_label
    with pytest.raises(PrizmaError, match="its rival"):
        checkpoint.to_bytes()


def test_format_2_opens_and_goes_on_learning():
    """Its config has every mechanism. It has learned rows 0 to 600, and then taken rewards up to row 700."""
    model, (rows, _) = PrizmaClassifier.load(FIXTURE.with_name("format-2.prizma")), fixture_stream(700, 1000)
    model.reinforce(np.where(rows % 29 == 0, np.nan, rows), rows[:, 0] % 3 - 1)
    results = model.process(*fixture_stream(1000, 1200))
    assert (int(results["surprise"].sum()), int(model.state_.feedback.sum()), model.state_.baseline[0]) == (
        202796,
        -1243,
        -72,
    )


def test_format_3_opens_with_how_its_files_were_read():
    """`prizma run` made it from rows 0 to 600, in a table with the label first and a clock last."""
    path = FIXTURE.with_name("format-3.prizma")
    roles, names = ("label", *["feature"] * 7, "ignored"), ("pose", *"abcdefg", "time")
    assert Checkpoint.load(path).reading == Reading(gaps="skip", roles=roles, names=names)
    assert PrizmaClassifier.load(path).classes_.tolist() == NAMES.tolist()
    assert Checkpoint.load(path).to_bytes() == path.read_bytes()


def test_a_config_file_of_version_0_3_0_loads():
    """It was saved from the config of the format-2 fixture, which has every mechanism."""
    config = Config.load(FIXTURE.with_name("config-0.3.0.toml"))
    assert config == Checkpoint.load(FIXTURE.with_name("format-2.prizma")).config


@pytest.mark.parametrize("config", [BY_CLASS, BY_DOMAIN], ids=["by class", "by domain"])
def test_interruptions_change_no_bit(config, scratch):
    _, rows, tags = eventful_rows(config, 0)
    labels = np.where(tags["kind"] == RowKind.LABELLED, NAMES[tags["label"]], None)
    whole, pieces = (
        PrizmaClassifier(config=config).calibrate(rows).partial_fit(rows[:1], labels[:1], NAMES).adjust(alarm_slack=0)
        for _ in range(2)
    )
    results = []
    for part in np.split(np.arange(len(rows)), [2, 3, 821, 2500]):
        results.append(pieces.process(rows[part], labels[part]))
        pieces.save(scratch)
        pieces = PrizmaClassifier.load(scratch)
    assert np.array_equal(np.concatenate(results), whole.process(rows, labels))
    assert same_state(whole.state_, pieces.state_)
    assert (pieces.saturations_, pieces.pool_full_) == (whole.saturations_, whole.pool_full_)
    assert pieces.get_params() == whole.get_params()
    assert same_state(whole.fit(rows[:99], labels[:99]).state_, pieces.fit(rows[:99], labels[:99]).state_)


def test_learning_moves_between_back_ends(scratch):
    _, rows, tags = eventful_rows(BY_CLASS, 0, 900)
    labels = tags["label"]
    whole, moved = (PrizmaClassifier(config=BY_CLASS).calibrate(rows).fit(rows[:50], labels[:50]) for _ in range(2))
    whole.partial_fit(rows[:200], labels[:200]).adjust(alarm_threshold=2).partial_fit(rows[200:], labels[200:])
    moved.move_to("rtl").partial_fit(rows[:200], labels[:200]).adjust(alarm_threshold=2).save(scratch)
    assert (moved.backend, PrizmaClassifier.load(scratch).backend) == ("rtl", "golden")
    moved = PrizmaClassifier.load(scratch, backend="rtl").partial_fit(rows[200:500], labels[200:500])
    assert np.array_equal(moved.predict_proba(rows).argmax(axis=1), moved.predict(rows))
    moved.move_to("golden").partial_fit(rows[500:], labels[500:])
    assert same_state(whole.state_, moved.state_)
    assert whole.saturations_ == moved.saturations_


def test_a_failed_move_leaves_the_model_where_it_was():
    model = PrizmaClassifier.load(FIXTURE)
    with pytest.raises(PrizmaError, match="unknown backend"):
        model.move_to("gpu")
    assert model.backend == "golden"
    assert same_state(model.state_, Checkpoint.load(FIXTURE).state)


def test_only_a_board_can_be_attached_to():
    with pytest.raises(PrizmaError):
        PrizmaClassifier.load(FIXTURE, attach=True)
    with pytest.raises(PrizmaError, match="choose one"):
        PrizmaClassifier.load(FIXTURE, attach=True, overwrite=True)


@pytest.mark.parametrize(
    "classes",
    [np.array([False, True]), np.array([3, 2**64 - 1], np.uint64), np.float32([-1, 2]), np.array(["007", '"\n'], "U9")],
)
def test_class_names_keep_their_type(classes, scratch):
    replace(Checkpoint.load(FIXTURE), classes=classes).save(scratch)
    loaded = PrizmaClassifier.load(scratch).core_classes_
    assert (loaded.dtype, loaded.tolist()) == (classes.dtype, classes.tolist())


def test_feature_names_and_a_random_state_are_kept(scratch):
    rows, labels = fixture_stream(0, 90)
    frame = pytest.importorskip("pandas").DataFrame(rows, columns=list("abcdefg"))
    model = PrizmaClassifier("tiny", random_state=np.random.RandomState(3)).fit(frame, labels)
    model.save(scratch)
    loaded = PrizmaClassifier.load(scratch)
    with pytest.raises(ValueError, match="feature names"):
        loaded.predict(frame[list("gfedcba")])
    assert same_state(model.fit(frame[9:], labels[9:]).state_, loaded.fit(frame[9:], labels[9:]).state_)


def test_a_model_that_is_only_calibrated_is_refused(scratch):
    with pytest.raises(NotFittedError, match="learned nothing"):
        PrizmaClassifier().calibrate(fixture_stream(0, 9)[0]).save(scratch)


@given(st.integers(0, len(CONTENT) - 1))
def test_truncation(scratch, size):
    refused(scratch, CONTENT[:size])


@given(st.integers(0, len(CONTENT) - 1), st.integers(1, 255))
def test_corruption(scratch, at, bits):
    refused(scratch, CONTENT[:at] + bytes([CONTENT[at] ^ bits]) + CONTENT[at + 1 :])


def test_other_files(scratch):
    refused(scratch, b"a,b\n1,2\n", "not a Prizma checkpoint")
    refused(scratch, CONTENT.replace(b"checkpoint 1", b"checkpoint 99"), "format 99.*upgrade")
    refused(scratch, CONTENT + b"\n", "checksum")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header, _: header["config"].update(features=10**12), "features must be from"),
        (lambda header, _: header["config"].update(experts=6), "region 'mean' has shape"),
        (lambda header, _: header["regions"].update(mean=[10**9, 10**9]), "region 'mean' has shape"),
        (lambda header, _: header["regions"].pop("cursor"), "region 'cursor'"),
        (lambda header, _: header.pop("scaling"), "no 'scaling'"),
        (lambda header, _: header["scaling"].update(unit=[0] * 7), "units above zero"),
        (lambda header, _: header["scaling"]["centre"].pop(), "not for 7 features"),
        (lambda header, _: header.update(classes_dtype="<U100000000"), "limited to"),
        (lambda header, _: header.update(classes_dtype="<U2"), "declared type"),
        (lambda header, _: header.update(classes_dtype="O"), "numbers or text"),
        (lambda header, _: header.update(classes=["a", "a"]), "each once"),
        (lambda header, _: header.update(classes=list("abcd")), "1 to 3 classes"),
        (lambda header, _: header.update(feature_names=["a"]), "all 7 features"),
        (lambda _, words: words.pop(), "bytes of state"),
        (lambda _, words: words.__setitem__(3, 1), "region 'alarm_threshold' holds"),
    ],
)
def test_a_mismatch_under_a_good_checksum(scratch, change, cause):
    refused(scratch, resealed(change), cause)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=5,
)


@given(st.data(), JSON)
def test_any_header_is_refused_or_works(scratch, data, value):
    def change(holder, _):
        key = data.draw(st.sampled_from(sorted(holder)))
        if isinstance(holder[key], dict) and data.draw(st.booleans()):
            return change(holder[key], _)
        holder[key] = value

    scratch.write_bytes(resealed(change))
    try:
        model = PrizmaClassifier.load(scratch)
    except PrizmaError as error:
        assert str(scratch) in str(error)
    else:
        assert len(model.predict(fixture_stream(0, 5)[0])) == 5


@pytest.mark.parametrize(
    ("region", "word"),
    [
        *[("cursor", 4), ("pending_expert", 5), ("last_winner", 5), ("head_expert", 7), ("role", 7)],
        *[("head_label", 3), ("head_rival", 3), ("head_action", 3), ("precision", 16), ("decoder", -(2**15) - 1)],
    ],
)
def test_a_word_out_of_range_is_not_saved(scratch, region, word):
    scratch.write_bytes(CONTENT)
    checkpoint = Checkpoint.load(scratch)
    getattr(checkpoint.state, region).flat[-1] = word
    with pytest.raises(PrizmaError, match=f"region '{region}' holds {word}"):
        checkpoint.save(scratch)
    assert scratch.read_bytes() == CONTENT


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "old").write_bytes(CONTENT)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(PrizmaError, match="old: not saved: No space"):
        Checkpoint.load(FIXTURE).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [CONTENT]


def test_the_format_needs_neither_scikit_learn_nor_numba():
    code = "import sys, prizma.checkpoint, prizma.spec.settings; print({'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_board_keeps_what_it_learned_unless_told(scratch):
    _, rows, tags = eventful_rows(BY_CLASS, 0, 200)
    labels = tags["label"]
    # Class 2 comes late. Unless the checkpoint names it, the board is no longer the checkpoint's to attach to.
    model = PrizmaClassifier(config=BY_CLASS).partial_fit(rows[:100], labels[:100], classes=range(3))
    model.save(scratch)
    with SimulatedBoard(BY_CLASS) as board:
        port = f"serial:{board.port}"
        PrizmaClassifier.load(scratch, backend=port).partial_fit(rows[100:], labels[100:])
        with pytest.raises(PrizmaError, match="overwrite"):
            PrizmaClassifier.load(scratch, backend=port)
        attached = PrizmaClassifier.load(scratch, backend=port, attach=True)
        with pytest.raises(ValueError, match="NaN"):
            attached.fit(rows[:2], [0, np.nan])
        assert same_state(attached.state_, model.partial_fit(rows[100:], labels[100:]).state_)
        assert same_state(attached.fit(rows[:30], labels[:30]).state_, model.fit(rows[:30], labels[:30]).state_)
        replaced = PrizmaClassifier.load(scratch, backend=port, overwrite=True)
        assert same_state(replaced.state_, Checkpoint.load(scratch).state)
