"""Work for a bus-functional model (BFM) in the simulator: words to send, and room for those that come back."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Packed = NDArray[np.int64]


class Field(IntEnum):
    """The 64-bit words of a job."""

    STIMULUS = 0  # address of the words to send
    COUNT = 1  # of those words
    RESPONSES = 2  # address for the words that come back
    EXPECTED = 3  # how many should come back
    KIND = 4
    GAPS = 5  # of 256 cycles, how many the source is silent on
    STALLS = 6  # and how many the sink refuses
    PATIENCE = 7  # cycles without progress that end the job
    TRACE_FROM = 8  # the word at which a waveform starts
    SEED = 9  # decides which cycles have gaps and stalls
    CHANGE_LOG = 10  # address of a monitor's log, or 0
    # The BFM fills in the rest.
    RECEIVED = 11
    CYCLES = 12  # until the last response
    HUNG = 13
    IRQ = 14  # the pin, as the job ends


class Kind(IntEnum):
    FRAMES = 0  # a word in the low 16 bits, and TLAST above it
    READS = 1  # an address above the low 32 bits. Each gets a word, with the bus's response above it
    WRITES = 2  # the same, with a word in those bits


@dataclass(frozen=True)
class Traffic:
    """The share of cycles on which the source has no row, and on which the sink takes no result."""

    gaps: float = 0.0
    stalls: float = 0.0


class Job:
    def __init__(self, stimulus: Any, expected: int, patience: int, kind: Kind = Kind.FRAMES) -> None:
        self._stimulus, self._responses = np.ascontiguousarray(stimulus, np.int64), np.zeros(expected, np.int64)
        given = self._stimulus.ctypes.data, self._stimulus.size, self._responses.ctypes.data, expected, kind
        self.words = np.zeros(len(Field), np.int64)
        self.words[: Field.KIND + 1], self.words[Field.PATIENCE], self.words[Field.TRACE_FROM] = given, patience, -1

    @property
    def address(self) -> int:
        return int(self.words.ctypes.data)

    @property
    def received(self) -> Packed:
        return self._responses[: self.words[Field.RECEIVED]]

    @property
    def fault(self) -> str | None:
        if self.words[Field.HUNG]:
            return f"the core hung: nothing happened for {self.words[Field.PATIENCE]} cycles"
        return "the core gave an answer too many" if self.words[Field.RECEIVED] > len(self._responses) else None
