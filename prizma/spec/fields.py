"""Dataclass fields that know their range, for the things that a user configures."""

from __future__ import annotations

import numbers
from dataclasses import MISSING, Field, field, fields
from typing import Any

from prizma.errors import ConfigError, unknown

_TYPES: dict[Any, tuple[type, type, str]] = {
    "int": (numbers.Integral, int, "a whole number"),
    "float": (numbers.Real, float, "a number"),
    "bool": (bool, bool, "true or false"),
    "str": (str, str, "text"),
}


def number(lowest: float, highest: float, default: Any = MISSING) -> Any:
    return field(default=default, metadata={"range": (lowest, highest)})


def choice(*choices: str) -> Any:
    return field(default=choices[0], metadata={"choices": choices})


def checked(spec: Field[Any], value: Any) -> Any:
    """`value` as a plain Python value of the field's kind, if the field allows it."""
    name, rules = spec.name, spec.metadata
    if "parser" in rules:
        return rules["parser"](value)
    accepted, plain, description = _TYPES[spec.type]
    if not isinstance(value, accepted) or isinstance(value, bool) != (spec.type == "bool"):
        raise ConfigError(f"{name} must be {description}, not {value!r}")
    value = value.lower() if isinstance(value, str) else plain(value)
    if "choices" in rules and value not in rules["choices"]:
        raise ConfigError(unknown(name, value, rules["choices"]))
    if "range" in rules and not rules["range"][0] <= value <= rules["range"][1]:
        raise ConfigError(f"{name} must be from {rules['range'][0]} to {rules['range'][1]}, not {value}")
    return value


def check_fields(frozen: Any) -> None:
    """For `__post_init__`."""
    for spec in fields(frozen):
        object.__setattr__(frozen, spec.name, checked(spec, getattr(frozen, spec.name)))
