# amaranth: UnusedElaboratable=no
import numpy as np
import pytest
from blocks import BlockBench, draw_words
from support import BY_DOMAIN, plain_machine

from prizma.fixed_point.formats import Format
from prizma.golden_model.head.classifier import teach_head
from prizma.golden_model.head.verdict import best_class, logit_margin
from prizma.golden_model.phase_detector import Decision
from prizma.rtl.head.command import Teacher
from prizma.rtl.head.neuromodulator import Neuromodulator
from prizma.rtl.head.verdict import HeadVerdict
from prizma.spec.frames import MARGIN, RowKind
from prizma.spec.rule import ANNEAL_AGES, MAX_AGE, HeadAction
from prizma.spec.state import fresh_state

CONFIGS = {
    "labels": BY_DOMAIN.replace(experts=12, classes=5, conflict_limit=2),
    "never closes or reawakens": BY_DOMAIN.replace(
        experts=6, classes=2, conflict_limit=0, mastery_rows=0, load_balancing=False, head_rate_shift=3
    ),
    "rewards": BY_DOMAIN.replace(experts=12, trace_decay=0.5, conflict_limit=3, head_rate_shift=1),
}
LOGIT = Format(16)


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_logits_give_the_answer_and_the_update(config):
    random, state = np.random.default_rng(0), fresh_state(config)
    state.head_age[:] = np.resize([*ANNEAL_AGES, MAX_AGE], config.experts) - 2
    bench, machine, traces = BlockBench(config, state), plain_machine(config, state), config.trace_decay > 0
    teacher = Neuromodulator(config, BlockBench(config).parts) if traces else Teacher()
    block, logits, cycle, taught = HeadVerdict(config, bench.parts, teacher, LOGIT.bits), machine.signals.logits, 0, []
    bench.scramble(block.logits.payload)
    answered, decided = bench.watch(block.results.valid), bench.watch(block.decisions.valid)
    for _ in range(150):
        logits[:] = draw_words(random, LOGIT, config.classes) >> random.choice([0, 4, 14])  # The last makes ties.
        kind = random.choice([RowKind.UNLABELLED, *[RowKind.LABELLED] * 3, *[RowKind.REWARDED] * 3 * traces])
        label, expert, reward = random.integers(config.classes), random.integers(config.experts), random.integers(-2, 2)
        action = random.choice([HeadAction.NONE, HeadAction.LEARN, HeadAction.RESET], p=[0.15, 0.8, 0.05])
        ticket = {"kind": kind, "label": label, "slot": cycle % 4, "context": {"low_byte": reward % 256 * traces}}
        job = {"ticket": ticket, "result": {"expert": expert, "surprise": cycle}, "head_action": action}
        if kind != RowKind.UNLABELLED and taught:
            cycle = max(cycle, taught[-1] - config.classes)
        for each, logit in enumerate(logits):
            cycle += random.choice([1, 1, 1, 2])
            bench.drive(block.logits.valid, cycle, 1)
            bench.drive(block.logits.payload, cycle, {"label": each, "logit": logit, "job": job})
        bench.expect(block.results.valid, cycle + block.answer_latency, 1)
        result = job["result"] | {"label": best_class(logits), "margin": logit_margin(logits)}
        assert result["margin"] == min(np.diff(np.sort(logits))[-1], MARGIN.highest)
        bench.expect(block.results.payload, cycle + block.answer_latency, result)
        if kind != RowKind.UNLABELLED:
            teach_head(machine, Decision(expert, 0, action, False), kind, label, reward)
            update = {name: getattr(machine.state, name)[0] for name, _ in block.decisions.payload.update.shape()}
            taught.append(cycle + block.latency)
            bench.expect(block.decisions.payload, taught[-1], {"slot": ticket["slot"], "update": update})
    bench.drive(block.closes, 0, config.mastery_rows > 0, cycle + block.latency + 1)
    bench.run(block)
    bench.check_state(machine)
    assert (sum(answered), np.flatnonzero(decided).tolist()) == (150, taught)
