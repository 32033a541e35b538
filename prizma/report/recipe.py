"""A call that can be compared, so that it runs only once, and sent to another process."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Recipe:
    function: Callable[..., Any]
    arguments: tuple[Hashable, ...]
    options: tuple[tuple[str, Hashable], ...]

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.function(*self.arguments, *arguments, **dict(self.options) | options)


def recipe(function: Callable[..., Any], /, *arguments: Hashable, **options: Hashable) -> Recipe:
    """Like `functools.partial`, but equal to any other recipe for the same call."""
    return Recipe(function, arguments, tuple(sorted(options.items())))
