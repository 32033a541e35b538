"""Any words with TLAST anywhere, into the exported Verilog: each frame gets one answer, and only good ones teach."""

from itertools import chain

import numpy as np
import pytest
from hypothesis import strategies as st
from support import BY_DOMAIN, EVERY_MECHANISM, FILTERED, eventful_rows, same_state
from verify.fuzzing import examples, fault_of, tags_by_word

from prizma import Config, FilterBank
from prizma.golden_model.backend import GoldenCore
from prizma.sim.build import Flavour, build
from prizma.sim.jobs import Field, Job
from prizma.sim.transport import BfmCore, load_bfm, patience
from prizma.spec.filters import START
from prizma.spec.frames import NO_LABEL, RAW, RESULT, REWARDED, TAG, Fault, answer_field, row_words

ONE_FEATURE = Config(features=1, classes=2, experts=2, latents=1, scaling="linear", update_delay=1)
WORDS = st.sampled_from([0, 0x7FFF, 0x8000, NO_LABEL, REWARDED]) | st.integers(0, 0xFFFF)
SHARES = st.sampled_from([0, 128, 240])  # of 256 cycles


def frames_for(config):
    # A decoder that looked at too few bits would take a power of two for class 0.
    labels = st.integers(0, config.classes) | st.integers(0, 15).map(lambda bit: 1 << bit) | WORDS
    features = st.lists(WORDS, min_size=row_words(config), max_size=row_words(config))
    rest = features | st.lists(WORDS, max_size=3 * row_words(config) + 3)
    frame = st.builds(lambda label, words: [label, *words], labels, rest)
    if not isinstance(config.front_end, FilterBank):
        return st.lists(frame, min_size=1, max_size=30)
    # A window teaches only after a run of good frames with one label.
    going_on = st.builds(lambda label, words: [label, 0, *words[1:]], st.integers(0, config.classes - 1), features)
    runs = st.builds(lambda each, count: [each] * count, frame | going_on, st.integers(1, config.front_end.frames + 1))
    return st.lists(runs, min_size=1, max_size=12).map(lambda runs: list(chain(*runs)))


@examples(30, 1000)
@pytest.mark.parametrize(
    "config",
    [BY_DOMAIN, *(pytest.param(each, marks=pytest.mark.verify) for each in (ONE_FEATURE, EVERY_MECHANISM, FILTERED))],
    ids=["a head", "one feature", "every mechanism", "a filter bank"],
)
def test_any_frames(fuzz, config):
    program, (fresh, rows, labels), seen = build(config, Flavour.LIBRARY), eventful_rows(config, 0, 200), set()
    trained = GoldenCore(config, fresh)
    trained.process(rows, labels)

    @fuzz(frames_for(config), SHARES, SHARES)
    def _(frames, gaps, stalls):
        run_job, golden = load_bfm(program), GoldenCore(config, trained.read_state())
        core = BfmCore(config, golden.read_state(), run_job)
        beats = [word | (at == len(frame)) << RAW.bits for frame in frames for at, word in enumerate(frame, 1)]
        job = Job(beats, len(frames), patience(config))
        job.words[[Field.GAPS, Field.STALLS]] = gaps, stalls
        run_job(job)
        assert job.fault is None

        faults = np.array([fault_of(config, frame) for frame in frames])
        assert answer_field(job.received, "fault").tolist() == faults.tolist()
        padded = np.array([(frame + [0] * row_words(config))[: row_words(config) + 1] for frame in frames], np.uint16)
        if isinstance(config.front_end, FilterBank):
            padded[1:, 1][faults[:-1] != Fault.NONE] |= START
        taught = np.array([tags_by_word(config)[word] for word in np.where(faults, NO_LABEL, padded[:, 0])], TAG)
        expected, _ = golden.process(padded[:, 1:].astype(np.int16), taught)
        for name in RESULT.names:
            found = answer_field(job.received, name).astype(RESULT[name])
            assert (found == expected[name])[faults != Fault.SHORT].all(), name
        assert same_state(core.read_state(), golden.read_state())
        counters = core.counters()
        assert (counters["rows"], counters["bad_frames"]) == (len(frames), np.count_nonzero(faults))
        seen.update(faults.tolist())

    assert seen == set(Fault)
