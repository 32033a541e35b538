"""The methods that Prizma is set beside, each tuned for its stream on rows that no reported score uses."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from prizma.golden_model.floating.inputs import standardised
from prizma.golden_model.floating.learner import FloatLearner
from prizma.golden_model.floating.paper_learner import PaperLearner
from prizma.golden_model.peers.discriminants import LinearDiscriminant, NearestMean, QuadraticDiscriminant
from prizma.golden_model.peers.ewc import Ewc
from prizma.golden_model.peers.mlp import Mlp
from prizma.golden_model.peers.neighbours import NearestNeighbours
from prizma.golden_model.peers.offline import Offline
from prizma.golden_model.peers.oracle import Oracle
from prizma.golden_model.peers.replay import Replay
from prizma.golden_model.peers.svm import OfflineSvm
from prizma.golden_model.streams import Stream, joined
from prizma.report.recipe import Recipe, recipe
from prizma.report.trials import floating, trial

TUNING_SEED = 100

Settings = dict[str, Any]

_RATES = 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0
_SHRINKAGES = 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0
_STEPS_IN_A_PHASE = 250
_MOST_PASSES, _MOST_ROWS_IN_PASSES = 15, 100_000


@dataclass(frozen=True)
class Method:
    name: str
    kind: Callable[..., FloatLearner]
    grid: Mapping[str, Sequence[float]] = field(default_factory=dict)
    privilege: str = ""  # what it is given that Prizma is not
    offline: bool = False  # it trains once the stream has ended, so all training rows set its scaling
    while_tuning: Mapping[str, int] = field(default_factory=dict)  # settings that keep the search quick


METHODS = {
    "nearest_mean": Method("Nearest class mean", NearestMean),
    "lda": Method("Streaming LDA", LinearDiscriminant, {"shrinkage": _SHRINKAGES}),
    "qda": Method("Streaming QDA", QuadraticDiscriminant, {"shrinkage": _SHRINKAGES}),
    "knn": Method(
        "k nearest neighbours",
        NearestNeighbours,
        {"neighbours": (1, 3, 5, 11, 25)},
        f"keeps every row, up to {NearestNeighbours.MOST_ROWS:,}",
        while_tuning={"most_rows": 5000},
    ),
    "paper": Method(
        "The paper's learner", PaperLearner, {"pace": (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)}, "may repeat each phase"
    ),
    "mlp": Method("MLP", Mlp, {"rate": _RATES}),
    "ewc": Method("EWC", Ewc, {"rate": _RATES, "strength": (0.5, 5, 50, 500, 5e3, 5e4, 5e5)}, "told the boundaries"),
    "replay": Method("Replay of 1,000", Replay, {"rate": _RATES}, "told the boundaries"),
    "oracle": Method("Oracle", Oracle, {"rate": _RATES}, "told each row's task"),
    "offline": Method("Offline MLP", Offline, {"decay": (0.001, 0.03, 0.3)}, "offline, on every row", offline=True),
    "svm": Method(
        "Offline SVM",
        OfflineSvm,
        {"sharpness": (0.03, 0.1, 0.3, 1, 2, 4, 8), "penalty": (0.1, 1, 10, 100)},
        f"offline, on up to {OfflineSvm.MOST_ROWS:,} rows",
        offline=True,
        while_tuning={"most_rows": 2000},
    ),
}


def scaled(
    make_stream: Callable[[int], Stream], one_scale: bool, seed: int, passes: int = 1, offline: bool = False
) -> Stream:
    """The stream as a float method sees it: scaled on its opening, as for Prizma, unless the method is `offline`."""
    stream = make_stream(seed)
    stream = standardised(stream, joined(stream.train).features if offline else stream.opening, one_scale=one_scale)
    if passes == 1:
        return stream
    shuffle = np.random.default_rng(seed).permutation
    train = [joined([rows.pick(shuffle(len(rows.labels))) for _ in range(passes)]) for rows in stream.train]
    return replace(stream, train=train)


def case(key: str, settings: Settings, make_scaled: Recipe) -> tuple[Recipe, Recipe]:
    """The learner and the stream for `trial`."""
    method, options = METHODS[key], dict(settings)
    passes = options.pop("passes", 1)
    return floating(method.kind, **options), recipe(make_scaled, passes=passes, offline=method.offline)


def _sized(method: Method, stream: Stream, quick: bool) -> Settings:
    """Settings that follow from the stream's length."""
    rows = sum(len(phase.labels) for phase in stream.train)
    if method.kind is PaperLearner:
        return {"passes": 1 if quick else min(_MOST_PASSES, max(1, _MOST_ROWS_IN_PASSES // rows))}
    if method.kind is Offline:
        return {"effort": 5 * rows} if quick else {}
    steps = _STEPS_IN_A_PHASE * len(stream.train)
    return {"batch": min(128, max(4, rows // steps))} if "rate" in method.grid else {}


def tuned(key: str, make_validation: Recipe, quick: bool = False) -> Settings:
    """From the middle of the grid, each setting in turn moves along it for as long as that helps."""
    method, make_validation = METHODS[key], recipe(cache(make_validation))
    best = _sized(method, make_validation(TUNING_SEED, passes=1, offline=method.offline), quick)
    best |= {name: values[len(values) // 2] for name, values in method.grid.items()}

    @cache
    def score(**settings: Any) -> float:
        pair = case(key, {**settings, **method.while_tuning}, make_validation)
        return float(trial(*pair, TUNING_SEED, only_at_end=True)["accuracy"])

    for name, values in () if quick else method.grid.items():
        middle = len(values) // 2
        for way in values[:middle][::-1], values[middle + 1 :]:
            misses = 0
            for value in way:
                if score(**best | {name: value}) > score(**best):
                    best, misses = best | {name: value}, 0
                elif (misses := misses + 1) == 2:  # One alone may be noise.
                    break
    return best


def shown_settings(each_seed: list[Settings]) -> str:
    values = {name: sorted({settings[name] for settings in each_seed}) for name in each_seed[0]}
    return ", ".join(f"{name} {' or '.join(f'{value:g}' for value in chosen)}" for name, chosen in values.items())
