"""Cuts files of samples into recordings, and checks that they suit a filter bank."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from prizma.errors import DataError
from prizma.recordings.blocks import Block
from prizma.recordings.names import tidy
from prizma.recordings.spool import Coded
from prizma.spec.front_ends import MAX_CHANNELS, MAX_WINDOW, FilterBank

_RATE_TOLERANCE = 0.5  # Hz, since WAV stores a whole number
_CLOCK_TOLERANCE = 1.2  # as a ratio, since a logger's clock is seldom the sensor's own
_TOO_SHORT = "recordings, or stretches between gaps, that are shorter than a window"


def _alike(first: float, second: float) -> bool:
    """Of two times, each in seconds, or in any power of a thousand of them."""
    thousands = math.log(first, 1000) - math.log(second, 1000)
    return abs(thousands - round(thousands)) <= math.log(_CLOCK_TOLERANCE, 1000)


class Cutter:
    """A recording ends with its file, and where the domain or the recording column changes."""

    def __init__(self, bank: FilterBank, holder: str, skipped: Counter[str]) -> None:
        """`holder` is what gave the bank its sample rate, if it has one."""
        self.names: list[tuple[Path, str]] = []  # of each recording: its file, and its name or number there
        self._bank, self._rate_source, self._skipped = bank, holder, skipped
        self._tick: tuple[float, Path] | None = None  # of the first file that has a clock
        self.longest_window = MAX_WINDOW

    def start_file(self, path: Path) -> None:
        self._path, self._first_recording = path, len(self.names)
        self._key: tuple[int, str | None] | None = None  # the recording under way: its domain and its name
        self._start = self._next = 0  # the file's rows at which that started, and with which it would go on
        self._unbroken = self._longest = 0  # samples

    def cut(self, block: Block, coded: Coded) -> Iterator[Coded]:
        """Pieces with no break in them."""
        if block.sample_rate:
            self._check_rate(block.sample_rate)
        if block.tick:
            self._check_tick(block.tick)
        numbers = self._next + np.arange(len(coded.labels)) if block.numbers is None else block.numbers
        breaks = (np.diff(numbers) != 1) | (np.diff(coded.domains) != 0)
        if marks := block.recordings:
            breaks |= np.diff(marks.codes) != 0
        for start, end in pairwise([0, *(breaks.nonzero()[0] + 1).tolist(), len(numbers)]):
            name, number = tidy(marks.spellings[marks.codes[start]]) if marks else None, int(numbers[start])
            key = int(coded.domains[start]), name
            if key != self._key or number != self._next:
                self._end_stretch()
            if key != self._key:
                self.names.append((self._path, name or str(len(self.names) - self._first_recording + 1)))
                self._key, self._start = key, number
            self._next, self._unbroken = number + end - start, self._unbroken + end - start
            yield coded.pick(slice(start, end))._replace(recording=len(self.names) - 1, start=number - self._start)

    def _end_stretch(self) -> None:
        self._skipped[_TOO_SHORT] += 0 < self._unbroken < self._bank.window
        self._longest, self._unbroken = max(self._longest, self._unbroken), 0

    def end_file(self) -> None:
        self._end_stretch()
        self.longest_window = min(self.longest_window, self._longest)
        if self._longest < self._bank.window:
            subject = "it has" if self._longest == self._next else "its longest unbroken recording has"
            raise DataError(f"{subject} {self._longest:,} samples, too few for a window of {self._bank.window:,}")

    def _check_rate(self, rate: float) -> None:
        if not self._bank.sample_rate:
            self._bank, self._rate_source = replace(self._bank, sample_rate=rate), str(self._path)
        if abs(rate - (wanted := self._bank.sample_rate)) > _RATE_TOLERANCE:
            raise DataError(f"its sample rate is {rate:g} Hz, but {self._rate_source} has {wanted:g} Hz: resample it")

    def _check_tick(self, tick: float) -> None:
        self._tick, rate = self._tick or (tick, self._path), self._bank.sample_rate
        found = f"its time column moves by {tick:.4g} from one sample to the next"
        if not _alike(tick, self._tick[0]):
            raise DataError(
                f"{found}, and that of {self._tick[1]} by {self._tick[0]:.4g}: bring them to one sample rate"
            )
        if rate and tick != 1 and not _alike(tick, 1 / rate):  # A step of 1 may only count the samples.
            raise DataError(f"{found}, but {self._rate_source} has a sample rate of {rate:g} Hz: resample it")

    def bank(self, channels: int) -> FilterBank:
        """With what the files have settled."""
        if channels > MAX_CHANNELS:
            raise DataError(
                f"it has {channels:,} channels, and a filter bank takes 1 to {MAX_CHANNELS}: "
                "give each sample a row, and each channel a column"
            )
        return replace(self._bank, channels=channels).completed()
