"""Writes a learner's answers as CSV."""

from __future__ import annotations

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from prizma.learner.model import Model
from prizma.recordings.names import is_whole, tidy
from prizma.recordings.spool import Coded
from prizma.spec.frames import MARGIN, Results
from prizma.spec.rule import OCTAVE


def _cell(name: str) -> str:
    if is_whole(name):
        return name
    # A spreadsheet runs a cell that starts like a formula, quoted or not.
    guard = "'" if name.startswith(("=", "+", "-", "@")) else ""
    return '"' + guard + name.replace('"', '""') + '"'


class PredictionWriter:
    def __init__(self, file: BinaryIO, model: Model, labels: Sequence[str]) -> None:
        self._file, self._model, self._rows = file, model, 0
        self._labels = np.array([*map(_cell, labels), ""], object)
        self._classes = np.array([_cell(tidy(str(name))) for name in model.classes.tolist()], object)
        file.write(b"row,label,prediction,expert,surprise,novel,margin\n")

    def write(self, block: Coded, results: Results) -> None:
        columns = (
            self._labels[block.labels],
            self._classes[self._model.named(results)],
            results["expert"],
            results["surprise"] / OCTAVE,
            results["novel"],
            results["margin"] / 2**MARGIN.fraction,
        )
        rows = zip(
            range(self._rows + 1, self._rows + len(results) + 1), *(part.tolist() for part in columns), strict=True
        )
        self._file.write("".join(map("%d,%s,%s,%d,%.3f,%d,%.3f\n".__mod__, rows)).encode())
        self._rows += len(results)
