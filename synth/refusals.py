"""Says what a core lacks on a part, and only those changes that could still shrink it."""

from __future__ import annotations

from prizma.errors import ConfigError, either
from prizma.spec.config import Config
from prizma.spec.front_ends import FilterBank
from prizma.spec.layout import physical_stages
from prizma.synth.family import Target

_SIZES = "experts", "latents", "centres", "hidden", "lift_units"


def too_many_multipliers(count: str, config: Config, target: Target) -> ConfigError:
    lack = f"needs {count} multipliers, and {target.name} has {target.dsps}"
    return _refusal(lack, config, "lanes", "head_lanes", "latents", others=_folding(config))


def too_many_rams(count: int, config: Config, target: Target) -> ConfigError:
    lack = f"needs {count} block RAMs, and {target.name} has {target.brams}"
    return _refusal(lack, config, *_SIZES, "weight_bits", "lanes", "head_lanes")


def too_long_a_frame(count: int, buffered: int, config: Config, target: Target) -> ConfigError:
    lack = f"needs {count} block RAMs, {buffered} of them to hold one frame from the serial link"
    shorter = "lower hop" if isinstance(config.front_end, FilterBank) else "use smaller images"
    fields = _SIZES if buffered < target.brams else ()
    return _refusal(f"{lack}, and {target.name} has {target.brams}", config, *fields, others=[shorter])


def too_many_bits(count: int, offered: int, config: Config, target: Target) -> ConfigError:
    lack = f"stores {count:,} bits, and {target.name} has {offered:,} of block RAM"
    return _refusal(lack, config, *_SIZES, "weight_bits")


def too_many_luts(count: str, config: Config, target: Target) -> ConfigError:
    others = {
        "raise stage_latents": config.encoder == "learned" and config.stage_latents < config.latents,
        "use scaling 'linear'": config.scaling != "linear",
    }
    lack = f"needs {count} LUTs, and {target.name} has {target.luts:,}"
    fields = "latents", "lanes", "head_lanes", "experts", "input_bits", "weight_bits"
    return _refusal(
        lack, config, *fields, others=[remedy for remedy, helps in others.items() if helps] + _folding(config)
    )


def _folding(config: Config) -> list[str]:
    built = physical_stages(config)
    return [f"set physical_stages below {built}"] if built > 1 else []


def _refusal(lack: str, config: Config, *fields: str, others: list[str] | None = None) -> ConfigError:
    remedies = [f"lower {either(names)}"] if (names := config.above_least(*fields)) else []
    return ConfigError(f"the core {lack}: {', or '.join(remedies + (others or [])) or 'it needs a larger part'}")
