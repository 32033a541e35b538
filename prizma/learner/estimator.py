"""What the classifier and the detector share: checking input, sizing a config, and looking after the learner."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from prizma.checkpoint import Checkpoint, Parameters
from prizma.errors import ConfigError, DataError
from prizma.golden_model import pool
from prizma.host.sample_scaling import scaling_type
from prizma.host.scaling import Scaling
from prizma.learner.model import Model
from prizma.learner.recordings import Recordings
from prizma.spec.config import Config
from prizma.spec.frames import NO_WINDOW, Results, Saturations, Tags, input_columns
from prizma.spec.front_ends import FilterBank, FrontEnd, Gradients, read_front_end
from prizma.spec.state import State, state_bits


class Batch(NamedTuple):
    """Checked input. With a filter bank, the `rows` are the frames of the `recordings`."""

    rows: NDArray[Any]
    recordings: Recordings | None = None

    @property
    def size(self) -> int:
        """As the user counts it: in rows or recordings."""
        return len(self.recordings.lengths if self.recordings else self.rows)

    def row_tags(self, tags: Tags) -> Tags:
        return self.recordings.frame_tags(tags) if self.recordings else tags

    def windows(self, results: Results) -> Results:
        """Without those of frames that end no window."""
        return results[results["label"] != NO_WINDOW] if self.recordings else results

    def means(self, values: NDArray[Any]) -> NDArray[Any]:
        """From a value for each window to one for each recording. Those of rows stay as they are."""
        return self.recordings.means(values) if self.recordings else values


class Estimator(BaseEstimator):  # type: ignore[misc]
    preset: str
    config: Config | None
    front_end: FrontEnd | None
    false_alarm_rate: float | None
    random_state: Any
    backend: str
    n_features_in_: int
    _detects: ClassVar[bool] = False
    _usual_rate: ClassVar[float | None] = None  # the default of `false_alarm_rate`

    def calibrate(self, X: ArrayLike) -> Self:
        """Fix the input scaling from unlabelled rows in raw units, before any learning."""
        if self.__sklearn_is_fitted__():
            raise DataError("calibrate() comes before learning: a new scaling would invalidate all that was learned")
        with self._all_or_nothing():
            rows = self._validated(X, reset=True).rows
            config = self._sized_config(classes=2)
            self._scaling, self._calibrated = scaling_type(config).calibrate(config, rows), _scaled_for(config)
        return self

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
        self._fitted.parameters = Parameters(
            self.preset, self.config, self.random_state, self.front_end, self.false_alarm_rate
        )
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
        cls._check_kind(saved.config)
        self = cls(**saved.parameters._asdict(), backend=backend)
        self._model = Model(saved, backend, overwrite=overwrite, attach=attach)
        self._scaling, self.n_features_in_ = saved.scaling, input_columns(saved.config)
        if saved.feature_names is not None:
            self.feature_names_in_ = np.array(saved.feature_names, object)
        if saved.calibrated:
            self._calibrated = _scaled_for(saved.config)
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
    def settings_(self) -> dict[str, float]:
        """The run-time settings that the core now holds."""
        return self._fitted.settings()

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
            raise NotFittedError(f"this {type(self).__name__} has learned nothing yet: call fit or partial_fit first")
        return self._model

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = copy.copy(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _answers(self, X: ArrayLike) -> tuple[Results, Batch]:
        """A result for each row or window."""
        batch = self._checked(X)
        return batch.windows(self._model.answer(batch.rows)), batch

    def _checked(self, X: ArrayLike) -> Batch:
        """For a learner that has started."""
        model = self._fitted
        # scikit-learn's checks take longer than learning a hundred rows, so plain good arrays go around them.
        if (
            type(X) is np.ndarray
            and X.dtype.kind in "fiu"
            and X.shape[1:] == (self.n_features_in_,)
            and len(X)
            and not model.config.front_end
            and not hasattr(self, "feature_names_in_")
            and (X.dtype.kind != "f" or np.count_nonzero(np.isfinite(X)) == X.size)
        ):
            return Batch(X)
        batch = self._validated(X, reset=False, started=model.config)
        if not model.scaling.guessed:
            model.scaling.check_units(model.config, batch.rows)
        return batch

    def _validated(self, X: ArrayLike, *, reset: bool, started: Config | None = None) -> Batch:
        """NaN is allowed only where it can mark a module as missing."""
        front_end = started.front_end if started else self._wanted_front_end()
        if isinstance(front_end, FilterBank):
            recordings = Recordings(front_end if reset else replace(front_end, channels=self.n_features_in_), X)
            self.n_features_in_ = recordings.bank.channels
            return Batch(recordings.frames, recordings)
        X = _as_lines(front_end, X) if front_end else X
        rows = np.asarray(validate_data(self, X, reset=reset, ensure_all_finite="allow-nan"))
        if rows.dtype.kind == "f" and np.isnan(rows).any() and (started or self._sized_config(classes=2)).modules == 1:
            raise DataError("Input X contains NaN, and only a config with several modules takes missing features")
        return Batch(rows)

    def _wanted_front_end(self) -> FrontEnd | None:
        if self.config is None:
            return read_front_end(self.front_end)
        if not isinstance(self.config, Config):
            raise ConfigError(f"config must be a Config, not {type(self.config).__name__}: Config.load reads a file")
        if self.front_end is not None:
            raise ConfigError("a config names its own front end: leave out front_end, or pass it to Config.preset")
        return self.config.front_end

    def _sized_config(self, classes: int) -> Config:
        front_end = self._wanted_front_end()
        if self.config is None:
            if isinstance(front_end, FilterBank):
                front_end = replace(front_end, channels=self.n_features_in_)
            shape = {"front_end": front_end} if front_end else {"features": self.n_features_in_}
            rate = {} if self.false_alarm_rate is None else {"false_alarm_rate": self.false_alarm_rate}
            kind = {"granularity": "regime"} if self._detects else {}
            return Config.preset(self.preset, classes=max(2, classes), **shape, **rate, **kind)
        self._check_kind(self.config)
        if self.false_alarm_rate not in (self._usual_rate, self.config.false_alarm_rate):
            raise ConfigError("a config has its own false_alarm_rate: leave that out, or pass it to Config.preset")
        if (columns := input_columns(self.config)) != self.n_features_in_:
            raise DataError(f"X has {self.n_features_in_} features, but the config has {columns}")
        if self.config.classes < classes:
            raise DataError(f"there are {classes} classes, but the config has room for {self.config.classes}")
        return self.config

    @classmethod
    def _check_kind(cls, config: Config) -> None:
        if config.detects and not cls._detects:
            raise ConfigError("this is a detector's config, which learns with no labels: use NoveltyDetector")
        if cls._detects and not config.detects:
            raise ConfigError("this is a classifier's config: use PrizmaClassifier, or set granularity 'regime'")

    def _first_batch(self, X: ArrayLike) -> Batch:
        return self._validated(X, reset=not hasattr(self, "_calibrated"))

    def _open(self, config: Config, rows: NDArray[Any], classes: NDArray[Any]) -> Model:
        """A learner that knows nothing yet. A board cannot be rolled back, so this comes after every other check."""
        calibrated = hasattr(self, "_calibrated")
        if not calibrated:
            self._scaling = scaling_type(config).calibrate(config, rows)
        elif self._calibrated != _scaled_for(config):
            raise ConfigError("the config's scaling has changed since calibrate(): calibrate again")
        self._scaling.check_units(config, rows)
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(1 << 31)
        names = tuple(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None
        start = Checkpoint.fresh(config, self._scaling, classes, int(seed), feature_names=names, calibrated=calibrated)
        refit = self.__sklearn_is_fitted__() and self._fitted.backend == self.backend
        self._model = Model(start, self.backend, overwrite=refit)
        return self._model


def _scaled_for(config: Config) -> str:
    return config.front_end.kind if config.front_end else config.scaling


def _as_lines(gradients: Gradients, X: Any) -> Any:
    """Images may also come as images x height x width."""
    try:
        shape, sides = np.shape(X)[1:], (gradients.height, gradients.width)
    except ValueError:
        raise DataError("the images differ in size") from None
    if shape == sides[1:] and len(X) == gradients.height:
        raise DataError("X must hold images, so put a single one in a list")
    if shape and shape not in (sides, (gradients.words,)):
        found = " x ".join(map(str, shape))
        raise DataError(f"each image has {found} values, but the front end takes {sides[0]} x {sides[1]} grey pixels")
    return np.reshape(X, (-1, gradients.words)) if shape == sides else X
