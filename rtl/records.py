"""The records that pass between the input scaling, the sequencer, the gate and the head."""

from __future__ import annotations

from typing import Any

from amaranth.lib import data, wiring

from prizma.fixed_point.formats import DITHER_BITS
from prizma.fixed_point.generator import GENERATOR_BITS
from prizma.rtl.lib.shapes import shape_of, struct_of
from prizma.spec.config import Config
from prizma.spec.frames import result_fields
from prizma.spec.rule import CREDIT, REWARD, HeadAction, derive


def context_fields(config: Config) -> dict[str, Any]:
    """What the input scaling makes of a row's context word, for the mechanisms that are on."""
    return {
        **({"missing": config.modules} if config.modules > 1 else {}),
        **({"rewarded": 1, "reward": shape_of(REWARD)} if config.trace_decay else {}),
        **({"seed": GENERATOR_BITS} if config.samples else {}),
    }


def context_port(config: Config, flow: wiring.Flow) -> dict[str, wiring.Member]:
    return {"context": flow(data.StructLayout(context_fields(config)))} if config.has_context else {}


def ticket_layout(config: Config) -> data.StructLayout:
    """What a row brings to the gate besides its bids."""
    return data.StructLayout(
        {
            "labelled": 1,
            "label": range(config.classes),
            "slot": range(derive(config).slots),  # where its update will wait
            "dither": DITHER_BITS if config.hidden else 0,  # for the head's update that it releases
            **({"credit": shape_of(CREDIT)} if config.trace_decay else {}),  # likewise, from the neuromodulator
            **context_fields(config),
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
