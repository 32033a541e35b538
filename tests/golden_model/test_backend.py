"""The compiled model against its own source, run by Python on the definitions of the vector operations."""

import numpy as np
import pytest
from support import BY_CLASS, BY_DOMAIN, EVERY_MECHANISM, HASTY, RADIAL, plain_machine, process_plainly, same_state
from trials import eventful, extreme, scrambled

from prizma import Config
from prizma.golden_model.backend import GoldenCore
from prizma.golden_model.machine import narrowest_word, stored_state
from prizma.spec.presets import PRESETS
from prizma.spec.rule import derive

WIDEST_SHORT = {"input_bits": 13, "weight_bits": 16, "weight_fraction": 12, "step_bits": 24, "head_bits": 16}
WIDEST = {"input_bits": 16, "input_fraction": 11, "weight_bits": 24, "weight_fraction": 22, "step_bits": 24}
CONFIGS = {
    "class": BY_CLASS,
    "every mechanism": EVERY_MECHANISM,
    "radial": RADIAL,
    "fixed encoder, one whole vector": Config.preset("sensor", features=16, classes=2, experts=2, **HASTY),
    "long stages": Config.preset("paper", features=48, classes=3, experts=2, latents=13, stage_latents=7, hidden=17),
    "widest 16-bit words": BY_DOMAIN.replace(features=45, input_fraction=7, **WIDEST_SHORT),
    "32-bit words": BY_DOMAIN.replace(features=19, head_bits=20, **WIDEST),
}


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_compiling_changes_no_bit(config):
    trials = [eventful(config, 0, 200), extreme(config, 0, 100), extreme(config, 1, 100)]
    for state, rows, tags, _ in [*trials, *(scrambled(config, seed, 10) for seed in range(8))]:
        core, machine = GoldenCore(config, state), plain_machine(config, state)
        (results, saturations), expected = core.process(rows, tags), process_plainly(machine, rows, tags)
        assert np.array_equal(results, expected[0])
        assert saturations == expected[1]
        assert same_state(core.read_state(), stored_state(config, machine))


def test_every_preset_with_a_narrow_range_runs_on_16_bit_words():
    configs = [*(Config.preset(name, features=300) for name in PRESETS), CONFIGS["widest 16-bit words"]]
    assert {narrowest_word(derive(config)) for config in configs} == {np.int16}
