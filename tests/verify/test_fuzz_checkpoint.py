"""Any file into the checkpoint reader: a refusal that names it, or a learner that works, and no huge allocation."""

import hashlib
import json
from dataclasses import replace
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from verify.fuzzing import allocating_at_most, damaged, examples

from prizma import PrizmaClassifier
from prizma.checkpoint import Checkpoint, CheckpointError, Parameters, Reading
from prizma.spec.rule import HeadAction, Role
from prizma.spec.state import fresh_state, regions

FIXTURES = Path(__file__).parents[1] / "fixtures"
ORIGINAL = Checkpoint.load(FIXTURES / "format-1.prizma")
# With every optional part of the header.
ORIGINAL = replace(
    ORIGINAL,
    feature_names=tuple("abcdefg"),
    parameters=Parameters("paper", ORIGINAL.config, np.random.RandomState(0)),
    reading=Reading(ignore=("t",), roles=("feature",) * 7 + ("label",), names=(*"abcdefg", "pose")),
)
BODY = ORIGINAL.to_bytes()[: -hashlib.sha256().digest_size]
# As it was written, so that the reader must convert whatever has become of it.
OLD_LATTICE = (FIXTURES / "format-2-lattice.prizma").read_bytes()[: -hashlib.sha256().digest_size]
LATTICE = Checkpoint.load(FIXTURES / "format-2-lattice.prizma")
CENTRED = LATTICE.config.replace(centres=3)
CENTRED = replace(LATTICE, config=CENTRED, state=fresh_state(CENTRED))
each_body = pytest.mark.parametrize("body", [BODY, OLD_LATTICE], ids=["present format", "old lattice"])
ROWS = np.random.default_rng(0).normal(100, 100, (40, ORIGINAL.config.features))
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names", "error::RuntimeWarning")


def sealed(body):
    return body + hashlib.sha256(body).digest()


def with_header(changes, body=BODY):
    first_line, text, words = body.split(b"\n", 2)
    header = json.loads(text)
    for (*parents, key), value in sorted(changes.items(), key=lambda change: -len(change[0])):
        reduce(getitem, parents, header)[key] = value
    return sealed(b"\n".join([first_line, json.dumps(header, separators=(",", ":")).encode(), words]))


def opens(path, content):
    """Whether it does. If so, it must learn and answer."""
    path.write_bytes(content)
    with allocating_at_most((32 << 20) + 8 * len(content)):
        try:
            experts = Checkpoint.load(path).config.experts
        except CheckpointError as error:
            assert str(error).startswith(f"{path}: ")
            return False
    model = PrizmaClassifier.load(path)
    results = model.process(ROWS, np.resize(model.classes_, len(ROWS)))
    assert set(results["expert"]) <= set(range(experts))
    assert set(model.predict(ROWS).tolist()) <= set(model.classes_.tolist())
    model.save(path)
    return True


def places(value, parents=()):
    """Every place in the header, and of each list its two ends."""
    keys = value if isinstance(value, dict) else {0, len(value) - 1} if value and isinstance(value, list) else ()
    return [place for key in sorted(keys) for place in [(*parents, key), *places(value[key], (*parents, key))]]


NUMBERS = st.sampled_from([0, 1, -1, 2, 4096, 2**32, 2**63, 10**400, 5e-324, 1.7e308]) | st.integers() | st.floats()
DTYPES = st.text("<>|=(),[]0149 UifbuSOVMacg?", max_size=6) | st.from_regex(
    r"[<>|]?[Uifb](0|1|2|8|16|4096)?", fullmatch=True
)
LONG = "x" * 100_000
VALUES = st.recursive(
    NUMBERS | st.none() | st.booleans() | st.text(max_size=3) | DTYPES | st.just(LONG),
    lambda inner: (
        st.lists(inner, max_size=7)
        | st.dictionaries(st.text(max_size=3), inner, max_size=2)
        | st.builds(
            lambda first, rest, count: [first] + [rest] * count, inner, NUMBERS, st.sampled_from([2, 6, 623, 4095])
        )
    ),
    max_leaves=5,
)


@examples(100, 3000)
def test_any_damage(fuzz, tmp_path):
    @fuzz(damaged(sealed(BODY)))
    def _(content):
        assert opens(tmp_path / "file", content) == (content == sealed(BODY))


@each_body
@examples(100, 1500)
def test_any_damage_under_a_good_checksum(fuzz, body, tmp_path):
    seen = set()

    @fuzz(damaged(body))
    def _(content):
        seen.add(opens(tmp_path / "file", sealed(content)))

    assert seen == {False, True}


