"""Configs and streams that make everything happen within a few thousand rows."""

import numpy as np

import prizma
from prizma import Config, FilterBank, Gradients
from prizma.golden_model.core import process_row
from prizma.golden_model.evaluation import evaluate
from prizma.golden_model.machine import assemble
from prizma.host.scaling import Scaling
from prizma.spec.filters import START, design_filters
from prizma.spec.frames import RAW, RESULT, RowKind, Saturations, labelled, tags_of, with_context
from prizma.spec.pooling import PIXEL
from prizma.spec.state import fresh_state

HASTY = {"young_rows": 16, "probation_rows": 40, "mastery_rows": 150, "alarm_threshold": 4, "memory_shift": 5}
NARROW = {
    "input_bits": 6,
    "input_fraction": 4,
    "weight_bits": 6,
    "weight_fraction": 6,
    "step_bits": 8,
    "noise_shift": 6,
}
WIDE = {"input_bits": 16, "input_fraction": 11, "weight_bits": 24, "weight_fraction": 22, "step_bits": 24}
BY_DOMAIN = Config.preset(
    "paper", features=7, classes=3, experts=5, latents=3, stage_latents=2, hidden=5, lanes=3, head_lanes=2, **HASTY
).replace(conflict_limit=6)
# A learned encoder whose updates wait, with a range narrow enough for extreme rows to saturate it.
BY_CLASS = Config.preset("sensor", features=5, classes=3, experts=6, latents=2, lanes=2, **HASTY).replace(
    input_bits=12, input_fraction=7, step_bits=14, noise_shift=10, update_delay=3
)
EVERY_MECHANISM = BY_DOMAIN.replace(
    lift="random",
    lift_units=5,
    modules=3,
    settle_steps=2,
    outlier_limit=1.0,
    langevin_noise=0.25,
    langevin_schedule="annealed",
    gate_temperature=0.1,
    trace_decay=0.9,
    feedback="learned",
)
RADIAL = BY_CLASS.replace(lift="radial", lift_units=3, experts=3, memory_shift=12, young_rows=24, mastery_rows=0)
# Three laps, of which the last has half a stage, and every row counts at once.
FOLDED = BY_CLASS.replace(latents=5, stage_latents=2, physical_stages=1, update_delay=0)
LATTICE = Config.preset("sensor", features=5, classes=3, centres=4, lanes=2, physical_stages=2, memory_shift=6)
# Its windows start in mid-frame, and its segments differ in length.
FILTERED = BY_CLASS.replace(front_end=FilterBank(9, 4, segments=2, channels=2, bands=2), lanes=4, input_bits=10)
# Its sums go three planes at a time, and its last cells reach past the border.
POOLED = BY_CLASS.replace(front_end=Gradients(7, 10, 2), input_bits=13, input_fraction=9)
DETECTOR = Config.preset(
    "sensor", granularity="regime", features=5, experts=6, centres=4, lanes=2, physical_stages=2, young_rows=16
).replace(false_alarm_rate=0.05, drift_limit=0.25)
BUS_CONFIGS = {
    "small": Config(features=3, classes=2, experts=2, latents=1, scaling="linear", update_delay=1, input_bits=10),
    "pipelined": Config.preset("tiny", features=3, classes=2, experts=4, lanes=3, update_delay=3, **HASTY),
    "filtered": FILTERED,
}
UART_DIVISOR = 12


