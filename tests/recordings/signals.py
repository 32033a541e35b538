"""Three tones in noise, and stripes at three angles, with the ways to write them."""

import numpy as np
import soundfile

from prizma import FilterBank

NAMES = "fist", "rest", "wave"
BANK, WINDOW = FilterBank(window=40, hop=12), ("--window", "40", "--hop", "12")


def take(label, seed=0, length=400, channels=2):
    random = np.random.default_rng([label, seed])
    tone = np.sin(np.arange(length)[:, None] * (0.3 + 0.9 * label) + random.uniform(0, 6, channels))
    return (900 * tone + random.normal(0, 200, (length, channels))).astype(np.int16)


def session(labels, seed=0, length=150):
    """One long recording, and a label for each sample."""
    takes = [take(label, seed + at, length) for at, label in enumerate(labels)]
    return np.concatenate(takes), np.repeat(labels, length)


def csv(samples, **columns):
    cells = {f"emg{at}": column for at, column in enumerate(samples.T)} | columns
    return "".join(",".join(map(str, row)) + "\n" for row in [cells, *zip(*cells.values(), strict=True)])


def wav(path, samples, rate=8000, subtype="PCM_16"):
    soundfile.write(path, samples / 32768 if subtype == "FLOAT" else samples, rate, subtype)
    return str(path)


def images(count, seed=0, height=10, width=12):
    random = np.random.default_rng(seed)
    labels, (down, across) = random.integers(3, size=count), np.mgrid[:height, :width]
    phases = np.array([down, across, down + across])[labels] + random.uniform(0, 6, (count, 1, 1))
    return (120 + 60 * np.sin(phases) + random.normal(0, 15, phases.shape)).clip(0, 255).astype(np.uint8), labels
