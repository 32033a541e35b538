"""One experiment for each of the core's optional mechanisms. Each takes a config, a stream's recipe and a seed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_auc_score

from prizma.golden_model.disturbances import play_late_rewards, with_dropouts, with_spikes
from prizma.golden_model.evaluation import calibration_error, evaluate
from prizma.golden_model.streams import Rows, Stream, joined
from prizma.learner.classifier import PrizmaClassifier
from prizma.report.recipe import Recipe
from prizma.report.trials import calibrated
from prizma.spec.config import Config
from prizma.spec.patterns import patterns

Figures = dict[str, float]


def _trained(config: Config, stream: Stream, seed: int) -> PrizmaClassifier:
    model = calibrated(config, stream, seed)
    evaluate(model, stream, only_at_end=True)
    return model


def plain(config: Config, make_stream: Recipe, seed: int) -> Figures:
    stream = make_stream(seed)
    return {"accuracy": _trained(config, stream, seed).score(*joined(stream.test))}


def dropout(config: Config, make_stream: Recipe, seed: int) -> Figures:
    """Every test row loses one module. Filling it with the mean leaves the row unmarked."""
    stream = make_stream(seed)
    model, test = _trained(config, stream, seed), joined(stream.test)
    gaps = with_dropouts(test, patterns(config).input_modules, seed).features
    filled = np.where(np.isnan(gaps), joined(stream.train).features.mean(axis=0), gaps)
    whole, mean, marked = (model.score(rows, test.labels) for rows in (test.features, filled, gaps))
    return {"whole": whole, "mean": mean, "marked": marked, "energy": float(model.novelty_score(gaps).mean())}


def spikes(config: Config, make_stream: Recipe, seed: int) -> Figures:
    stream = make_stream(seed)
    model, spiky = _trained(config, stream, seed), with_spikes(joined(stream.test), seed)
    return {"accuracy": model.score(*spiky), "energy": float(model.novelty_score(spiky.features).mean())}


def uncertainty(config: Config, make_stream: Recipe, seed: int) -> Figures:
    """The last domain is never learned, and stands for what is novel."""
    stream = make_stream(seed)
    model = _trained(config, replace(stream, train=stream.train[:-1]), seed)
    known, unknown = joined(stream.test[:-1]), stream.test[-1]
    is_novel = np.arange(len(known.labels) + len(unknown.labels)) >= len(known.labels)
    return {
        "accuracy": model.score(*known),
        "calibration_error": calibration_error(model.predict_proba(known.features), known.labels),
        "auroc": float(roc_auc_score(is_novel, model.novelty_score(joined([known, unknown]).features))),
    }


def late(lags: tuple[int, int], config: Config, make_stream: Recipe, seed: int) -> Figures:
    """The core with traces gets rewards. The plain one has no use for those, so it gets the labels, equally late."""
    stream = make_stream(seed)
    (rows, labels), test, classes = joined(stream.train), joined(stream.test), range(stream.classes)
    waits = np.random.default_rng(seed).integers(*lags, len(labels), endpoint=True)
    model = calibrated(config, stream, seed)
    play_late_rewards(lambda row, reward: model.reinforce(rows[row : row + 1], reward, classes)[0], labels, waits)
    told_late = Rows(rows, labels[np.arange(len(labels)) - waits])
    without = _trained(config.replace(trace_decay=0), replace(stream, train=[told_late]), seed)
    commonest = np.bincount(labels).argmax()
    return {
        "traces": model.score(*test),
        "plain": without.score(*test),
        "commonest": float(np.mean(test.labels == commonest)),
    }
