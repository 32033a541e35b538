"""What made a row strange, by the error neurons of the nearest normal expert.

chi2 = |whitening e|^2,  with e the first error neurons
term[j] = (precision e)[j]^2 / precision[j, j],  with precision = whitening' whitening

A term is how far chi2 would fall if that feature alone took the value that the others predict. So a single faulty
feature has the greatest term, even while it stays within its own usual range.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.tables import COARSE_LOG_FRACTION
from prizma.host.scaling import Floats
from prizma.learner.model import Model
from prizma.spec.config import Config
from prizma.spec.filters import band_edges
from prizma.spec.front_ends import DIRECTIONS, FilterBank, Gradients
from prizma.spec.layout import stages
from prizma.spec.state import State, square_lattice


def _whitening(config: Config, state: State, expert: int) -> Floats:
    """From the first error neurons to the terms whose squares the energy sums, up to a common factor."""
    errors, one = np.eye(config.width), 2**config.weight_fraction
    if config.encoder == "fixed":
        weights = square_lattice(config, state.lattice, 0)[expert] / one
        deviations = 2 ** (state.precision[expert] / 2**COARSE_LOG_FRACTION / 2)
        return np.asarray(np.linalg.inv(errors + weights.T) / deviations[:, None])
    terms = []
    for units in stages(config):
        latents = state.encoder[expert, units] / one @ errors
        errors = errors - state.decoder[expert, units].T / one @ latents
        terms.append(latents / 2 ** (state.precision[expert, units, None] / 2))
    return np.concatenate([*terms, errors])


def contributions(model: Model, rows: NDArray[np.generic]) -> Floats:
    """For each row or window of a detector, shares that add up to 1. They are all zero for a row with no error."""
    (experts, errors), state = model.first_errors(rows), model.state()
    terms = np.zeros(errors.shape)
    for expert in np.unique(experts):
        whitening = _whitening(model.config, state, expert)
        precision = whitening.T @ whitening
        terms[experts == expert] = (errors[experts == expert] @ precision) ** 2 / precision.diagonal()
    return np.asarray(terms / np.maximum(terms.sum(axis=1, keepdims=True), np.finfo(float).tiny))


def _band_labels(bank: FilterBank, channels: Sequence[str] | None) -> list[str]:
    edges, unit = band_edges(bank) * (bank.sample_rate or 1), "Hz" if bank.sample_rate else "cycles a sample"
    shown = [np.format_float_positional(edge, 3, fractional=False, trim="-") for edge in edges]
    bands = [*(f"{low} to {high} {unit}" for low, high in pairwise(shown)), "mean"]
    channels = channels or [f"channel {at}" * (bank.channels > 1) for at in range(bank.channels)]
    segments = [f"segment {at}" * (bank.segments > 1) for at in range(bank.segments)]
    return [", ".join(filter(None, (name, band, part))) for part in segments for name in channels for band in bands]


def feature_labels(config: Config, names: Sequence[str] | None = None) -> list[str]:
    """For each column of `contributions`. `names` are those of the features or channels, where they have any."""
    match config.front_end:
        case _ if config.lift_units:
            return [f"lift unit {at}" for at in range(config.width)]
        case FilterBank() as bank:
            return _band_labels(bank, names)
        case Gradients(grid=grid):
            planes = [*(f"edges at {360 * at // DIRECTIONS} degrees" for at in range(DIRECTIONS)), "brightness"]
            return [f"cell {divmod(cell, grid)}, {plane}" for cell in range(grid**2) for plane in planes]
    return list(names or (f"feature {at}" for at in range(config.features)))
