"""One detector on one stream with no labels, or on Gaussian rows that move while it watches."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import ParameterGrid, StratifiedKFold

from prizma.errors import DataError
from prizma.golden_model import streams
from prizma.golden_model.floating.learner import BITS_IN_A_NUMBER
from prizma.golden_model.streams import LabelledSet, Rows, Stream, joined
from prizma.learner.detector import NoveltyDetector
from prizma.report.methods import TUNING_SEED, Settings, scaled
from prizma.report.outliers import PEERS
from prizma.report.recipe import Recipe, recipe

RATE = 0.01  # of false alarms, which every detector is asked for
FOLDS = 5
GAUSSIAN_FEATURES, NORMAL_ROWS, LAST_ROWS = 12, 3000, 1000


def half_normal(data: LabelledSet, seed: int, *, as_recorded: bool = False) -> Stream:
    """The first half of the classes arrive two at a time. The two test sets are their rows, and all the others'.

    With `as_recorded`, a set that marks its own test rows is not shuffled.
    """
    numbered = streams.split(replace(data, rows=Rows(np.arange(len(data.rows.labels)), data.rows.labels)), seed)
    in_order = as_recorded and data.is_test is not None
    stream = numbered.map(lambda rows: data.rows.pick(np.sort(rows.features) if in_order else rows.features))
    normal, tested = stream.classes // 2, joined(stream.test)
    train = [rows.pick(rows.labels < normal) for rows in stream.train[: (normal + 1) // 2]]
    test = [tested.pick(tested.labels < normal), tested.pick(tested.labels >= normal)]
    if not all(len(rows.labels) for rows in train + test):
        raise DataError(f"{data.title}: too few rows to learn the first {normal} classes as normal, and test on all")
    return replace(stream, title=data.title, train=train, test=test)


def _auroc(normal: NDArray[Any], strange: NDArray[Any]) -> float:
    is_strange = np.arange(len(normal) + len(strange)) >= len(normal)
    return float(roc_auc_score(is_strange, np.concatenate([normal, strange])))


def _figures(normal: NDArray[Any], strange: NDArray[Any], threshold: float, bits: int) -> dict[str, float]:
    """From the strangeness of each test row."""
    return {
        "auroc": _auroc(normal, strange),
        "false_alarms": float(np.mean(normal > threshold)),
        "recall": float(np.mean(strange > threshold)),
        "memory_bits": bits,
    }


def detector(preset: str, seed: int) -> NoveltyDetector:
    return NoveltyDetector(preset, false_alarm_rate=RATE, random_state=seed)


def own_trial(preset: str, make_stream: Recipe, seed: int) -> dict[str, float]:
    stream, model = make_stream(seed), detector(preset, seed)
    for phase in stream.train:
        model.partial_fit(phase.features)
    normal, strange = (-model.score_samples(rows.features) for rows in stream.test)
    return _figures(normal, strange, -model.offset_, model.state_bits_) | {"experts": model.n_experts_used_}


def _scaled_rows(make_stream: Recipe, settings: Settings, seed: int) -> list[NDArray[Any]]:
    """The rows to learn, and the normal and the strange ones to test on."""
    stream = scaled(make_stream, bool(settings.get("one_scale")), seed, offline=True)
    return [rows.features for rows in (joined(stream.train), *stream.test)]


def tuned(key: str, make_validation: Recipe, quick: bool = False) -> Settings:
    """The best AUROC in the whole grid. That takes strange rows, which Prizma never sees."""
    peer, make_validation = PEERS[key], recipe(cache(make_validation))
    if quick:
        return {name: values[len(values) // 2] for name, values in peer.grid.items()}

    def auroc(settings: Settings) -> float:
        learned, *tests = _scaled_rows(make_validation, settings, TUNING_SEED)
        return _auroc(*map(peer.fitter(TUNING_SEED, settings)(learned).strangeness, tests))

    return dict(max(ParameterGrid(dict(peer.grid)), key=auroc))


def peer_trial(key: str, make_stream: Recipe, seed: int, **settings: Any) -> dict[str, float]:
    """Rows that a detector was fitted to look too normal, so its threshold comes from cross-validation."""
    fit, make_stream = PEERS[key].fitter(seed, settings), recipe(cache(make_stream), as_recorded=True)
    learned, *tests = _scaled_rows(make_stream, settings, seed)
    # Neighbours in a recording are alike, so a fold is an unbroken stretch of each class.
    folds = StratifiedKFold(FOLDS).split(learned, joined(make_stream(seed).train).labels)
    unseen = np.concatenate([fit(learned[kept]).strangeness(learned[left_out]) for kept, left_out in folds])
    fitted = fit(learned)
    normal, strange = map(fitted.strangeness, tests)
    return _figures(normal, strange, np.quantile(unseen, 1 - RATE), BITS_IN_A_NUMBER * fitted.numbers_kept)


def drift_trial(preset: str, distance: float, rows: int, seed: int) -> dict[str, float]:
    """Each feature's mean moves by `distance` deviations, evenly over `rows` monitored rows, and then stays there."""
    random = np.random.default_rng(seed)
    end = distance * random.choice([-1, 1], GAUSSIAN_FEATURES)
    learned, original, last = (
        random.normal(size=(count, GAUSSIAN_FEATURES)) for count in (NORMAL_ROWS, LAST_ROWS, LAST_ROWS)
    )
    model = detector(preset, seed).fit(learned)
    unmonitored = model.process(last + end)["novel"]
    model.monitor(random.normal(np.arange(1, rows + 1)[:, None] / rows * end))
    return {
        "flagged_unmonitored": float(unmonitored.mean()),
        "flagged": float(model.monitor(last + end)["novel"].mean()),
        "original_passed": float(1 - model.process(original)["novel"].mean()),
        "drift": float(model.drift_.max()),
    }
