"""Settling. An expert's latents are the workspace that its modules share, and its prediction is their broadcast.

broadcast = belief - e_last(belief)
belief = clamp(x, broadcast - limit, broadcast + limit) +- noise,  with a limit of 0 in a missing module

The first belief is the row. Each step is one of descent on the free energy, through the encoder and not the decoder's
transpose. The expert bids on its last belief, which its head then classifies.
"""

from __future__ import annotations

from prizma.fixed_point.arithmetic import clamp, next_draw, parity, saturate
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.vectors import copy
from prizma.golden_model.machine import Machine
from prizma.golden_model.recogniser.error_neurons import forward_pass


@kernel
def descend(machine: Machine, expert: int, missing: int, noise: int, draw: int) -> None:
    """Move the expert's belief one step, from the errors that it left. `draw` gives `noise` a sign for each feature."""
    rule, patterns, signals = machine.rule, machine.patterns, machine.signals
    belief, errors = signals.beliefs[expert], signals.errors[expert]
    for feature in range(rule.features):
        value, broadcast = signals.row[feature], belief[feature] - errors[feature]
        if missing >> patterns.modules[feature] & 1:
            value = broadcast
        elif rule.outlier_limit:
            value = clamp(value, broadcast - rule.outlier_limit, broadcast + rule.outlier_limit)
        value += noise * (1 - 2 * parity(draw & patterns.noise_taps[feature]))
        belief[feature] = saturate(value, rule.input_bits)


@kernel
def settle(machine: Machine, missing: int, seed: int) -> None:
    """Set `signals.beliefs`. What saturates on the way is not counted."""
    rule, signals, draw = machine.rule, machine.signals, seed
    # With nothing missing and no limit, no step reads the broadcast, and one expert's belief serves for all.
    reads_broadcast = missing != 0 or rule.outlier_limit != 0
    for expert in range(rule.experts):
        signals.belief_of[expert] = expert if reads_broadcast else 0
    experts = signals.belief_of[: rule.experts if reads_broadcast else 1]
    for expert in experts:
        copy(signals.beliefs[expert], signals.row)
    for step in range(rule.settle_steps):
        draw = next_draw(draw)
        if reads_broadcast:
            forward_pass(machine, experts)
        for expert in experts:
            descend(machine, expert, missing, machine.patterns.noise_sizes[step], draw)
