"""How much of its format each signal uses, and how often it runs off either end, while a design learns.

The golden model learns the whole stream. At rows spread over it, the model's own kernels run the row whose update is
due through every expert, and the weights are compared across that update.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.formats import Format
from prizma.fixed_point.jit import OPTIONS
from prizma.fixed_point.simd.binding import Bound
from prizma.fixed_point.vectors import copy
from prizma.golden_model.machine import Machine, assemble, narrowest_word
from prizma.golden_model.recogniser.centring import centre
from prizma.golden_model.recogniser.error_neurons import explain, infer
from prizma.golden_model.recogniser.lattice import eliminate
from prizma.host.scaling import spread_over
from prizma.spec.config import Config
from prizma.spec.frames import Saturations, labelled
from prizma.spec.patterns import patterns
from prizma.spec.rule import FLAT_SLOPE, HeadAction, Role, derive
from prizma.spec.state import State, Words, regions
from prizma.system.sources import source_digest
from prizma.tune.accuracy import fresh_model
from prizma.tune.folds import Rows

_MOST_PROBES = 500
_WAITING = (
    *("pending_row", "pending_expert", "pending_age", "head_row", "head_slope", "head_activity"),
    *("head_action", "head_expert", "head_label", "head_rival", "head_step"),
)
_STORED = "mean", "encoder", "decoder", "lattice", "power", "centre", "hidden", "output", "feedback"
_NEVER = np.zeros(1, bool)

Mask = NDArray[np.bool_]


@dataclass
class Signal:
    """A saturation is a word at an end of its format. An underflow is a value, or an update, that rounds to nothing."""

    name: str
    format: Format
    lengths: NDArray[np.int64] = field(default_factory=lambda: np.zeros(64, np.int64))  # words, by their bit length
    least: int = 0
    greatest: int = 0
    saturations: int = 0
    underflows: int = 0
    chances: int = 0  # of an underflow: values or updates that were not zero before rounding

    @property
    def words(self) -> int:
        return int(self.lengths.sum())

    def value(self, word: int) -> float:
        return word / 2.0**self.format.fraction

    def add(self, words: Words, due: Mask, vanished: Mask) -> None:
        if not words.size:  # No expert is in use before the first update.
            return
        if not self.words:
            self.least = self.greatest = int(words.flat[0])
        self.least, self.greatest = min(self.least, int(words.min())), max(self.greatest, int(words.max()))
        self.lengths += np.bincount(np.frexp(words.astype(float))[1].ravel(), minlength=len(self.lengths))
        at_an_end = (words == self.format.highest) | (words == self.format.lowest) & self.format.signed
        self.saturations += int(at_an_end.sum())
        self.underflows += int((due & vanished).sum())
        self.chances += int(np.broadcast_to(due, words.shape).sum())


class Survey(NamedTuple):
    signals: list[Signal]  # at the probed rows
    probes: int
    saturations: Saturations  # the core's own counts, over every row


_Sample = tuple[str, Words, Mask, Mask]  # what `Signal.add` takes, after the signal's name


@cache
def _tracer() -> Callable[..., None]:
    version = int(source_digest("golden_model"), 16)  # Numba's cache keys on it.

    def trace(machine: Machine, slot: int, history: Words) -> None:
        _ = version
        for expert in range(machine.rule.experts):
            centre(machine, expert, machine.state.pending_row[slot])
            copy(history[expert, 0], machine.signals.errors[expert])
            for stage in range(machine.rule.stages):
                if machine.rule.lattice:
                    machine.signals.latents[expert, stage] = machine.signals.errors[expert, stage]
                    eliminate(machine, expert, stage)
                else:
                    infer(machine, expert, stage)
                    explain(machine, expert, stage)
                copy(history[expert, stage + 1], machine.signals.errors[expert])

    compiled: Callable[..., None] = numba.njit(cache=True, **OPTIONS)(trace)
    return compiled


def _formats(config: Config) -> dict[str, Format]:
    rule, stored, fraction = derive(config), regions(config), config.input_fraction
    return {
        "input": stored["pending_row"].format,
        "error": Format(rule.error_bits, fraction),
        "latent": Format(rule.latent_bits, fraction),
    } | {name: stored[name].format for name in _STORED}


def survey(config: Config, rows: Rows, seed: int) -> Survey:
    model, delay, done = fresh_model(config, rows, seed), config.update_delay, 0
    signals = {name: Signal(name, word) for name, word in _formats(config).items()}
    probes, tags = delay + spread_over(len(rows.labels) - delay, _MOST_PROBES), labelled(rows.labels)
    for at in probes.tolist():
        if at > done:
            model.learn(rows.features[done:at], tags[done:at])
        before, done = model.state(), at + 1
        model.learn(rows.features[at:done], tags[at:done])
        after = model.state()
        # With no delay, the update that was applied is this row's own, which `before` does not hold yet.
        before = before._replace(**{name: getattr(after, name) for name in _WAITING})
        row = before.pending_row[after.cursor[0]]
        off_centre = (
            _NEVER if config.lift_units or config.front_end else rows.features[at - delay] != model.scaling.centre
        )
        signals["input"].add(row, off_centre, row == 0)
        for name, *sample in (*_recogniser(config, before, after), *_head(config, before, after)):
            signals[name].add(*sample)
    if done < len(rows.labels):
        model.learn(rows.features[done:], tags[done:])
    return Survey([signal for signal in signals.values() if signal.words], len(probes), model.saturations)


def _trace(config: Config, state: State, slot: int) -> tuple[Words, Words]:
    """Each expert's latents on the row that waits in `slot`, and its errors before each stage and after the last."""
    machine = assemble(config, state, narrowest_word(derive(config)))
    history = np.repeat(machine.signals.errors[:, None], machine.rule.stages + 1, axis=1)
    _tracer()(Bound(machine), slot, history)
    return machine.signals.latents, history[..., : config.width].astype(np.int32)


