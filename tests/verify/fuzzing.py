"""What the fuzzers share. Hypothesis is seeded in `conftest.py`."""

import tracemalloc
from contextlib import contextmanager

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from prizma.spec.frames import NO_LABEL, REWARDED, Fault, RowKind, row_words
from prizma.spec.packets import END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE


def examples(quick, thorough):
    """Gives a test `fuzz(*strategies)`, which runs what it decorates: briefly, and at length in `make verify`."""

    def fuzzer(count):
        limits = settings(max_examples=count, suppress_health_check=list(HealthCheck))
        return lambda *strategies: lambda check: limits(given(*strategies)(check))()

    runs = [
        pytest.param(fuzzer(quick), id="quick"),
        pytest.param(fuzzer(thorough), id="long", marks=pytest.mark.verify),
    ]
    return pytest.mark.parametrize("fuzz", runs)


@contextmanager
def allocating_at_most(limit):
    """NumPy reports its arrays to tracemalloc too."""
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= limit, f"{peak:,} bytes were allocated"


_LINE_BYTES = st.sampled_from([END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE]) | st.integers(0, 255)
LINE_NOISE = st.lists(_LINE_BYTES, max_size=24).map(bytes)


@st.composite
def damaged(draw, content):
    """`content` with some stretches dropped, replaced or added to."""
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(content)))
        content = content[:at] + draw(LINE_NOISE) + content[at + draw(st.sampled_from([0, 1, 2, 9, len(content)])) :]
    return content


def tags_by_word(config):
    """Each word that may start a frame, and the kind and label that it stands for."""
    others = {NO_LABEL: (RowKind.UNLABELLED, 0)} | ({REWARDED: (RowKind.REWARDED, 0)} if config.trace_decay else {})
    return {label: (RowKind.LABELLED, label) for label in range(config.classes)} | others


def fault_of(config, frame):
    if len(frame) != row_words(config) + 1:
        return Fault.SHORT if len(frame) <= row_words(config) else Fault.LONG
    return Fault.NONE if frame[0] in tags_by_word(config) else Fault.LABEL
