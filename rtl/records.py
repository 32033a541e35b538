"""The records that pass between the sequencer, the gate and the head."""

from __future__ import annotations

from amaranth.lib import data

from prizma.config import Config
from prizma.fixed_point.formats import DITHER_BITS
from prizma.frames import result_fields
from prizma.rtl.pipeline import struct_of
from prizma.rule import HeadAction, derive


def ticket_layout(config: Config) -> data.StructLayout:
    """What a row brings to the gate besides its bids."""
    return data.StructLayout(
        {
            "labelled": 1,
            "label": range(config.classes),
            "slot": range(derive(config).slots),  # where its update will wait
            "dither": DITHER_BITS if config.hidden else 0,  # for the head's update that it releases
        }
    )


def job_layout(config: Config) -> data.StructLayout:
    """A row that the gate has routed. Without a head, its result is final."""
    return data.StructLayout(
        {
            "ticket": ticket_layout(config),
            "result": struct_of(result_fields(config)),
            "head_action": range(len(HeadAction)),
        }
    )