def _written(name: str, before: State, after: State, where: Any, due: Mask) -> _Sample:
    words = getattr(after, name)[where]
    return name, words, due, words == getattr(before, name)[where]


def _recogniser(config: Config, before: State, after: State) -> Iterator[_Sample]:
    rule, slot = derive(config), after.cursor[0]
    row, expert = before.pending_row[slot], before.pending_expert[slot]
    used, stage_of = np.flatnonzero(before.role != Role.UNUSED), np.arange(rule.latents) // rule.stage_latents
    latents, history = _trace(config, before, slot)
    # Errors are differences of words, and a lattice's latent only copies one, so neither can underflow.
    errors, driven = history[used], _NEVER
    if rule.lattice:  # A stage leaves alone the errors before its own.
        errors = errors[:, *np.triu_indices(rule.features)]
    else:
        driven = np.einsum("elf,elf->el", before.encoder[used], errors[:, stage_of], dtype=np.int64) != 0
    yield "error", errors, _NEVER, _NEVER
    yield "latent", latents[used], driven, latents[used] == 0
    if before.pending_age[slot] <= 1:
        return
    latent = latents[expert]
    yield _written("mean", before, after, expert, row << rule.mean_shift != before.mean[expert])
    due = (latent != 0)[:, None] & (history[expert, stage_of + 1] != 0)
    if rule.lattice:
        yield _written("lattice", before, after, expert, due[np.triu_indices(rule.features, 1)])
    else:
        yield from (_written(name, before, after, expert, due) for name in ("encoder", "decoder"))
    yield "power", after.power[expert], latent != 0, latent * latent >> rule.power_shift == 0
    if before.wins[expert].any():
        yield _moved_centre(before, after, expert, row)


def _moved_centre(before: State, after: State, expert: int, row: Words) -> _Sample:
    """The nearest centre moves towards the row, or else a copy of it does, in another's place."""
    old, new, held = before.centre[expert], after.centre[expert], np.flatnonzero(before.wins[expert])
    nearest = held[np.abs(old[:, held] - row[:, None]).sum(axis=0).argmin()]
    moved = next(iter(np.flatnonzero((new != old).any(axis=0))), nearest)
    return "centre", new[:, moved], row != old[:, nearest], new[:, moved] == old[:, nearest]


def _head(config: Config, before: State, after: State) -> Iterator[_Sample]:
    slot = after.cursor[0]
    if not config.hidden or before.head_action[slot] != HeadAction.LEARN:
        return
    expert, pair = before.head_expert[slot], [before.head_label[slot], before.head_rival[slot]]
    wrong, learns = before.head_step[slot] != 0, config.feedback == "learned"
    feedback = before.feedback[expert, pair] if learns else patterns(config).feedback[pair]
    units = wrong & (feedback[0] != feedback[1]) & (before.head_slope[slot] != FLAT_SLOPE)
    yield _written("hidden", before, after, expert, units[:, None] & (before.head_row[slot] != 0))
    for name in ("output", "feedback") if learns else ("output",):
        yield _written(name, before, after, (expert, pair), wrong & (before.head_activity[slot] != 0))
