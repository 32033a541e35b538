"""The ways in which a design can be made a step smaller."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from prizma.errors import ConfigError
from prizma.fixed_point.formats import ceil_div
from prizma.spec.config import Config
from prizma.spec.rule import derive

Changes = dict[str, Any]
Move = Callable[[Config], Changes]

_SHORT_MEMORY_SHIFT = 8  # a shorter memory might pass on a recording, and be too noisy in the field


def _fewer(count: int) -> int:
    return count - max(1, count // 4)


def _one_less(*names: str) -> Move:
    return lambda config: {name: getattr(config, name) - 1 for name in names}


def _coarser_inputs(config: Config) -> Changes:
    noise_shift = min(config.noise_shift, 2 * (config.input_fraction - 1))
    return _one_less("input_bits", "input_fraction")(config) | {"noise_shift": noise_shift}


def _fewer_experts(config: Config) -> Changes:
    rule = derive(config)
    return {"experts": rule.groups * _fewer(rule.group_size)}


def _fewer_latents(config: Config) -> Changes:
    latents = _fewer(config.latents)
    return {"latents": latents, "stage_latents": min(config.stage_latents, latents)}


def _fewer_stages(config: Config) -> Changes:
    stages = ceil_div(config.latents, config.stage_latents)
    return {"stage_latents": ceil_div(config.latents, max(1, _fewer(stages)))}


def _learned_encoder(config: Config) -> Changes:
    latents = ceil_div(config.latents, 3)
    changes = {"encoder": "learned", "latents": latents, "stage_latents": min(2, latents)}
    return changes if config.encoder == "fixed" else {}


def _fixed_encoder(config: Config) -> Changes:
    return {"encoder": "fixed", "stage_latents": 1, "weight_bits": max(config.weight_bits, config.weight_fraction + 2)}


MOVES: tuple[Move, ...] = (
    _fewer_experts,
    _fewer_latents,
    _fewer_stages,
    _learned_encoder,
    _fixed_encoder,
    lambda config: {"hidden": _fewer(config.hidden)},
    _one_less("weight_bits", "weight_fraction"),
    _one_less("weight_bits"),
    _coarser_inputs,
    _one_less("input_bits"),
    _one_less("step_bits"),
    lambda config: {"head_bits": config.head_bits - bool(config.hidden)},
)
# These change how the core learns, so they are made only to bring a design nearer to fitting, once the others fail.
LAST_RESORTS: tuple[Move, ...] = (
    lambda config: {"scaling": "linear"},
    lambda config: {"memory_shift": min(config.memory_shift, _SHORT_MEMORY_SHIFT)},
    lambda config: {"update_delay": min(config.update_delay, 1)},
)
# A core with few experts spends its cycles waiting for the gate, unless updates may come later.
FOR_SPEED: tuple[Move, ...] = (lambda config: {"update_delay": config.update_delay + 1},)
SEARCHED_FIELDS = (
    *("experts", "latents", "stage_latents", "encoder", "hidden"),
    *("input_bits", "input_fraction", "weight_bits", "weight_fraction", "step_bits", "head_bits"),
    *("noise_shift", "scaling", "memory_shift", "update_delay", "lanes", "physical_stages"),
)


def moved(config: Config, move: Move, steps: int, kept: frozenset[str]) -> Config:
    """After as many of `steps` as give a valid config and leave the `kept` fields alone."""
    for _ in range(steps):
        try:
            smaller = config.replace(**move(config))
        except ConfigError:
            break
        if kept.intersection(smaller.differences(config)):
            break
        config = smaller
    return config
