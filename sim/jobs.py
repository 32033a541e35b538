# amaranth: UnusedElaboratable=no
"""Work for the player (`player.sv`): rows to stream, or state to read or write, packed as the core's ports take it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.config import Config
from prizma.errors import SimulationError
from prizma.fixed_point.formats import Format
from prizma.frames import RESULT, Labels, RawRows, Results, Saturations, beat_fields, result_fields
from prizma.rtl.core import Core
from prizma.rtl.store import HOST_BITS
from prizma.rtl.timing import answer_times
from prizma.state import State, blank_state, regions

Packed = NDArray[np.int64]


class Field(IntEnum):
    """The 64-bit words of a job."""

    STIMULUS = 0  # address of the words to send
    COUNT = 1
    RESPONSES = 2  # address for the words that come back
    EXPECTED = 3
    TO_STATE = 4  # whether they go to the state port
    GAPS = 5  # of 256 cycles, how many the source is silent on
    STALLS = 6  # and how many the sink refuses
    PATIENCE = 7  # cycles without progress that count as a hang
    TRACE_FROM = 8  # the word at which a waveform starts
    # The player fills in the rest.
    RECEIVED = 9
    CYCLES = 10
    HUNG = 11
    SATURATIONS = 12  # three words


@dataclass(frozen=True)
class Traffic:
    """The share of cycles on which the source has no row, and on which the sink takes no result."""

    gaps: float = 0.0
    stalls: float = 0.0


class Job:
    def __init__(self, stimulus: Packed, expected: int, patience: int, *, to_state: bool) -> None:
        self._stimulus, self._responses = np.ascontiguousarray(stimulus), np.zeros(expected, np.int64)
        self.words = np.zeros(Field.SATURATIONS + len(Saturations._fields), np.int64)
        self.words[[Field.STIMULUS, Field.COUNT]] = self._stimulus.ctypes.data, stimulus.size
        self.words[[Field.RESPONSES, Field.EXPECTED]] = self._responses.ctypes.data, expected
        self.words[[Field.TO_STATE, Field.PATIENCE, Field.TRACE_FROM]] = to_state, patience, -1

    @property
    def address(self) -> int:
        return int(self.words.ctypes.data)

    @property
    def received(self) -> Packed:
        return self._responses[: self.words[Field.RECEIVED]]

    @property
    def saturations(self) -> Saturations:
        """Since the core was reset."""
        return Saturations(*self.words[Field.SATURATIONS :].tolist())

    @property
    def fault(self) -> str | None:
        if self.words[Field.HUNG]:
            return f"the core hung: nothing happened for {self.words[Field.PATIENCE]} cycles"
        return "the core gave an answer too many" if self.words[Field.RECEIVED] > len(self._responses) else None


def _pack(fields: dict[str, Format], **values: Any) -> Packed:
    packed: Any = 0
    offset = 0
    for name, word in fields.items():
        packed = packed | (np.asarray(values[name], np.int64) & (1 << word.bits) - 1) << offset
        offset += word.bits
    return np.asarray(packed)


def _value(packed: Packed, word: Format) -> Packed:
    """The word in the low bits, with its sign."""
    return ((packed - word.lowest) & (1 << word.bits) - 1) + word.lowest


class Jobs:
    """Makes jobs for one config's core, and reads their responses."""

    def __init__(self, config: Config) -> None:
        core = Core(config)
        self._config, self._placements = config, core.state_map.placements()
        self._patience = 20 * (answer_times(core, 1)[0] + config.classes * config.hidden) + 1000
        flag = Format.counting_to(1)
        address, word = Format(core.state_map.address_bits), Format(HOST_BITS)
        self._request = {"read": flag, "write": flag, "address": address, "data": word}

    def rows(self, rows: RawRows, labels: Labels, traffic: Traffic | None = None) -> Job:
        beats = _pack(beat_fields(self._config), value=rows, label=labels[:, None])
        job = Job(beats, len(rows), self._patience, to_state=False)
        if traffic:
            job.words[[Field.GAPS, Field.STALLS]] = int(256 * traffic.gaps), int(256 * traffic.stalls)
        return job

    def results(self, packed: Packed) -> Results:
        results = np.zeros(len(packed), RESULT)
        for name, word in result_fields(self._config).items():
            results[name], packed = _value(packed, word), packed >> word.bits
        return results

    def write_state(self, state: State, present: State | None = None) -> Job:
        """Skips the words that `present` says the core holds already."""
        requests = []
        for name, (elements, addresses) in self._placements.items():
            words = getattr(state, name).ravel()[elements]
            differs = slice(None) if present is None else words != getattr(present, name).ravel()[elements]
            requests.append(_pack(self._request, read=0, write=1, address=addresses, data=words)[differs])
        return Job(np.concatenate(requests), 0, self._patience, to_state=True)

    def read_state(self) -> Job:
        addresses = np.concatenate([placement.addresses for placement in self._placements.values()])
        requests = _pack(self._request, read=1, write=0, address=addresses, data=0)
        return Job(requests, len(requests), self._patience, to_state=True)

    def state(self, packed: Packed) -> State:
        state = blank_state(self._config)
        for name, (elements, _) in self._placements.items():
            words, packed = _value(packed[: len(elements)], regions(self._config)[name].format), packed[len(elements) :]
            flat = getattr(state, name).reshape(-1)
            flat[elements] = words
            if (flat[elements] != words).any():
                raise SimulationError(f"the core's copies of {name} differ")
        return state


@lru_cache(maxsize=8)
def jobs_for(config: Config) -> Jobs:
    return Jobs(config)
