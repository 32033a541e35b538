"""The `Config` fields that a running core can change, to and from their words of state."""

from __future__ import annotations

from collections.abc import Callable

from prizma.errors import ConfigError, unknown
from prizma.spec.config import LEAST_MEMORY_SHIFT, Config
from prizma.spec.rule import SETTINGS, derive
from prizma.spec.state import SETTINGS_OF, Words, regions


def _held(config: Config) -> list[str]:
    return [name for name in SETTINGS if regions(config)[name].bits]


def read_settings(config: Config, read_region: Callable[[str], Words]) -> dict[str, float]:
    """The settings in force, in `Config`'s units. A core with no head has none for the head."""
    settings: dict[str, float] = {}
    for name in _held(config):
        word, one = int(read_region(name)[0]), SETTINGS[name]
        settings[name] = word if one == 1 else word / one
    settings["memory_shift"] = min(max(settings["memory_shift"], LEAST_MEMORY_SHIFT), config.memory_shift)
    return settings


def read_threshold(config: Config, read_region: Callable[[str], Words]) -> int:
    """The greatest surprise that is not novel."""
    if not config.false_alarm_rate:
        raise ConfigError("only a config with a false_alarm_rate has one threshold for all its experts")
    rule, learned, margin = derive(config), *map(read_region, ("threshold", "novelty_margin"))
    return int(rule.first_threshold + margin[0] + (learned[0] >> rule.threshold_shift))


def setting_words(config: Config, /, **changes: float) -> dict[str, int]:
    """The word to write to each changed setting's region, in a core that was built for `config`."""
    for name in changes:
        for part in (part for part, names in SETTINGS_OF.items() if name in names and name not in _held(config)):
            raise ConfigError(f"{name} is a setting of the {part}, and this config has no {part}")
        if name not in SETTINGS and name in vars(config):
            raise ConfigError(f"{name} is fixed once a core is built: only {', '.join(_held(config))} can change")
        if name not in SETTINGS:
            raise ConfigError(unknown("setting", name, _held(config)))
    changed = config.replace(**changes)
    if changed.memory_shift > config.memory_shift:
        raise ConfigError(
            f"memory_shift cannot exceed the {config.memory_shift} that the core was built for, "
            f"so it cannot be {changed.memory_shift}"
        )
    return {name: round(getattr(changed, name) * SETTINGS[name]) for name in changes}
