"""The scikit-learn interface to the learner."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin

from prizma.errors import ConfigError, DataError
from prizma.host.encoding import reward_words
from prizma.learner.confidence import led_by
from prizma.learner.estimator import Batch, Estimator
from prizma.learner.labels import checked_labels, class_table, tagged, with_newcomers
from prizma.spec.config import Config
from prizma.spec.frames import Labels, Results, RowKind, tags_of
from prizma.spec.front_ends import FrontEnd
from prizma.spec.rule import OCTAVE


class PrizmaClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A continual learner that takes one row at a time, in the core's own arithmetic.

    Parameters
    ----------
    preset : str
        `sensor`, `paper`, `image`, `image-domains`, `tiny` or `workspace`, sized to the data.
    config : Config, optional
        Used as it is, in place of the preset.
    front_end : FilterBank or Gradients, optional
        With a filter bank, `X` is a list of recordings, each an array of (time, channels). `y` has a label for each
        recording, or for each an array with one for every sample. With gradients, `X` holds images.
    false_alarm_rate : float, optional
        The share of rows of known classes that `is_novel` may flag. Every preset but `tiny` has 0.01.
    random_state : int, RandomState or None
        Seeds stochastic rounding.
    backend : str
        `golden` for the compiled model, `rtl` for the Verilog in Verilator, or `serial:PORT` for a board.
        All give the same bits.
    """

    def __init__(
        self,
        preset: str = "sensor",
        *,
        config: Config | None = None,
        front_end: FrontEnd | None = None,
        false_alarm_rate: float | None = None,
        random_state: Any = 0,
        backend: str = "golden",
    ) -> None:
        self.preset = preset
        self.config = config
        self.front_end = front_end
        self.false_alarm_rate = false_alarm_rate
        self.random_state = random_state
        self.backend = backend

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget what was learned and learn these rows in one pass. A scaling from `calibrate` is kept."""
        with self._all_or_nothing():
            self._start(X, y, None)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn these rows in order. The first call needs `classes`, unless the config has room for more."""
        if self.__sklearn_is_fitted__():
            self._learn(X, y, classes)
        else:
            with self._all_or_nothing():
                self._start(X, y, classes)
        return self

    def process(self, X: ArrayLike, y: ArrayLike | None = None) -> Results:
        """Give the core's answer to each row or window, from before it learns that one.

        Rows whose label is None are not learned, and neither is any row if `y` is None. The fields are `label`
        (an index into `classes_` as it is after the call), `expert`, `surprise` (in 1/256 octave), `novel`, `full`
        and `margin` (by which the class beat the next, in 1/256 octave or 1/256 of a head's logit).
        """
        results = self._answers(X)[0] if y is None else self._learn(X, y, None)
        results["label"] = self._model.sorted_places().take(results["label"])
        return results

    def reinforce(self, X: ArrayLike, rewards: ArrayLike, classes: ArrayLike | None = None) -> NDArray[Any]:
        """Answer each row, and learn from rewards in place of labels. The config needs `trace_decay`.

        A row's reward, from -2 to 2, judges the answers to the `update_delay` rows before it, and is 0 if none has
        come. A learner that has not been fitted needs `classes`.
        """
        with self._all_or_nothing():
            fitted = self.__sklearn_is_fitted__()
            rows = (self._checked(X) if fitted else self._first_batch(X)).rows
            config = self._fitted.config if fitted else self._sized_config(classes=2)
            if not config.trace_decay:
                raise ConfigError("rewards need eligibility traces: set trace_decay, or use the preset 'workspace'")
            words = reward_words(rewards, len(rows))
            if not fitted:
                self._start(X, np.full(len(rows), None), classes)
        model = self._fitted
        model.classes = self._known_classes(classes)
        results = model.learn(rows, tags_of(RowKind.REWARDED, len(rows)), words)
        return model.classes.take(model.named(results))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Changes no state, and a row's answer depends on no other row. A recording's is that of most windows."""
        return self._fitted.classes.take(self._verdicts(*self._answers(X)))

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """A column for each of `classes_`. The host works them out from the core's state."""
        model, batch = self._fitted, self._checked(X)
        shares = model.probabilities(batch.rows)
        if batch.recordings:
            shares = led_by(self._verdicts(batch.windows(model.answer(batch.rows)), batch), batch.means(shares))
        return shares[:, model.classes.argsort()]

    def novelty_score(self, X: ArrayLike) -> NDArray[np.float64]:
        """How many octaves each row's energy lies above what its best expert is used to. Higher is stranger."""
        results, batch = self._answers(X)
        return np.asarray(batch.means(results["surprise"]) / OCTAVE)

    def is_novel(self, X: ArrayLike) -> NDArray[np.bool_]:
        """The core's novelty flag for each row, or for most of a recording's windows."""
        results, batch = self._answers(X)
        return batch.means(results["novel"]) > 1 / 2

    @property
    def classes_(self) -> NDArray[Any]:
        """Sorted, as scikit-learn's scorers assume."""
        return np.sort(self._fitted.classes)

    @property
    def core_classes_(self) -> NDArray[Any]:
        """By the core's own class numbers: those of the first call, sorted, and then any others as they arrived."""
        return self._fitted.classes

    @property
    def temperature_(self) -> float:
        """The margin, in octaves or logits, at which the best class is now e times as likely as the next."""
        return self._fitted.temperature()

    def _verdicts(self, results: Results, batch: Batch) -> Labels | NDArray[np.intp]:
        answers, recordings = self._model.named(results), batch.recordings
        return recordings.votes(answers, results["margin"], len(self._model.classes)) if recordings else answers

    def _start(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None) -> None:
        batch = self._first_batch(X)
        labels = _labels_of(batch, y)
        table = class_table(labels if classes is None else classes)
        config, (tags, _) = self._sized_config(len(table)), tagged(labels, table, len(table))
        self._open(config, batch.rows, table).learn(batch.rows, batch.row_tags(tags))

    def _known_classes(self, classes: ArrayLike | None) -> NDArray[Any]:
        """Those so far, and any that `classes` adds."""
        table, room = self._model.classes, self._model.config.classes
        if classes is None or set(np.asarray(classes).ravel().tolist()) == set(table.tolist()):
            return table
        named = class_table(classes)
        if len(named) > room or not set(named.tolist()) >= set(table.tolist()):
            raise DataError(f"classes differ from those of the first call, {table.tolist()}")
        return with_newcomers(table, named, room)

    def _learn(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None) -> Results:
        model, table, batch = self._fitted, self._known_classes(classes), self._checked(X)
        room = model.config.classes if classes is None else len(table)
        tags, model.classes = tagged(_labels_of(batch, y), table, room)
        return batch.windows(model.learn(batch.rows, batch.row_tags(tags)))


def _labels_of(batch: Batch, y: ArrayLike) -> NDArray[Any]:
    if not batch.recordings:
        return checked_labels(y, batch.size)
    flat = batch.recordings.flat_labels(y)
    return checked_labels(flat, batch.size, "recordings") if flat is y else np.asarray(flat)
