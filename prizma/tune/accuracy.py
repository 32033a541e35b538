"""How much accuracy, or for a detector AUROC, a design loses against the start, on rows that it has not learned."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.checkpoint import Checkpoint
from prizma.golden_model.backend import GoldenCore
from prizma.host.scaling import Floats
from prizma.learner.model import Model
from prizma.spec.config import Config
from prizma.spec.frames import RawRows, Results, Saturations, Tags, labelled
from prizma.spec.rule import NORMAL
from prizma.spec.state import Words
from prizma.tune.folds import SEALED, Rows
from prizma.tune.novelty import auroc_marks

MOST_REPEATS = 3
_WORDS_IN_A_TRIAL = 1 << 20


class Score(NamedTuple):
    """As shares of the rows."""

    accuracy: float
    loss: float
    error: float  # the loss's standard error, were the rows independent

    @property
    def cautious_loss(self) -> float:
        """The best of many noisy trials is partly lucky, so the error counts against each."""
        return self.loss + self.error


class _CorePastFrontEnd(GoldenCore):
    def process(self, rows: RawRows, tags: Tags, support: Words | None = None) -> tuple[Results, Saturations]:
        return self._learn(rows, tags, np.empty((0, 0), np.int32))


class _ModelPastFrontEnd(Model):
    """Its rows are the features that its front end would give."""

    def __init__(self, start: Checkpoint, backend: str) -> None:
        super().__init__(start, backend)
        self._core = _CorePastFrontEnd(start.config, start.state)

    def _words(self, rows: NDArray[Any], rewards: Any = 0) -> RawRows:
        return rows


def fresh_model(config: Config, rows: Rows, seed: int) -> Model:
    start = Checkpoint.fresh(config, rows.scalings[config.scaling], rows.classes, seed % 2**32)
    return (_ModelPastFrontEnd if config.front_end else Model)(start, "golden")


def search_marks(rows: Rows, config: Config, seed: int, repeats: int) -> Floats:
    """Each open fold is held back in turn, and the sealed one is left out."""
    return _marks(rows, config, seed, [*range(SEALED)] * repeats)


def sealed_marks(rows: Rows, config: Config, seed: int) -> Floats:
    return _marks(rows, config, seed, [SEALED] * MOST_REPEATS)


def _marks(rows: Rows, config: Config, seed: int, folds: list[int]) -> Floats:
    """For each row of `folds`, the share of its answers that were right. Each pass rounds with another seed."""
    right, asked = np.zeros(len(rows.labels)), np.zeros(len(rows.labels))
    for turn, fold in enumerate(folds):
        if not (rows.folds == fold).any():  # as when the windows are too long for its stretches
            continue
        model, held = fresh_model(config, rows, seed + turn), rows.folds == fold
        learned = ~held & (rows.folds != SEALED) & ((rows.labels == NORMAL) | (not rows.detects))
        if learned.any():
            model.learn(rows.features[learned], labelled(rows.labels[learned]))
        results, labels = model.answer(rows.features[held]), rows.labels[held]
        right[held] += (
            auroc_marks(results["surprise"], labels != NORMAL) if rows.detects else model.named(results) == labels
        )
        asked[held] += 1
    if not rows.stand:
        return np.asarray(right[asked > 0] / asked[asked > 0])
    starts, ends, their_folds = rows.stand
    totals = np.append(0, right.cumsum())
    shares = (totals[ends] - totals[starts]) / (ends - starts).clip(1) / folds.count(folds[0])
    return np.asarray(shares[np.isin(their_folds, folds)])


def search_score(rows: Rows, reference: Floats, seed: int, config: Config) -> Score:
    """Rounding changes which experts are recruited, so where rows are few and cheap a trial averages over seeds."""
    repeats = min(MOST_REPEATS, max(1, _WORDS_IN_A_TRIAL // max(1, rows.features.size)))
    score = compared(search_marks(rows, config, seed, repeats), reference)
    # A few rows that all agree have no spread, yet they cannot show a loss of less than one row.
    return score._replace(error=math.hypot(score.error, 1 / len(reference)))


def compared(marks: Floats, reference: Floats) -> Score:
    """Row by row, so that rows which both designs find hard add no noise."""
    losses = reference - marks
    figures = marks.mean(), losses.mean(), losses.std() / np.sqrt(len(losses))
    return Score(*(round(float(figure), 12) + 0.0 for figure in figures))  # Equal marks must lose exactly 0.
