# amaranth: UnusedElaboratable=no
from itertools import product

import numpy as np
import pytest
from blocks import BlockBench, draw_words
from support import BY_CLASS

from prizma import Gradients
from prizma.golden_model.input.front_end import Extractor
from prizma.rtl.input.gradients import GradientsFrontEnd
from prizma.rtl.input.pace import schedule
from prizma.rtl.input.triangles import Stretches
from prizma.spec.frames import RAW, labelled
from prizma.spec.front_ends import MAX_SIDE
from prizma.spec.pooling import PIXEL, design_pooling

SHAPES = {
    "smallest": Gradients(4, 4, 2),
    "three lanes": Gradients(7, 10, 2),
    "one lane, one cell": Gradients(5, 18, 1),
    "centres beyond the border": Gradients(12, 12, 5),
}


def images_for(gradients, random, count):
    """Noise with some pixels out of range, then the brightest image, and then stripes with the strongest edges."""
    images = draw_words(random, PIXEL, (count, gradients.height, gradients.width))
    images = np.where(random.random(images.shape) < 0.05, draw_words(random, RAW, images.shape), images)
    images[1], images[2] = PIXEL.highest, np.arange(gradients.width) // 2 % 2 * PIXEL.highest
    return images.reshape(count, -1).astype(np.int16)


def check_stream(gradients, count, gaps=0.0, stalls=0.0, rooms=None):
    """Returns the block, and for each image the cycles of its beats in and out. Image n's wait for cycle `rooms[n]`."""
    config, random = BY_CLASS.replace(front_end=gradients), np.random.default_rng(0)
    bench, images, labels = BlockBench(config), images_for(gradients, random, count), np.arange(count) % 4
    block, taken, given, features = GradientsFrontEnd(config, bench.parts), [], [], []
    sink, source, clipped, busy = block.sink, block.source, bench.watch(block.clipped), bench.watch(block.busy)

    async def exchange(context):
        cycle = pause = 0
        while len(given) < count * gradients.features:
            assert cycle < 100 * images.size, "it has stopped"
            image, pixel = divmod(len(taken), gradients.words)
            pause = pause - 1 if pause else 100 * (random.random() < gaps / 50)
            offered, ends = image < count and not pause and random.random() >= gaps, pixel == gradients.words - 1
            value = images[image, pixel] if offered else random.integers(RAW.highest)
            context.set(sink.valid, offered)
            context.set(sink.payload, {"value": int(value), "label": int(labels[image % count] ^ (not ends))})
            ready = random.random() >= stalls and (not rooms or cycle >= rooms[len(given) // gradients.features])
            context.set(source.ready, ready)
            assert context.get(block.last) == ends
            if offered and context.get(sink.ready):
                taken.append(cycle)
            if ready and context.get(source.valid):
                given.append(cycle)
                features.append(context.get(source.payload))
            await context.tick()
            cycle += 1
        context.set(sink.valid, 0)

    bench.run(block, testbenches=[exchange])
    expected = Extractor(gradients)(images, labelled(labels))
    np.testing.assert_array_equal(np.reshape([each.value for each in features], (count, -1)), expected.features)
    assert [each.label for each in features[gradients.features - 1 :: gradients.features]] == labels.tolist()
    assert sum(clipped) == expected.clipped
    for cycle in given:  # It was busy ever since the last beat before.
        assert all(busy[taken[np.searchsorted(taken, cycle) - 1] + 1 : cycle + 1])
    return block, np.reshape(taken, (count, -1)), np.reshape(given, (count, -1))


def check_passages(gradients):
    rooms = [0, 0, 0, 5 * schedule(gradients).last, 0]
    block, taken, given = check_stream(gradients, len(rooms), rooms=rooms)
    start = last_feature = 0
    for image, room in enumerate(rooms):
        assert taken[image, 0] == start
        last_word, start, last_feature = block.passage(start, max(room, last_feature + 1), whole=True)
        assert (taken[image, -1], given[image, -1]) == (last_word, last_feature)


@pytest.mark.parametrize("gradients", SHAPES.values(), ids=SHAPES)
def test_images_back_to_back_pass_on_the_cycles_foretold(gradients):
    check_passages(gradients)


@pytest.mark.parametrize(("gaps", "stalls"), [(0.5, 0), (0, 0.9)])
def test_gaps_and_stalls_change_no_feature(gaps, stalls):
    check_stream(SHAPES["three lanes"], 5, gaps, stalls)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(20))
def test_any_shape(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(4, 30, 2).tolist()
    gradients = Gradients(height, width, min(int(random.integers(1, 9)), height // 2, width // 2))
    check_passages(gradients)
    check_stream(gradients, 4, 0.2, 0.5)


def test_every_axis_has_a_stretch_for_each_cell():
    for pixels, grid in product(range(4, MAX_SIDE + 1), range(1, 9)):
        if 2 * grid <= pixels:
            stretches = Stretches.of(design_pooling(Gradients(pixels, pixels, grid)).down, grid)
            assert len(stretches.ends) - stretches.leads + stretches.trails == grid
            assert stretches.ends[-1] == pixels - 1
            assert stretches.missing >= 0


@pytest.mark.parametrize("side", [28, 32, 48, 64, 96, 256])
def test_usual_images_take_a_pixel_on_every_cycle(side):
    config = BY_CLASS.replace(front_end=Gradients(side, side))
    assert GradientsFrontEnd(config, BlockBench(config).parts).passage(0, 0, whole=True).free == side * side
