"""Any words with TLAST anywhere, into the exported Verilog: each frame gets one answer, and only good ones teach."""

import numpy as np
import pytest
from hypothesis import strategies as st
from support import BY_DOMAIN, EVERY_MECHANISM, eventful_rows, same_state
from verify.fuzzing import examples, fault_of, tags_by_word

from prizma import Config
from prizma.golden_model.backend import GoldenCore
from prizma.sim.build import Flavour, build
from prizma.sim.jobs import Field, Job
from prizma.sim.transport import BfmCore, load_bfm, patience
from prizma.spec.frames import NO_LABEL, RAW, RESULT, REWARDED, TAG, Fault, answer_field, row_words

ONE_FEATURE = Config(features=1, classes=2, experts=2, latents=1, scaling="linear", update_delay=1)
WORDS = st.sampled_from([0, 0x7FFF, 0x8000, NO_LABEL, REWARDED]) | st.integers(0, 0xFFFF)
SHARES = st.sampled_from([0, 128, 240])  # of 256 cycles


def frames_for(config):
    # A decoder that looked at too few bits would take a power of two for class 0.
    labels = st.integers(0, config.classes) | st.integers(0, 15).map(lambda bit: 1 << bit) | WORDS
    features = st.lists(WORDS, min_size=row_words(config), max_size=row_words(config))
    rest = features | st.lists(WORDS, max_size=3 * row_words(config) + 3)
    return st.lists(st.builds(lambda label, words: [label, *words], labels, rest), min_size=1, max_size=30)


@examples(30, 1000)
@pytest.mark.parametrize(
    "config",
    [BY_DOMAIN, *(pytest.param(each, marks=pytest.mark.verify) for each in (ONE_FEATURE, EVERY_MECHANISM))],
    ids=["a head", "one feature", "every mechanism"],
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
        taught = np.array([tags_by_word(config)[word] for word in np.where(faults, NO_LABEL, padded[:, 0])], TAG)
        expected, _ = golden.process(padded[:, 1:].astype(np.int16), taught)
        for name in RESULT.names:
            assert (answer_field(job.received, name) == expected[name])[faults != Fault.SHORT].all(), name
        assert same_state(core.read_state(), golden.read_state())
        counters = core.counters()
        assert (counters["rows"], counters["bad_frames"]) == (len(frames), np.count_nonzero(faults))
        seen.update(faults.tolist())

    assert seen == set(Fault)
