"""The ways in which a design can be made a step smaller."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from prizma.errors import ConfigError
from prizma.fixed_point.formats import ceil_div
from prizma.spec.config import Config
from prizma.spec.front_ends import FilterBank, Gradients
from prizma.spec.rule import derive

Changes = dict[str, Any]
Move = Callable[[Config], Changes]

_SHORT_MEMORY_SHIFT = 8  # a shorter memory might pass on a recording, and be too noisy in the field
_FEW_CENTRES = 4  # with fewer, one of them cannot be recycled without losing much of its class
_FEW_REGIMES = 4  # in each of a detector's groups. No trial needs the room for unknown ones
_FEW_LATENTS = 12  # at most, for a learned encoder that takes a lattice's place
_FEATURES_PER_LATENT = 6  # at 4, such an encoder and its decoder would hold as many weights as the lattice
_NARROW_RANGE_BITS = 5  # above the point, which reaches 16 standard deviations
_LONGEST_WINDOW = 2  # times the start's, since a longer window answers later


def _fewer(count: int) -> int:
    return count - max(1, count // 4)


def _one_less(*names: str) -> Move:
    return lambda config: {name: getattr(config, name) - 1 for name in names}


def _coarser_inputs(config: Config) -> Changes:
    noise_shift = min(config.noise_shift, 2 * (config.input_fraction - 1))
    return _one_less("input_bits", "input_fraction")(config) | {"noise_shift": noise_shift}


def _fewer_experts(config: Config) -> Changes:
    rule = derive(config)
    least = min(rule.group_size, _FEW_REGIMES) if config.detects else 0
    return {"experts": rule.groups * max(least, _fewer(rule.group_size))}


def _fewer_centres(config: Config) -> Changes:
    """Halved, since the core searches them in batches of a power of two."""
    return {"centres": max(config.centres // 2, min(config.centres, _FEW_CENTRES))}


def _if_learned(move: Move) -> Move:
    """A lattice has a latent and a stage for each feature."""
    return lambda config: move(config) if config.encoder == "learned" else {}


def _fewer_latents(config: Config) -> Changes:
    latents = _fewer(config.latents)
    return {"latents": latents, "stage_latents": min(config.stage_latents, latents)}


def _fewer_stages(config: Config) -> Changes:
    stages = ceil_div(config.latents, config.stage_latents)
    return {"stage_latents": ceil_div(config.latents, max(1, _fewer(stages)))}


def _narrower_stages(config: Config) -> Changes:
    """This shrinks a folded core, as fewer stages do an unfolded one."""
    return {"stage_latents": ceil_div(config.stage_latents, 2)}


def other_encoder(config: Config) -> Changes:
    """A few learned latents in place of a lattice, or the reverse."""
    if config.encoder == "learned":
        return {"encoder": "fixed", "latents": config.width}
    return {"encoder": "learned", "latents": min(_FEW_LATENTS, ceil_div(config.width, _FEATURES_PER_LATENT))}


def _less_range(config: Config) -> Changes:
    """A wide range is there for rows that the files lack, so no trial can show that it is spare."""
    return {"input_bits": config.input_bits - (not config.has_wide_range)}


def _narrow_range(config: Config) -> Changes:
    return {"input_bits": config.input_fraction + _NARROW_RANGE_BITS} if config.has_wide_range else {}


def _longer_delay(config: Config) -> Changes:
    """With no delay every row counts at once, which a trial does not value."""
    return {"update_delay": config.update_delay + bool(config.update_delay)}


MOVES: tuple[Move, ...] = (
    _fewer_experts,
    _fewer_centres,
    *map(_if_learned, (_fewer_latents, _fewer_stages, _narrower_stages)),
    lambda config: {"hidden": _fewer(config.hidden)},
    _one_less("weight_bits", "weight_fraction"),
    _one_less("weight_bits"),
    _coarser_inputs,
    _less_range,
    _one_less("step_bits"),
    lambda config: {"head_bits": config.head_bits - bool(config.hidden)},
)
# These change how the core learns, so they are made only to bring a design nearer to fitting, once the others fail.
LAST_RESORTS: tuple[Move, ...] = (
    lambda config: {"scaling": "linear"},
    lambda config: {"memory_shift": min(config.memory_shift, _SHORT_MEMORY_SHIFT)},
    lambda config: {"update_delay": min(config.update_delay, 1)},
)
# Each of these gives up a defence that the field may need, so it is made only if no design fits without it.
SACRIFICES: tuple[Move, ...] = (_narrow_range, lambda config: {"centres": 0})
# A core with few experts spends its cycles waiting for the gate, unless updates may come later.
FOR_SPEED: tuple[Move, ...] = (_longer_delay,)
SEARCHED_FIELDS = (
    *("experts", "latents", "stage_latents", "encoder", "centres", "hidden"),
    *("input_bits", "input_fraction", "weight_bits", "weight_fraction", "step_bits", "head_bits"),
    *("noise_shift", "scaling", "memory_shift", "update_delay", "lanes", "physical_stages"),
)


FRONT_END_FIELDS = "bands", "window", "segments", "grid"


def _front_end_with(config: Config, **changes: Any) -> Changes:
    """With the sizes that have to follow its number of features."""
    assert config.front_end
    front_end = replace(config.front_end, **changes)
    width = config.lift_units or front_end.features
    latents = width if config.encoder == "fixed" else min(config.latents, max(1, width * 3 // 4))
    sizes = {"latents": latents, "stage_latents": min(config.stage_latents, latents), "lanes": min(config.lanes, width)}
    return {"front_end": front_end} | sizes


def _less(name: str, least: int = 1) -> Move:
    def move(config: Config) -> Changes:
        value = getattr(config.front_end, name)
        return _front_end_with(config, **{name: _fewer(value)}) if _fewer(value) >= least else {}

    return move


def front_end_moves(start: Config, longest_window: int) -> tuple[Move, ...]:
    """The hop stays, since it sets how often the core answers. No window gets so short as to miss samples."""
    if not isinstance(bank := start.front_end, FilterBank):
        return (_less("grid"),) if bank else ()

    longest = min(_LONGEST_WINDOW * bank.window, longest_window)

    def longer_for_fewer_bands(config: Config) -> Changes:
        assert isinstance(config.front_end, FilterBank)
        window, bands = min(config.front_end.window * 3 // 2, longest), config.front_end.bands
        return _front_end_with(config, window=window, bands=_fewer(bands)) if bands > 1 else {}

    return _less("bands"), _less("window", bank.hop), _less("segments"), longer_for_fewer_bands


def neighbours(start: Config, longest_window: int, kept: frozenset[str]) -> list[Config]:
    """The start with one size of its front end changed, either way."""
    match start.front_end:
        case FilterBank(window=window, bands=bands):
            sizes = {
                "window": (window // 2, min(window * _LONGEST_WINDOW, longest_window)),
                "bands": (ceil_div(bands, 2), ceil_div(3 * bands, 2)),
            }
        case Gradients(grid=grid):
            sizes = {"grid": (max(1, grid - 1), grid + 1)}
        case _:
            sizes = {}
    changes: Iterator[Changes] = ({name: size} for name, both in sizes.items() for size in both)
    found = (moved(start, partial(_front_end_with, **each), 1, kept) for each in changes)
    return [config for config in found if config.front_end != start.front_end]


def fields_of(config: Config) -> dict[str, Any]:
    """With those of its front end in place of that."""
    values = asdict(config)
    front_end = values.pop("front_end")
    return values | (front_end or {})


def moved(config: Config, move: Move, steps: int, kept: frozenset[str]) -> Config:
    """After as many of `steps` as give a valid config and leave the `kept` fields alone."""
    for _ in range(steps):
        try:
            smaller = config.replace(**move(config))
        except ConfigError:
            break
        before, after = fields_of(config), fields_of(smaller)
        if any(before.get(name) != after.get(name) for name in kept):
            break
        config = smaller
    return config
