"""Pools of experts for the tests of the gate and the phase detector, drawn so that their rare cases are common."""

import numpy as np
from blocks import draw_words

from prizma.golden_model.gate import NOBODY, is_unusual, surprise_of
from prizma.spec import rule as constants
from prizma.spec.patterns import patterns
from prizma.spec.rule import Role
from prizma.spec.state import ENERGY, regions

RECORD, GROUP_RECORD = ("role", "age", "level", "spread"), ("cusum", "balance", "settled", "last_winner")


def draw_pool(random, config, state):
    """Overwrite the records of every expert and group, half of them with words next to one of the rule's edges."""
    limit, margin = constants.BALANCE_LIMIT, constants.CHALLENGE_MARGIN - constants.BALANCE_PER_WIN
    edges = {
        "age": [config.young_rows, config.probation_rows, 2 * config.probation_rows, state.mastery_rows[0]],
        "level": [20 * constants.OCTAVE << constants.LEVEL_SHIFT],
        "spread": [0, 40 << constants.LEVEL_SHIFT],
        "absence": [constants.ABSENCE_REFUND, constants.MAX_ABSENCE],
        "cusum": [state.alarm_threshold[0], state.alarm_threshold[0] // 2],
        "balance": [-limit + 1, -constants.BALANCE_PER_WIN, margin, limit],
        "settled": [0],
    }
    if credits := patterns(config).youth.tolist():
        edges["age"] = [config.young_rows, *random.integers(len(credits), size=2), len(credits)]
    for name, near in edges.items():
        shape, word = regions(config)[name]
        close = (random.choice(near, shape) + random.integers(-1, 2, shape)).clip(word.lowest, word.highest)
        getattr(state, name)[:] = np.where(random.integers(2, size=shape), close, draw_words(random, word, shape))
    state.age[state.age == 0] = 1
    state.role[:] = random.choice([*Role, Role.ERASED, Role.ACTIVE, Role.ACTIVE], config.experts)
    state.last_winner[:] = random.integers(config.experts, size=state.last_winner.shape)


def draw_energies(random, machine):
    """Of any size, or close to each expert's level, or all alike."""
    levels, count = machine.state.level >> constants.LEVEL_SHIFT, machine.rule.experts
    close = levels + (random.integers(-600, 600, count) >> random.choice([0, 3, 9]))
    choices = draw_words(random, ENERGY, count), close, close, np.full(count, random.choice(levels))
    machine.signals.energies[:] = choices[random.integers(len(choices))].clip(0, ENERGY.highest)


def contest_fields(machine, contest):
    """What the RTL's record must hold for the golden model's contest. Fields that mean nothing are left out."""
    state, (group, winner, young, recruit, vacancy, vacancies) = machine.state, contest
    fields = {
        "group": group,
        "group_record": {name: getattr(state, name)[group] for name in GROUP_RECORD},
        "has_winner": winner != NOBODY,
        "has_recruit": recruit != NOBODY,
        "vacancies": (1 << min(vacancies, 2)) - 1,
    }
    if winner != NOBODY:
        fields["winner"] = {
            "index": winner,
            "record": {name: getattr(state, name)[winner] for name in RECORD},
            "energy": machine.signals.energies[winner],
            "log_det": machine.signals.log_dets[winner],
            "surprise": surprise_of(machine, winner),
            "unusual": is_unusual(machine, winner),
            "young": young,
        }
    if recruit != NOBODY:
        fields |= {"recruit": recruit, "challenger": state.role[recruit] == Role.CHALLENGER}
    return fields | ({"vacancy": vacancy} if vacancies else {})
