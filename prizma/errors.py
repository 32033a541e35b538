"""Errors that a user can act on. The command line prints them without a traceback."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence


class PrizmaError(Exception):
    """The base of them all."""


class ConfigError(PrizmaError, ValueError):
    """A configuration that cannot be read or built."""


class DataError(PrizmaError, ValueError):
    """Rows or labels that cannot be used."""


class ToolError(PrizmaError, RuntimeError):
    """An outside tool is missing, or it failed."""


class SimulationError(PrizmaError, RuntimeError):
    """The simulated core hung, or it disagreed with the golden model."""


class LinkError(PrizmaError, RuntimeError):
    """A core that does not answer, refuses a request, or is not the one that was expected."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """A message for a name that is not in `known`, with the nearest one that is."""
    known = list(known)
    nearest = difflib.get_close_matches(name.lower(), known, n=1)
    advice = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"
    return f"unknown {kind} {name!r}: {advice}"


def either(words: Sequence[str]) -> str:
    """As in "a, b or c"."""
    return " or ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
