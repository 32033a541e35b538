"""What a host can see of the pool of experts, and do to it. These work on a `State`, so they serve any back end."""

from __future__ import annotations

from prizma.errors import DataError
from prizma.spec.config import Config
from prizma.spec.rule import ANNEAL_AGES, HeadAction, Role
from prizma.spec.state import EXPERT_REGIONS, State, Words


def in_use(roles: Words) -> list[int]:
    """The experts that can win a row."""
    return [expert for expert, role in enumerate(roles.tolist()) if role > Role.CHALLENGER]


def experts_in_use(state: State) -> int:
    return len(in_use(state.role))


def _require_in_use(state: State, expert: int) -> None:
    if expert not in in_use(state.role):
        raise DataError(f"expert {expert!r} is not in use: choose from {in_use(state.role)}")


def _cancel_updates(state: State, expert: int) -> None:
    state.pending_age[state.pending_expert == expert] = 0
    state.head_action[state.head_expert == expert] = HeadAction.NONE


def freeze(config: Config, state: State, expert: int) -> None:
    """Stop all of the expert's learning. It goes on answering."""
    _require_in_use(state, expert)
    waiting = (state.pending_expert == expert) & (state.pending_age == 1)
    waiting[state.cursor[0]] = False  # That slot's update has been applied.
    if waiting.any():
        raise DataError(f"expert {expert} has no weights until {config.update_delay} rows after it was recruited")
    _cancel_updates(state, expert)
    state.role[expert] = max(state.role[expert], Role.FROZEN)


def normal(config: Config, roles: Words) -> list[int]:
    """Those of a detector's experts whose rows pass."""
    return [expert for expert in in_use(roles) if expert < config.experts // 2 or roles[expert] == Role.APPROVED]


def approve(config: Config, state: State, expert: int) -> None:
    """Let a detector count the expert's rows as normal. It learns no more."""
    _require_in_use(state, expert)
    if expert not in normal(config, state.role):
        # If its rows still counted towards the alarm, one more novel row would raise that again, and recruit.
        state.role[expert], state.streak[0] = Role.APPROVED, 0


def release(config: Config, state: State, expert: int) -> None:
    """Let a frozen or consolidated expert learn again, from where it stands. An approved one is unknown again."""
    _require_in_use(state, expert)
    state.role[expert] = Role.ACTIVE
    if state.mastery_rows[0]:
        state.age[expert] = min(state.age[expert], max(config.young_rows, state.mastery_rows[0] // 2))
    if config.hidden:
        state.head_age[expert] = min(state.head_age[expert], ANNEAL_AGES[1])


def erase(config: Config, state: State, expert: int) -> None:
    """Wipe what the expert learned, and free it for another domain."""
    _require_in_use(state, expert)
    _cancel_updates(state, expert)
    for name in EXPERT_REGIONS:
        getattr(state, name)[expert : expert + 1] = 0  # A slice, since a config may leave a region out.
