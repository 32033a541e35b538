"""Runs a filter bank alone against the model, and makes the samples that try it hardest."""

import numpy as np
from blocks import BlockBench

from prizma import Config
from prizma.golden_model.input.front_end import Extractor
from prizma.rtl.input.filter_bank import Filtering
from prizma.spec.filters import design_filters
from prizma.spec.frames import RAW, RowKind


def falling_silent(bank, seed):
    """Time x channel: noise, and then a stillness that lasts until a whole window has had its filters cleared."""
    random, still = np.random.default_rng(seed), design_filters(bank).still_samples
    burst = random.integers(RAW.lowest, RAW.highest, (bank.window, bank.channels)) >> random.integers(14)
    return np.concatenate([burst, burst[-1:].repeat(still + 2 + bank.window + bank.hop, axis=0)]).astype(np.int16)


def run_bank(bank, frames, tags, hesitation=0.0):
    """Holds the block to the model. Returns it, with the cycles on which it took each word and gave each feature."""
    config, random = Config.preset("sensor", front_end=bank, classes=3), np.random.default_rng(0)
    bench, model = BlockBench(config), Extractor(bank)(frames, tags)
    block, taken, given, beats = Filtering(config, bench.parts), [], [], []
    sink, source = block.sink, block.source

    def labels_of(tags):
        return np.where(tags["kind"] == RowKind.LABELLED, tags["label"], config.classes).tolist()

    async def host(context):
        cycle = clipped = 0
        while len(taken) < frames.size or context.get(block.busy):
            frame, place = divmod(len(taken), bank.words)
            valid, ready = frame < len(frames) and random.random() >= hesitation, random.random() >= hesitation
            ends, noise = place == bank.words - 1, int(random.integers(1 << 15))
            word = int(frames[frame, place]) if valid else noise
            context.set(sink.payload, {"value": word, "label": labels[frame] if valid and ends else noise & 3})
            context.set(sink.valid, valid)
            context.set(source.ready, ready)
            if valid and context.get(sink.ready):
                assert context.get(block.last) == ends
                assert not ends or context.get(block.whole) == model.whole[frame]
                taken.append(cycle)
            if ready and context.get(source.valid):
                given.append(cycle)
                beats.append((context.get(source.payload.value), context.get(source.payload.label)))
            clipped, cycle = clipped + context.get(block.clipped), cycle + 1
            await context.tick()
        assert clipped == model.clipped

    labels = labels_of(tags)
    bench.run(block, testbenches=[host])
    rows = np.reshape(beats, (-1, bank.features, 2))
    assert len(rows)
    assert rows[..., 0].tolist() == model.features.tolist()
    assert rows[:, -1, 1].tolist() == labels_of(model.tags)
    return block, np.reshape(taken, frames.shape), np.reshape(given, rows.shape[:2])


def check_cycles(bank, frames, tags):
    """One recording, in a steady stream, must take the cycles that the block states."""
    block, taken, given = run_bank(bank, frames, tags)
    first = 0
    for frame, words in enumerate(taken):
        row = frame - block.silent_frames
        passage = block.passage(first, 0, row >= 0)
        assert (words[0], words[-1]) == (first, passage.last_word)
        assert row < 0 or given[row, -1] == passage.last_feature
        first = passage.free
