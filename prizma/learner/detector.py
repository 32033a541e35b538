"""The scikit-learn interface to the learner as a novelty detector, which needs no labels."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OutlierMixin

from prizma.errors import DataError
from prizma.golden_model import pool
from prizma.learner.contributions import contributions, feature_labels
from prizma.learner.estimator import Batch, Estimator
from prizma.spec.config import Config
from prizma.spec.frames import DETECTOR_CLASSES, Results, labelled
from prizma.spec.front_ends import FrontEnd
from prizma.spec.rule import DRIFT_SHIFT, NORMAL, OCTAVE, WATCHED


class NoveltyDetector(OutlierMixin, Estimator):  # type: ignore[misc]
    """Learns what is normal from one row at a time, flags the rest, and tells one unknown regime from another.

    Parameters
    ----------
    preset : str
        `sensor`, `paper`, `image`, `image-domains` or `tiny`, for its recogniser and word lengths.
    false_alarm_rate : float
        The share of normal rows that may be flagged, from 0.0001 to 0.25. The core keeps its threshold there.
    config : Config, optional
        Used as it is, in place of the preset. Its granularity must be `regime`.
    front_end : FilterBank or Gradients, optional
        With a filter bank, `X` is a list of recordings, each an array of (time, channels). `process` and `monitor`
        then give a result for each window, and the other methods one for each recording.
    random_state : int, RandomState or None
        Seeds stochastic rounding.
    backend : str
        `golden` for the compiled model, `rtl` for the Verilog in Verilator, or `serial:PORT` for a board.
    """

    _detects, _usual_rate = True, 0.01

    def __init__(
        self,
        preset: str = "sensor",
        *,
        false_alarm_rate: float = _usual_rate,
        config: Config | None = None,
        front_end: FrontEnd | None = None,
        random_state: Any = 0,
        backend: str = "golden",
    ) -> None:
        self.preset = preset
        self.false_alarm_rate = false_alarm_rate
        self.config = config
        self.front_end = front_end
        self.random_state = random_state
        self.backend = backend

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Forget what was learned, and learn these rows as normal, in one pass. `y` is ignored."""
        with self._all_or_nothing():
            batch = self._first_batch(X)
            self._open(self._sized_config(classes=2), batch.rows, DETECTOR_CLASSES)
            self._teach(batch, NORMAL)
        return self

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn these rows as normal too. A new regime among them gets an expert of its own."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        self._teach(self._checked(X), NORMAL)
        return self

    def process(self, X: ArrayLike) -> Results:
        """The core's result for each row or window. It changes no state.

        `novel` is the flag, and `surprise` is in 1/256 octave. `label` is 1 where a novel row belongs to an unknown
        regime that has an expert, and `expert` is then that one. Elsewhere it is the nearest normal expert.
        """
        return self._answers(X)[0]

    def monitor(self, X: ArrayLike) -> Results:
        """The same results, while it learns. `alarm` is set once `alarm_rows` rows in a row have been novel.

        A lasting new regime gets an expert, and stays novel until it is approved. Normal experts never change.
        """
        return self._teach(self._checked(X), WATCHED)

    def approve(self, experts: ArrayLike) -> Self:
        """Count these experts' rows as normal from now on. `release_expert` takes that back."""
        numbers = np.ravel(list(experts) if isinstance(experts, set | frozenset) else experts)
        if len(numbers) and numbers.dtype.kind not in "iu":
            raise DataError(f"experts must be numbers from the results' field `expert`, not of type {numbers.dtype}")
        self._fitted.change_expert(pool.approve, *np.unique(numbers).tolist())
        return self

    def score_samples(self, X: ArrayLike) -> NDArray[np.float64]:
        """The surprise in octaves, negated: higher is more normal. A recording's is the mean of its windows'."""
        results, batch = self._answers(X)
        # With no normal expert at all, a row is novel but has no surprise.
        surprise = np.where(
            results["novel"], results["surprise"].clip(self._model.threshold() + 1), results["surprise"]
        )
        return np.asarray(batch.means(surprise) / -OCTAVE)

    def decision_function(self, X: ArrayLike) -> NDArray[np.float64]:
        """Below zero for what is strange."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> NDArray[np.int64]:
        """1 for normal and -1 for strange. It changes no state."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def contributions(self, X: ArrayLike) -> NDArray[np.float64]:
        """What was strange: for each row or recording, each of `feature_labels_`'s share of its surprise."""
        batch = self._checked(X)
        return batch.means(contributions(self._model, batch.rows))

    @property
    def feature_labels_(self) -> list[str]:
        """The names of the features, or behind a front end of its bands or cells."""
        return feature_labels(self.config_, self._model.feature_names)

    @property
    def offset_(self) -> float:
        """The least score that passes: the core's threshold, negated."""
        return self._fitted.threshold() / -OCTAVE

    @property
    def normal_experts_(self) -> list[int]:
        """Those that were learned as normal, or approved."""
        return pool.normal(self.config_, self._model.region("role"))

    @property
    def unknown_experts_(self) -> list[int]:
        """Those that `monitor` has recruited, and nobody has approved."""
        return sorted(set(pool.in_use(self._fitted.region("role"))) - set(self.normal_experts_))

    @property
    def drift_(self) -> NDArray[np.float64]:
        """For each expert, the octaves of surprise that it has come to allow for. They stop at `drift_limit`."""
        return np.asarray((self._fitted.region("drift") >> DRIFT_SHIFT) / OCTAVE)

    def _teach(self, batch: Batch, label: int) -> Results:
        return batch.windows(self._model.learn(batch.rows, labelled(np.full(len(batch.rows), label))))
