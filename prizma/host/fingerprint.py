"""What a core's words mean to a host, as a number that the core keeps, so that a driver can refuse another's core.

The core holds only its half of the input scaling, and no class names. Rows in volts and rows in 1/1024 volt give it the
very same gains and offsets.
"""

from __future__ import annotations

import zlib
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.host.scaling import KNEE, WORDS_PER_OCTAVE, Scaling
from prizma.spec.frames import DETECTOR_CLASSES
from prizma.spec.registers import FINGERPRINT_BITS
from prizma.spec.state import State

SCALING_REGIONS = "gain", "offset", "curved"


class Fingerprints(NamedTuple):
    """The values of the `fingerprint` register that suit one learner."""

    own: int = 0
    rescaled: int = 0  # left by the learner's C driver when it sets a scaling, and so vouches for the new words
    earlier: tuple[int, ...] = ()  # from before some of its classes had arrived

    @classmethod
    def of(cls, scaling: Scaling, state: State, classes: NDArray[Any]) -> Fingerprints:
        """A learner that takes the core's own words and class numbers has none."""
        passing = scaling.passing_words(len(scaling.unit))
        numbered = classes.tolist() in (list(range(len(classes))), DETECTOR_CLASSES.tolist())
        if numbered and not (scaling.centre.any() or scaling.compresses) and np.array_equal(scaling.unit, passing.unit):
            return cls()
        hosts = [scaling.origin, scaling.resolution, [KNEE, WORDS_PER_OCTAVE] * scaling.compresses]
        halves = np.concatenate([*hosts, *(getattr(state, each) for each in SCALING_REGIONS)])
        texts = [*(ascii(str(name)).encode() for name in classes.tolist()), b"rescaled"]
        sums = accumulate(texts, lambda crc, text: zlib.crc32(text, crc), initial=zlib.crc32(halves.astype("<f8").data))
        _, *earlier, own, rescaled = (1 + crc % ((1 << FINGERPRINT_BITS) - 1) for crc in sums)
        return cls(own, rescaled, tuple(earlier))

    @property
    def accepted(self) -> set[int]:
        """0 is a core that no driver has marked, which only its gains and offsets can tell from another's."""
        return {0, self.own, self.rescaled, *self.earlier}
