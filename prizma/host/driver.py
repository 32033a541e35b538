"""The one host driver. It knows the register map and the frames, and leaves the wires to a transport."""

from __future__ import annotations

import contextlib
import threading
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from prizma.errors import ConfigError, DataError, LinkError, unknown
from prizma.spec.address_map import address_map
from prizma.spec.config import Config
from prizma.spec.frames import (
    RESULT,
    TAG,
    Fault,
    Labels,
    RawRows,
    Results,
    Saturations,
    Tags,
    answer_field,
    labelled,
    pack_frames,
    row_words,
    word_value,
)
from prizma.spec.registers import COUNTERS, IDENTITY, REGISTERS, flag_mask, register_address
from prizma.spec.rule import NORMAL, WATCHED, Role, derive
from prizma.spec.settings import read_settings, read_threshold, setting_words
from prizma.spec.state import State, Words, blank_state, regions

Numbers = NDArray[np.int64]


class Transport(Protocol):
    """Addresses are in words. Each call ends, if need be with an error for a timeout or a refused access."""

    def read(self, addresses: Numbers) -> Numbers: ...

    def write(self, addresses: Numbers, words: Numbers) -> None: ...

    def exchange(self, frames: NDArray[np.uint16]) -> Numbers:
        """An answer for each frame."""


