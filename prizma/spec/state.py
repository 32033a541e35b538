"""Every word that the core stores, by name, with its shape and format."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.fixed_point.formats import Format
from prizma.fixed_point.generator import GENERATOR_BITS, seed_state
from prizma.fixed_point.tables import LOG_FRACTION, TANH_OUTPUT
from prizma.spec import rule as constants
from prizma.spec.config import Config
from prizma.spec.front_ends import FilterBank
from prizma.spec.rule import SETTINGS, HeadAction, Role, derive

ENERGY = Format(constants.SURPRISE_BITS - 1, LOG_FRACTION, signed=False)
SURPRISE = Format(constants.SURPRISE_BITS, LOG_FRACTION)
COUNTER = Format(32, signed=False)
SET_BY_HOST = frozenset({*SETTINGS, "gain", "offset", "curved", "generator"})  # the rest is learned
EXPERT_REGIONS = (
    *("mean", "encoder", "decoder", "lattice", "power", "precision", "centre", "wins", "strikes"),
    *("role", "age", "level", "spread", "absence", "drift"),
    *("hidden", "output", "head_age", "conflict", "feedback"),
)
SETTINGS_OF = {"head": ("conflict_limit", "head_rate_shift"), "detector": ("alarm_rows", "drift_limit")}
_OCTAVES_EACH_WAY = 8
_MOST_OCTAVE = 1 << 10  # in input words, so that its gain fits

Words = NDArray[Any]


class State(NamedTuple):
    """The learner's whole memory."""

    # Settings
    alarm_threshold: Words
    alarm_slack: Words
    novelty_margin: Words
    mastery_rows: Words
    memory_shift: Words  # counts only from the least that a config allows, up to the config's own
    conflict_limit: Words
    head_rate_shift: Words
    alarm_rows: Words
    drift_limit: Words
    # Input scaling
    gain: Words
    offset: Words
    curved: Words
    # Recognisers
    mean: Words
    encoder: Words
    decoder: Words
    lattice: Words  # in place of those two: each stage's weights for the features after its own, stage after stage
    power: Words  # leaky sum of each latent's square
    precision: Words
    varied: Words  # for each feature of a lattice: some learned row has not been zero there
    # Centres
    centre: Words  # expert x feature x centre
    wins: Words  # 0 for a centre that is free
    strikes: Words
    # Gate, for each expert
    role: Words
    age: Words  # rows that its recogniser has learned
    level: Words  # mean energy of those rows
    spread: Words  # their mean distance from the level
    absence: Words
    # Gate, for each group
    cusum: Words  # the cumulative sum of evidence that the stream has changed
    balance: Words
    settled: Words  # the last challenger failed
    last_winner: Words
    # Novelty
    threshold: Words  # what has been learned of it, beyond `first_threshold` and `novelty_margin`
    threshold_rows: Words  # that it has learned from, until its steps stop shrinking
    drift: Words  # for each expert of a detector: how far the energy of its rows has risen while they were watched
    unrest: Words  # rises on a novel row, and falls more slowly on others
    streak: Words  # watched rows in a row that were novel
    # Heads
    hidden: Words
    output: Words
    head_age: Words
    conflict: Words
    # Updates that wait their turn, in rings that `cursor` indexes
    cursor: Words
    generator: Words
    pending_row: Words
    pending_expert: Words
    pending_age: Words  # 0 for no update, 1 for a recruit's first row
    pending_noise: Words
    head_row: Words
    head_slope: Words
    head_activity: Words
    head_action: Words
    head_expert: Words
    head_label: Words
    head_rival: Words
    head_step: Words
    head_anneal: Words
    # The neuromodulator
    baseline: Words  # the mean reward
    modulator: Words  # each recent reward less the baseline, newest first
    # Learned feedback, for each head
    feedback: Words

    def copy(self) -> State:
        return State(*(words.copy() for words in self))


class Region(NamedTuple):
    shape: tuple[int, ...]
    format: Format

    @property
    def bits(self) -> int:
        return math.prod(self.shape) * self.format.bits


