"""The parts that Prizma synthesises for, gathered from every file in `families/`."""

from __future__ import annotations

import pkgutil
from importlib import import_module

from prizma.errors import ConfigError, unknown
from prizma.synth import families
from prizma.synth.family import Target

TARGETS: dict[str, Target] = {
    target.name: target
    for family in pkgutil.iter_modules(families.__path__, f"{families.__name__}.")
    for target in import_module(family.name).TARGETS
}


def find_target(name: str) -> Target:
    if name.lower() not in TARGETS:
        raise ConfigError(unknown("target", name, TARGETS))
    return TARGETS[name.lower()]
