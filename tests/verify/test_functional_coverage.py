"""The rows on which the RTL is compared with the golden model make everything happen that can."""

import re
from collections import Counter
from functools import cache

import numpy as np
import pytest
from support import BY_CLASS, BY_DOMAIN, DETECTOR, EVERY_MECHANISM, LATTICE, RADIAL, WIDE, same_state
from trials import every_trial, lockstep
from verify.interpreter import Interpreter, describe

from prizma.golden_model.backend import GoldenCore
from prizma.golden_model.gate import surprise_of
from prizma.golden_model.machine import stored_state
from prizma.golden_model.recogniser.lattice import leaks
from prizma.sim.build import Aim, Flavour, build_design, top_with_bfm
from prizma.sim.transport import BfmCore, SimulatedCore, load_bfm
from prizma.spec.frames import RAW, Fault, RowKind, answer_field, labelled, pack_frames
from prizma.spec.rule import MAX_STRIKES, MAX_WINS, STRAY_SURPRISE, Role

pytestmark = pytest.mark.verify

# Only words this fine let a precision reach its limit. No bench has them, so a test below runs the RTL.
FINE_LATTICE = LATTICE.replace(centres=0, physical_stages=1, **WIDE)
# By their places, some of the trials that benches.py gives these configs. Python is too slow for all.
TRIALS = {
    BY_DOMAIN: [*range(101), 200, 204],
    BY_CLASS: range(30),
    EVERY_MECHANISM: [*range(30), 37, 63, 96, 110, 165, 197],
    RADIAL: [*range(20), 202, 203],
    LATTICE: [*range(26), *range(56, 88), 126, 175, 215],
    DETECTOR: range(56, 116),
    FINE_LATTICE: range(56, 76),
}
LONG_ABSENCE = 200  # rows
# `_learn` and `_update_cusum` each have two callers, which can reach only some of their limits.
IMPOSSIBLE = {
    "a young expert is under 4,096 rows old": r"contest.young else [^>]* > shift = clamp.*argument 2 of min",
    "and so is far from the greatest age": r"contest.young else [^>]* > [^>]*MAX_AGE.*argument 2 of min",
    "a stray row's surprise is far above zero": r"LASTING_ROWS\) > _update_cusum.*SURPRISE_CLIP.*argument 2 of max",
    "and so it is always clipped": r"LASTING_ROWS\) > _update_cusum.*SURPRISE_CLIP.*argument 1 of min",
    "a drift never raises a surprise": r"saturate\(surprise - .*argument 2 of min",
    "and is too small here to lower one past its limit": r"saturate\(surprise - .*argument 2 of max",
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


def lattice_events(machine, before, tag):
    """The same, in a lattice with centres and one expert for each class."""
    after, signals, own = stored_state(LATTICE, machine), machine.signals, tag["label"]
    teaches, heard, row = (
        tag["kind"] == RowKind.LABELLED,
        *(each[: LATTICE.features] for each in (signals.heard, signals.row)),
    )
    learned = teaches and after.pending_age[0] > 1
    wins, were, nearest = after.wins[own], before.wins[own], signals.nearest[own]
    started = (wins == 2) & (after.centre[own] != before.centre[own]).any(axis=0) & (np.arange(len(wins)) != nearest)
    struck_out, distances = before.strikes[own] >= MAX_STRIKES, signals.distances.tolist()
    gaps = np.abs(before.centre[own] - heard[:, None]).sum(axis=0)[were > 0].tolist()
    far = teaches and before.role[own] == Role.ACTIVE and surprise_of(machine, own) >= STRAY_SURPRISE
    young = (before.age < len(machine.patterns.youth)) & (before.role > Role.CHALLENGER)
    best, best_uncredited = (
        np.where(before.role > Role.CHALLENGER, signals.bids + credits, np.inf).argmin()
        for credits in (0, young * machine.patterns.youth[before.age * young])
    )
    return {
        "a stray row waits": far and not learned and after.cusum[own] > before.cusum[own],
        "a far row is learned": far and learned,
        "youth changes the answer": best != best_uncredited,
        "a feature is muted": (heard != row).any(),
        "a feature is unmuted": (after.varied > before.varied).any(),
        "a feature stays muted in a learned row": learned and not after.varied.all(),
        "powers leak": learned and leaks(after.pending_age[0]),
        "a rival gains a strike": (after.strikes > before.strikes).any(),
        "a centre strikes out": ((after.strikes == MAX_STRIKES) & (before.strikes < MAX_STRIKES)).any(),
        "a win clears strikes": learned and before.strikes[own, nearest] and wins[nearest] > were[nearest] > 0,
        "a centre is freed": learned and ((wins == 0) & (were > 0)).any(),
        "split into a free centre": learned and (started & (were == 0)).any(),
        "split into one that struck out": learned and (started & (were > 0) & struck_out).any(),
        "split into the weakest": learned and (started & (were > 0) & ~struck_out).any(),
        "an expert with no centre learns": learned and not were.any(),
        "wins stay at their limit": learned and wins[nearest] == were[nearest] == MAX_WINS,
        "tie between centres": learned and gaps and gaps.count(min(gaps)) > 1,
        "tie between rivals": learned and distances.count(min(distances)) > 1,
    }


@cache
def watched():
    interpreter, counts = Interpreter(), Counter()
    for config, numbers in TRIALS.items():
        for state, rows, labels, _ in (every_trial(config)[number] for number in numbers):
            interpreter.load(config, state)
            golden, absences = GoldenCore(config, state), np.zeros(config.experts)
            for at in range(len(rows)):
                before, part = golden.read_state(), slice(at, at + 1)
                results, clipped = interpreter.process(rows[part], labels[part])
                assert (results, clipped) == golden.process(rows[part], labels[part])
                happened = events(interpreter, before, rows[at], results[0], absences)
                happened |= lattice_events(interpreter.machine, before, labels[at]) if config == LATTICE else {}
                counts.update({name: int(bool(flag)) for name, flag in happened.items()})
                absences += 1
                absences[results["expert"]] = 0
            assert same_state(stored_state(config, interpreter.machine), golden.read_state())
    return interpreter, counts


def test_the_rtl_is_compared_on_the_fine_lattices_rows():
    library = build_design(top_with_bfm(FINE_LATTICE), Flavour.LIBRARY, aim=Aim.SHORT_RUN)
    for trial in (every_trial(FINE_LATTICE)[number] for number in TRIALS[FINE_LATTICE]):
        lockstep(FINE_LATTICE, trial, BfmCore(FINE_LATTICE, trial.state, load_bfm(library), trial.traffic))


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
