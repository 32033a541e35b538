"""The first step of a recogniser: a row's distance from the expert's mean.

e_0 = x - mean
mean += (x - mean) / age
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import round_dithered
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.vectors import subtract
from prizma.golden_model.machine import Machine
from prizma.spec.state import Words


@kernel
def centre(machine: Machine, expert: int, row: Words) -> None:
    """Set the expert's errors. A mean has more fraction bits than a row, which are dropped here."""
    subtract(machine.signals.errors[expert], row, machine.state.mean[expert], machine.rule.mean_shift)


@kernel
def update_mean(machine: Machine, expert: int, row: Words, age_shift: int, dither: int) -> None:
    """With an `age_shift` of 0, the mean becomes the row."""
    mean = machine.state.mean[expert]
    for feature in range(machine.rule.features):
        mean[feature] += round_dithered((row[feature] << machine.rule.mean_shift) - mean[feature], age_shift, dither)
