"""What goes into the core and what comes out, and the contract that every back end meets."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.formats import Format
from prizma.spec.config import Config
from prizma.spec.rule import RAW_BITS, REWARD
from prizma.spec.state import SURPRISE, State, Words

RAW = Format(RAW_BITS)
MARGIN = Format(12, 8, signed=False)  # of the best class over the next: in octaves of bid, or in a head's logits
GREATEST_MARGIN = MARGIN.highest

RawRows = NDArray[np.int16]  # rows x `row_words`
Labels = NDArray[np.int16]  # the core's class numbers
Tags = NDArray[np.void]
Results = NDArray[np.void]

TAG = np.dtype([("kind", "i2"), ("label", "i2")])  # what comes with a row. Only a labelled row's label counts
RESULT = np.dtype(
    [
        ("label", "i2"),
        ("expert", "i2"),
        ("surprise", "i2"),
        ("novel", "u1"),
        ("full", "u1"),
        ("margin", "i2"),
        ("alarm", "u2"),  # Two bytes keep the next record aligned, with no padding whose contents are undefined.
    ]
)
DETECTOR_CLASSES = np.array(["normal", "unknown"])  # names for the labels NORMAL and WATCHED
NO_WINDOW = -1  # the label in the result of a frame that ends no window yet. Its other fields are zero


class RowKind(IntEnum):
    """What the learner does with a row once it has answered it."""

    UNLABELLED = 0  # nothing
    LABELLED = 1  # learns it as its label's class
    REWARDED = 2  # lets the rewards of later rows judge its answer. Only with eligibility traces


def tags_of(kind: RowKind, rows: int) -> Tags:
    tags = np.zeros(rows, TAG)
    tags["kind"] = kind
    return tags


def labelled(labels: Any, where: Any = True) -> Tags:
    """Tags that teach these class numbers. A row that `where` leaves out is unlabelled."""
    tags = np.empty(len(labels), TAG)
    tags["kind"], tags["label"] = where * RowKind.LABELLED.value, labels
    return tags


def rewarded_label(config: Config) -> int:
    """The bare core's port has no wires for a row's kind. It takes this for a rewarded row, and `classes` for none."""
    return config.classes + 1


def label_format(config: Config) -> Format:
    return Format.counting_to(rewarded_label(config) if config.trace_decay else config.classes)


def learner_words(config: Config) -> int:
    """In a row as the learner takes it, after any front end."""
    return config.has_context + config.features


def row_words(config: Config) -> int:
    """In a row as the core takes it. With a front end, that is a frame of samples or an image."""
    return config.front_end.words if config.front_end else learner_words(config)


def input_columns(config: Config) -> int:
    """In the table that a user brings: features, channels or pixels."""
    return getattr(config.front_end, "channels", row_words(config)) if config.front_end else config.features


def with_context(config: Config, features: RawRows, missing: Any = 0, reward: Any = 0) -> RawRows:
    """Whole rows. `missing` has a bit for each module, and `reward` is a word."""
    if not config.has_context:
        return features
    rows = np.empty((len(features), row_words(config)), np.int16)
    rows[:, 0], rows[:, 1:] = np.asarray(missing << REWARD.bits | reward & (1 << REWARD.bits) - 1), features
    return rows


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
        **({"alarm": flag} if config.detects else {}),
        "margin": MARGIN,
    }


NO_LABEL = 0xFFFF  # in the first word of a frame
REWARDED = 0xFFFE  # likewise, for a rewarded row


class Fault(IntEnum):
    """Why a frame was answered but not learned."""

    NONE = 0
    SHORT = 1
    LONG = 2
    LABEL = 3


class AnswerField(NamedTuple):
    offset: int
    format: Format
    meaning: str


ANSWER_BITS = 64
ANSWER = {
    "label": AnswerField(0, Format(16, signed=False), "The class, or 0xFFFF while a filter bank has no whole window"),
    "expert": AnswerField(16, Format(12, signed=False), "The expert that answered"),
    "alarm": AnswerField(28, Format.counting_to(1), "A detector's last `alarm_rows` watched rows were all novel"),
    "surprise": AnswerField(32, SURPRISE, "Of the best bid, in 1/256 octave"),
    "novel": AnswerField(48, Format.counting_to(1), "That surprise is unusual, or nothing has been learned yet"),
    "full": AnswerField(49, Format.counting_to(1), "The row called for a recruit, and no expert was free"),
    "fault": AnswerField(
        50, Format.counting_to(max(Fault)), "0 for a good frame, 1 short, 2 long, 3 label out of range"
    ),
    "margin": AnswerField(52, MARGIN, "The best class's lead over the next, in 1/256 octave or logit"),
}


def pack_frames(rows: RawRows, tags: Tags) -> NDArray[np.uint16]:
    """A frame for each row: one word for its kind or label, and then its own words."""
    frames = np.empty((len(rows), rows.shape[1] + 1), np.uint16)
    frames[:, 0], frames[:, 1:] = tags["label"], rows
    frames[tags["kind"] == RowKind.UNLABELLED, 0], frames[tags["kind"] == RowKind.REWARDED, 0] = NO_LABEL, REWARDED
    return frames


def word_value(packed: NDArray[np.int64], word: Format) -> NDArray[np.int64]:
    """The word in the low bits, with its sign."""
    return ((packed - word.lowest) & (1 << word.bits) - 1) + word.lowest


def answer_field(answers: NDArray[np.int64], name: str) -> NDArray[np.int64]:
    return word_value(answers >> ANSWER[name].offset, ANSWER[name].format)


class Saturations(NamedTuple):
    """How many values were clipped to fit their format."""

    front_end: int = 0
    recogniser: int = 0
    head: int = 0

    def plus(self, other: Saturations) -> Saturations:
        return Saturations(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))


class Backend(Protocol):
    """A learner: the golden model or a core."""

    def process(self, rows: RawRows, tags: Tags) -> tuple[Results, Saturations]:
        """Answer each row, and then learn from it as its tag says."""

    def read_state(self) -> State:
        """A copy of the state as it is now."""

    def read_region(self, name: str) -> Words:
        """One field of the state."""

    def write_settings(self, words: dict[str, int]) -> None:
        """Set regions of one word each."""

    def write_state(self, state: State, present: State | None = None) -> None:
        """`present` is what the learner is known to hold, and need not be sent again."""
