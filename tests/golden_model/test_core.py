from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BY_CLASS, BY_DOMAIN, eventful_rows, same_state, unlabelled

from prizma.golden_model.backend import GoldenCore
from prizma.spec.frames import labelled
from prizma.spec.rule import Role
from prizma.spec.state import regions

both = pytest.mark.parametrize("config", [BY_CLASS, BY_DOMAIN], ids=["class", "domain"])


@both
@settings(max_examples=10)
@given(st.integers(0, 1000), st.lists(st.integers(0, 1000), max_size=6))
def test_cuts_change_nothing(config, seed, cuts):
    state, rows, tags = eventful_rows(config, seed, 1000)
    whole, pieces = GoldenCore(config, state), GoldenCore(config, state)
    parts = zip(np.split(rows, sorted(cuts)), np.split(tags, sorted(cuts)), strict=True)
    assert np.array_equal(whole.process(rows, tags)[0], np.concatenate([pieces.process(*part)[0] for part in parts]))
    assert same_state(whole.read_state(), pieces.read_state())


@both
def test_unlabelled_rows_change_nothing_and_depend_on_no_other(config):
    state, rows, tags = eventful_rows(config, 1)
    core, none = GoldenCore(config, state), unlabelled(rows)
    core.process(rows, tags)
    before = core.read_state()
    forwards, backwards = core.process(rows, none)[0], core.process(rows[::-1].copy(), none)[0]
    assert np.array_equal(forwards, backwards[::-1])
    assert same_state(before, core.read_state())


@both
@settings(max_examples=20)
@given(st.integers(0, 1000), st.integers(6, 16), st.integers(-2, 4))
def test_every_word_stays_in_its_format(config, seed, bits, whole_bits):
    config = config.replace(weight_bits=bits, weight_fraction=max(4, bits - whole_bits), head_bits=max(8, bits))
    state, rows, tags = eventful_rows(config, seed, 1000)
    core = GoldenCore(config, state)
    for part in zip(np.split(rows, 20), np.split(tags, 20), strict=True):
        core.process(*part)
        for words, (name, region) in zip(core.read_state(), regions(config).items(), strict=True):
            assert ((region.format.lowest <= words) & (words <= region.format.highest)).all(), name


def test_threads_answer_at_the_same_time():
    state, rows, tags = eventful_rows(BY_CLASS, 0)
    core, none = GoldenCore(BY_CLASS, state), unlabelled(rows)
    core.process(rows, tags)
    alone = core.process(rows, none)[0]
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(lambda _: core.process(rows, none)[0], range(6)))
    assert all(np.array_equal(alone, results) for results in together)


def test_saturations_are_counted():
    config = BY_CLASS.replace(scaling="linear")
    state, rows, _ = eventful_rows(config, 0)
    rows = np.array([[32767, -32768, *np.median(rows, axis=0)[2:]]], np.int16)
    assert GoldenCore(config, state).process(rows, labelled([0]))[1] == (2, 0, 0)


def test_a_tie_goes_to_the_lowest_expert():
    state, rows, _ = eventful_rows(BY_CLASS, 0)
    state.role[[3, 5]] = Role.ACTIVE
    results, _ = GoldenCore(BY_CLASS, state).process(rows, unlabelled(rows))
    assert set(results["expert"]) == {3}
    assert set(results["label"]) == {1}


def test_an_update_waits_its_delay_and_touches_one_expert():
    state, rows, _ = eventful_rows(BY_CLASS, 0)
    core, touched = GoldenCore(BY_CLASS, state), []
    for row, label in enumerate([1, 0, 0, 0, 0]):
        core.process(rows[row : row + 1], labelled([label]))
        touched.append(np.flatnonzero(core.read_state().encoder.any(axis=(1, 2))).tolist())
    assert touched == [[], [], [], [2], [0, 2]]
