from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal
from support import eventful_frames, unlabelled

from prizma import FilterBank
from prizma.golden_model.input.filter_bank import blank_history, filter_frame
from prizma.golden_model.input.front_end import Extractor
from prizma.host.windows import frame_tags, frames_of
from prizma.spec.filters import COEFFICIENT, FILTER_FRACTION, band_edges, design_filters, responses
from prizma.spec.frames import RAW, RowKind, labelled
from prizma.spec.rule import OCTAVE

BANKS = [
    FilterBank(40, 10, channels=8),
    FilterBank(100, 33, segments=3, channels=2),
    FilterBank(512, 700, channels=1),
    FilterBank(4000, 2000, segments=4, channels=1, bands=32),
    FilterBank(4, 1, channels=1, bands=1),
]
each_bank = pytest.mark.parametrize("bank", [bank.completed() for bank in BANKS], ids=lambda bank: str(bank.window))


@st.composite
def banks(draw):
    window, hop = draw(st.integers(4, 40)), draw(st.integers(1, 50))
    segments = draw(st.integers(1, min(3, window // 4)))
    return FilterBank(window, hop, segments, channels=draw(st.integers(1, 3)), bands=draw(st.integers(1, 4)))


def noise(bank, length, seed=0):
    return np.random.default_rng(seed).integers(-3000, 3000, (length, bank.channels)).astype(np.int16)


def extract(bank, *recordings):
    frames = np.concatenate([frames_of(bank, each.astype(np.int16)) for each in recordings])
    return Extractor(bank)(frames, unlabelled(frames))


def band_passes(bank):
    """SciPy's design of each band, from an analogue resonator with a peak gain of one."""
    edges = 2 * np.tan(np.pi * band_edges(bank))
    for low, high in pairwise(edges):
        yield signal.bilinear([(high - low) / 2, 0], [1, (high - low) / 2, low * high])


def in_floating_point(bank, samples):
    """Window x segment x channel x feature, in octaves."""
    levels = [abs(signal.lfilter(*each, samples - samples[0], axis=0)) * 4 for each in band_passes(bank)]
    values = np.stack([*levels, samples / 256], axis=-1)
    cuts = np.arange(bank.segments) * bank.window // bank.segments
    starts = range(0, len(samples) - bank.window + 1, bank.hop)
    means = np.array([np.add.reduceat(values[at : at + bank.window], cuts) for at in starts])
    means /= bank.window / bank.segments
    return np.sign(means) * np.log2(1 + abs(means))


@each_bank
@pytest.mark.parametrize(("deviation", "most"), [(4, 0.12), (100, 0.015), (8000, 0.015)])
def test_features_agree_with_scipy(bank, deviation, most):
    """`pytest -s` shows the errors."""
    random, length = np.random.default_rng(0), 3 * max(bank.window, bank.hop, 100)
    tone = np.sin(np.arange(length)[:, None] * random.uniform(0, np.pi, bank.channels))
    samples = deviation * (random.normal(size=tone.shape) + tone) + random.normal(0, 2000, bank.channels)
    samples = np.rint(samples).clip(RAW.lowest, RAW.highest)
    expected = in_floating_point(bank, samples)
    errors = extract(bank, samples).features.reshape(expected.shape) / OCTAVE - expected
    print(f"worst {abs(errors).max():.3f}, root mean square {np.sqrt(np.mean(errors**2)):.4f} octave")
    assert abs(errors).max() < most


@each_bank
def test_the_responses_agree_with_scipy(bank):
    frequencies = np.linspace(0.001, 0.499, 300)
    expected = [abs(signal.freqz(*each, frequencies, fs=1)[1]) for each in band_passes(bank)]
    np.testing.assert_allclose(responses(bank, frequencies), expected, atol=0.03)


@settings(max_examples=25)
@given(banks(), st.integers(0, 1000), st.lists(st.integers(0, 60), max_size=5))
def test_cuts_change_nothing(bank, seed, cuts):
    frames, tags = eventful_frames(bank, 3, seed, 60)
    whole, extractor = Extractor(bank)(frames, tags), Extractor(bank)
    parts = [
        extractor(*part) for part in zip(np.split(frames, sorted(cuts)), np.split(tags, sorted(cuts)), strict=True)
    ]
    for name in ("features", "tags", "whole"):
        assert np.array_equal(np.concatenate([getattr(part, name) for part in parts]), getattr(whole, name))
    assert sum(part.clipped for part in parts) == whole.clipped


@settings(max_examples=25)
@given(banks(), st.lists(st.integers(1, 150), min_size=1, max_size=4))
def test_each_recording_has_its_own_windows_whatever_came_before(bank, lengths):
    recordings = [noise(bank, length, seed) for seed, length in enumerate(lengths)]
    alone = [extract(bank, each).features for each in recordings]
    counts = [len(range(0, length - bank.window + 1, bank.hop)) for length in lengths]
    assert [*map(len, alone)] == counts == [*map(bank.windows_in, lengths)]
    assert np.array_equal(extract(bank, *recordings).features, np.concatenate(alone))


@settings(max_examples=40)
@given(banks(), st.lists(st.tuples(st.integers(-1, 1), st.integers(1, 60)), min_size=1, max_size=6))
def test_a_window_teaches_only_if_all_its_samples_have_one_label(bank, runs):
    labels = np.repeat(*np.transpose([*runs, (0, bank.window)]))
    tags = frame_tags(bank, labelled(labels.clip(0), labels >= 0))
    found = Extractor(bank)(frames_of(bank, noise(bank, len(labels))), tags).tags
    # A frame has one label, so the samples that share a window's first frame count too.
    lead = bank.lead if bank.frames > 1 else 0
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(labels, (lead, 0), "edge"), lead + bank.window)
    windows = windows[:: bank.hop]
    expected = np.where(np.ptp(windows, axis=1) == 0, windows[:, 0], -1)
    assert np.array_equal(np.where(found["kind"] == RowKind.LABELLED, found["label"], -1), expected)


@settings(max_examples=10)
@given(banks(), st.integers(0, 1000))
def test_compiled_code_agrees_with_plain_python(bank, seed):
    (frames, tags), filters = eventful_frames(bank, 3, seed, 12), design_filters(bank)
    compiled, history, features = Extractor(bank)(frames, tags), blank_history(filters), np.zeros(bank.features, int)
    rows, clipped = [], 0
    for words, tag in zip(frames.astype(np.int64), tags, strict=True):
        whole, more = filter_frame(filters, history, words, tag, features)
        rows, clipped = rows + [features.tolist()] * bool(whole), clipped + more
    assert (rows, clipped) == (compiled.features.tolist(), compiled.clipped)
    assert np.array_equal(tags[compiled.whole], compiled.tags)


def exact_states(filters, band, samples):
    """A band's `drive` and `band` after each sample, with no rounding and no limit."""
    tuning, retention = (each[band] / 2**COEFFICIENT.fraction for each in (filters.tuning, filters.retention))
    poles, change = [1, tuning**2 - 1 - retention, retention], signal.lfilter([1, 0, -1], 1, samples - samples[0])
    return np.array([signal.lfilter(zeros, poles, change) for zeros in ([1, -retention], [tuning])])


@pytest.mark.parametrize("bank", [*BANKS, FilterBank(65536, 65536, channels=1, bands=32)], ids=lambda b: str(b.window))
def test_the_worst_input_for_each_state_fits_its_word(bank):
    """That input is at a limit on every sample, with the sign of the state's impulse response, backwards."""
    filters = design_filters(bank := FilterBank(bank.window, bank.hop, bank.segments, 1, bank.completed().bands))
    length, greatest = bank.window + bank.hop * (4096 // bank.hop), 0
    for band in {0, bank.bands // 2, bank.bands - 1}:
        for state, response in enumerate(exact_states(filters, band, np.eye(1, length + 1, 1)[0])[:, 1:]):
            samples, extractor = np.where(response[::-1] > 0, RAW.highest, RAW.lowest), Extractor(bank)
            extractor(frames := frames_of(bank, samples[:, None].astype(np.int16)), unlabelled(frames))
            exact = exact_states(filters, band, samples.astype(float)) * 2**FILTER_FRACTION
            history = extractor._parts[1]
            assert (history.drive, history.band)[state][band] == pytest.approx(exact[state, -1], rel=0.001)
            greatest = max(greatest, abs(exact).max())
            segment = -(-bank.window // bank.segments)
            assert abs(exact[1]).max() * segment < 2 ** (filters.sum_bits - 1)
    assert 2 ** (filters.state_bits - 3) < greatest < 2 ** (filters.state_bits - 1) <= 2**31


@settings(max_examples=25)
@given(banks(), st.integers(RAW.lowest, RAW.highest))
def test_levels_end_at_exactly_zero_once_the_input_is_still(bank, level):
    length = design_filters(bank).still_samples + 2 + bank.window + bank.hop
    samples = np.concatenate([10 * noise(bank, 50), np.full((length, bank.channels), level)])
    assert not extract(bank, samples).features[-1].reshape(-1, bank.bands + 1)[:, :-1].any()


@each_bank
def test_an_offset_changes_only_the_means(bank):
    samples = noise(bank, 2 * bank.window)
    plain, raised = (extract(bank, samples + offset).features.reshape(-1, bank.bands + 1) for offset in (0, 20_000))
    assert np.array_equal(plain[:, :-1], raised[:, :-1])
    assert (raised[:, -1] > plain[:, -1]).all()
