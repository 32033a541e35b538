"""A filter bank cannot overflow, whatever its samples, and cannot ring for ever.

The filters are linear but for three roundings of at most half a bit. So a state is at most the sum of the sizes of its
impulse responses, each times the greatest that its source can be. These responses come from the recursion itself, and
not from the transfer functions by which `prizma.spec.filters` chooses the widths.
"""

import numpy as np
import pytest
from banks import falling_silent, run_bank
from support import unlabelled

from prizma import FilterBank
from prizma.golden_model.input.filter_bank import blank_history, filter_frame
from prizma.golden_model.input.front_end import Extractor
from prizma.host.windows import frames_of
from prizma.spec.filters import COEFFICIENT, FILTER_FRACTION, design_filters
from prizma.spec.frames import RAW
from prizma.spec.front_ends import MAX_BANDS, MAX_WINDOW

STEPS = 1 << 13
LOUDEST = -RAW.lowest << FILTER_FRACTION
# The filters depend on the bands and on a segment's length, and on that only up to 512 samples.
FEW = [FilterBank(window, window, 1, 1, bands) for window, bands in [(4, 1), (4, 32), (50, 3), (MAX_WINDOW, 32)]]
MANY = [
    FilterBank(window, window, 3, 1, bands)
    for window in np.geomspace(3 * 4, 3 * 512, 24).round().astype(int).tolist()
    for bands in range(1, MAX_BANDS + 1)
]
EVERY_SIZE = pytest.mark.parametrize("banks", [FEW, pytest.param(MANY, marks=pytest.mark.verify)], ids=["few", "many"])


def impulse_responses(tuning, retention):
    """For each step, state x source x filter. The sources are a sample, and an error in the drive or in the band."""
    tuning, retention = tuning / 2**COEFFICIENT.fraction, retention / 2**COEFFICIENT.fraction
    drive = band = np.zeros((3, len(tuning)))
    for step in range(STEPS):
        drive = drive - tuning * band + np.array([[(step == 0) - (step == 2)], [step == 0], [0]])
        band = retention * band + tuning * drive + np.array([[0], [0], [step == 0]])
        yield np.array([drive, band])
    assert abs(np.array([drive, band])).max() < 1e-12, "what is left out must count for nothing"


def greatest_states(tuning, retention):
    """The drive has one rounding, and the band two."""
    sizes = sum(map(abs, impulse_responses(tuning, retention)))
    return np.einsum("asf,s->af", sizes, [LOUDEST, 1 / 2, 1])


@EVERY_SIZE
def test_no_samples_can_overflow_a_state_or_a_sum(banks):
    designs = [design_filters(bank) for bank in banks]
    greatest = greatest_states(*np.concatenate([(each.tuning, each.retention) for each in designs], axis=1))
    by_bank = np.split(greatest, np.cumsum([bank.bands for bank in banks])[:-1], axis=1)
    for bank, filters, (drive, band) in zip(banks, designs, by_bank, strict=True):
        # The RTL takes the mean through the same accumulator and totals. The model keeps its states in 32 bits.
        assert max(*drive, *band, LOUDEST) < 2 ** (filters.state_bits - 1) <= 2**31, bank
        assert max(*band, LOUDEST) * -(-bank.window // bank.segments) < 2 ** (filters.sum_bits - 1), bank
        assert filters.still_samples <= 2**RAW.bits, "the RTL keeps that count among the samples"
        assert abs(np.array([filters.tuning, filters.retention])).max() <= COEFFICIENT.highest, bank


@pytest.mark.parametrize("bank", [FEW[2], pytest.param(FilterBank(64, 64, 1, 1, 9), marks=pytest.mark.verify)], ids=str)
def test_the_worst_samples_come_close_to_that_bound_and_the_rtl_holds_them(bank):
    filters = design_filters(bank)
    greatest = greatest_states(filters.tuning, filters.retention)
    state, band = np.unravel_index(greatest.argmax(), greatest.shape)
    response = np.array([each[state, 0, band] for each in impulse_responses(filters.tuning, filters.retention)])
    signs = response[: filters.still_samples // bank.hop * bank.hop][::-1, None]
    frames = frames_of(bank, np.where(signs > 0, RAW.highest, RAW.lowest).astype(np.int16))
    history, features = blank_history(filters), np.zeros(bank.features, np.int16)
    for words in frames.astype(np.int64):
        filter_frame(filters, history, words, {"kind": 0, "label": 0}, features)
    assert 0.99 * greatest.max() < (history.drive, history.band)[state][band] <= greatest.max()
    run_bank(bank, frames, unlabelled(frames))


@EVERY_SIZE
def test_every_band_falls_silent(banks):
    for seed, bank in enumerate(banks):
        frames = frames_of(bank, falling_silent(bank, seed))
        levels = Extractor(bank)(frames, unlabelled(frames)).features.reshape(-1, bank.segments, bank.bands + 1)[
            ..., :-1
        ]
        assert levels[0].any(), bank
        assert not levels[-1].any(), bank
