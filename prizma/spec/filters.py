"""The integers that a `FilterBank` implies. Model and RTL both read these.

Each band is a two-pole band-pass filter, centred between its two edges and half as wide as they are apart:

H(z) = tuning (1 - z^-2) / (1 + (tuning^2 - 1 - retention) z^-1 + retention z^-2)

Its gain is not normalised, which saves a multiplication. The logarithm that follows takes the gain out.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.formats import Format, ceil_log2
from prizma.spec.front_ends import FilterBank
from prizma.spec.rule import RAW_BITS

COEFFICIENT = Format(16, 14)
FILTER_FRACTION = 5  # bits that a filter's state has below a sample's least
START = 1  # in the first word of a frame that starts a recording

LEVEL_FLOOR = 1 / 4  # of a sample's least bit: a quieter band reads as nearly silent
MEAN_FLOOR = 256  # a mean is linear up to about this size, and logarithmic beyond
_LOWEST_EDGE, _HIGHEST_EDGE = 2.0**-10, 0.48  # cycles a sample
_WIDTH = 1 / 2
_LONGEST_RESPONSE = 1 << 13  # samples, by which every band has decayed


class Filters(NamedTuple):
    """Numbers and arrays only, so that compiled kernels can take it whole."""

    channels: int
    bands: int
    hop: int
    frames: int  # that a window reaches over
    tuning: NDArray[np.int64]  # for each band, in COEFFICIENT
    retention: NDArray[np.int64]  # likewise
    still_samples: int  # a channel that has not moved for this long has its filters cleared. It is a power of two
    floors: NDArray[np.int64]  # what is added to a segment's sum before its logarithm: for each band, and then the mean
    cuts: NDArray[np.int64]  # ascending: the places in a frame before whose sample some segment starts
    segment_cuts: NDArray[np.int64]  # which of them each segment starts at
    segment_ages: NDArray[np.int64]  # and how many frames before the window's last
    state_bits: int  # signed, and enough for any input
    sum_bits: int  # signed, and enough for any segment. Running totals may wrap at this width


def band_edges(bank: FilterBank) -> NDArray[np.float64]:
    """In cycles a sample, from half a cycle in a segment. They are closer at low frequencies, the more so if few."""
    lowest = max(_LOWEST_EDGE, bank.segments / bank.window / 2)
    return np.asarray(lowest + (_HIGHEST_EDGE - lowest) * np.linspace(0, 1, bank.bands + 1) ** (9 / 8 + 3 / bank.bands))


def _coefficients(bank: FilterBank) -> NDArray[np.int64]:
    """Tunings and retentions, by the bilinear transform."""
    edges = np.tan(np.pi * band_edges(bank))
    centre_squared, width = edges[1:] * edges[:-1], _WIDTH * np.diff(edges)
    scale = 1 + width + centre_squared
    exact = np.array([2 * np.sqrt(centre_squared / scale), 1 - 2 * width / scale])
    return np.asarray(np.rint(exact * 2**COEFFICIENT.fraction), np.int64)


def responses(bank: FilterBank, frequencies: NDArray[np.float64]) -> NDArray[np.float64]:
    """Band x frequency, in cycles a sample: each band's gain over that at its peak."""
    tuning, retention = _coefficients(bank)[..., None] / 2**COEFFICIENT.fraction
    delay = np.exp(-2j * np.pi * frequencies)
    return np.asarray(abs((1 - retention) / 2 * (1 - delay**2) / _denominator(tuning, retention, delay)))


def _denominator(tuning: NDArray[np.float64], retention: NDArray[np.float64], delay: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(1 + (tuning**2 - 1 - retention) * delay + retention * delay**2)


def _reach(tuning: NDArray[np.float64], retention: NDArray[np.float64]) -> tuple[float, int]:
    """A bound on any state, in samples' least bits, and how long the input takes to fade below one of those."""
    delay = np.exp(-2j * np.pi * np.fft.rfftfreq(_LONGEST_RESPONSE))
    tuning, retention = tuning[:, None], retention[:, None]
    poles = _denominator(tuning, retention, delay)

    def sizes(*numerators: NDArray[Any]) -> NDArray[np.float64]:
        return np.abs([np.fft.irfft(each / poles) for each in numerators])

    from_input = sizes(tuning * (1 - delay**2), (1 - retention * delay) * (1 - delay**2)) * 2 ** (RAW_BITS - 1)
    # The three roundings add at most half a bit each, by one of these paths.
    from_rounding = sizes(tuning, 1 - retention * delay, 1 - delay).sum(axis=(0, 2)) / 2**FILTER_FRACTION
    left = from_input[..., ::-1].cumsum(axis=2)[..., ::-1]
    return float((left[..., 0] + from_rounding).max()), int((left.max(axis=(0, 1)) < 1).argmax())


@cache
def design_filters(bank: FilterBank) -> Filters:
    words = _coefficients(bank)
    tuning, retention = words / 2**COEFFICIENT.fraction
    greatest, fading = _reach(tuning, retention)
    state_bits = 1 + math.ceil(math.log2(greatest + 1)) + FILTER_FRACTION
    peak_gains, length = 2 * tuning / (1 - retention), bank.window / bank.segments
    floors = np.append(LEVEL_FLOOR * peak_gains * 2**FILTER_FRACTION, MEAN_FLOOR) * length
    frames, places = np.divmod(bank.lead + np.arange(bank.segments) * bank.window // bank.segments, bank.hop)
    cuts, segment_cuts = np.unique(places, return_inverse=True)
    return Filters(
        channels=bank.channels,
        bands=bank.bands,
        hop=bank.hop,
        frames=bank.frames,
        tuning=words[0],
        retention=words[1],
        still_samples=1 << ceil_log2(fading + 1),
        floors=np.rint(floors).astype(np.int64),
        cuts=cuts,
        segment_cuts=segment_cuts,
        segment_ages=bank.frames - 1 - frames,
        state_bits=state_bits,
        sum_bits=state_bits + ceil_log2(math.ceil(length)),
    )
