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
from prizma.spec.state import regions

ORIGINAL = Checkpoint.load(Path(__file__).parents[1] / "fixtures/format-1.prizma")
# With every optional part of the header.
ORIGINAL = replace(
    ORIGINAL,
    feature_names=tuple("abcdefg"),
    parameters=Parameters("paper", ORIGINAL.config, np.random.RandomState(0)),
    reading=Reading(ignore=("t",), roles=("feature",) * 7 + ("label",), names=(*"abcdefg", "pose")),
)
BODY = ORIGINAL.to_bytes()[: -hashlib.sha256().digest_size]
FIRST_LINE, HEADER, WORDS = BODY.split(b"\n", 2)
ROWS = np.random.default_rng(0).normal(100, 100, (40, ORIGINAL.config.features))
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names", "error::RuntimeWarning")


def sealed(body):
    return body + hashlib.sha256(body).digest()


def with_header(changes):
    header = json.loads(HEADER)
    for (*parents, key), value in sorted(changes.items(), key=lambda change: -len(change[0])):
        reduce(getitem, parents, header)[key] = value
    return sealed(b"\n".join([FIRST_LINE, json.dumps(header, separators=(",", ":")).encode(), WORDS]))


def opens(path, content):
    """Whether it does. If so, it must learn and answer."""
    path.write_bytes(content)
    with allocating_at_most((32 << 20) + 8 * len(content)):
        try:
            Checkpoint.load(path)
        except CheckpointError as error:
            assert str(error).startswith(f"{path}: ")
            return False
    model = PrizmaClassifier.load(path)
    results = model.process(ROWS, np.resize(model.classes_, len(ROWS)))
    assert set(results["expert"]) <= set(range(ORIGINAL.config.experts))
    assert set(model.predict(ROWS).tolist()) <= set(model.classes_.tolist())
    model.save(path)
    return True


def places(value, parents=()):
    """Every place in the header, and of each list its two ends."""
    keys = value if isinstance(value, dict) else {0, len(value) - 1} if value and isinstance(value, list) else ()
    return [place for key in sorted(keys) for place in [(*parents, key), *places(value[key], (*parents, key))]]


PLACES = places(json.loads(HEADER))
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


@examples(100, 3000)
def test_any_damage_under_a_good_checksum(fuzz, tmp_path):
    seen = set()

    @fuzz(damaged(BODY))
    def _(body):
        seen.add(opens(tmp_path / "file", sealed(body)))

    assert seen == {False, True}


@examples(100, 4000)
def test_any_header(fuzz, tmp_path):
    seen, parts = set(), st.sampled_from(sorted({place[0] for place in PLACES}))
    anywhere = parts.flatmap(lambda part: st.sampled_from([place for place in PLACES if place[0] == part]))
    classes = {("classes_dtype",): DTYPES, ("classes",): st.lists(NUMBERS | st.text(max_size=2), max_size=3)}

    @fuzz(st.dictionaries(anywhere, NUMBERS | VALUES, min_size=1, max_size=2) | st.fixed_dictionaries(classes))
    def _(changes):
        seen.add(opens(tmp_path / "file", with_header(changes)))

    assert seen == {False, True}


@examples(30, 1000)
def test_any_state_that_it_accepts(fuzz, tmp_path):
    """The compiled model checks no index, so words that no learning would leave must still be safe."""
    config = ORIGINAL.config
    counts = dict.fromkeys(("pending_expert", "head_expert", "last_winner"), config.experts)
    counts |= {
        "head_label": config.classes,
        "head_rival": config.classes,
        "role": len(Role),
        "head_action": HeadAction.RESET + 1,
    }

    @fuzz(
        st.sets(st.sampled_from(sorted(regions(config))), min_size=1) | st.just(set(regions(config))),
        st.integers(0, 2**32),
    )
    def _(names, seed):
        state, random = ORIGINAL.state.copy(), np.random.default_rng(seed)
        for name in sorted(names):
            shape, word = regions(config)[name]
            highest = counts.get(name, word.highest + 1) - 1
            choices = [word.lowest, highest, 0, *random.integers(word.lowest, highest, 3, endpoint=True)]
            getattr(state, name)[...] = random.choice(choices, shape)
        state.head_rival[:] = (state.head_rival + (state.head_rival == state.head_label)) % config.classes
        assert opens(tmp_path / "file", replace(ORIGINAL, state=state).to_bytes())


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
    assert not opens(tmp_path / "file", sealed(b"\n".join([FIRST_LINE, b"[" * 100_000, WORDS])))
