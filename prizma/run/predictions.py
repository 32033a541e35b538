"""Writes a learner's answers as CSV."""

from __future__ import annotations

from typing import BinaryIO

import numpy as np

from prizma.learner.model import Model
from prizma.recordings.gather import Recordings
from prizma.recordings.names import is_whole, tidy
from prizma.recordings.spool import Coded
from prizma.spec.frames import MARGIN, Results
from prizma.spec.rule import OCTAVE

_VERDICTS = np.array(['"normal"', '"novel"', '"unknown"'], object)  # The last is novel too, but has an expert.


def _cell(name: str) -> str:
    if is_whole(name):
        return name
    # A spreadsheet runs a cell that starts like a formula, quoted or not.
    guard = "'" if name.startswith(("=", "+", "-", "@")) else ""
    return '"' + guard + name.replace('"', '""') + '"'


class PredictionWriter:
    def __init__(self, file: BinaryIO, model: Model, recordings: Recordings) -> None:
        self._file, self._model, self._rows = file, model, 0
        self._labels = np.array([*map(_cell, recordings.labels.seen), ""], object)
        self._classes = np.array([_cell(tidy(str(name))) for name in model.classes.tolist()], object)
        self._recordings = [f",{_cell(str(path))},{_cell(name)}," for path, name in recordings.recording_names]
        places = b",file,recording,sample" if self._recordings else b""
        last = b"alarm" if model.config.detects else b"margin"
        file.write(b"row,label,prediction,expert,surprise,novel,%b%b\n" % (last, places))

    def write(self, block: Coded, results: Results) -> None:
        detects = self._model.config.detects
        columns = (
            self._labels[block.labels],
            _VERDICTS[results["novel"] + results["label"]] if detects else self._classes[self._model.named(results)],
            results["expert"],
            results["surprise"] / OCTAVE,
            results["novel"],
            results["alarm"] if detects else results["margin"] / 2**MARGIN.fraction,
        )
        rows = zip(
            range(self._rows + 1, self._rows + len(results) + 1), *(part.tolist() for part in columns), strict=True
        )
        lines = [*map(("%d,%s,%s,%d,%.3f,%d," + ("%d" if detects else "%.3f")).__mod__, rows)]
        for at, (recording, start) in enumerate([] if block.places is None else block.places.tolist()):
            lines[at] += f"{self._recordings[recording]}{start + 1}"
        self._file.write("\n".join([*lines, ""]).encode(errors="replace"))  # A file's name need not be UTF-8.
        self._rows += len(results)
