"""Muting: a feature that was zero in every row learned so far says nothing about any class, so bids leave it out.

A lattice would take its first change for a huge error in every expert, which would drown the other features.
"""

from __future__ import annotations

from prizma.fixed_point.jit import kernel
from prizma.golden_model.machine import Machine
from prizma.spec.state import Words


@kernel
def mute(machine: Machine, row: Words) -> None:
    """Set `signals.heard`."""
    heard, varied = machine.signals.heard, machine.state.varied
    for feature in range(machine.rule.features):
        heard[feature] = row[feature] if varied[feature] else 0


@kernel
def unmute(machine: Machine, row: Words) -> None:
    """With a row that is being learned."""
    for feature in range(machine.rule.features):
        machine.state.varied[feature] |= row[feature] != 0
