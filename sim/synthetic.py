"""Made-up recordings and images, as a converter or a camera would give them, for trying a front end with no data."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_SHAFT_PERIOD, _RING_SAMPLES = 41.3, 12  # in samples
_HUM, _NOISE, _KNOCK = 900, 150, 500  # in a converter's steps
_HIGHEST_RING, _RING_OCTAVES = 0.42, 3  # in cycles a sample, and how far below that the lowest lies
_GOLDEN = (5**0.5 - 1) / 2  # Steps of this, around a circle, stay far apart however many there are.


def vibration(fault: int, samples: int, channels: int = 1, seed: int = 0) -> NDArray[np.int16]:
    """A machine's, as time x channels. Its shaft hums, and each `fault` above 0 also knocks at a pitch of its own."""
    random, time = np.random.default_rng([seed, fault]), np.arange(samples)[:, None]
    turns = 2 * np.pi * time / _SHAFT_PERIOD + random.uniform(0, 2 * np.pi, channels)
    signal = _HUM * (np.sin(turns) + np.sin(2 * turns) / 3) + random.normal(0, _NOISE, turns.shape)
    if fault:
        pitch, since = _HIGHEST_RING / 2 ** (_RING_OCTAVES * ((fault - 1) * _GOLDEN % 1)), np.arange(4 * _RING_SAMPLES)
        ring = np.exp(-since / _RING_SAMPLES) * np.cos(2 * np.pi * pitch * since)
        knocks = random.normal(0, _KNOCK, samples + len(ring) - 1) * (random.random(samples + len(ring) - 1) < 1 / 3)
        signal += np.convolve(knocks, ring, "valid")[:, None] * (1 + (np.arange(channels) + fault) % 3 / 2)
    return np.asarray(np.rint(signal), np.int16)


def stripes(kind: int, count: int, height: int, width: int, seed: int = 0) -> NDArray[np.uint8]:
    """Grey images, as count x height x width. Each `kind` has an angle of its own, at any phase and contrast."""
    random, (down, across) = np.random.default_rng([seed, kind]), np.mgrid[:height, :width]
    angle = np.pi * (kind * _GOLDEN % 1) + random.normal(0, 0.05, (count, 1, 1))
    waves = np.sin(down * np.sin(angle) + across * np.cos(angle) + random.uniform(0, 2 * np.pi, angle.shape))
    pixels = 128 + random.uniform(30, 90, angle.shape) * waves + random.normal(0, 12, waves.shape)
    return np.asarray(pixels.clip(0, 255), np.uint8)
