"""What goes into the core and what comes out, and the contract that every back end meets."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from prizma.config import Config
from prizma.fixed_point.formats import Format
from prizma.rule import RAW_BITS
from prizma.state import SURPRISE, State

RAW = Format(RAW_BITS)

RawRows = NDArray[np.int16]  # rows x features
Labels = NDArray[np.int16]  # a label of `classes` or more marks a row as unlabelled
Results = NDArray[np.void]

RESULT = np.dtype([("label", "i2"), ("expert", "i2"), ("surprise", "i2"), ("novel", "u1"), ("full", "u1")])


def label_format(config: Config) -> Format:
    return Format.counting_to(config.classes)


def beat_fields(config: Config) -> dict[str, Format]:
    """One feature of a row, lowest bits first. The label counts on the row's last feature."""
    return {"value": RAW, "label": label_format(config)}


def result_fields(config: Config) -> dict[str, Format]:
    """The answer to one row, lowest bits first."""
    flag = Format.counting_to(1)
    return {
        "label": Format.counting_to(config.classes - 1),
        "expert": Format.counting_to(config.experts - 1),
        "surprise": SURPRISE,
        "novel": flag,
        "full": flag,
    }


class Saturations(NamedTuple):
    """How many values were clipped to fit their format."""

    front_end: int = 0
    recogniser: int = 0
    head: int = 0

    def plus(self, other: Saturations) -> Saturations:
        return Saturations(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))


class Backend(Protocol):
    """A learner: the golden model or a core."""

    def process(self, rows: RawRows, labels: Labels) -> tuple[Results, Saturations]:
        """Answer each row, and then learn from it if it has a label."""

    def read_state(self) -> State:
        """The state as it is now. Do not change it except to pass it to `write_state`."""

    def write_state(self, state: State) -> None: ...
