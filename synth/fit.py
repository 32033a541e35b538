"""Whether a config can fit a part, as far as can be told without running the tools."""

from __future__ import annotations

from prizma.config import Config
from prizma.errors import ConfigError
from prizma.state import state_bits
from prizma.synth.targets import Target


def multipliers(config: Config) -> int:
    """For an encoder, a decoder and a square on each latent, the errors' squares, the front end and the head."""
    head = config.head_lanes * (config.lanes + 1) if config.hidden else 0
    matrices = 2 if config.encoder == "learned" else 1
    return config.latents * (matrices * config.lanes + 1) + config.lanes + 1 + head


def check_fit(config: Config, target: Target) -> None:
    if multipliers(config) > target.dsps:
        raise ConfigError(
            f"the core needs {multipliers(config)} multipliers, and {target.name} has {target.dsps}: "
            "lower lanes, head_lanes or latents"
        )
    if state_bits(config) > target.brams * target.bram_bits:
        raise ConfigError(
            f"the core stores {state_bits(config):,} bits, and {target.name} has "
            f"{target.brams * target.bram_bits:,} of block RAM: lower experts, latents or weight_bits"
        )
