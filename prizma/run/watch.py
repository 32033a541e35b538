"""Teaches a detector its normal rows, and has it monitor the test rows in order, as a device would."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.host.scaling import Scaling
from prizma.learner.model import Model
from prizma.recordings.gather import Recordings
from prizma.recordings.spool import Coded
from prizma.run.extraction import behind_front_end, check_units
from prizma.run.holding_back import stretches_held_back
from prizma.run.trial import Listener, of_rows
from prizma.spec.config import Config
from prizma.spec.frames import RESULT, Results, labelled
from prizma.spec.front_ends import FilterBank
from prizma.spec.rule import NORMAL, WATCHED

Show = Callable[[str, int, int], None]


class Log(NamedTuple):
    """An entry for each row or window that was monitored."""

    results: Results
    labels: NDArray[np.int16]
    sources: NDArray[np.int32]  # its recording's number if it is a window, and otherwise its file's
    places: NDArray[np.int64]  # of the window's first sample there, or of the row


def watched_and_learned(recordings: Recordings, config: Config, scaling: Scaling) -> tuple[Recordings, Recordings]:
    """The rows to learn and then monitor, and those to learn in the end. They differ if some have to be held back."""
    bank = config.front_end if isinstance(config.front_end, FilterBank) else None

    def seen(rows: Recordings) -> Recordings:
        return behind_front_end(rows, config, scaling) if config.front_end else rows

    if config.front_end:
        check_units(recordings, config, scaling)
    learned = seen(recordings)
    if recordings.train.rows and not learned.train.rows:
        raise DataError("no normal stretch of the training samples is as long as a window: shorten --window")
    if recordings.test.rows:
        return learned, learned
    return seen(stretches_held_back(recordings, bank)), learned


def _process(model: Model, block: Coded, label: int) -> Results:
    return of_rows(block, model.learn(block.inputs, labelled(np.full(len(block.inputs), label))))


def teach(model: Model, recordings: Recordings, show: Show = lambda *_: None) -> None:
    done = 0
    for block in recordings.blocks(recordings.train):
        done += len(_process(model, block, NORMAL))
        show("Learning", done, recordings.train.rows)


def monitor(model: Model, recordings: Recordings, show: Show = lambda *_: None, tell: Listener | None = None) -> Log:
    rows, done, file, first = recordings.test.rows, 0, 0, 0
    log = Log(np.zeros(rows, RESULT), np.zeros(rows, np.int16), np.zeros(rows, np.int32), np.zeros(rows, np.int64))
    for block in recordings.blocks(recordings.test):
        part = slice(done, done + len(block.labels))
        file, first = block.file, first if block.file == file else done
        log.results[part], log.labels[part] = _process(model, block, WATCHED), block.labels
        if block.places is None:
            log.sources[part], log.places[part] = file, np.arange(part.start, part.stop) - first
        else:
            log.sources[part], log.places[part] = block.places.T
        if tell:
            tell(block, log.results[part])
        show("Monitoring", done := part.stop, rows)
    return log
