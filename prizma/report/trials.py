"""One learner on one stream. A learner's recipe takes the stream and a seed, and a stream's takes the seed."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from prizma.golden_model.evaluation import evaluate
from prizma.golden_model.floating.learner import FloatLearner
from prizma.golden_model.streams import Stream
from prizma.learner.classifier import PrizmaClassifier
from prizma.report.recipe import Recipe, recipe
from prizma.spec.config import Config

MEASURES = "accuracy", "forgetting"


def calibrated(config: Config, stream: Stream, seed: int) -> PrizmaClassifier:
    """Scaled as a first `partial_fit` on the stream's opening would, however the trial then cuts rows into calls."""
    return PrizmaClassifier(config=config, random_state=seed).calibrate(stream.opening)


@dataclass(frozen=True)
class Core:
    """The fixed-point learner: a preset's name or a whole config, which is resized for each stream."""

    source: str | Config

    def __str__(self) -> str:
        return f"{self.source} preset" if isinstance(self.source, str) else "your config"

    def config(self, features: int, classes: int) -> Config:
        given = self.source
        if isinstance(given, str):
            return Config.preset(given, features=features, classes=classes)
        width = given.lift_units or features
        latents = min(given.latents, width)
        if given.encoder == "fixed":  # Where the default preset has no lattice, this takes its learned latents.
            latents = Config.preset("sensor", features=width, classes=classes).latents
        return given.replace(
            features=features,
            classes=classes,
            experts=given.experts // given.classes * classes if given.granularity == "class" else given.experts,
            latents=latents,
            stage_latents=min(given.stage_latents, latents),
            modules=min(given.modules, features),
            lanes=1,
        )

    def learner(self, change: Callable[[Config], Config] | None = None) -> Recipe:
        """`change` is applied to the resized config. A lambda would make equal trials differ, and so run twice."""
        return recipe(_fixed_point, self, change)


def _fixed_point(core: Core, change: Callable[[Config], Config] | None, stream: Stream, seed: int) -> PrizmaClassifier:
    config = core.config(stream.features, stream.classes)
    return calibrated(change(config) if change else config, stream, seed)


def with_room_for(domains: int, config: Config) -> Config:
    """This many experts, or as many for each class."""
    return config.replace(experts=domains * (config.classes if config.granularity == "class" else 1))


def reordered(order: Callable[[Stream, int], Stream], make_stream: Recipe, seed: int) -> Stream:
    return order(make_stream(seed), seed)


def floating(kind: Callable[..., FloatLearner], **options: Hashable) -> Recipe:
    return recipe(_floating, kind, **options)


def _floating(kind: Callable[..., FloatLearner], stream: Stream, seed: int, **options: Any) -> FloatLearner:
    return kind(stream.features, stream.classes, seed, **options)


def trial(
    make_learner: Recipe,
    make_stream: Recipe,
    seed: int,
    *,
    only_at_end: bool = False,
    probe: Callable[[Any, Stream], dict[str, Any]] | None = None,
) -> dict[str, Any]:
    """`probe` takes further figures from the trained learner."""
    stream = make_stream(seed)
    learner = make_learner(stream, seed)
    with np.errstate(over="ignore", invalid="ignore"):  # A float learner that diverges gets the score that it earns.
        scores = evaluate(learner, stream, only_at_end=only_at_end)
    figures: dict[str, Any] = {"accuracy": scores.accuracy, "memory_bits": learner.state_bits_}
    if not only_at_end:
        figures |= {"forgetting": scores.forgetting, "matrix": scores.matrix}
    if hasattr(learner, "n_experts_used_"):
        figures["experts"] = learner.n_experts_used_
    return figures | (probe(learner, stream) if probe else {})
