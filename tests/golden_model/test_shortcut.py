"""The 16-bit shortcut against the full measurement, which the RTL is compared with too."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import BY_CLASS, BY_DOMAIN, eventful_rows, same_state

from prizma import Config
from prizma.golden_model import shortcut
from prizma.golden_model.core import GoldenCore
from prizma.spec.rule import Role, derive
from prizma.spec.state import regions

CONFIGS = {
    "fixed encoder": Config.preset("sensor", features=16, classes=3),
    "one vector": Config.preset("sensor", features=32, classes=3),
    "ragged": Config.preset("sensor", features=45, classes=3),
    "image": Config.preset("image", features=97, classes=3),
    "narrow weights": Config.preset("image-domains", features=64, classes=3),
    "saturating": BY_CLASS.replace(weight_bits=8, weight_fraction=10, input_bits=8, input_fraction=6),
    "coarse weights": BY_CLASS.replace(weight_bits=16, weight_fraction=12),
    "single latents": Config.preset("image", features=40, classes=3, stage_latents=1),
    "a short last stage": BY_DOMAIN,
    "long stages": Config.preset("paper", features=40, classes=3, latents=13, stage_latents=7),
}


def assert_same_without_it(monkeypatch, config, state, rows, labels):
    assert shortcut.applies(derive(config))
    quick = GoldenCore(config, state)
    monkeypatch.setattr(shortcut, "applies", lambda rule: False)
    full = GoldenCore(config, state)
    ours, theirs = quick.process(rows, labels), full.process(rows, labels)
    assert np.array_equal(ours[0], theirs[0])
    assert ours[1] == theirs[1]
    assert same_state(quick.read_state(), full.read_state())


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_learning(monkeypatch, config):
    assert_same_without_it(monkeypatch, config, *eventful_rows(config, 0))


@pytest.mark.parametrize("shrink", [0, 2, 4])
@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_weights_up_to_the_ends_of_their_formats(monkeypatch, config, shrink):
    (state, rows, _), random = eventful_rows(config, 1, 1000), np.random.default_rng(shrink)
    state.role[0] = Role.ACTIVE
    for name in ("mean", "encoder", "decoder"):
        shape, form = regions(config)[name]
        getattr(state, name)[...] = random.choice([form.lowest, form.highest, 0, form.highest // 3], shape) >> shrink
    assert_same_without_it(monkeypatch, config, state, rows, np.full(len(rows), config.classes, np.int16))


def test_threads_answer_at_the_same_time():
    config = CONFIGS["ragged"]
    state, rows, labels = eventful_rows(config, 0)
    core, unlabelled = GoldenCore(config, state), np.full_like(labels, config.classes)
    core.process(rows, labels)
    alone = core.process(rows, unlabelled)[0]
    with ThreadPoolExecutor(2) as threads:
        together = list(threads.map(lambda _: core.process(rows, unlabelled)[0], range(6)))
    assert all(np.array_equal(alone, results) for results in together)