@each_body
@examples(100, 2000)
def test_any_header(fuzz, body, tmp_path):
    every_place = places(json.loads(body.split(b"\n")[1]))
    seen, parts = set(), st.sampled_from(sorted({place[0] for place in every_place}))
    anywhere = parts.flatmap(lambda part: st.sampled_from([place for place in every_place if place[0] == part]))
    classes = {("classes_dtype",): DTYPES, ("classes",): st.lists(NUMBERS | st.text(max_size=2), max_size=3)}
    # Few other changes leave a file that opens, and a short run must meet some that do.
    counts = {("saturations", "head"): st.integers(-1, 9)}
    changed = st.dictionaries(anywhere, NUMBERS | VALUES, min_size=1, max_size=2)

    @fuzz(changed | st.fixed_dictionaries(classes) | st.fixed_dictionaries(counts))
    def _(changes):
        seen.add(opens(tmp_path / "file", with_header(changes, body)))

    assert seen == {False, True}


@pytest.mark.parametrize("original", [ORIGINAL, CENTRED], ids=["heads", "a lattice with centres"])
@examples(30, 500)
def test_any_state_that_it_accepts(fuzz, original, tmp_path):
    """The compiled model checks no index, so words that no learning would leave must still be safe."""
    config = original.config
    counts = dict.fromkeys(("pending_expert", "head_expert", "last_winner"), config.experts)
    counts |= {
        "head_label": config.classes,
        "head_rival": config.classes,
        "cursor": config.update_delay + 1,
        "role": Role.APPROVED + config.detects,
        "head_action": HeadAction.RESET + 1,
    }

    @fuzz(
        st.sets(st.sampled_from(sorted(regions(config))), min_size=1) | st.just(set(regions(config))),
        st.integers(0, 2**32),
    )
    def _(names, seed):
        state, random = original.state.copy(), np.random.default_rng(seed)
        for name in sorted(names):
            shape, word = regions(config)[name]
            highest = counts.get(name, word.highest + 1) - 1
            choices = [word.lowest, highest, 0, *random.integers(word.lowest, highest, 3, endpoint=True)]
            getattr(state, name)[...] = random.choice(choices, shape)
        state.head_rival[:] = (state.head_rival + (state.head_rival == state.head_label)) % config.classes
        assert opens(tmp_path / "file", replace(original, state=state).to_bytes())


@examples(30, 300)
def test_any_words_in_an_old_lattice(fuzz, tmp_path):
    """The conversion shifts and adds to them before they are checked."""
    seen, start = set(), len(OLD_LATTICE) - len(OLD_LATTICE.split(b"\n", 2)[2])
    words = st.sampled_from([0, 1, -1, 15, 2**31 - 1, -(2**31)]) | st.integers(-(2**31), 2**31 - 1)

    @fuzz(st.dictionaries(st.integers(0, (len(OLD_LATTICE) - start) // 4 - 1), words, min_size=1, max_size=3))
    def _(changes):
        state = np.frombuffer(OLD_LATTICE, "<i4", offset=start).copy()
        state[list(changes)] = list(changes.values())
        seen.add(opens(tmp_path / "file", sealed(OLD_LATTICE[:start] + state.tobytes())))

    assert seen == {False, True}


BOMBS = {
    "one long text among many flags": {("scaling", "curved"): [LONG] + [True] * 1000},
    "class names that set their own width": {
        ("classes_dtype",): "<U",
        ("classes",): [LONG * 100, "a", "b"],
    },
    "a million empty lists": {("feature_names",): [[]] * 1_000_000},
    "the largest config": {("config", "features"): 4096, ("config", "experts"): 300},
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_asks_for_much(name, tmp_path):
    assert not opens(tmp_path / "file", with_header(BOMBS[name]))


@pytest.mark.parametrize("centre", [0, 100, -1.7e308])
@pytest.mark.parametrize("unit", [5e-324, 1e-310, 1.7e308])
def test_extreme_scaling(centre, unit, tmp_path):
    content = with_header({("scaling", "centre", 0): centre, ("scaling", "unit", 0): unit})
    assert opens(tmp_path / "file", content) == (unit > 5e-324)


def test_deep_nesting(tmp_path):
    first_line, _, words = BODY.split(b"\n", 2)
    assert not opens(tmp_path / "file", sealed(b"\n".join([first_line, b"[" * 100_000, words])))
