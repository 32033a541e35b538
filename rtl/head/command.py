"""A head's waiting update, as each layer reads it when it is due."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Shape, signed
from amaranth.lib import data

from prizma.rtl.lib.pipeline import register
from prizma.rtl.lib.shapes import record, shape_of
from prizma.spec.config import Config
from prizma.spec.layout import state_map
from prizma.spec.rule import ERROR_FRACTION, MAX_ANNEAL, REINFORCE_SHIFT, HeadAction
from prizma.spec.state import regions


def step_shape(config: Config) -> Shape:
    return signed(regions(config)["head_step"].format.bits + 1)


def command_layout(config: Config) -> data.StructLayout:
    """An update that is about to be applied. With traces, its step has taken its credit and so has a sign."""
    stored = state_map(config).stores["hidden_commands"].places
    fields = {name: shape_of(regions(config)[name].format) for name in stored}
    return data.StructLayout(fields | ({"head_step": step_shape(config)} if config.trace_decay else {}))


def reinforces(command: Any) -> Any:
    return command.head_action == HeadAction.REINFORCE


def learns(config: Config, command: Any) -> Any:
    supervised = command.head_action == HeadAction.LEARN
    return supervised | reinforces(command) if config.trace_decay else supervised


def rival_step(config: Config, command: Any) -> Any:
    return Mux(reinforces(command), 0, -command.head_step) if config.trace_decay else -command.head_step


def as_applied(m: Module, config: Config, command: Any, ticket: Any) -> Any:
    """A stored command after one cycle. With traces its step takes two: the ticket's credit less what was expected."""
    if not config.trace_decay:
        return register(m, command)
    held, credited = register(m, command), record(command_layout(config))
    wanted = register(m, ticket.credit + (1 << ERROR_FRACTION - 1)).shift_left(MAX_ANNEAL)
    error = register(m, wanted >> command.head_anneal) - held.head_step
    step = register(m, Mux(reinforces(held), error.shift_right(REINFORCE_SHIFT), held.head_step))
    m.d.comb += [credited[name].eq(step if name == "head_step" else held[name]) for name in held.shape().members]
    return credited
