"""What the core needs of a front end, which turns frames of samples or pixels into rows of features."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple

from amaranth import Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from prizma.rtl.lib.shapes import struct_of
from prizma.spec.config import Config
from prizma.spec.frames import beat_fields


class Passage(NamedTuple):
    """The cycles on which one frame's beats are taken. A frame that gives no row has no use for the last."""

    last_word: int
    free: int  # the first on which the next frame's first word can be taken
    last_feature: int


class FrontEnd(wiring.Component, ABC):
    sink: stream.Interface  # in: a frame's words, with gaps anywhere. The label counts on the last
    last: Signal  # out: the next beat ends a frame
    whole: Signal  # out, with that beat: the frame gives a row. It is high unless a subclass drives it
    source: stream.Interface  # out: the row's features. The last has the label, and comes after the frame's last word
    clipped: Signal  # out: one cycle for each word that was out of range, within two cycles of its beat
    busy: Signal  # out, from the cycle after a beat: features are still to be given, even if no more words come

    silent_frames = 0  # at the start of a recording, which give no row

    def __init__(self, config: Config) -> None:
        beats = stream.Signature(struct_of(beat_fields(config)))
        flags = dict.fromkeys(("last", "clipped", "busy"), Out(1))
        super().__init__({"sink": In(beats), "source": Out(beats), "whole": Out(1, init=1), **flags})

    @abstractmethod
    def passage(self, first_word: int, room: int, whole: bool) -> Passage:
        """For a frame whose words are offered with no gaps, while `source` is ready from cycle `room` on."""
