"""The rows that every contender gets, and how they are timed."""

from __future__ import annotations

import resource
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from prizma.golden_model.streams import Rows, joined, structured_permuted
from prizma.spec.config import Config

_BLOCK_WORDS = 1 << 20
_LONG_ENOUGH = 0.2  # seconds, below which a job is repeated


@dataclass(frozen=True)
class Workload:
    """A block of the paper's benchmark in a config's shape, which is streamed again and again."""

    config: Config
    block: Rows

    @classmethod
    def of(cls, config: Config) -> Workload:
        rows = max(250, min(6000, _BLOCK_WORDS // 4 // config.features))
        stream = structured_permuted(features=config.features, classes=config.classes, rows=rows)
        return cls(config, joined(stream.train))

    def chunks(self, rows: int) -> Iterator[Rows]:
        size = len(self.block.labels)
        for done in range(0, rows, size):
            yield self.block.pick(slice(min(size, rows - done)))


class Cost(NamedTuple):
    seconds: float  # of processor time
    megabytes: float  # the most that the process has held


def cost_of(usage: resource.struct_rusage) -> Cost:
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10)))


def measure(job: Callable[[int], object], rows: int) -> Cost:
    """The mean over as many runs as make the time long enough to trust."""
    start, runs = time.process_time(), 0
    while (spent := time.process_time() - start) < _LONG_ENOUGH:
        job(rows)
        runs += 1
    return Cost(spent / runs, cost_of(resource.getrusage(resource.RUSAGE_SELF)).megabytes)
