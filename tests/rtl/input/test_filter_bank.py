import numpy as np
import pytest
from banks import check_cycles, falling_silent, run_bank
from support import eventful_frames, unlabelled

from prizma import FilterBank
from prizma.golden_model.input.front_end import Extractor
from prizma.host.windows import frames_of
from prizma.spec.filters import design_filters

# With the number of frames to run.
BANKS = {
    "one filter, on every sample": (FilterBank(4, 1, channels=1, bands=1), 40),
    "uneven segments": (FilterBank(13, 5, segments=3, channels=2, bands=2), 12),
    "a hop past the window": (FilterBank(4, 7, channels=3, bands=3), 4),
    "most filters": pytest.param((FilterBank(4, 2, channels=16, bands=32), 3), marks=pytest.mark.long),
}


@pytest.mark.parametrize("case", BANKS.values(), ids=BANKS)
def test_features_are_the_models_through_gaps_and_stalls(case):
    bank, count = case
    run_bank(bank, *eventful_frames(bank, 3, 0, count), hesitation=0.5)


@pytest.mark.parametrize("case", BANKS.values(), ids=BANKS)
def test_a_steady_stream_takes_the_stated_cycles(case):
    bank = case[0]
    frames, tags = eventful_frames(bank, 3, 1, bank.frames + 1)
    frames[:, 0] = 0  # Power-up starts a recording.
    check_cycles(bank, frames, tags)


def test_a_channel_that_stays_still_is_cleared_on_the_same_sample():
    """These samples leave a filter humming, so a window that is read on each of them shows when that stops."""
    bank = FilterBank(4, 1, channels=1, bands=1)
    frames = frames_of(bank, falling_silent(bank, 0))
    levels = Extractor(bank)(frames, unlabelled(frames)).features[:, :-1].any(axis=1)
    assert np.flatnonzero(levels)[-1] == design_filters(bank).still_samples + bank.window - 1
    run_bank(bank, frames, unlabelled(frames))
