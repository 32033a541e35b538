"""The scikit-learn interface to the learner."""

from __future__ import annotations

import copy
import numbers
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from prizma.backends import open_backend
from prizma.config import Config
from prizma.errors import ConfigError, DataError
from prizma.frames import RESULT, Backend, Labels, Results, Saturations
from prizma.golden_model import pool
from prizma.labels import checked_labels, class_table, given, label_indices
from prizma.rule import OCTAVE
from prizma.scaling import Scaling
from prizma.state import State, fresh_state, state_bits

_WORDS_PER_CALL = 1 << 18  # keeps encoded rows in the processor's cache, and lets Ctrl-C through


class PrizmaClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A continual learner that takes one row at a time, in the core's own arithmetic.

    Parameters
    ----------
    preset : str
        `sensor`, `paper`, `image`, `image-domains` or `tiny`, sized to the data.
    config : Config, optional
        Used as it is, in place of the preset.
    random_state : int, RandomState or None
        Seeds stochastic rounding.
    backend : str
        `golden` for the compiled model, or `rtl` for the Verilog in Verilator. Both give the same bits.

    Attributes
    ----------
    config_ : Config
    classes_ : ndarray
        In the order of the core's class numbers.
    scaling_ : Scaling
    saturations_ : Saturations
        Values clipped so far while learning.
    pool_full_ : bool
        Whether a new domain has arrived with no expert free to take it, since one was last erased.
    """

    saturations_: Saturations
    pool_full_: bool

    def __init__(
        self, preset: str = "sensor", *, config: Config | None = None, random_state: Any = 0, backend: str = "golden"
    ) -> None:
        self.preset = preset
        self.config = config
        self.random_state = random_state
        self.backend = backend

    def calibrate(self, X: ArrayLike) -> Self:
        """Fix the input scaling from unlabelled rows in raw units, before any learning."""
        if self.__sklearn_is_fitted__():
            raise DataError("calibrate() comes before learning: a new scaling would invalidate all that was learned")
        with self._all_or_nothing():
            rows = validate_data(self, X, reset=True)
            config = self._sized_config(classes=2)
            self.scaling_, self._calibrated = Scaling.calibrate(config, rows), config.scaling
        return self

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forget what was learned and learn these rows in one pass. A scaling from `calibrate` is kept."""
        with self._all_or_nothing():
            self._start(X, y, None)
            self.process(X, y)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn these rows in order. The first call needs `classes` unless `y` holds them all."""
        if self.__sklearn_is_fitted__():
            if classes is not None and not np.array_equal(class_table(classes), self.classes_):
                raise DataError(f"classes differ from those of the first call, {self.classes_.tolist()}")
            self.process(X, given(y))
            return self
        with self._all_or_nothing():
            self._start(X, y, classes)
            self.process(X, y)
        return self

    def process(self, X: ArrayLike, y: ArrayLike | None = None) -> Results:
        """Give the core's answer to each row, from before it learns that row.

        Rows whose label is None are not learned, and neither is any row if `y` is None. The fields are `label`
        (an index into `classes_`), `expert`, `surprise` (in 1/256 octave), `novel` and `full`.
        """
        self._require_fitted()
        rows = self._checked_rows(X)
        unlabelled = self.config_.classes
        if y is None:
            return self._stream(rows, np.full(len(rows), unlabelled, np.int16))[0]
        results, saturations = self._stream(rows, label_indices(y, len(rows), self.classes_, unlabelled))
        self.saturations_ = self.saturations_.plus(saturations)
        self.pool_full_ = self.pool_full_ or bool(results["full"].any())
        return results

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Changes no state, and a row's answer depends on no other row."""
        answers = self.process(X)["label"]
        # A head can name a class that the config has room for but that has never been seen.
        return np.asarray(self.classes_[np.where(answers < len(self.classes_), answers, 0)])

    def novelty_score(self, X: ArrayLike) -> NDArray[np.float64]:
        """How many octaves each row's energy lies above what its best expert is used to. Higher is stranger."""
        return np.asarray(self.process(X)["surprise"] / OCTAVE)

    def is_novel(self, X: ArrayLike) -> NDArray[np.bool_]:
        """The core's novelty flag for each row."""
        return self.process(X)["novel"].astype(bool)

    def freeze_expert(self, expert: int) -> Self:
        """Stop all of an expert's learning. It goes on answering."""
        return self._change_pool(pool.freeze, expert)

    def release_expert(self, expert: int) -> Self:
        """Let a frozen or consolidated expert learn again."""
        return self._change_pool(pool.release, expert)

    def erase_expert(self, expert: int) -> Self:
        """Wipe what an expert learned, and free it for another domain."""
        self._change_pool(pool.erase, expert).pool_full_ = False
        return self

    def _change_pool(self, change: Callable[[Config, State, int], None], expert: int) -> Self:
        state = self.state_
        change(self.config_, state, operator.index(expert))
        self._core.write_state(state)
        return self

    @property
    def state_(self) -> State:
        """A copy of every word that the core stores."""
        self._require_fitted()
        return self._core.read_state().copy()

    @property
    def n_experts_used_(self) -> int:
        """How many experts can win a row."""
        self._require_fitted()
        return pool.experts_in_use(self._core.read_state())

    @property
    def state_bits_(self) -> int:
        """How many bits the core stores, all experts counted."""
        self._require_fitted()
        return state_bits(self.config_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_core")

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this PrizmaClassifier has learned nothing yet: call fit or partial_fit first")

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = copy.copy(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _checked_rows(self, X: ArrayLike) -> NDArray[Any]:
        # scikit-learn's checks take longer than learning a hundred rows, so plain good arrays go around them.
        if (
            type(X) is np.ndarray
            and X.dtype.kind in "fiu"
            and X.shape[1:] == (self.n_features_in_,)
            and len(X)
            and not hasattr(self, "feature_names_in_")
            and (X.dtype.kind != "f" or (np.isfinite(X.min()) and np.isfinite(X.max())))
        ):
            return X
        return np.asarray(validate_data(self, X, reset=False))

    def _sized_config(self, classes: int) -> Config:
        if self.config is None:
            return Config.preset(self.preset, features=self.n_features_in_, classes=max(2, classes))
        if not isinstance(self.config, Config):
            raise ConfigError(f"config must be a Config, not {type(self.config).__name__}: Config.load reads a file")
        if self.config.features != self.n_features_in_:
            raise DataError(f"X has {self.n_features_in_} features, but the config has {self.config.features}")
        if self.config.classes < classes:
            raise DataError(f"there are {classes} classes, but the config has room for {self.config.classes}")
        return self.config

    def _start(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None) -> None:
        calibrated = hasattr(self, "_calibrated")
        rows = validate_data(self, X, reset=not calibrated)
        labels = checked_labels(y, len(rows))
        self.classes_ = class_table(labels if classes is None else classes)
        self.config_ = self._sized_config(len(self.classes_))
        if not calibrated:
            self.scaling_ = Scaling.calibrate(self.config_, rows)
        elif self._calibrated != self.config_.scaling:
            raise ConfigError("the config's scaling has changed since calibrate(): calibrate again")
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(1 << 31)
        state = fresh_state(self.config_, int(seed))
        self.scaling_.install(self.config_, state)
        self._core: Backend = open_backend(self.backend, self.config_, state)
        self.saturations_, self.pool_full_ = Saturations(), False

    def _stream(self, rows: NDArray[Any], labels: Labels) -> tuple[Results, Saturations]:
        results, saturations = np.empty(len(rows), RESULT), Saturations()
        size = max(1, _WORDS_PER_CALL // self.n_features_in_)
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            results[part], counted = self._core.process(self.scaling_.encode(rows[part]), labels[part])
            saturations = saturations.plus(counted)
        return results, saturations