@cache
def regions(config: Config) -> dict[str, Region]:
    """The shape and format of each field of `State`. Parts that a config leaves out have no rows."""
    rule = derive(config)
    features, experts, latents, hidden, slots = rule.features, rule.experts, rule.latents, rule.hidden, rule.slots
    heads, head_slots = (experts, slots) if hidden else (0, 0)
    count, learned = Format.counting_to, latents * (not rule.lattice)
    row, weight = Format(rule.input_bits, config.input_fraction), Format(rule.weight_bits, rule.weight_fraction)
    expert, label, age = count(experts - 1), count(rule.classes - 1), count(constants.MAX_AGE)
    output, reward = Format(rule.head_bits, rule.logit_shift), constants.REWARD
    absent = SETTINGS_OF["head"] * (not hidden) + SETTINGS_OF["detector"] * (not rule.regimes)
    thresholds, extra = (int(rule.threshold_shift > 0),), rule.threshold_shift
    settings = {
        name: Region((int(name not in absent),), count(Config.highest(name) * one)) for name, one in SETTINGS.items()
    }
    return {
        **settings,
        "gain": Region((rule.inputs,), Format(constants.RAW_BITS, constants.GAIN_FRACTION)),
        "offset": Region((rule.inputs,), Format(2 * constants.RAW_BITS - constants.GAIN_FRACTION, row.fraction)),
        "curved": Region((rule.inputs * rule.curves,), count(1)),
        "mean": Region((experts, features), Format(rule.mean_bits, row.fraction + rule.mean_shift)),
        "encoder": Region((experts, learned, features), weight),
        "decoder": Region((experts, learned, features), weight),
        "lattice": Region((experts, features * (features - 1) // 2 * rule.lattice), weight),
        "power": Region((experts, latents), Format(rule.power_bits, 2 * row.fraction - rule.power_shift, False)),
        "precision": Region((experts, latents), count(rule.max_precision)),
        "varied": Region((features * rule.mutes,), count(1)),
        "centre": Region((experts, features, rule.centres), row),
        "wins": Region((experts, rule.centres), count(constants.MAX_WINS)),
        "strikes": Region((experts, rule.centres), count(constants.MAX_STRIKES)),
        "role": Region((experts,), count(max(Role))),
        "age": Region((experts,), age),
        "level": Region((experts,), count(ENERGY.highest << constants.LEVEL_SHIFT)),
        "spread": Region((experts,), count(constants.SURPRISE_CLIP << constants.LEVEL_SHIFT)),
        "absence": Region((experts * (rule.group_size > 1),), count(constants.MAX_ABSENCE)),
        "cusum": Region((rule.groups,), settings["alarm_threshold"].format),
        "balance": Region(
            (rule.groups,), Format(constants.BALANCE_LIMIT.bit_length() + 1 if rule.probation_rows else 1)
        ),
        "settled": Region((rule.groups,), count(1)),
        "last_winner": Region((rule.groups,), expert),
        "threshold": Region(thresholds, Format(constants.THRESHOLD_BITS + extra, LOG_FRACTION + extra)),
        "threshold_rows": Region(thresholds, Format(max(1, extra), signed=False)),
        "drift": Region(
            (experts * rule.regimes,), count(settings["drift_limit"].format.highest << constants.DRIFT_SHIFT)
        ),
        "unrest": Region((rule.regimes,), count(constants.MAX_UNREST)),
        "streak": Region((rule.regimes,), settings["alarm_rows"].format),
        "hidden": Region((heads, hidden, features + 1), Format(rule.head_bits, rule.head_bits - 2)),
        "output": Region((heads, rule.classes, hidden), output),
        "head_age": Region((heads,), age),
        "conflict": Region((heads,), settings["conflict_limit"].format),
        "cursor": Region((1,), count(slots - 1)),
        "generator": Region((1,), Format(GENERATOR_BITS, signed=False)),
        "pending_row": Region((slots, features), row),
        "pending_expert": Region((slots,), expert),
        "pending_age": Region((slots,), count(rule.oldest_age)),
        "pending_noise": Region((slots,), SURPRISE),
        "head_row": Region((head_slots, features + 1), row),
        "head_slope": Region((head_slots, hidden), count(constants.FLAT_SLOPE)),
        "head_activity": Region((head_slots, hidden), TANH_OUTPUT),
        "head_action": Region((head_slots,), count(max(HeadAction))),
        "head_expert": Region((head_slots,), expert),
        "head_label": Region((head_slots,), label),
        "head_rival": Region((head_slots,), label),
        "head_step": Region((head_slots,), Format(constants.ERROR_FRACTION + constants.MAX_ANNEAL, signed=False)),
        "head_anneal": Region((slots * rule.traces,), count(constants.MAX_ANNEAL + Config.highest("head_rate_shift"))),
        "baseline": Region(
            (rule.traces,), Format(reward.bits + constants.BASELINE_SHIFT, reward.fraction + constants.BASELINE_SHIFT)
        ),
        "modulator": Region((config.update_delay * rule.traces,), Format(reward.bits + 1, reward.fraction)),
        "feedback": Region((heads * rule.feedback_learns, rule.classes, hidden), output),
    }


def square_lattice(config: Config, triangles: Words, padding: int) -> Words:
    """The region `lattice` as expert x stage x feature, with `padding` up to the diagonal."""
    stages = config.width * derive(config).lattice
    squares = np.full((config.experts, stages, config.width), padding, triangles.dtype)
    squares[:, *np.triu_indices(stages, 1)] = triangles
    return squares


def state_bits(config: Config) -> int:
    return sum(region.bits for region in regions(config).values())


def word_type(region: str) -> type:
    """How a host holds a region's words, whatever the config. Two regions need 32 bits with no sign."""
    return np.int64 if region in ("power", "generator") else np.int32


def blank_state(config: Config) -> State:
    """Every word zero."""
    return State(**{name: np.zeros(region.shape, word_type(name)) for name, region in regions(config).items()})


def fresh_state(config: Config, seed: int = 0) -> State:
    """A state that has learned nothing, and takes raw words as they are until it is calibrated.

    Behind a front end it needs no calibration.
    """
    state = blank_state(config)
    state.generator[0], state.gain[:] = seed_state(seed), 1 << constants.GAIN_FRACTION
    for name, one in SETTINGS.items():
        getattr(state, name)[:] = round(getattr(config, name) * one)
    if config.front_end:
        _scale_octaves(config, state)
    return state


def _scale_octaves(config: Config, state: State) -> None:
    """A front end's features are in octaves. An octave is worth two units of input, or as many as the range allows."""
    octave = min(2 << config.input_fraction, (1 << config.input_bits - 1) // _OCTAVES_EACH_WAY, _MOST_OCTAVE)
    state.gain[:] = octave << constants.GAIN_FRACTION - LOG_FRACTION
    # Levels run from 0 to twice that reach. A wide range leaves them there, so that a dead channel is muted.
    if isinstance(config.front_end, FilterBank) and not config.has_wide_range:
        state.offset.reshape(-1, config.front_end.bands + 1)[:, :-1] = _OCTAVES_EACH_WAY * octave
