import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words
from support import BY_DOMAIN, DETECTOR, plain_machine

from prizma.golden_model.gate import NOBODY, surprise_of
from prizma.golden_model.novelty import count_streak, follow_drift, judge, track_threshold
from prizma.rtl.gate import Gate
from prizma.rtl.novelty import Novelty
from prizma.rtl.phase_detector import PhaseDetector
from prizma.spec.config import MAX_STREAK
from prizma.spec.rule import LASTING_ROWS, WATCHED
from prizma.spec.state import ENERGY, fresh_state

CONFIGS = {"classifier": BY_DOMAIN, "rare alarms": BY_DOMAIN.replace(false_alarm_rate=1e-4), "detector": DETECTOR}
STATES = "fresh", "drawn", "at the limits"
JUDGED = 3  # cycles after a job, in a detector


def first_state(random, config, kind):
    if kind == "fresh":
        return fresh_state(config)
    state = draw_state(
        random, config, "threshold", "threshold_rows", "novelty_margin", "drift", "drift_limit", "unrest"
    )
    if kind == "at the limits":
        state.streak[:], state.alarm_rows[:], state.unrest[:] = MAX_STREAK - 3, MAX_STREAK, 250
    return state


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
@pytest.mark.parametrize("kind", STATES)
def test_it_judges_each_row_and_learns_as_the_model_does(config, kind):
    random = np.random.default_rng(STATES.index(kind))
    state = first_state(random, config, kind)
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, state, rule, cycle, flags = Novelty(config, bench.parts), machine.state, machine.rule, 4, set()
    bench.scramble(block.sink.payload, block.candidate, block.routed.payload)
    bench.drive(block.margin, 0, state.novelty_margin[0], 3000)
    state.level[:] = ENERGY.highest // 2 << 8
    for row in range(200):
        # Runs of strange rows come first and again later. The rest mostly pass, or lie right at the threshold.
        run, best = row % 100 < LASTING_ROWS + 4, NOBODY if random.random() < 0.05 else random.integers(config.experts)
        edge = rule.first_threshold + state.novelty_margin[0] + (state.threshold[0] >> rule.threshold_shift)
        edge += state.drift[best] >> 9 if config.detects else 0
        beyond = random.integers(1, 900) if run else random.choice([0, 1, *random.integers(-900, 0, 12)])
        machine.signals.energies[:] = ENERGY.highest // 2 + edge + beyond
        if not run and random.random() < 0.05:
            machine.signals.energies[:] = draw_words(random, ENERGY)
        teaches, label = run or random.random() < 0.7, WATCHED if run else random.integers(2)
        calm, candidate = teaches and random.random() < 0.7, random.choice([0, config.experts - 1])
        given = {"expert": max(best, 0), "novel": best == NOBODY}
        given["surprise"] = 0 if best == NOBODY else surprise_of(machine, best)
        job = {"ticket": {"kind": int(teaches), "label": label}, "result": given}
        for port, at in (block.sink, cycle), (block.routed, cycle + PhaseDetector.latency):
            bench.drive(port.valid, at, 1)
            bench.drive(port.payload, at, job)
        bench.drive(block.candidate, cycle, candidate)
        bench.drive(block.calm, cycle + 1, calm)

        result = {"expert": given["expert"]}
        judge(machine, best, result)
        surprise, novel = int(result["surprise"]), bool(result["novel"])
        if calm:
            track_threshold(machine, surprise, novel)
        if config.detects:
            strange = novel and (label == WATCHED or not teaches)
            result |= {"label": 1, "expert": candidate} if strange and candidate else {"label": 0}
            if teaches:
                follow_drift(machine, given["expert"], surprise, novel)
            result["alarm"] = teaches and count_streak(machine, strange)
            bench.expect(block.novel, cycle + JUDGED, novel)
            if teaches and strange:
                bench.expect(block.lasting, cycle + JUDGED, state.streak[0] >= LASTING_ROWS)
        bench.expect(block.source.valid, cycle + PhaseDetector.latency, 1)
        bench.expect(block.source.payload.result, cycle + PhaseDetector.latency, result)
        flags.add((novel, bool(result.get("alarm"))))
        cycle += Gate.latency + PhaseDetector.recovery if teaches else 1
    bench.run(block)
    bench.check_state(machine)
    assert len(flags) == 2 + config.detects
