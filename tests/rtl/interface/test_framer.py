import numpy as np
import pytest
from blocks import BlockBench, draw_words, plain
from support import BY_CLASS, BY_DOMAIN

from prizma.rtl.interface.framer import Framer
from prizma.spec.frames import (
    NO_LABEL,
    RAW,
    REWARDED,
    Fault,
    answer_field,
    result_fields,
    rewarded_label,
    row_words,
)

CONFIGS = {"plain": BY_CLASS, "traces": BY_DOMAIN.replace(trace_decay=0.9)}


def meaning_of(config, first, words, learn):
    """The row that a frame gives the core, its label, and the frame's fault."""
    labels = {label: label for label in range(config.classes)} | {NO_LABEL: config.classes}
    labels |= {REWARDED: rewarded_label(config)} if config.trace_decay else {}
    size = row_words(config)
    fault = (
        Fault.SHORT if len(words) < size else Fault.LONG if len(words) > size else Fault.LABEL * (first not in labels)
    )
    return [*words, *[0] * size][:size], labels[first] if learn and not fault else config.classes, fault


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
@pytest.mark.parametrize("learn", [True, False])
def test_every_frame_gives_one_row_and_one_answer(config, learn):
    random, bench, size = np.random.default_rng(0), BlockBench(config), row_words(config)
    framer, firsts = Framer(config, bench.parts), [*range(config.classes + 2), 0x100, 0x8000, REWARDED, NO_LABEL]
    lengths = size, 0, size, 1, size - 1, size + 1, size + 3
    frames = [(first, draw_words(random, RAW, length).tolist()) for first in firsts for length in lengths]
    results = [{name: draw_words(random, word) for name, word in result_fields(config).items()} for _ in frames]
    expected, beats, answers = [meaning_of(config, *frame, learn) for frame in frames], [], []
    bad_frames = bench.watch(framer.bad_frame)

    async def host_and_core(context):
        words = [(word, at == len(row)) for first, row in frames for at, word in enumerate([first, *row])]
        context.set(framer.learn, learn)
        whole = [0, 0, 0]  # rows that had ended by each of the last cycles: a core takes a while to answer
        for _ in range(6 * len(words)):
            (word, last), answered = words[0] if words else (0, 0), len(answers)
            context.set(framer.frames.payload, {"word": word & 0xFFFF, "last": last})
            context.set(framer.frames.valid, bool(words) and random.random() < 0.8)
            context.set(framer.hold, random.random() < 0.1)
            context.set(framer.rows.ready, random.random() < 0.8 and whole[-1] - answered < 3)
            context.set(framer.row_ends, len(beats) % size == size - 1)
            context.set(framer.results.valid, answered < whole[-3])
            context.set(framer.results.payload, results[answered % len(results)])
            context.set(framer.answers.ready, random.random() < 0.5)
            if context.get(framer.frames.valid & framer.frames.ready):
                words.pop(0)
            for stream, taken in ((framer.rows, beats), (framer.answers, answers)):
                if context.get(stream.valid & stream.ready):
                    taken.append(plain(context.get(stream.payload)))
            if len(answers) == len(frames):
                return
            whole.append(len(beats) // size)
            await context.tick()

    bench.run(framer, testbenches=[host_and_core])
    rows, labels, faults = map(list, zip(*expected, strict=True))
    assert [beat["value"] for beat in beats] == np.ravel(rows).tolist()
    assert [beat["label"] for beat in beats[size - 1 :: size]] == labels
    words = np.array(answers, np.uint64).view(np.int64)
    assert answer_field(words, "fault").tolist() == faults
    assert sum(bad_frames) == np.count_nonzero(faults)
    for name in result_fields(config):
        assert answer_field(words, name).tolist() == [result[name] for result in results]
