import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from support import eventful_images, unlabelled

from prizma import Gradients
from prizma.golden_model.input.front_end import Extractor
from prizma.golden_model.input.gradients import blank_workings, pool_gradients
from prizma.spec.front_ends import DIRECTIONS, PLANES
from prizma.spec.pooling import PIXEL, design_pooling
from prizma.spec.rule import OCTAVE


@st.composite
def shapes(draw, longest=40):
    height, width = draw(st.integers(4, longest)), draw(st.integers(4, longest))
    return Gradients(height, width, draw(st.integers(1, min(8, height // 2, width // 2))))


def extract(gradients, images):
    images = np.reshape(images, (-1, gradients.words)).astype(np.int16)
    return Extractor(gradients)(images, unlabelled(images))


def planes_of(image):
    """Each gradient as a sum of the two nearest of eight steps to a neighbouring pixel, by the law of sines."""
    dy, dx = (ndimage.correlate1d(image, [-1, 0, 1], axis, mode="nearest") for axis in (0, 1))
    turns = np.arange(DIRECTIONS)[:, None, None]
    apart = abs(np.angle((dx + 1j * dy) * np.exp(-1j * turns * np.pi / 4)))
    shares = np.sin((np.pi / 4 - apart).clip(0)) / np.sin(np.pi / 4) / np.sqrt(1 + turns % 2)
    return np.concatenate([np.hypot(dx, dy) * shares, image[None]])


def in_floating_point(gradients, image):
    """Cell x cell x plane, in octaves."""
    means, pitches = planes_of(image.astype(float)), []
    for axis, pixels in enumerate(image.shape, start=1):
        pitches.append(pitch := int(np.ceil((pixels + 1) / (gradients.grid + 1))))
        centres = (pixels - (gradients.grid - 1) * pitch) // 2 + pitch * np.arange(gradients.grid)
        padded = np.pad(means, [(pitch * (each == axis),) * 2 for each in range(3)])
        triangle = np.bartlett(2 * pitch + 1) / pitch
        means = ndimage.correlate1d(padded, triangle, axis, mode="constant").take(centres + pitch, axis)
    floors = [*[15 / np.mean(pitches)] * DIRECTIONS, 6]
    return np.log2(1 + means.transpose(1, 2, 0) / floors)


def worst_error(gradients, seed, count):
    images = eventful_images(gradients, 3, seed, count)[0].reshape(count, gradients.height, gradients.width)
    expected = np.array([in_floating_point(gradients, image.clip(0, PIXEL.highest)) for image in images])
    return abs(extract(gradients, images).features.reshape(expected.shape) / OCTAVE - expected).max()


@pytest.mark.parametrize("sides", [(4, 4), (8, 8), (28, 28), (96, 96), (256, 256), (18, 200)], ids=str)
def test_features_agree_with_scipy(sides):
    """`pytest -s` shows the errors."""
    error = worst_error(Gradients(*sides).completed(), 0, 1 + 20_000 // np.prod(sides) % 60)
    print(f"worst {error:.3f} octave")
    assert error < 0.015


@settings(max_examples=40)
@given(shapes(), st.integers(0, 1000))
def test_any_shape_agrees_with_scipy(gradients, seed):
    assert worst_error(gradients, seed, 2) < 0.015


@settings(max_examples=20)
@given(shapes(), st.integers(0, 1000))
def test_an_image_depends_on_no_other(gradients, seed):
    images = eventful_images(gradients, 3, seed, 6)[0]
    alone = np.concatenate([extract(gradients, image).features for image in images])
    assert np.array_equal(extract(gradients, images).features, alone)


@settings(max_examples=10)
@given(shapes(12), st.integers(0, 1000))
def test_compiled_code_agrees_with_plain_python(gradients, seed):
    pooling, features = design_pooling(gradients), np.zeros(gradients.features, int)
    image = np.random.default_rng(seed).integers(-40, PIXEL.highest + 40, gradients.words)
    clipped, compiled = pool_gradients(pooling, blank_workings(pooling), image, features), extract(gradients, image)
    assert np.array_equal(features, compiled.features[0])
    assert clipped == compiled.clipped == np.count_nonzero(image != image.clip(0, PIXEL.highest))


@pytest.mark.parametrize("gradients", [Gradients(256, 256, 1), Gradients(28, 28, 5), Gradients(5, 9, 2)], ids=str)
def test_the_brightest_image_fits_the_sums_and_has_no_edges(gradients):
    pooling, image = design_pooling(gradients), np.full((gradients.height, gradients.width), PIXEL.highest)
    cells, expected = extract(gradients, image).features.reshape(-1, PLANES), in_floating_point(gradients, image)
    assert not cells[:, :DIRECTIONS].any()
    np.testing.assert_allclose(cells[:, -1] / OCTAVE, expected[..., -1].ravel(), atol=0.015)
    greatest = (2 ** expected.max() - 1) * pooling.floors[-1]
    assert 2 ** (pooling.sum_bits - 2) < greatest < 2**pooling.sum_bits


@settings(max_examples=20)
@given(shapes())
def test_every_pixel_reaches_a_cell(gradients):
    pooling = design_pooling(gradients)
    for axis in pooling.down, pooling.across:
        distances = abs(np.arange(axis.pixels)[:, None] - axis.first - axis.pitch * np.arange(gradients.grid))
        assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < axis.pitch
