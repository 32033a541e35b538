"""The records that describe a row on its way through the core. A field that a config does not need has no bits."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import Protocol

from amaranth import Shape, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.data import StructLayout, View
from amaranth.lib.wiring import Out

from prizma.fixed_point.formats import DITHER_BITS
from prizma.fixed_point.generator import GENERATOR_BITS
from prizma.rtl.lib.shapes import Port, shape_of, struct_of
from prizma.spec.config import Config
from prizma.spec.frames import NO_WINDOW, RowKind, result_fields
from prizma.spec.front_ends import FilterBank
from prizma.spec.layout import state_map
from prizma.spec.rule import CREDIT, REWARD, HeadAction, derive
from prizma.spec.state import regions


class Valid(Port, Protocol):
    valid: Signal
    payload: View


def valid_signature(payload: StructLayout) -> wiring.Signature:
    """A stream with no back-pressure: the receiver takes the payload on each cycle that it is valid."""
    return wiring.Signature({"valid": Out(1), "payload": Out(payload)})


def stored_layout(config: Config, store: str) -> StructLayout:
    """A row of a store that holds one word of each of its regions."""
    return struct_of({name: regions(config)[name].format for name in state_map(config).stores[store].places})


def decision_signature(config: Config, store: str) -> wiring.Signature:
    """The update that a row asks for, and the slot of `store` in which it is to wait."""
    return valid_signature(StructLayout({"slot": range(derive(config).slots), "update": stored_layout(config, store)}))


def header_layout(config: Config) -> StructLayout:
    """What comes with a row besides its features. The `label` means something only if the `kind` is LABELLED."""
    rule = derive(config)
    context = {
        "low_byte": REWARD.bits * (rule.traces or rule.samples),  # the reward, which also picks a draw of the noise
        "missing": rule.module_mask.bit_length(),  # a bit for each module whose features are absent
    }
    kinds = range(RowKind.REWARDED + rule.traces)
    return StructLayout({"kind": kinds, "label": range(config.classes), "context": StructLayout(context)})


def teaches(row: View) -> Value:
    """Whether a header or ticket is of any kind but UNLABELLED, which is zero. Such a row queues an update."""
    return reduce(or_, iter(Value.cast(row.kind)))


def ticket_layout(config: Config) -> StructLayout:
    """A row's header, with what is added to it once the sequencer has started the row."""
    rule = derive(config)
    return StructLayout(
        {
            **header_layout(config).members,
            "slot": range(rule.slots),  # where the row's own update will wait
            "dither": DITHER_BITS * bool(config.hidden),  # rounds the older update that the row releases in the head
            "credit": shape_of(CREDIT) if rule.traces else 0,  # the rewards that the same update has earned
            "seed": GENERATOR_BITS * rule.samples,  # of the row's noise
        }
    )


def result_layout(config: Config) -> StructLayout:
    """At the core's port. Behind a filter bank the label has a sign, since it may be NO_WINDOW."""
    lowest = NO_WINDOW if isinstance(config.front_end, FilterBank) else 0
    return StructLayout(
        {**struct_of(result_fields(config)).members, "label": Shape.cast(range(lowest, config.classes))}
    )


def job_layout(config: Config) -> StructLayout:
    """A row that the gate has routed. Without a head, its result is final, and lacks only the margin."""
    result = struct_of({name: word for name, word in result_fields(config).items() if name != "margin"})
    return StructLayout({"ticket": ticket_layout(config), "result": result, "head_action": range(len(HeadAction))})
