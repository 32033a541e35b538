"""The scikit-learn interface to the learner."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from prizma.checkpoint import Checkpoint, Parameters
from prizma.errors import ConfigError, DataError
from prizma.golden_model import pool
from prizma.host.encoding import reward_words
from prizma.host.scaling import Scaling
from prizma.learner.labels import checked_labels, class_table, tagged, with_newcomers
from prizma.learner.model import Model
from prizma.spec.config import Config
from prizma.spec.frames import Results, RowKind, Saturations, tags_of
from prizma.spec.rule import OCTAVE
from prizma.spec.state import State, state_bits


class PrizmaClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A continual learner that takes one row at a time, in the core's own arithmetic.

    Parameters
    ----------
    preset : str
        `sensor`, `paper`, `image`, `image-domains`, `tiny` or `workspace`, sized to the data.
    config : Config, optional
        Used as it is, in place of the preset.
    random_state : int, RandomState or None
        Seeds stochastic rounding.
    backend : str
        `golden` for the compiled model, `rtl` for the Verilog in Verilator, or `serial:PORT` for a board.
        All give the same bits.
    """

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
            rows = self._validated(X, reset=True)
            config = self._sized_config(classes=2)
            self._scaling, self._calibrated = Scaling.calibrate(config, rows), config.scaling
        return self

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
        """Give the core's answer to each row, from before it learns that row.

        Rows whose label is None are not learned, and neither is any row if `y` is None. The fields are `label`
        (an index into `classes_` as it is after the call), `expert`, `surprise` (in 1/256 octave), `novel`, `full`
        and `margin` (by which the class beat the next, in 1/256 octave or 1/256 of a head's logit).
        """
        results = self._answers(X) if y is None else self._learn(X, y, None)
        results["label"] = self._model.sorted_places().take(results["label"])
        return results

    def reinforce(self, X: ArrayLike, rewards: ArrayLike, classes: ArrayLike | None = None) -> NDArray[Any]:
        """Answer each row, and learn from rewards in place of labels. The config needs `trace_decay`.

        A row's reward, from -2 to 2, judges the answers to the `update_delay` rows before it, and is 0 if none has
        come. A learner that has not been fitted needs `classes`.
        """
        with self._all_or_nothing():
            fitted = self.__sklearn_is_fitted__()
            rows = self._checked_rows(X) if fitted else self._validated(X, reset=not hasattr(self, "_calibrated"))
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
        """Changes no state, and a row's answer depends on no other row."""
        model = self._fitted
        return model.classes.take(model.named(self._answers(X)))

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """A column for each of `classes_`. The host works them out from the core's state."""
        return self._fitted.probabilities(self._checked_rows(X))[:, self._model.classes.argsort()]

    def novelty_score(self, X: ArrayLike) -> NDArray[np.float64]:
        """How many octaves each row's energy lies above what its best expert is used to. Higher is stranger."""
        return np.asarray(self._answers(X)["surprise"] / OCTAVE)

    def is_novel(self, X: ArrayLike) -> NDArray[np.bool_]:
        """The core's novelty flag for each row."""
        return self._answers(X)["novel"].astype(bool)

    def freeze_expert(self, expert: int) -> Self:
        """Stop all of an expert's learning. It goes on answering."""
        self._fitted.change_expert(pool.freeze, expert)
        return self

    def release_expert(self, expert: int) -> Self:
        """Let a frozen or consolidated expert learn again."""
        self._fitted.change_expert(pool.release, expert)
        return self

    def erase_expert(self, expert: int) -> Self:
        """Wipe what an expert learned, and free it for another domain."""
        self._fitted.change_expert(pool.erase, expert)
        return self

    def adjust(self, **settings: float) -> Self:
        """Change any of `settings_` from the next row on, in `Config`'s units."""
        self._fitted.adjust(**settings)
        return self

    def move_to(self, backend: str, *, overwrite: bool = False) -> Self:
        """Go on learning on another back end. `overwrite` allows a board's own learning to be replaced."""
        self._fitted.move_to(backend, overwrite=overwrite)
        self.backend = backend
        return self

    def save(self, path: str | PathLike[str]) -> None:
        """Write a checkpoint, from which `load` goes on bit for bit."""
        self._fitted.parameters = Parameters(self.preset, self.config, self.random_state)
        self._fitted.checkpoint().save(path)

    @classmethod
    def load(
        cls, path: str | PathLike[str], *, backend: str = "golden", overwrite: bool = False, attach: bool = False
    ) -> Self:
        """Open a checkpoint on a back end.

        A board that has learned something is left alone unless `overwrite` replaces its state with the file's, or
        `attach` keeps its state and takes only the config, scaling and names from the file.
        """
        if overwrite and attach:
            raise ConfigError("attach keeps a board's state and overwrite replaces it: choose one")
        saved = Checkpoint.load(path)
        self = cls(**saved.parameters._asdict(), backend=backend)
        self._model = Model(saved, backend, overwrite=overwrite, attach=attach)
        self._scaling, self.n_features_in_ = saved.scaling, saved.config.features
        if saved.feature_names is not None:
            self.feature_names_in_ = np.array(saved.feature_names, object)
        if saved.calibrated:
            self._calibrated = saved.config.scaling
        return self

    @property
    def config_(self) -> Config:
        """What the core was built for. `settings_` has the values that `adjust` can change."""
        return self._fitted.config

    @property
    def scaling_(self) -> Scaling:
        """From `calibrate`, or else from the first rows learned."""
        return self._model.scaling if self.__sklearn_is_fitted__() else self._scaling

    @property
    def classes_(self) -> NDArray[Any]:
        """Sorted, as scikit-learn's scorers assume."""
        return np.sort(self._fitted.classes)

    @property
    def core_classes_(self) -> NDArray[Any]:
        """By the core's own class numbers: those of the first call, sorted, and then any others as they arrived."""
        return self._fitted.classes

    @property
    def settings_(self) -> dict[str, float]:
        """The run-time settings that the core now holds."""
        return self._fitted.settings()

    @property
    def temperature_(self) -> float:
        """The margin, in octaves or logits, at which the best class is now e times as likely as the next."""
        return self._fitted.temperature()

    @property
    def saturations_(self) -> Saturations:
        """Values clipped so far while learning."""
        return self._fitted.saturations

    @property
    def pool_full_(self) -> bool:
        """Whether a new domain has arrived with no expert free to take it, since one was last erased."""
        return self._fitted.pool_full

    @property
    def state_(self) -> State:
        """A copy of every word that the core stores."""
        return self._fitted.state()

    @property
    def n_experts_used_(self) -> int:
        """How many experts can win a row."""
        return self._fitted.experts_in_use()

    @property
    def state_bits_(self) -> int:
        """How many bits the core stores, all experts counted."""
        return state_bits(self.config_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    @property
    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("this PrizmaClassifier has learned nothing yet: call fit or partial_fit first")
        return self._model

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = copy.copy(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _answers(self, X: ArrayLike) -> Results:
        return self._fitted.answer(self._checked_rows(X))

    def _checked_rows(self, X: ArrayLike) -> NDArray[Any]:
        # scikit-learn's checks take longer than learning a hundred rows, so plain good arrays go around them.
        if (
            type(X) is np.ndarray
            and X.dtype.kind in "fiu"
            and X.shape[1:] == (self.n_features_in_,)
            and len(X)
            and not hasattr(self, "feature_names_in_")
            and (X.dtype.kind != "f" or np.count_nonzero(np.isfinite(X)) == X.size)
        ):
            return X
        return self._validated(X, reset=False)

    def _validated(self, X: ArrayLike, *, reset: bool) -> NDArray[Any]:
        """NaN is allowed only where it can mark a module as missing."""
        rows = np.asarray(validate_data(self, X, reset=reset, ensure_all_finite="allow-nan"))
        if rows.dtype.kind == "f" and np.isnan(rows).any():
            config = self._model.config if self.__sklearn_is_fitted__() and not reset else self._sized_config(classes=2)
            if config.modules == 1:
                raise DataError("Input X contains NaN, and only a config with several modules takes missing features")
        return rows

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
        rows = self._validated(X, reset=not calibrated)
        labels = checked_labels(y, len(rows))
        table = class_table(labels if classes is None else classes)
        config = self._sized_config(len(table))
        if not calibrated:
            self._scaling = Scaling.calibrate(config, rows)
        elif self._calibrated != config.scaling:
            raise ConfigError("the config's scaling has changed since calibrate(): calibrate again")
        tags, _ = tagged(labels, table, len(table))
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(1 << 31)
        names = tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        start = Checkpoint.fresh(config, self._scaling, table, int(seed), feature_names=names, calibrated=calibrated)
        # A board cannot be rolled back, so it is opened only after every check.
        refit = self.__sklearn_is_fitted__() and self._fitted.backend == self.backend
        self._model = Model(start, self.backend, overwrite=refit)
        self._model.learn(rows, tags)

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
        model, table, rows = self._fitted, self._known_classes(classes), self._checked_rows(X)
        room = model.config.classes if classes is None else len(table)
        tags, model.classes = tagged(checked_labels(y, len(rows)), table, room)
        return model.learn(rows, tags)
