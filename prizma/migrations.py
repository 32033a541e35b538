"""From a checkpoint of an earlier format to the present one. `docs/checkpoints.md` says how the formats differ."""

from __future__ import annotations

from typing import Any

import numpy as np

from prizma.fixed_point.tables import COARSE_LOG_FRACTION, POWER_TABLE_FRACTION
from prizma.spec import rule as constants
from prizma.spec.config import Config
from prizma.spec.rule import derive
from prizma.spec.state import SETTINGS_OF, State, blank_state, regions


def _add_empty(header: Any, *names: str) -> None:
    found = regions(Config(**header["config"] | {"encoder": "learned"}))
    header["regions"] |= {name: list(found[name].shape) for name in names}


def _from_format_1(header: Any) -> None:
    """The optional mechanisms came later."""
    _add_empty(header, "head_anneal", "baseline", "modulator", "feedback")


def _from_format_2(header: Any) -> None:
    header["regions"] = {"cusum" if name == "alarm" else name: shape for name, shape in dict(header["regions"]).items()}
    header["reading"], header["scaling"] = None, {**header["scaling"], "compresses": False, "guessed": False}
    header["parameters"] = {**header["parameters"], "front_end": None, "false_alarm_rate": None}
    _add_empty(header, "lattice", "varied", "centre", "wins", "strikes")
    _add_empty(header, *SETTINGS_OF["detector"], "threshold", "threshold_rows", "drift", "unrest", "streak")
    # A fixed encoder had the words of a learned one, but for the encoder's own. `from_fixed_encoder` does the rest.
    if header["config"]["encoder"] == "fixed":
        header["config"]["encoder"], header["unstored"] = "learned", ["encoder"]


def migrate_header(header: Any, version: int) -> list[str]:
    """Rewrite a header as one of the present format. Returns the regions of its config that the file left empty."""
    header["unstored"] = []
    for migrate in (_from_format_1, _from_format_2)[version - 1 :]:
        migrate(header)
    return list(header.pop("unstored"))


def from_fixed_encoder(config: Config, state: State) -> tuple[Config, State]:
    """A learner whose encoder only picked errors, as one that gives the same energies today.

    With a latent for each feature that is a lattice. With fewer, it is a learned encoder that starts by picking them.
    """
    if config.latents < config.width:
        state.encoder[:] = np.eye(config.latents, config.width, dtype=int) << config.weight_fraction
        return config, state
    changed = config.replace(encoder="fixed")
    old, new, lattice = derive(config), derive(changed), blank_state(changed)
    for target, words in zip(lattice, state, strict=True):
        if target.shape == words.shape:
            target[...] = words
    lattice.lattice[:], lattice.varied[:] = state.decoder[:, *np.triu_indices(config.width, 1)], 1
    lattice.mean[:] <<= new.mean_shift - old.mean_shift

    # An energy does not change if all precisions rise together, except through its floor. This rise keeps the floor.
    floor_bits = 2 * config.input_fraction - config.noise_shift
    rise = floor_bits + POWER_TABLE_FRACTION - constants.CHI2_FLOOR_BITS
    rise = min(rise, (new.max_precision >> COARSE_LOG_FRACTION) - old.max_precision)
    lattice.precision[:] = state.precision + rise << COARSE_LOG_FRACTION
    lattice.level[:] += POWER_TABLE_FRACTION * constants.OCTAVE << constants.LEVEL_SHIFT
    summed = state.power * 2.0 ** (old.power_shift - new.power_shift) / constants.POWER_PER_ROW
    lattice.power[:] = np.minimum(new.first_power + summed, regions(changed)["power"].format.highest)
    return changed, lattice