def eventful_rows(config, seed, count=4000):
    """Domains that come, mix, return relabelled and fail, with extreme and unlabelled rows among them."""
    if isinstance(config.front_end, Gradients):
        return fresh_state(config, seed), *eventful_images(config.front_end, config.classes, seed, count)
    if isinstance(config.front_end, FilterBank):
        return fresh_state(config, seed), *eventful_frames(config.front_end, config.classes, seed, count)
    random = np.random.default_rng(seed)
    causes = max(1, config.features // 3)
    mixings = random.normal(size=(8, causes, config.features))
    centres = random.normal(size=(8, config.features))
    teacher = random.normal(size=(causes, config.classes))
    parts = []
    for pool, share in [([0, 1], 20), ([2], 1), ([0], 30), ([3], 10), ([0], 10), ([4], 5), ([5], 5), ([6, 7], 19)]:
        size = count * share // 100
        hidden, domain = random.normal(size=(size, causes)), random.choice(pool, size)
        rows = np.einsum("rc,rcf->rf", hidden, mixings[domain]) + centres[domain]
        labels = ((hidden @ teacher).argmax(axis=1) + (len(parts) == 4)) % config.classes
        parts.append((rows + 0.05 * random.normal(size=rows.shape), labels))
    rows, labels = (np.concatenate(column) for column in zip(*parts, strict=True))
    rows[:, 0] = np.exp(rows[:, 0].clip(max=4))
    scaling = Scaling.calibrate(config, rows)
    if config.detects:  # The first domains are known to be normal. Later ones are watched, but for some that return.
        labels = np.where(np.arange(len(rows)) < len(rows) * 0.55, np.arange(len(rows)) % 900 > 700, 1)
        labels[-len(rows) // 12 :] = 0
    extreme = random.random(len(rows)) < 0.01
    rows[extreme] = random.choice([-1e9, 1e9], rows[extreme].shape)
    tags = labelled(labels, random.random(len(rows)) >= 0.1)
    tags["kind"][0] = RowKind.UNLABELLED
    state = fresh_state(config, seed)
    scaling.install(config, state)
    missing = random.integers(256, size=len(rows)) * (random.random(len(rows)) < 0.15)
    rewards = np.where(np.arange(len(rows)) % 400 < 370, random.integers(-128, 128, len(rows)), 127)
    if config.trace_decay:
        tags["kind"][1:][random.random(len(rows) - 1) < 0.5 + 0.5 * (rewards[1:] == 127)] = RowKind.REWARDED
    return state, with_context(config, scaling.encode(rows), missing, rewards), tags


def eventful_frames(bank, classes, seed, count):
    """Frames and tags: recordings that restart, labels that change, and samples that are loud, faint or still."""
    random, length = np.random.default_rng(seed), count * bank.hop
    still = design_filters(bank).still_samples

    def stretch():
        size, tone = random.integers(1, 4 * bank.window), np.sin(np.arange(4 * bank.window) * random.uniform(0, np.pi))
        noise = random.normal(size=size) * 2 ** random.uniform(0, 14) + random.normal() * 2 ** random.uniform(0, 14)
        resting = np.full(random.choice([size, still + random.integers(-2, 6), still + size]), noise[0])
        return (noise, noise, 1e9 * tone[:size], resting)[random.integers(4 if length > still else 3)]

    def in_runs(values, longest):
        return values.repeat(random.integers(1, longest, count))[:count]

    frames = np.empty((count, bank.words), np.int16)
    for channel in range(bank.channels):
        samples = stretch()
        while len(samples) < length:
            samples = np.append(samples, stretch())
        frames[:, 1 + channel :: bank.channels] = samples[:length].clip(RAW.lowest, RAW.highest).reshape(count, -1)
    starts = random.random(count) < in_runs(random.choice([0.002, 0.002, 0.3], count), 8 * bank.frames)
    starts[: bank.frames] = False
    starts[0] = True
    frames[:, 0] = random.integers(RAW.lowest, RAW.highest, count) & ~START | START * starts  # No other bit counts.
    labels = in_runs(random.integers(classes, size=count), 8 * bank.frames)
    return frames, labelled(labels, random.random(count) >= 0.1 / bank.frames)


def eventful_images(gradients, classes, seed, count):
    """Images and tags: a pattern for each class at any contrast, with noise, hard edges and pixels out of range."""
    random, labels = np.random.default_rng(seed), np.random.default_rng([seed, 1]).integers(classes, size=count)
    patterns, shape = random.random((classes, gradients.words)), (count, gradients.words)
    contrast, noise = PIXEL.highest / 2 ** random.uniform(0, 9, (2, count, 1))
    images = patterns[labels] * contrast + random.random(shape) * noise / 4
    hard = random.random(count) < 0.1
    images[hard] = (random.random(shape) < random.random((count, 1)))[hard] * PIXEL.highest
    wild = random.integers(RAW.lowest, RAW.highest, shape) >> random.integers(8, size=shape)
    images = np.where(random.random(shape) < 0.1 / gradients.words, wild, images)
    return images.astype(np.int16), labelled(labels, random.random(count) >= 0.1)


def plain_machine(config, state):
    """What the golden model's functions take when Python runs them, uncompiled."""
    return assemble(config, state, np.int64)


def process_plainly(machine, rows, tags):
    """As `GoldenCore.process`, by the definitions of the vector operations, and with no Numba."""
    results, saturations = np.zeros(len(rows), RESULT), Saturations()
    for words, (kind, label), result in zip(rows.astype(np.int64), tags.tolist(), results, strict=True):
        saturations = saturations.plus(process_row(machine, words, {"kind": kind, "label": label}, result))
    return results, saturations


def unlabelled(rows):
    return tags_of(RowKind.UNLABELLED, len(rows))


def learn(stream, preset="paper", **changes):
    config = Config.preset(preset, features=stream.features, classes=stream.classes, **changes)
    # Looked up only here: scikit-learn would double the time that each cocotb bench takes to start.
    model = prizma.PrizmaClassifier(config=config).calibrate(stream.sample(2000, 0))
    return model, evaluate(model, stream)


def same_state(first, second):
    return all(np.array_equal(ours, theirs) for ours, theirs in zip(first, second, strict=True))
