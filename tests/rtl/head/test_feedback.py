import numpy as np
import pytest
from blocks import BlockBench, draw_state, draw_words, format_of, in_chunks
from support import BY_DOMAIN, plain_machine

from prizma.fixed_point.arithmetic import edges_passed
from prizma.fixed_point.tables import TANH_OUTPUT
from prizma.golden_model.head.feedback import fixed_change, learned_change, reset_feedback
from prizma.golden_model.head.layers import Command, update_outputs
from prizma.rtl.head.command import BAND_TIME, COMMAND_TIME
from prizma.rtl.head.feedback import FixedFeedback, LearnedFeedback
from prizma.rtl.lib.synapses import LAG
from prizma.spec.rule import FLAT_SLOPE, SLOPE_EDGES, HeadAction
from prizma.spec.state import regions

SMALL = BY_DOMAIN.replace(experts=4, classes=5)
CONFIGS = {
    "fixed": SMALL,
    "fixed, with rewards": SMALL.replace(trace_decay=0.5, hidden=7, head_lanes=3),
    "learned": SMALL.replace(feedback="learned", hidden=3, head_lanes=3, head_bits=20),
    "learned, with rewards": SMALL.replace(feedback="learned", trace_decay=0.5),
}


def draw_command(random, config, port, slot):
    """The golden model's command, and the same for the port."""
    action = random.choice([HeadAction.RESET, HeadAction.NONE, *[HeadAction.LEARN] * 8])
    step = draw_words(random, regions(config)["head_step"].format)
    if config.trace_decay and action == HeadAction.LEARN and random.integers(2):
        action, step = HeadAction.REINFORCE, step * random.choice([-1, 1])
    unopposed, (label, rival) = action == HeadAction.REINFORCE, random.choice(config.classes, 2, replace=False)
    expert, dither = random.integers(config.experts), draw_words(random, format_of(port.dither))
    command = Command(expert, label, rival, step, 0 if unopposed else -step, slot, dither)
    fields = {
        name if name in port.shape().members else f"head_{name}": word for name, word in command._asdict().items()
    }
    return command, fields | {"head_action": action, "unopposed": unopposed}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_each_hidden_unit_gets_its_step(config):
    random, learns = np.random.default_rng(0), config.feedback == "learned"
    state, word = draw_state(random, config, "feedback"), regions(config)["feedback"].format
    state.feedback[..., ::2] = random.choice([word.lowest, word.highest], state.feedback[..., ::2].shape)
    bench, machine = BlockBench(config, state), plain_machine(config, state)
    block, change = (LearnedFeedback, learned_change) if learns else (FixedFeedback, fixed_change)
    block, state, cycle, saturations = block(config, bench.parts), machine.state, 0, 0
    bench.scramble(block.activity.payload)
    clipped, busy = bench.watch(block.saturations), bench.watch(block.busy)
    for slot in random.integers(machine.rule.slots, size=25 if learns else 60):
        edges = random.choice(SLOPE_EDGES, config.hidden) * random.choice([-1, 1]) - random.integers(
            2, size=config.hidden
        )
        activity = edges if random.random() < 0.3 else draw_words(random, TANH_OUTPUT, config.hidden)
        slopes = [edges_passed(abs(value), SLOPE_EDGES) for value in activity]
        state.head_activity[slot, : config.hidden], state.head_slope[slot] = activity, slopes
        for band, units in enumerate(bands := in_chunks(activity, config.head_lanes)):
            bench.drive(block.activity.valid, cycle + band, 1)
            bench.drive(block.activity.payload, cycle + band, {"band": band, "slot": slot, "units": units})

        cycle += len(bands) + 1
        command, fields = draw_command(random, config, block.command, slot)
        first, action = cycle + max(block.lead + BAND_TIME, COMMAND_TIME), fields["head_action"]
        longer = learns * (action == HeadAction.RESET) * (config.classes - 4) * len(bands)
        ends = max(first + len(bands), cycle + block.cycles + longer)
        bench.drive(block.prepare, cycle, 1)
        bench.drive(block.command, cycle + COMMAND_TIME, fields, ends + 1 - cycle - COMMAND_TIME)
        bench.expect(block.busy, cycle + COMMAND_TIME, 1, learns * (block.cycles + longer - COMMAND_TIME))
        bench.expect(block.busy, cycle + block.cycles + longer, 0)
        if action == HeadAction.RESET:
            reset_feedback(machine, command.expert)
        elif action != HeadAction.NONE:
            steps = [(slope != FLAT_SLOPE) * change(machine, command, at) >> slope for at, slope in enumerate(slopes)]
            for band, units in enumerate(in_chunks(steps, config.head_lanes)):
                bench.drive(block.band, first + band, band)
                bench.expect(block.steps, first + band + LAG, units)
            saturations += update_outputs(machine, command, state.feedback[command.expert]) if learns else 0
        cycle = ends + 1
    bench.run(block)
    bench.check_state(machine)
    assert sum(clipped) == saturations
    assert any(busy) == bool(saturations) == learns
