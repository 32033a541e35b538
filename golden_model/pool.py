"""The pool of experts, as a host sees it."""

from __future__ import annotations

from prizma.rule import Role
from prizma.state import State


def experts_in_use(state: State) -> int:
    return int((state.role > Role.CHALLENGER).sum())
