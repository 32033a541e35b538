"""From samples or pixels in raw units to the words that a front end takes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.host.scaling import CALIBRATION_ROWS, KNEE, Floats, Scaling, guessed_units, measure_columns, spread_over
from prizma.spec.config import Config
from prizma.spec.frames import RAW, RawRows
from prizma.spec.front_ends import FilterBank
from prizma.spec.state import State

_WORDS_PER_DEVIATION = 256  # at least, for samples that are not words already
_GREY_LEVELS = 256
_PIXELS_TESTED = 1 << 18  # for fractions
_DIMMEST = 1 / 16  # first images that are at least this bright, and at most 1, are taken to run from 0 to 1
_FEWEST_STEPS = 4  # fractions that span fewer words than this would be lost to rounding


@dataclass(frozen=True)
class SampleScaling(Scaling):
    """For a front end: each channel's `centre` is its origin, and its `unit` its resolution. An image is one channel.

    The core has no half of this. Readings from a converter or a camera go in as they are, and only others are scaled.
    Silence or a blank image says nothing of the units, so from those the scaling is `guessed`.
    """

    @classmethod
    def passing_words(cls, features: int) -> SampleScaling:
        return cls(np.zeros(features), np.ones(features), np.zeros(features, bool))

    @classmethod
    def calibrate(cls, config: Config, rows: NDArray[Any]) -> SampleScaling:
        """From the front end's frames, in raw units."""
        if isinstance(config.front_end, FilterBank):
            return cls.of_samples(config, rows[:, 1:], config.front_end.channels)
        return cls.of_pixels(rows)

    @classmethod
    def of_samples(cls, config: Config, frames: NDArray[Any], channels: int, zero: Any = 0.0) -> SampleScaling:
        """`zero` is the origin if it is near enough."""
        frames = frames[spread_over(len(frames), max(1, CALIBRATION_ROWS * channels // frames.shape[1]))]
        samples = frames.reshape(-1, channels).astype(float)
        # An unsigned converter rests at half its range, from where it would soon pass the top of a signed word.
        words = _are_words(samples, RAW.lowest, RAW.highest) and (np.abs(np.median(samples, axis=0)) < KNEE).all()
        if words and not np.any(zero):
            return replace(cls.passing_words(channels), guessed=not np.ptp(samples, axis=0).any())
        lowest, highest, centre, deviation, _ = measure_columns(config, samples)
        varies = highest / 2 - lowest / 2 > 0
        deviation = np.where(varies, deviation, np.median(deviation[varies]) if varies.any() else guessed_units(centre))
        resolution = 2.0 ** np.floor(np.log2(deviation)) / _WORDS_PER_DEVIATION
        origin = np.where(varies.any() & (np.abs(centre - zero) / resolution < KNEE / 4), zero, centre)
        return cls(origin, resolution, np.zeros(channels, bool), compresses=True, guessed=not varies.any())

    @classmethod
    def of_pixels(cls, images: NDArray[Any]) -> SampleScaling:
        black, white = min(0.0, float(images.min())), max(0.0, float(images.max()))
        some = images[spread_over(len(images), 1 + _PIXELS_TESTED // images.shape[1])]
        if black == 0 and white != 1 and white < _GREY_LEVELS and _are_whole(np.append(some, white)):
            return replace(cls.passing_words(1), guessed=not white)
        # Most such images run up to 1, however dim the first are.
        white = 1.0 if _DIMMEST < max(white, -black) <= 1 else white
        resolution = 2.0 ** np.ceil(np.log2(white / _GREY_LEVELS - black / _GREY_LEVELS))
        return cls(np.array([black]), np.array([resolution]), np.zeros(1, bool))

    @property
    def passes(self) -> bool:
        return not (self.compresses or self.centre.any()) and bool((self.unit == 1).all())

    @cached_property
    def resolution(self) -> Floats:
        return self.unit

    @cached_property
    def origin(self) -> Floats:
        return self.centre

    def for_range(self, config: Config) -> SampleScaling:
        return self

    def first_change(self, config: Config, rows: NDArray[Any], teaching: NDArray[np.bool_]) -> int:
        """The first row, if any teaches a change: filters must see a whole recording in one scale."""
        values = rows[:, isinstance(config.front_end, FilterBank) :].reshape(len(rows), -1, len(self.centre))
        return 0 if (teaching & (values != self.centre).any(axis=(1, 2))).any() else len(rows)

    def refined(self, config: Config, rows: NDArray[Any]) -> SampleScaling:
        if isinstance(config.front_end, FilterBank):
            return self.of_samples(config, rows[:, 1:], len(self.centre), self.centre)
        return self.of_pixels(rows)

    def check_units(self, config: Config, rows: NDArray[Any]) -> None:
        samples = isinstance(config.front_end, FilterBank)
        if self.compresses or (samples and np.can_cast(rows.dtype, np.int16)):
            return
        values = rows[:, samples:]
        lowest, highest = float(values.min()), float(values.max())
        least, most = ((each - self.origin[0]) / self.resolution[0] for each in (lowest, highest))
        bottom, top = (RAW.lowest, RAW.highest) if samples else (-_GREY_LEVELS, 4 * _GREY_LEVELS)
        if least < bottom or most > top:
            fault = "far larger"
        elif self.passes and highest - lowest < _FEWEST_STEPS and not _are_words(values, bottom, top):
            fault = "far smaller"
        else:
            return
        raise DataError(
            f"these values, from {lowest:g} to {highest:g}, are {fault} than those that set the input scaling: "
            "bring them to the same units"
        )

    def encode(self, rows: NDArray[Any]) -> RawRows:
        """The last axis holds each channel in turn, any number of times."""
        if np.can_cast(rows.dtype, np.int16) and self.passes:
            return rows.astype(np.int16, order="C", copy=False)
        return super().encode(rows.reshape(-1, len(self.unit))).reshape(rows.shape)

    def install(self, config: Config, state: State) -> None:
        """A fresh state already suits a front end's features."""


def scaling_type(config: Config) -> type[Scaling]:
    return SampleScaling if config.front_end else Scaling


def scaled_columns(config: Config) -> int:
    """How many values a scaling for this config has: one for each feature or channel."""
    return getattr(config.front_end, "channels", 1) if config.front_end else config.features


def _are_words(values: NDArray[Any], lowest: int, highest: int) -> bool:
    return bool(lowest <= values.min() and values.max() <= highest and _are_whole(values))


def _are_whole(values: NDArray[Any]) -> bool:
    return values.dtype.kind != "f" or bool((values == np.rint(values)).all())
