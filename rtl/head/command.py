"""A head's update, from the verdict that queues it to the command that carries it out."""

from __future__ import annotations

from typing import NamedTuple

from amaranth import Const, Module, Value, signed
from amaranth.lib.data import StructLayout, View

from prizma.fixed_point.formats import DITHER_BITS
from prizma.rtl.records import Valid, stored_layout
from prizma.spec.config import Config
from prizma.spec.rule import ERROR_FRACTION, MAX_ANNEAL, derive

STEP = signed(ERROR_FRACTION + MAX_ANNEAL + 1)
COMMAND_TIME = 3  # from a layer's `prepare` until its `command` is whole
BAND_TIME = 2  # from a layer's decision to begin an update until its first `band`


class Verdict(NamedTuple):
    """What a row has to teach the head that answered it."""

    action: Value
    label: Value
    rival: Value
    margin: Value  # the error is its sigmoid
    conflicts: Value  # with what the head has learned


def command_layout(config: Config) -> StructLayout:
    """An update as it is applied: towards the label, and away from the rival."""
    rule = derive(config)
    return StructLayout(
        {
            **stored_layout(config, "hidden_commands").members,
            "step": STEP,
            "rival_step": STEP,
            "unopposed": rule.traces,  # the rival takes no part
            "slot": range(rule.slots),  # where the row's inputs, activity and slopes have waited
            "dither": DITHER_BITS,
        }
    )


def learns(command: View) -> Value:
    """Whether its action moves the weights by its steps. Those actions have the odd numbers."""
    return Value.cast(command.head_action)[0]


class Teacher:
    """The three points at which a source of teaching acts on a head. This one teaches by labels alone."""

    latency = 0  # of `annotate`
    lead = 0  # cycles by which the steps follow the rest of a command

    def annotate(self, m: Module, jobs: Valid) -> Valid:
        """The jobs as the layers are to see them."""
        return jobs

    def judge(self, m: Module, by_label: Verdict, job: View, answer: Value, logit: Value, whole: Value) -> Verdict:
        """`answer`, its `logit` and the margin are right on the cycle of `whole`. The rest then hold for the row."""
        return by_label

    def steps(self, m: Module, early: View, stored: View, ticket: View) -> tuple[Value, Value, Value]:
        """A command's step, rival_step and unopposed. `early` is `stored` a cycle sooner, and `ticket` releases it."""
        return stored.head_step, -stored.head_step, Const(0)
