"""From values in raw units to the core's 16-bit input words, and the gain and offset that the core then applies."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.spec.config import Config
from prizma.spec.frames import RAW, RawRows
from prizma.spec.rule import GAIN_FRACTION
from prizma.spec.state import State

CALIBRATION_ROWS = 20_000  # at most
_WORDS_PER_UNIT = 512  # at least, which leaves words room for 32 units on either side of zero
_WIDE_WORDS_PER_UNIT = 64  # the same for a scaling that compresses
KNEE = 1 << 14  # beyond this word, such a scaling spends WORDS_PER_OCTAVE on each doubling
WORDS_PER_OCTAVE = 1 << 10
_NEAR_ZERO = 8  # units
_USUAL_SHARE, _STRAY_DISTANCE = 0.9, 4  # a stray reading is this many times further from the median than that share
_UNITS_PER_SIZE = 8  # with no spread to measure, a unit is this much smaller than the values
_UNIT_OF_ZEROS = 1 / 16  # and with no size either, words resolve 0.001 and reach a million
_UNITS_PER_CHANGE = 1 / 16, 2  # the least and the most that a guessed unit may be, over its feature's first change
_LEAST_CHANGE = 1e-300  # a resolution must not underflow
_SKEW = 1.0
_DETECTOR_SPAN = 4  # the most units that the range of a detector's first rows may cover
_LOWEST, _HIGHEST = float(RAW.lowest), float(RAW.highest)

Floats = NDArray[np.float64]


def spread_over(rows: int, most: int) -> NDArray[np.int64]:
    """The ascending numbers of up to `most` rows, one from each of as many equal stretches.

    Each is drawn at random, since a fixed stride would see only one phase of interleaved sensors or classes.
    """
    edges = np.arange(min(rows, most) + 1) * max(rows, most) // most
    # RandomState's draws are the same in every version of NumPy.
    return np.random.RandomState(0).randint(edges[:-1], edges[1:], dtype=np.int64)


def _without_strays(rows: Floats) -> Floats:
    """Clipped, so that a stray reading cannot set a feature's scale, unless such readings are all that it has."""
    halves = np.sort(rows / 2, axis=0)  # Halving keeps a distance from overflowing.
    median = halves[len(rows) // 2]
    distances = np.sort(np.abs(halves - median), axis=0)
    # A feature that is mostly at one value takes the median of its other distances.
    place = np.maximum(int(_USUAL_SHARE * len(rows)), ((distances == 0).sum(axis=0) + len(rows) - 1) // 2)
    with np.errstate(over="ignore"):
        reach = _STRAY_DISTANCE * np.take_along_axis(distances, place[None], axis=0)[0]
        return np.asarray(rows.clip(2 * (median - reach), 2 * (median + reach)))


def guessed_units(values: Floats) -> Floats:
    """From one row. Each feature's size is tempered by the usual size, since one value may be small by chance."""
    sizes = np.abs(values)
    if not sizes.any():
        return np.full(len(values), _UNIT_OF_ZEROS)
    usual = np.quantile(sizes[sizes > 0], 0.5, method="lower")
    return np.asarray(np.sqrt(np.where(sizes > 0, sizes, usual)) * np.sqrt(usual) / _UNITS_PER_SIZE)


def _compressed(words: NDArray[Any]) -> NDArray[Any]:
    """A logarithm that is straight within each octave, which a driver can repeat exactly with no library."""
    mantissa, exponent = np.frexp(np.minimum(np.abs(words), 2.0**40).astype(float) / KNEE)
    return np.asarray(np.copysign(KNEE + WORDS_PER_OCTAVE * (exponent + 2 * mantissa - 2), words))


def measure_columns(config: Config, rows: Floats) -> tuple[NDArray[Any], ...]:
    """Each feature's lowest and highest value and, unless features share a scale, its centre, unit and curve."""
    lowest, highest = rows.min(axis=0), rows.max(axis=0)
    if config.scaling == "image":
        return lowest, highest
    varies = highest / 2 - lowest / 2 > 0
    rows = _without_strays(rows)
    low, high = rows.min(axis=0), rows.max(axis=0)
    # Working from 0 to 2 keeps powers from overflowing or vanishing.
    size = np.where(varies, high / 2 - low / 2, 1.0)
    rows = rows / size - low / size
    mean, deviation = rows.mean(axis=0), rows.std(axis=0)
    skewed = ((rows - mean) ** 3).mean(axis=0) > _SKEW * deviation**3
    curved = skewed & varies & (config.scaling != "linear")
    unit = np.where(curved, 2 * np.sqrt(rows).var(axis=0), deviation)
    if config.detects and config.has_wide_range:
        # A feature that seldom moves has a tiny deviation, and would raise a false alarm whenever it did.
        unit = np.maximum(unit, np.where(curved, 4 / _DETECTOR_SPAN**2, 2 / _DETECTOR_SPAN))
    return lowest, highest, low + np.where(curved, 0.0, mean * size), unit * size, curved


@dataclass(frozen=True)
class Scaling:
    """The host sends `round((value - origin) / resolution)`, and the core maps `centre` to 0 and a `unit` to 1.

    Resolutions are powers of two and origins are zero where possible, so integer readings pass exactly.
    For a core with a wide range, values too far out for a word are compressed. Otherwise they are clipped.
    """

    centre: Floats
    unit: Floats
    curved: NDArray[np.bool_]  # features that then take a square root
    compresses: bool = False
    guessed: bool = False  # no row has yet differed from `centre`, so the units come from its size alone

    @classmethod
    def passing_words(cls, features: int) -> Scaling:
        """For rows that are the core's input words already: the host sends each as it is."""
        return cls(np.zeros(features), np.full(features, float(_WORDS_PER_UNIT)), np.zeros(features, bool))

    @classmethod
    def calibrate(cls, config: Config, rows: NDArray[Any]) -> Scaling:
        """From the rows that are whole, since with modules NaN marks a gap."""
        if config.modules > 1:
            rows = rows[~np.isnan(rows).any(axis=1)]
            if not len(rows):
                raise DataError(
                    "cannot set the input scaling, since every row has a NaN: call calibrate() with whole rows"
                )
        return cls.from_strips(config, [rows[spread_over(len(rows), CALIBRATION_ROWS)]])

    @classmethod
    def from_strips(cls, config: Config, strips: Iterable[NDArray[Any]]) -> Scaling:
        """Each strip holds the next few features of the same rows, so that wide rows need not be held whole."""
        parts = []
        for rows in strips:
            parts.append(measure_columns(config, rows.astype(float, copy=False)))
        lowest, highest, *rest = map(np.concatenate, zip(*parts, strict=True))
        varies = highest / 2 - lowest / 2 > 0
        if not varies.any() and (config.scaling == "image" or not config.has_wide_range):
            count = "1 sample" if len(rows) == 1 else f"{len(rows)} identical samples"
            raise DataError(f"cannot set the input scaling from {count}: call calibrate() with rows that vary")
        if config.scaling == "image":
            shared = np.ones(config.features)
            centre, unit, curved = shared * lowest.min(), shared * (highest.max() / 2 - lowest.min() / 2), shared > 0
        else:
            centre, unit, curved = rest
            unit = np.where(varies, unit, np.median(unit[varies])) if varies.any() else guessed_units(centre)
        return cls(centre, unit, curved, config.has_wide_range, guessed=not varies.any())

    def for_range(self, config: Config) -> Scaling:
        """A guessed unit can be far out, which only a wide range forgives."""
        if self.guessed and not config.has_wide_range:
            raise DataError("this config cannot take its scaling from one sample: call calibrate() with rows that vary")
        return replace(self, compresses=config.has_wide_range)

    def check_units(self, config: Config, rows: NDArray[Any]) -> None:
        """Refuse rows that are plainly in other units than those that set the scaling. Features can be anything."""

    def first_change(self, config: Config, rows: NDArray[Any], teaching: NDArray[np.bool_]) -> int:
        """The row from which a guessed scaling is to be refined, or else how many rows there are."""
        changes = ((rows < self.centre) | (rows > self.centre)).any(axis=1)
        return int(np.append(changes & teaching, True).argmax())

    def refined(self, config: Config, rows: NDArray[Any]) -> Scaling:
        """With guessed units brought near to the changes that the first row shows. The centre still reads zero.

        A size says little of the spread: a barometer reads 1013 and moves by 0.1.
        """
        halved = np.abs(np.asarray(rows[0], float) / 2 - self.centre / 2)  # so that it cannot overflow
        with np.errstate(over="ignore"):
            unit = self.unit.clip(*(halved * (2 * each) for each in _UNITS_PER_CHANGE))
        return replace(self, unit=np.where(halved > _LEAST_CHANGE, unit, self.unit), guessed=False)

    @cached_property
    def resolution(self) -> Floats:
        words_per_unit = _WIDE_WORDS_PER_UNIT if self.compresses else _WORDS_PER_UNIT
        return np.asarray(2.0 ** np.floor(np.log2(self.unit)) / words_per_unit)

    @cached_property
    def origin(self) -> Floats:
        return np.where(np.abs(self.centre) / _NEAR_ZERO < self.unit, 0.0, self.centre)

    @cached_property
    def _single_resolution(self) -> NDArray[np.float32] | None:
        """Dividing by a power of two is exact, so with no origin to subtract, single precision gives the same words."""
        fits = not self.origin.any() and (np.abs(np.log2(self.resolution)) < 100).all()
        return self.resolution.astype(np.float32) if fits else None

    def encode(self, rows: NDArray[Any]) -> RawRows:
        with np.errstate(over="ignore"):  # Values that far out are clipped next.
            if self._single_resolution is not None and np.can_cast(rows.dtype, np.float32):
                words = rows.astype(np.float32, order="C")
                words /= self._single_resolution
            else:
                words = np.subtract(rows, self.origin, order="C")
                words /= self.resolution
        if self.compresses and (far := np.abs(words) > KNEE).any():
            # Rounded while it is still in double precision.
            words[far] = np.rint(_compressed(words[far]))
        return np.asarray(np.rint(words, out=words).clip(_LOWEST, _HIGHEST, out=words), np.int16)

    def install(self, config: Config, state: State) -> None:
        """Set the front end's gains and offsets."""
        gain = np.rint(self.resolution / self.unit * 2.0 ** (config.input_fraction + GAIN_FRACTION))
        state.gain[:], state.curved[:] = gain, self.curved[: len(state.curved)]
        # Rounded as the core rounds, so that a feature that stays at its centre reads exactly zero.
        state.offset[:] = np.floor(self.encode(self.centre[None])[0] * gain / 2**GAIN_FRACTION + 0.5)
