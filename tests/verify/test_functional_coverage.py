"""The rows on which the RTL is compared with the golden model make everything happen that can."""

import re
from collections import Counter
from functools import cache

import numpy as np
import pytest
from support import BY_CLASS, BY_DOMAIN, EVERY_MECHANISM, RADIAL, same_state
from trials import every_trial
from verify.interpreter import Interpreter, describe

from prizma.golden_model.backend import GoldenCore
from prizma.golden_model.machine import stored_state
from prizma.sim.transport import SimulatedCore
from prizma.spec.frames import RAW, Fault, answer_field, labelled, pack_frames
from prizma.spec.rule import Role

pytestmark = pytest.mark.verify

# By their places, some of the trials that benches.py gives these configs. Python is too slow for all.
TRIALS = {
    BY_DOMAIN: [*range(101), 200, 204],
    BY_CLASS: range(30),
    EVERY_MECHANISM: [*range(30), 68, 163],
    RADIAL: [*range(20), 202, 203],
}
LONG_ABSENCE = 200  # rows
# `_learn` serves both young experts and others, and each caller can reach only some of its limits.
IMPOSSIBLE = {
    "a young expert is under 4,096 rows old": r"_learn\(.*False\) > shift = clamp.*argument 2 of min",
    "and so is far from the greatest age": r"_learn\(.*False\) > .*MAX_AGE.*argument 2 of min",
    "any other that learns is 16 or older": r"_learn\(.*full\) > shift = clamp.*argument 2 of max",
}
ROLE_CHANGES = {
    "recruit the first expert": (Role.UNUSED, Role.ACTIVE),
    "recruit on the CUSUM": (Role.UNUSED, Role.PROVISIONAL),
    "recruit an erased expert": (Role.ERASED, Role.PROVISIONAL),
    "recruit in a challenger's place": (Role.CHALLENGER, Role.PROVISIONAL),
    "keep a recruit": (Role.PROVISIONAL, Role.ACTIVE),
    "abandon a recruit": (Role.PROVISIONAL, Role.ERASED),
    "start a challenger": (Role.UNUSED, Role.CHALLENGER),
    "keep a challenger": (Role.CHALLENGER, Role.ACTIVE),
    "abandon a challenger": (Role.CHALLENGER, Role.ERASED),
    "consolidate": (Role.ACTIVE, Role.CONSOLIDATED),
}


def events(interpreter, before, row, result, absences):
    """Whether each event on the list happened on this row."""
    after, space, expert = interpreter.machine.state, interpreter.machine.signals, result["expert"]
    changes = set(zip(before.role, after.role, strict=True))
    bids = space.bids[before.role > Role.CHALLENGER].tolist()
    return {
        **{name: change in changes for name, change in ROLE_CHANGES.items()},
        "return to an expert": absences[expert] > LONG_ABSENCE and before.role[expert] >= Role.ACTIVE,
        "reawaken a head": len(after.head_age)
        and after.head_age[expert] == 0 < before.head_age[expert] < after.age[expert],
        "a frozen expert wins": before.role[expert] == Role.FROZEN,
        "full pool": result["full"],
        "novel row": result["novel"] and len(bids),
        "no expert yet": not bids,
        "tie between bids": bids and bids.count(min(bids)) > 1,
        "tie between logits": len(after.head_age) and (space.logits == space.logits.max()).sum() > 1,
        "raw word at its lowest": RAW.lowest in row,
        "raw word at its highest": RAW.highest in row,
    }


@cache
def watched():
    interpreter, counts = Interpreter(), Counter()
    for config, numbers in TRIALS.items():
        for state, rows, labels, _ in (every_trial(config)[number] for number in numbers):
            interpreter.load(config, state)
            golden, absences = GoldenCore(config, state), np.zeros(config.experts)
            for at in range(len(rows)):
                before, part = interpreter.machine.state.copy(), slice(at, at + 1)
                results, clipped = interpreter.process(rows[part], labels[part])
                assert (results, clipped) == golden.process(rows[part], labels[part])
                happened = events(interpreter, before, rows[at], results[0], absences)
                counts.update({name: int(bool(flag)) for name, flag in happened.items()})
                absences += 1
                absences[results["expert"]] = 0
            assert same_state(stored_state(config, interpreter.machine), golden.read_state())
    return interpreter, counts


def test_every_event_happens(figure):
    _, counts = watched()
    figure("events: " + ", ".join(f"{name} {count:,}" for name, count in counts.items()))
    assert [name for name, count in counts.items() if not count] == []


def test_every_saturation_point_is_hit(figure):
    interpreter, _ = watched()
    missed = [describe(point) for point, count in interpreter.hits.items() if not count]
    total = len(interpreter.hits)
    figure(f"saturation points: {total - len(missed)} of {total} hit, and {len(IMPOSSIBLE)} cannot be")
    for reason, pattern in IMPOSSIBLE.items():
        matches = [each for each in missed if re.search(pattern, each)]
        assert len(matches) == 1, reason
        missed.remove(*matches)
    missed += interpreter.unreached_lines()
    assert not missed, "\n".join(missed)


@pytest.mark.parametrize("fault", [fault for fault in Fault if fault != Fault.NONE], ids=lambda fault: fault.name)
def test_every_kind_of_bad_frame_is_answered_and_teaches_nothing(fault):
    state, rows, *_ = every_trial(BY_CLASS)[-1]
    core, frames = SimulatedCore(BY_CLASS, state), pack_frames(rows[:20], labelled([0] * 20))
    bad = {Fault.SHORT: frames[:, :-1], Fault.LONG: np.hstack([frames, frames]), Fault.LABEL: frames | 0x100}[fault]
    assert (answer_field(core.transport.exchange(bad), "fault") == fault).all()
    assert core.counters()["bad_frames"] == len(bad)
    assert same_state(core.read_state(), state)
