"""How badly a recogniser explains a row: a Gaussian's negative log likelihood for each feature, in octaves.

energy = log2(floor + |e_last|^2 + sum z^2 / 2^precision) + log-determinant
log-determinant = sum precision / features
"""

from __future__ import annotations

from numpy import uint64  # Numba checks a signed index for counting from the end, which is slow in inner loops.

from prizma.fixed_point.arithmetic import log2
from prizma.fixed_point.jit import kernel
from prizma.fixed_point.vectors import dot
from prizma.golden_model.machine import Machine


@kernel
def measure_energy(machine: Machine, expert: int) -> None:
    """From the latents and errors that the forward pass left."""
    signals, precisions = machine.signals, machine.state.precision[expert]
    errors, latents = signals.errors[expert], signals.latents[expert]
    squares, log_det = machine.rule.energy_floor + dot(errors, errors), 0
    for unit in range(machine.rule.latents):
        squares += (latents[unit] * latents[unit]) >> precisions[unit]
        log_det += machine.patterns.log_det[uint64(precisions[unit])]
    signals.energies[expert], signals.log_dets[expert] = log2(squares) + log_det, log_det
