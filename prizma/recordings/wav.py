"""WAV, which libsndfile reads a block at a time."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import IO

import numpy as np
import soundfile

from prizma.errors import DataError
from prizma.recordings.blocks import WORDS_IN_A_BLOCK, Block

_FULL_SCALE = 1 << 15
_SHORTER_THAN_DECLARED = re.compile(r"^data : \d+ \(should be \d+\)", re.MULTILINE)  # in libsndfile's log


def read_wav(file: IO[bytes], skipped: Counter[str]) -> Iterator[Block]:
    """Every depth has the full scale of 16 bits, so that one sound gives the same values however it was saved."""
    try:
        with soundfile.SoundFile(file, "r") as sound:
            if not sound.frames:
                raise DataError(
                    "its header counts no samples, as happens if a recorder is stopped before it can write that"
                )
            if _SHORTER_THAN_DECLARED.search(sound.extra_info):
                skipped["the ends of WAV files that are shorter than their headers say"] += 1
            while len(samples := sound.read(WORDS_IN_A_BLOCK // sound.channels, always_2d=True)):
                if not np.isfinite(samples).all():
                    raise DataError("some of its samples are NaN or infinite")
                yield Block(samples * _FULL_SCALE, None, "", sample_rate=sound.samplerate)
    except soundfile.LibsndfileError as error:
        raise DataError(f"it cannot be read as WAV: {error.error_string}") from None
