"""The rows that every contender gets, and how they are timed."""

from __future__ import annotations

import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.formats import ceil_div
from prizma.golden_model.streams import joined, structured_permuted
from prizma.spec.config import Config
from prizma.spec.front_ends import FilterBank, Gradients

_WORDS_IN_A_PART = 1 << 18  # of a block: a domain, or a recording
_WORDS_IN_A_CALL = 1 << 22  # enough to hide a call's own cost
_REGIMES = 5  # of a detector's samples or pixels
_LONG_ENOUGH = 0.2  # seconds, below which a job is repeated


class Chunk(NamedTuple):
    """What one call is given: rows, images or a list of recordings, and a label for each."""

    inputs: Any
    labels: NDArray[Any]


@dataclass(frozen=True)
class Workload:
    """A block in a config's shape, which is streamed again and again. A window or an image counts as a row."""

    config: Config
    block: Chunk

    @classmethod
    def of(cls, config: Config) -> Workload:
        front_end, kinds = config.front_end, _REGIMES if config.detects else config.classes
        if isinstance(front_end, FilterBank):
            block = _tones(front_end, kinds)
        elif isinstance(front_end, Gradients):
            block = _stripes(front_end, kinds)
        else:
            rows = max(250, min(6000, _WORDS_IN_A_PART // config.features))
            block = Chunk(*joined(structured_permuted(features=config.features, classes=kinds, rows=rows).train))
        return cls(config, block._replace(labels=block.labels * (not config.detects)))

    @property
    def classes(self) -> int:
        return 1 if self.config.detects else self.config.classes

    def chunks(self, rows: int) -> list[Chunk]:
        """As few calls as memory allows. They share their arrays."""
        inputs, labels = self.block
        bank = self.config.front_end
        each = bank.windows_in(len(inputs[0])) if isinstance(bank, FilterBank) else 1
        items = min(ceil_div(rows, each), max(len(labels), _WORDS_IN_A_CALL // inputs[0].size))
        order = np.arange(items) % len(labels)
        longest = Chunk([inputs[at] for at in order] if isinstance(bank, FilterBank) else inputs[order], labels[order])
        calls, rest = divmod(rows, items * each)
        last = Chunk(*(column[: ceil_div(rest, each)] for column in longest))
        if isinstance(bank, FilterBank) and rest % each:
            last.inputs[-1] = last.inputs[-1][: bank.window + (rest % each - 1) * bank.hop]
        return [longest] * calls + [last] * (rest > 0)


def _tones(bank: FilterBank, kinds: int) -> Chunk:
    """A recording for each kind, with its own tones in noise."""
    random, windows = np.random.default_rng(0), max(50, min(1000, _WORDS_IN_A_PART // (bank.hop * bank.channels)))
    times = np.arange(bank.window + (windows - 1) * bank.hop)[:, None]
    tones = (np.sin(times * random.uniform(0, np.pi, bank.channels)) for _ in range(kinds))
    return Chunk([random.normal(1000 * tone, 500).astype(np.int16) for tone in tones], np.arange(kinds))


def _stripes(gradients: Gradients, kinds: int) -> Chunk:
    """Images of each kind in turn, with stripes at its own angle, in noise."""
    random, each = np.random.default_rng(0), max(50, min(1000, _WORDS_IN_A_PART // gradients.words))
    down, across = np.indices((gradients.height, gradients.width)).reshape(2, -1)
    phases = random.uniform(0, 2 * np.pi, (each, 1))
    angles = np.pi * np.arange(kinds) / kinds
    waves = (np.sin(down * np.sin(angle) + across * np.cos(angle) + phases) for angle in angles)
    images = [random.normal(128 + 80 * wave, 20).clip(0, 255).astype(np.uint8) for wave in waves]
    return Chunk(np.concatenate(images), np.arange(kinds).repeat(each))


class Cost(NamedTuple):
    seconds: float  # of processor time
    megabytes: float  # the most that the process has held


def cost_of(usage: resource.struct_rusage) -> Cost:
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10)))


def measure(job: Callable[[], object]) -> Cost:
    """The mean over as many runs as make the time long enough to trust."""
    start, runs = time.process_time(), 0
    while (spent := time.process_time() - start) < _LONG_ENOUGH:
        job()
        runs += 1
    return Cost(spent / runs, cost_of(resource.getrusage(resource.RUSAGE_SELF)).megabytes)
