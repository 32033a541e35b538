"""Puts samples or pixels through a front end, so that there is a row for each window or image."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError
from prizma.host.encoding import encode
from prizma.host.sample_scaling import SampleScaling
from prizma.host.scaling import CALIBRATION_ROWS, Scaling, spread_over
from prizma.host.windows import frame_tags, frames_in, frames_of
from prizma.recordings.blocks import WORDS_IN_A_BLOCK
from prizma.recordings.gather import Recordings
from prizma.recordings.names import NONE
from prizma.recordings.spool import Coded, Frames, picked
from prizma.run.holding_back import held_back
from prizma.spec.config import Config
from prizma.spec.frames import RowKind, Tags, labelled
from prizma.spec.front_ends import FilterBank
from prizma.system.process import note


def _tags(codes: NDArray[np.int16]) -> Tags:
    return labelled(codes, codes != NONE)


def _codes(tags: Tags) -> NDArray[np.int16]:
    return np.where(tags["kind"] == RowKind.LABELLED, tags["label"], NONE)


def framed(bank: FilterBank, pieces: Iterable[Coded]) -> Iterator[Coded]:
    """A row for each frame, placed at the first sample of the window that it ends. Samples that fill no window go."""
    left, begun = None, False  # the samples so far that a frame still needs, and whether their stretch has had one
    step = max(bank.hop, bank.hop * WORDS_IN_A_BLOCK // max(bank.features, bank.words))
    for whole in pieces:
        for at in range(0, len(whole.labels), step):
            piece = whole.samples(at, at + step)
            if left and (left.recording, left.start + len(left.labels)) == (piece.recording, piece.start):
                piece = _joined([left, piece])
            else:
                begun = False
            left, count = piece, frames_in(bank, len(piece.labels))
            if count < (2 if begun else bank.frames):
                continue
            places = np.full((count, 2), piece.recording)
            places[:, 1] = piece.start + (np.arange(count) + 1 - bank.frames) * bank.hop
            labels, domains = piece.labels[:1].repeat(count), piece.domains[:1].repeat(count)
            if (piece.labels != labels[0]).any():
                labels = _codes(frame_tags(bank, _tags(piece.labels)))
            # A stretch goes on from its last frame, which then takes the mark of a start, and is dropped.
            frames = Coded(frames_of(bank, piece.features), labels, domains, piece.file, places=places)
            yield frames.pick(slice(begun, None))
            left, begun = piece.samples((count - 1) * bank.hop, len(piece.labels)), True


def _joined(blocks: list[Coded]) -> Coded:
    names = "features", "labels", "domains", *["places"] * (blocks[0].places is not None)
    parts: dict[str, Any] = {name: np.concatenate([getattr(block, name) for block in blocks]) for name in names}
    return blocks[0]._replace(**parts)


def _gathered(blocks: Iterable[Coded], features: int) -> Iterator[Coded]:
    """A file's short recordings are joined into blocks, since each block has a fixed cost."""
    for _, of_a_file in groupby(blocks, attrgetter("file")):
        waiting, words = [], 0
        for block in of_a_file:
            waiting.append(block)
            words += max(block.features.size, len(block.labels) * features)
            if words >= WORDS_IN_A_BLOCK:
                yield _joined(waiting)
                waiting, words = [], 0
        if waiting:
            yield _joined(waiting)


def _inputs(config: Config, blocks: Iterable[Coded]) -> Iterator[Coded]:
    """Frames or images."""
    bank = config.front_end
    return _gathered(framed(bank, blocks), config.features) if isinstance(bank, FilterBank) else iter(blocks)


def _extremes(blocks: Iterable[Coded]) -> NDArray[np.float64]:
    """The least value, the greatest and the furthest from whole, which are all that units are judged by."""

    def extremes(values: NDArray[Any]) -> NDArray[np.float64]:
        odd = values.flat[np.abs(values - np.rint(values)).argmax() if values.dtype.kind == "f" else 0]
        return np.array([values.min(), values.max(), odd], float)

    each = (extremes(block.features) for block in blocks if len(block.labels))
    return reduce(lambda first, second: extremes(np.append(first, second)), each)


def sample_scaling(recordings: Recordings, config: Config) -> Scaling:
    """What `SampleScaling.calibrate` would give for all the training rows, which need not fit in memory."""
    train, bank = recordings.train, config.front_end
    if not isinstance(bank, FilterBank):
        return SampleScaling.of_pixels(_extremes(recordings.blocks(train))[None])
    count = sum(len(block.labels) for block in framed(bank, train))
    chosen = picked(framed(bank, train), spread_over(count, max(1, CALIBRATION_ROWS // bank.hop)))
    return SampleScaling.calibrate(config, np.concatenate([block.features for block in chosen]))


def check_units(recordings: Recordings, config: Config, scaling: Scaling) -> None:
    """Each file is judged whole, since a quiet stretch alone would seem to be in smaller units."""
    for spool, paths in zip((recordings.train, recordings.test), recordings.paths, strict=True):
        for file, blocks in groupby(recordings.blocks(spool), attrgetter("file")):
            values = _extremes(blocks)
            try:
                scaling.check_units(config, np.append(values[0], values)[None])  # A frame's first word is no sample.
            except DataError as error:
                raise DataError(f"{paths[file]}: {error}") from None


def extracted(config: Config, scaling: Scaling, blocks: Iterable[Coded]) -> Iterator[Coded]:
    """Each row has the features that the learner will see, and the frames that a core makes them from."""
    from prizma.golden_model.input.front_end import Extractor  # Other runs on a board have no need of Numba.

    assert config.front_end
    extractor = Extractor(config.front_end)
    for block in _inputs(config, blocks):
        features, tags, whole, _ = extractor(encode(config, scaling, block.features), _tags(block.labels))
        frames = Frames(block.features, block.labels, whole.cumsum() - whole)
        yield block.pick(whole)._replace(features=features, labels=_codes(tags), frames=frames)


def behind_front_end(recordings: Recordings, config: Config, scaling: Scaling) -> Recordings:
    train, test = (extracted(config, scaling, recordings.blocks(each)) for each in (recordings.train, recordings.test))
    return recordings.with_rows(train, test, config.features)


def _check_labels(rows: Recordings, bank: FilterBank) -> None:
    taught = {code for block in rows.train for code in np.unique(block.labels).tolist()} - {NONE}
    offered = {rows.labels.seen[code] for code in rows.classes()[1]} & rows.labels.rows.keys()
    if rows.train.rows and offered and not taught:
        raise DataError(
            f"the labels never agree for a whole window of {bank.window:,} samples, so nothing can be learned"
        )
    if rows.train.rows and (lost := sorted(offered - {rows.labels.seen[code] for code in taught})):
        note(f"No training window is wholly of {', '.join(map(repr, lost))}: a shorter --window may find some")


def scored_and_learned(recordings: Recordings, config: Config, scaling: Scaling) -> tuple[Recordings, Recordings]:
    """The rows for a `Trial` to score, and those to learn. They differ only if samples have to be held back."""
    if not config.front_end:
        return recordings, recordings
    check_units(recordings, config, scaling)
    rows = behind_front_end(recordings, config, scaling)
    if isinstance(bank := config.front_end, FilterBank):
        _check_labels(rows, bank)
        if not recordings.test.rows:
            return behind_front_end(held_back(recordings, bank), config, scaling), rows
    return rows, rows
