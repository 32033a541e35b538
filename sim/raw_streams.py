"""Streams for the cocotb bench whose rows are a front end's frames, and any stream as a detector would meet it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prizma.golden_model.streams import Rows, Stream, joined
from prizma.host.windows import frames_of
from prizma.sim.synthetic import stripes, vibration
from prizma.spec.config import Config
from prizma.spec.frames import NO_WINDOW
from prizma.spec.front_ends import FilterBank, Gradients
from prizma.spec.rule import NORMAL, WATCHED

_REGIMES = 4  # for a detector
_TAKES = 4  # of each class, to learn. One more is the test
_FEWEST_ROWS, _MOST_ROWS = 2, 40  # windows or images in a take
_WORDS_IN_ALL = 1 << 19  # so that long frames make a run no longer, until takes are at their shortest


def raw_stream(config: Config, seed: int = 0, epochs: int = 1) -> Stream:
    """Classes arrive two at a time, or a detector's regimes one at a time. Test frames that end no window say so."""
    front_end, kinds = config.front_end, _REGIMES if config.detects else config.classes
    assert front_end
    rows = max(_FEWEST_ROWS, min(_MOST_ROWS, _WORDS_IN_ALL // (kinds * _TAKES * front_end.words)))
    title, frames = _vibration(front_end, rows) if isinstance(front_end, FilterBank) else _stripes(front_end, rows)
    silent = getattr(front_end, "frames", 1) - 1

    def take(kind: int, number: int) -> Rows:
        labels = np.full(silent + rows, kind)
        labels[: silent * (number == _TAKES)] = NO_WINDOW
        return Rows(frames(kind, seed * (_TAKES + 1) + number), labels)

    together = 1 if config.detects else 2
    phases = [range(first, min(first + together, kinds)) for first in range(0, kinds, together)]
    train = [joined([take(kind, number) for number in range(_TAKES) for kind in phase] * epochs) for phase in phases]
    test = [joined([take(kind, _TAKES) for kind in phase]) for phase in phases]
    return Stream(title + ", two classes at a time" * (not config.detects), kinds, train, test, "class-incremental")


Frames = Callable[[int, int], NDArray[Any]]  # of one take, from its class and a seed


def _vibration(bank: FilterBank, windows: int) -> tuple[str, Frames]:
    samples = bank.window + (windows - 1) * bank.hop
    return "synthetic vibration", lambda kind, seed: frames_of(bank, vibration(kind, samples, bank.channels, seed))


def _stripes(gradients: Gradients, count: int) -> tuple[str, Frames]:
    shape = count, gradients.height, gradients.width
    return "synthetic stripes", lambda kind, seed: stripes(kind, *shape, seed).reshape(count, -1)


def as_regimes(stream: Stream) -> Stream:
    """The first half of the phases are learned as normal, and the rest watched. Only those should test as novel."""
    normal = max(1, len(stream.train) // 2)

    def relabelled(phases: list[Rows]) -> list[Rows]:
        return [
            Rows(rows, np.where(labels == NO_WINDOW, NO_WINDOW, NORMAL if phase < normal else WATCHED))
            for phase, (rows, labels) in enumerate(phases)
        ]

    title = f"{stream.title}, with {normal} normal phases and then {len(stream.train) - normal} watched"
    return replace(stream, title=title, classes=2, train=relabelled(stream.train), test=relabelled(stream.test))
