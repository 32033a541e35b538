"""The filter bank: from frames of samples to the level of each band, and each channel's mean, over a sliding window.

change = x[t] - x[t - 2]
drive += change - tuning band
band = retention band + tuning drive
total += |band|, or x for a mean

A segment's sum is the total at its end less the total at its start, so no sample outlives the next two.
Rounding can leave a filter humming faintly, so a channel that stays still has its filters cleared.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy import int32, uint64  # They spare Numba a wider product, and a check for a negative index.

from prizma.fixed_point.arithmetic import round_nearest
from prizma.fixed_point.jit import kernel
from prizma.golden_model.input.compression import compress
from prizma.spec.filters import COEFFICIENT, FILTER_FRACTION, START, Filters
from prizma.spec.frames import RAW, RowKind
from prizma.spec.state import Words

_LOWEST, _HIGHEST, _FRACTION = RAW.lowest, RAW.highest, COEFFICIENT.fraction


class History(NamedTuple):
    """What one frame leaves to the next. It lasts for a recording, and is no part of the learner's state.

    The filters of all channels lie in one line, band after band, so that they can be worked on as a vector.
    """

    tuning: Words  # each filter's constants
    retention: Words
    change: Words
    drive: Words
    band: Words
    earlier: Words  # 2 x channel: the last sample, and the one before
    still: Words  # for each channel, how many of its latest changes were zero, up to `still_samples`
    totals: Words  # for each filter, and then for each channel's mean
    marks: Words  # frame x cut x total: a ring of what the totals were where segments start
    progress: Words  # one record of PROGRESS


PROGRESS = np.dtype([(name, "i8") for name in ("slot", "frames", "agreed", "kind", "label")])


def blank_history(filters: Filters) -> History:
    """As at power-up, when the first frame starts a recording whether or not it says so."""
    count, channels = filters.channels * filters.bands, filters.channels
    return History(
        tuning=np.tile(filters.tuning, channels).astype(int32),
        retention=np.tile(filters.retention, channels).astype(int32),
        change=np.zeros(count, int32),
        drive=np.zeros(count, int32),
        band=np.zeros(count, int32),
        earlier=np.zeros((2, channels), np.int64),
        still=np.zeros(channels, np.int64),
        totals=np.zeros(count + channels, np.int64),
        marks=np.zeros((filters.frames, len(filters.cuts), count + channels), np.int64),
        progress=np.zeros(1, PROGRESS),
    )


@kernel
def _clear(filters: Filters, history: History, channel: int) -> None:
    for index in range(channel * filters.bands, (channel + 1) * filters.bands):
        history.drive[index] = history.band[index] = 0


@kernel
def _start(filters: Filters, history: History, samples: Words) -> None:
    """As if each channel had always stood at its first sample, so that an offset makes no filter ring."""
    history.progress[0]["frames"] = history.progress[0]["agreed"] = 0
    for channel in range(filters.channels):
        history.earlier[0, channel] = history.earlier[1, channel] = samples[channel]
        history.still[channel] = 0
        _clear(filters, history, channel)


@kernel
def _take_samples(filters: Filters, history: History, samples: Words, first: int) -> int:
    """One for each channel, from `first` on. Returns how many lie at a limit of their word."""
    clipped, means, bands = 0, uint64(len(history.band)), uint64(filters.bands)
    for channel in range(uint64(filters.channels)):
        sample = int(samples[uint64(first) + channel])
        change = sample - history.earlier[1, channel]
        history.earlier[1, channel], history.earlier[0, channel] = history.earlier[0, channel], sample
        history.totals[means + channel] += sample
        clipped += (sample == _LOWEST) | (sample == _HIGHEST)
        for index in range(channel * bands, channel * bands + bands):
            history.change[index] = change << FILTER_FRACTION
        history.still[channel] = still = (change == 0) * min(history.still[channel] + 1, filters.still_samples)
        if still == filters.still_samples:
            _clear(filters, history, int(channel))
    return clipped


@kernel
def _product(coefficient: int, value: int) -> int:
    return int(round_nearest(int(coefficient) * int(value), _FRACTION))


@kernel
def _step_filters(history: History) -> None:
    tuning, retention, change, drive, band, totals = (*history[:5], history.totals)
    for index in range(len(band)):
        drive[index] += change[index] + _product(-tuning[index], band[index])  # So every product is added.
        band[index] = _product(retention[index], band[index]) + _product(tuning[index], drive[index])
        totals[index] += abs(band[index])


@kernel
def _read_window(filters: Filters, history: History, features: Words) -> None:
    """Segments go from last to first, since each ends where the next starts."""
    channels, bands, segments = filters.channels, filters.bands, len(filters.segment_cuts)
    end, slot = history.totals, history.progress[0]["slot"]
    for segment in range(segments - 1, -1, -1):
        start = history.marks[slot - filters.segment_ages[segment], filters.segment_cuts[segment]]
        for channel in range(channels):
            for band in range(bands + 1):
                index = channel * bands + band if band < bands else channels * bands + channel
                place = (segment * channels + channel) * (bands + 1) + band
                features[place] = compress(end[index] - start[index], filters.floors[band])
        end = start


@kernel
def _agree(filters: Filters, progress: Any, tag: Any) -> None:
    """A window teaches only if all its frames have the same label."""
    same = tag["kind"] == progress["kind"] and tag["label"] == progress["label"]
    progress["agreed"] = min(progress["agreed"] + 1, filters.frames) if same else 1
    progress["kind"], progress["label"] = tag["kind"], tag["label"]
    if progress["agreed"] < filters.frames:
        tag["kind"] = RowKind.UNLABELLED.value


@kernel
def filter_frame(filters: Filters, history: History, words: Words, tag: Any, features: Words) -> tuple[bool, int]:
    """Returns whether a window ends with this frame, and how many samples were clipped.

    If one does, `features` are set, and `tag` becomes the window's.
    """
    progress, samples, clipped, cut = history.progress[0], words[1:], 0, 0
    if words[0] & START or not progress["frames"]:
        _start(filters, history, samples)
    progress["slot"] = slot = (progress["slot"] + 1) % filters.frames
    for time in range(filters.hop):
        if cut < len(filters.cuts) and time == filters.cuts[cut]:
            for index in range(len(history.totals)):
                history.marks[slot, cut, index] = history.totals[index]
            cut += 1
        clipped += _take_samples(filters, history, samples, time * filters.channels)
        _step_filters(history)
    _agree(filters, progress, tag)
    progress["frames"] = min(progress["frames"] + 1, filters.frames)
    whole = progress["frames"] == filters.frames
    if whole:
        _read_window(filters, history, features)
    return whole, clipped
