"""Which logs of writes the monitor accepts. Here a second golden model stands in for the core and its taps."""

import ctypes

import numpy as np
import pytest
from support import BY_DOMAIN, eventful_rows

from prizma.golden_model.backend import GoldenCore
from prizma.sim.monitor import Monitor
from prizma.spec.layout import state_map
from prizma.spec.state import regions

STATE, ROWS, TAGS = eventful_rows(BY_DOMAIN, 0, 100)


@pytest.fixture(scope="module")
def changes():
    """As (row, region, address, word), in order of row."""
    golden, found, placements = GoldenCore(BY_DOMAIN, STATE), [], state_map(BY_DOMAIN).placements()
    for row in range(len(ROWS)):
        before = golden.read_state()
        golden.process(ROWS[row : row + 1], TAGS[row : row + 1])
        for name, (elements, addresses) in placements.items():
            old, new = (getattr(state, name).ravel()[elements].tolist() for state in (before, golden.read_state()))
            size = 1 << regions(BY_DOMAIN)[name].format.bits
            found += [
                (row, name, at, now % size) for at, was, now in zip(addresses, old, new, strict=True) if was != now
            ]
    return found


def accepts(changes):
    monitor = Monitor(BY_DOMAIN)
    monitor.expect(GoldenCore(BY_DOMAIN, STATE), ROWS, TAGS)
    log = (ctypes.c_int64 * 3).from_address(monitor.address)
    log[0], logged = len(changes), (ctypes.c_int64 * log[1]).from_address(log[2])
    for index, (_, _, address, word) in enumerate(changes[: len(logged)]):
        logged[index] = int(address) << 32 | word
    return monitor.agrees()


def test_a_store_may_lag_and_take_a_rows_words_in_any_order(changes):
    assert accepts(changes)
    assert accepts(sorted(changes[::-1], key=lambda change: change[0] + 5 * (change[1] == "decoder")))


def test_a_wrong_missing_or_extra_change_is_refused(changes):
    for at in np.random.default_rng(0).integers(len(changes), size=10):
        row, name, address, word = changes[at]
        wrong = row, name, address, word ^ 1
        for replacement in ([wrong], [], [wrong, changes[at]]):
            assert not accepts(changes[:at] + replacement + changes[at + 1 :])


def test_a_word_that_lags_behind_the_rest_of_its_store_is_refused(changes):
    assert not accepts(sorted(changes, key=lambda change: change[0] + 1.5 * (change[1] == "role")))
