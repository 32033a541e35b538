"""Continual-learning streams: phases that are learned in turn, and a test set for each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Rows(NamedTuple):
    features: NDArray[Any]
    labels: NDArray[Any]

    def pick(self, index: Any) -> Rows:
        return Rows(self.features[index], self.labels[index])


@dataclass(frozen=True)
class Stream:
    title: str
    classes: int
    train: list[Rows]
    test: list[Rows]

    @property
    def features(self) -> int:
        return int(self.train[0].features.shape[1])

    def sample(self, count: int, seed: int) -> NDArray[Any]:
        """Unlabelled training rows from the whole stream, to calibrate on."""
        rows = np.concatenate([phase.features for phase in self.train])
        return rows[np.random.default_rng(seed).integers(len(rows), size=count)]

    def map(self, change: Callable[[Rows], Rows]) -> Stream:
        return Stream(self.title, self.classes, [*map(change, self.train)], [*map(change, self.test)])


def structured_permuted(
    seed: int = 0,
    *,
    epochs: int = 1,
    noise: float = 0.0,
    domains: int = 5,
    features: int = 24,
    classes: int = 8,
    rows: int = 6000,
) -> Stream:
    """The paper's benchmark. A few hidden causes give the features and the label; each domain reorders the features.

    A fifth of the `rows` are held out for the test, and the rest are shown `epochs` times in each domain.
    """
    causes, teacher_units = max(1, min(8, features // 3)), 32
    random = np.random.default_rng(seed)
    loadings = random.normal(size=(features, causes)).astype(np.float32)
    hidden = random.normal(size=(rows, causes)).astype(np.float32)
    inputs = hidden @ loadings.T
    inputs /= inputs.std(axis=0) + 1e-6
    if noise:
        inputs = (inputs + noise * random.normal(size=inputs.shape)).astype(np.float32)
    first_layer = random.normal(scale=causes**-0.5, size=(causes, teacher_units))
    second_layer = random.normal(scale=teacher_units**-0.5, size=(teacher_units, classes))
    labels = np.argmax(np.tanh(hidden @ first_layer) @ second_layer, axis=1)

    split = np.random.default_rng(seed + 999).permutation(rows)
    shuffle_features, shuffle_rows = (np.random.default_rng(seed + offset).permutation for offset in (1, 2))
    views = [Rows(inputs, labels)] + [Rows(inputs[:, shuffle_features(features)], labels) for _ in range(domains - 1)]
    train = [view.pick(np.concatenate([shuffle_rows(split[rows // 5 :]) for _ in range(epochs)])) for view in views]
    title = f"the paper's benchmark, {domains} domains of {features} features"
    return Stream(title, classes, train, [view.pick(split[: rows // 5]) for view in views])


def split_classes(title: str, rows: Rows, seed: int = 0, *, epochs: int = 1, test_share: float = 0.3) -> Stream:
    """Classes arrive two at a time, and every test may name any class."""
    random, classes = np.random.default_rng(seed), int(rows.labels.max()) + 1
    train, test = [], []
    for first in range(0, classes, 2):
        members = random.permutation(np.flatnonzero((rows.labels == first) | (rows.labels == first + 1)))
        held_out = round(test_share * len(members))
        train.append(rows.pick(np.concatenate([random.permutation(members[held_out:]) for _ in range(epochs)])))
        test.append(rows.pick(members[:held_out]))
    return Stream(f"{title}, two classes at a time", classes, train, test)


def split_digits(seed: int = 0, *, epochs: int = 1) -> Stream:
    """The 8x8 digits that scikit-learn ships, collected by E. Alpaydin and C. Kaynak (UCI)."""
    from sklearn.datasets import load_digits

    return split_classes("scikit-learn's digits", Rows(*load_digits(return_X_y=True)), seed, epochs=epochs)


def joined(parts: list[Rows]) -> Rows:
    return Rows(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def interleaved(stream: Stream, seed: int = 0) -> Stream:
    """Every phase at once, shuffled together from the first row."""
    rows = joined(stream.train)
    shuffled = rows.pick(np.random.default_rng(seed).permutation(len(rows.labels)))
    return replace(stream, title=f"{stream.title}, interleaved", train=[shuffled])


def drifting(stream: Stream) -> Stream:
    """Two domains of `structured_permuted`. The first fades into the second, over as many rows as it had."""
    (start, labels), second = stream.train
    # Both test sets hold the same rows, so they tell which feature went where.
    order = np.argmin(np.abs(stream.test[1].features[:64, :, None] - stream.test[0].features[:64, None]).sum(0), axis=1)
    fade = start + np.linspace(0, 1, len(labels))[:, None] * (start[:, order] - start)
    return replace(
        stream, title=f"{stream.title}, drifting", train=[stream.train[0], joined([Rows(fade, labels), second])]
    )


def relabelled(stream: Stream) -> Stream:
    """The first phase comes back at the end with its labels rotated, and those now count as right."""
    train, test = (
        Rows(rows.features, (rows.labels + 1) % stream.classes) for rows in (stream.train[0], stream.test[0])
    )
    return Stream(f"{stream.title}, relabelled", stream.classes, [*stream.train, train], [test, *stream.test[1:]])
