"""Starting states and rows on which a core must match the golden model, and the run that checks it."""

from functools import cache
from typing import NamedTuple

import numpy as np
from support import eventful_frames, eventful_rows

from prizma import FilterBank
from prizma.sim.jobs import Traffic
from prizma.sim.scoreboard import Scoreboard
from prizma.spec.config import MAX_STREAK
from prizma.spec.frames import RAW, RowKind, labelled, row_words
from prizma.spec.rule import ANNEAL_AGES, LASTING_ROWS, MAX_AGE, MAX_STRIKES, MAX_WINS, HeadAction, Role
from prizma.spec.state import EXPERT_REGIONS, State, blank_state, fresh_state, regions

# By the seed of the rows that go with it. Between them, those rows must reach every change of role.
TRAFFIC = {0: Traffic(0, 0), 1: Traffic(0.5, 0.9), 9: Traffic(0.9, 0), 95: Traffic(0, 0.95)}
_ROWS_BETWEEN_COMPARISONS = 500


class Trial(NamedTuple):
    state: State
    rows: np.ndarray
    tags: np.ndarray
    traffic: Traffic = Traffic()


def eventful(config, seed, count=4000):
    return Trial(*eventful_rows(config, seed, count), TRAFFIC.get(seed, Traffic(0.2, 0.5)))


def extreme(config, seed, count=1500):
    """Weights of any size or at their limits, and ages close to theirs."""
    state, rows, tags = eventful_rows(config, seed, count)
    random = np.random.default_rng(seed)
    for name in (
        "mean",
        "encoder",
        "decoder",
        "lattice",
        "power",
        "precision",
        "centre",
        "hidden",
        "output",
        "feedback",
    ):
        words, word = getattr(state, name), regions(config)[name].format
        limits = random.choice([word.lowest, word.highest], words.shape)
        words[:] = limits if seed else random.integers(word.lowest, word.highest, words.shape, endpoint=True)
    state.role[:] = random.choice(
        [Role.ERASED, Role.ACTIVE, Role.ACTIVE, Role.CONSOLIDATED, Role.FROZEN], config.experts
    )
    state.age[:], state.level[:] = MAX_AGE - 50, random.integers(10 << 16, 40 << 16, config.experts)
    state.head_age[:] = random.choice([*ANNEAL_AGES, MAX_AGE], state.head_age.shape) - 20
    return Trial(state, rows, tags)


def scrambled(config, seed, count=40):
    """Every word of state and of input drawn from its whole range, which learning would take ages to roam."""
    random, traces = np.random.default_rng(seed), config.trace_decay > 0

    def any_size(word, shape):
        words = random.integers(word.lowest, word.highest, shape, endpoint=True)
        words = random.choice([word.lowest, word.highest], shape) if random.random() < 0.15 else words
        return words >> random.choice([0, random.integers(word.bits)]) >> random.integers(2, size=shape) * (seed % 4)

    state = State(**{name: any_size(word, shape) for name, (shape, word) in regions(config).items()})
    counts = dict.fromkeys(("pending_expert", "head_expert", "last_winner"), config.experts)
    counts |= {"cursor": config.update_delay + 1, "head_action": HeadAction.REINFORCE + traces}
    counts |= {"head_label": config.classes, "head_rival": config.classes - 1}
    for name, choices in counts.items():
        getattr(state, name)[:] = random.integers(choices, size=regions(config)[name].shape)
    # A label is never its own rival, a recruit starts at age 1, and an unused expert would need zero weights.
    state.age[state.age == 0] = 1
    state.head_rival[:] += state.head_rival >= state.head_label
    state.role[:] = random.choice([role for role in Role if role != Role.UNUSED], config.experts)
    if config.detects:  # Its counts matter most at these edges.
        state.streak[:], state.unrest[:] = random.choice([0, LASTING_ROWS - 3, MAX_STREAK - 2]), random.choice([0, 250])
    rows, choices = any_size(RAW, (count, row_words(config))), random.integers(config.classes + 1 + traces, size=count)
    tags = labelled(choices % config.classes, choices < config.classes)
    tags["kind"][choices > config.classes] = RowKind.REWARDED
    if isinstance(config.front_end, FilterBank):  # Random start words and labels would leave no window to learn.
        rows, tags = eventful_frames(config.front_end, config.classes, seed, count)
    typed = State(*(words.astype(kind.dtype) for words, kind in zip(state, blank_state(config), strict=True)))
    return Trial(typed, rows.astype(np.int16), tags, [*TRAFFIC.values()][seed // 4 % len(TRAFFIC)])


def twins(config, seed, count=300):
    """Experts that are all alike, with blank heads, so that bids and logits tie."""
    state, rows, tags, traffic = extreme(config, seed, count)
    for name in EXPERT_REGIONS:
        getattr(state, name)[:] = getattr(state, name)[:1]
    state.role[:], state.output[:] = Role.CONSOLIDATED, 0
    return Trial(state, rows, tags, traffic)


def huddled(config, seed, count=40):
    """Young experts, with centres and rows on a coarse grid, so that distances tie and muted features stay at zero."""
    state, rows, tags, traffic = scrambled(config, seed, count)
    random, pitch = np.random.default_rng([seed, 1]), 1 << seed % (config.input_bits - 1)

    def on_grid(shape):
        return pitch * random.choice([-1, 0, 0, 1], shape) + (random.random(shape) < 0.1 * (seed % 2))

    state.gain[:], state.offset[:], state.curved[:], state.varied[:] = fresh_state(config).gain, 0, 0, 0
    rows[:, -config.features :], state.centre[:] = on_grid((count, config.features)), on_grid(state.centre.shape)
    state.wins[:] = random.choice([0, 0, 1, 2, 3, 7, 15, 31, 63, MAX_WINS - 1, MAX_WINS], state.wins.shape)
    state.strikes[:] = random.integers(MAX_STRIKES + 1, size=state.strikes.shape)
    state.role[:] = random.choice([Role.ERASED, *[Role.ACTIVE] * 4, Role.CONSOLIDATED], config.experts)
    state.age[:] = random.integers(1, 32, config.experts)
    return Trial(state, rows, tags, traffic)


def faint(config, seed, count=10):
    """Powers of nearly nothing and rows close to the means, so that steps saturate."""
    trial = huddled(config, seed, count)
    trial.state.mean[:], trial.state.power[:], trial.state.precision[:] = 0, seed % 2, 0
    return trial


@cache
def every_trial(config, scrambles=200):
    """Short ones first, so that most faults show at once."""
    kinds = {scrambled: range(scrambles), twins: range(1), extreme: range(3), eventful: TRAFFIC}
    if config.centres or config.encoder == "fixed":
        kinds = {faint: range(6), huddled: range(scrambles // 4), **kinds}
    return [kind(config, seed) for kind, seeds in kinds.items() for seed in seeds]


def lockstep(config, trial, core):
    """`core` holds the trial's state. Returns the scoreboard's tally, or raises `Mismatch`."""
    board = Scoreboard(config, trial.state, core)
    starts = range(0, len(trial.rows), _ROWS_BETWEEN_COMPARISONS)
    for part in (slice(start, start + _ROWS_BETWEEN_COMPARISONS) for start in starts):
        board.process(trial.rows[part], trial.tags[part])
        board.compare_state()
    assert board.tally.rows == len(trial.rows)
    assert board.tally.state_words == len(starts) * sum(words.size for words in trial.state)
    return board.tally
