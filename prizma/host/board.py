"""The driver for a board. Unlike a simulated core it outlives its host, and may hold another learner."""

from __future__ import annotations

import numpy as np

from prizma.errors import LinkError
from prizma.host.driver import Driver
from prizma.host.fingerprint import SCALING_REGIONS, Fingerprints
from prizma.host.serial_port import SerialTransport
from prizma.spec.config import Config
from prizma.spec.registers import COUNTERS, register_address
from prizma.spec.rule import Role
from prizma.spec.state import State


class BoardDriver(Driver):
    transport: SerialTransport

    def __init__(self, config: Config, transport: SerialTransport) -> None:
        super().__init__(config, transport)
        self._name = f"the core on {transport.link.port}"
        self._claim, self._tallied, self._tallied_at = 0, dict[str, int](), -1

    def install(self, state: State, overwrite: bool) -> None:
        learned = int((self.read_region("role") >= Role.CHALLENGER).sum())
        if learned and not overwrite:
            raise LinkError(
                f"{self._name} holds {learned} learned expert{'s' * (learned > 1)}, which this would wipe. "
                "Keep them with `prizma board --save`, or allow it with overwrite"
            )
        self.write_state(state)

    def check_learner(self, state: State, fingerprints: Fingerprints) -> None:
        """Refuse a core whose rows and labels mean something else than those of the learner that has this state."""
        held = zip(SCALING_REGIONS, self._read_regions(*SCALING_REGIONS), strict=True)
        if not all(np.array_equal(words, getattr(state, name)) for name, words in held):
            fault = "another input scaling than the checkpoint's"
        elif fingerprints.own and self._read_registers("fingerprint")[0] not in fingerprints.accepted:
            fault = "another input scaling or other class names than the checkpoint's, or a class that it lacks"
        else:
            return
        raise LinkError(f"{self._name} has {fault}: use the checkpoint that it was given, or a later one saved from it")

    def claim(self, fingerprint: int) -> None:
        """Mark the core as this learner's, and from now on refuse it if that mark changes."""
        if fingerprint and fingerprint != self._claim:
            self._tally()
            self._write([register_address("fingerprint")], [fingerprint])
            self._claim = fingerprint

    def read_state(self) -> State:
        state = super().read_state()
        self._tally()  # so that another learner's state is never saved as this one's
        return state

    def _tally(self) -> dict[str, int]:
        """The counters still stand if no request has gone by since they were read, which saves a round trip."""
        if self._tallied_at != self.transport.link.requests:
            tally = self._read_when_settled(*COUNTERS, "fingerprint")
            if self._claim and tally["fingerprint"] != self._claim:
                raise LinkError(f"{self._name} has been given another learner or bitstream since it was opened")
            self._tallied, self._tallied_at = tally, self.transport.link.requests
        return self._tallied