class Driver:
    """A `Backend` whose state lives in a core, which must have been built for `config`, with any lanes and folding."""

    def __init__(self, config: Config, transport: Transport) -> None:
        self.transport, self._lock = transport, threading.RLock()
        identity, found, lanes, stages = self._read_registers("identity", "config_hash", "lanes", "physical_stages")
        if identity != IDENTITY:
            raise LinkError(f"this is no Prizma core: its identity register reads 0x{identity:08X}")
        # Lanes that this config cannot have belong to another config, which the hash then shows.
        with contextlib.suppress(ConfigError):
            config = config.replace(lanes=lanes & 0xFFFF, head_lanes=lanes >> 16, physical_stages=stages)
        self.config, self._map = config, address_map(config)
        if found != self._map.config_hash:
            raise LinkError(
                f"the core was built for another config or version (hash 0x{found:08X}, and this one's is "
                f"0x{self._map.config_hash:08X}): use the TOML file that was written beside its Verilog or bitstream. "
                "If another release built it, save its learning with that release, and build it again"
            )

    def process(self, rows: RawRows, labels: Labels | Tags) -> tuple[Results, Saturations]:
        """Plain class numbers will do for tags. As at the core's port, one past the last asks only for an answer."""
        if rows.ndim != 2 or rows.shape[1] != row_words(self.config):  # A serial link would cut them anew.
            raise DataError(f"rows have the shape {rows.shape}, but this config takes {row_words(self.config)} words")
        tags = labels.view(TAG) if labels.dtype == TAG else labelled(labels, np.less(labels, self.config.classes))
        with self._lock:
            before = self._tally()
            answers = self.transport.exchange(pack_frames(rows, tags))
            after = self._tally()
        faults = answer_field(answers, "fault")
        for row in np.flatnonzero(faults)[:1]:
            raise LinkError(f"the core found frame {row} bad ({Fault(faults[row]).name.lower()}), and did not learn it")
        results = np.zeros(len(answers), RESULT)
        for name in RESULT.names or ():
            results[name] = answer_field(answers, name)
        counted = (f"{part}_saturations" for part in Saturations._fields)
        # A counter that has fallen was zeroed meanwhile, as by loading the bitstream again.
        return results, Saturations(*(after[name] - before[name] * (after[name] >= before[name]) for name in counted))

    def learn_normal(self, rows: RawRows) -> Results:
        """Teach a detector that these rows or frames are normal."""
        return self._detect(rows, NORMAL)

    def monitor(self, rows: RawRows) -> Results:
        """Have a detector watch them. A lasting new regime gets an expert, and stays novel until it is approved."""
        return self._detect(rows, WATCHED)

    def approve(self, *experts: int) -> None:
        """Let a detector count these experts' rows as normal: all of them, or after an error none."""
        self._require_detector()
        with self._lock:
            roles = self.read_region("role")
            in_use = np.flatnonzero(roles > Role.CHALLENGER).tolist()
            for expert in (each for each in experts if each not in in_use):
                raise DataError(f"expert {expert!r} is not in use: choose from {in_use}")
            elements, addresses = self._map.placements["role"]
            for expert in experts:
                if expert >= WATCHED * derive(self.config).group_size and roles[expert] != Role.APPROVED:
                    self._write(addresses[elements == expert], [Role.APPROVED])
                    self.write_settings({"streak": 0})  # or one more novel row would raise the alarm again

    def threshold(self) -> int:
        """The greatest `surprise` that is not novel."""
        return read_threshold(self.config, self.read_region)

    def _detect(self, rows: RawRows, label: int) -> Results:
        self._require_detector()
        return self.process(rows, labelled(np.full(len(rows), label)))[0]

    def _require_detector(self) -> None:
        if not self.config.detects:
            raise ConfigError("this core is a classifier, and only a detector has normal rows and unknown regimes")

    def read_state(self) -> State:
        return State(*self._read_regions(*State._fields))

    def read_region(self, name: str) -> Words:
        return self._read_regions(name)[0]

    def write_state(self, state: State, present: State | None = None) -> None:
        if present is None:  # It may be another learner's.
            self._write([register_address("fingerprint")], [0])
        addresses, words = [], []
        for name, (elements, places) in self._map.placements.items():
            wanted = getattr(state, name).ravel()[elements]
            differs = slice(None) if present is None else wanted != getattr(present, name).ravel()[elements]
            addresses.append(places[differs])
            words.append(wanted[differs])
        self._write(np.concatenate(addresses), np.concatenate(words))

    def settings(self) -> dict[str, float]:
        return read_settings(self.config, self.read_region)

    def adjust(self, **changes: float) -> None:
        """Change rates and thresholds, which have the names and units of `Config`'s fields."""
        self.write_settings(setting_words(self.config, **changes))

    def write_settings(self, words: dict[str, int]) -> None:
        for name, word in words.items():
            self._write(self._map.placements[name].addresses, [word])

    @property
    def learning(self) -> bool:
        """While this is off, the core ignores every label."""
        return "learn" in self._flags("control")

    @learning.setter
    def learning(self, enabled: bool) -> None:
        self._set_flags("control", *["learn"] * enabled)

    def counters(self) -> dict[str, int]:
        return self._read_when_settled(*COUNTERS)

    def clear_counters(self) -> None:
        self._set_flags("command", "clear_counters")

    def forget(self) -> None:
        """The full reset: wipe every expert and zero the counters. Scaling and settings stay."""
        self._set_flags("command", "forget")
        self.counters()

    def enable_interrupts(self, *events: str) -> None:
        """Let these events raise `irq`, and no others."""
        self._set_flags("irq_enable", *events)

    def take_events(self) -> set[str]:
        """The events since the last call, which are then cleared."""
        with self._lock:
            events = self._flags("irq_status")
            self._set_flags("irq_status", *events)
        return events

    def _tally(self) -> dict[str, int]:
        """The counters, on either side of a batch of rows."""
        return self.counters()

    def _read_when_settled(self, *names: str) -> dict[str, int]:
        """Reading a word of state first makes the core finish its updates, whose saturations count too."""
        addresses = [self._map.state_base, *map(register_address, names)]
        return dict(zip(names, self._read(addresses)[1:].tolist(), strict=True))

    def _read_regions(self, *names: str) -> list[Words]:
        blank, placements = blank_state(self.config), self._map.placements
        stored = [name for name in names if name in placements]
        packed = self._read(np.concatenate([np.zeros(0, np.int64), *(placements[name].addresses for name in stored)]))
        for name in stored:
            elements, flat = placements[name].elements, getattr(blank, name).reshape(-1)
            words, packed = (
                word_value(packed[: len(elements)], regions(self.config)[name].format),
                packed[len(elements) :],
            )
            flat[elements] = words
            if (flat[elements] != words).any():
                raise LinkError(f"the core's copies of {name} differ")
        return [getattr(blank, name) for name in names]

    def _flags(self, register: str) -> set[str]:
        (word,) = self._read_registers(register)
        return {flag for flag in REGISTERS[register].flags if word & flag_mask(register, flag)}

    def _set_flags(self, register: str, *flags: str) -> None:
        for flag in set(flags) - REGISTERS[register].flags.keys():
            raise ConfigError(unknown(f"flag of {register}", flag, REGISTERS[register].flags))
        self._write([register_address(register)], [sum(flag_mask(register, flag) for flag in set(flags))])

    def _read_registers(self, *names: str) -> list[int]:
        return list(self._read([*map(register_address, names)]).tolist())

    def _read(self, addresses: ArrayLike) -> Numbers:
        with self._lock:
            return self.transport.read(np.asarray(addresses, np.int64))

    def _write(self, addresses: ArrayLike, words: ArrayLike) -> None:
        with self._lock:
            self.transport.write(np.asarray(addresses, np.int64), np.asarray(words, np.int64) & 0xFFFFFFFF)
