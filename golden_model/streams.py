"""Continual-learning streams: phases that are learned in turn, and a test set for each."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prizma.errors import DataError

_VALIDATION_PARTS = 5  # one of which is held back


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
    scenario: str = "domain-incremental"
    opening_rows: int | None = None  # of the first phase, if it is several phases joined

    @property
    def features(self) -> int:
        return int(self.train[0].features.shape[1])

    @property
    def opening(self) -> NDArray[Any]:
        """The first rows to arrive, without labels. They alone may set the input scaling of a streaming learner."""
        return self.train[0].features[: self.opening_rows]

    def sample(self, count: int, seed: int) -> NDArray[Any]:
        """Unlabelled training rows from the whole stream. To scale by them is to look ahead, unlike `opening`."""
        rows = np.concatenate([phase.features for phase in self.train])
        return rows[np.random.default_rng(seed).integers(len(rows), size=count)]

    def map(self, change: Callable[[Rows], Rows]) -> Stream:
        return replace(self, train=[*map(change, self.train)], test=[*map(change, self.test)])


@dataclass(frozen=True, eq=False)
class LabelledSet:
    """Rows in the order recorded, with labels from 0. Without `is_test`, a stream's seed draws its test rows.

    With `validating`, streams leave the test rows out altogether, and test on the last fifth of each class's
    training rows. Neighbours in a recording are alike, so a random fifth would flatter a learner.
    """

    title: str
    rows: Rows
    is_test: NDArray[np.bool_] | None = None
    domains: NDArray[Any] | None = None
    pictures: bool = False  # each row is a square of pixels
    test_share: float = 0.3
    most_rows: int | None = None  # to learn in each phase
    validating: bool = False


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


def _checker_colours(points: NDArray[Any], task: int, tasks: int) -> NDArray[np.int64]:
    angle = np.pi * task / tasks
    turned = points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return np.asarray(np.floor(turned).sum(axis=1) % 2, np.int64)


def rotating_checkerboard(seed: int = 0, *, epochs: int = 1, tasks: int = 3, rows: int = 4000) -> Stream:
    """The paper's control. Each task turns a checkerboard under points from the same square, so labels conflict."""
    random, train, test = np.random.default_rng(seed), [], []
    for task in range(tasks):
        points = random.uniform(-2, 2, (rows, 2)).astype(np.float32)
        view = Rows(points, _checker_colours(points, task, tasks))
        train.append(view.pick(np.concatenate([random.permutation(range(rows // 5, rows)) for _ in range(epochs)])))
        test.append(view.pick(slice(rows // 5)))
    return Stream(f"the rotating checkerboard, {tasks} tasks", 2, train, test, "same inputs, conflicting labels")


def checkerboard_ceiling(stream: Stream) -> float:
    """The accuracy of giving each test point the colour that most tasks give it, which is the best rule there is."""
    points, tasks = joined(stream.test).features, len(stream.test)
    black = np.mean([_checker_colours(points, task, tasks) for task in range(tasks)], axis=0)
    return float(np.maximum(black, 1 - black).mean())


def _in_turn(data: LabelledSet, phases: NDArray[Any], seed: int, epochs: int, manner: str) -> Stream:
    """A phase for each value in `phases`, which has one for each row."""
    random, labels, train, test = np.random.default_rng(seed), data.rows.labels, [], []
    classes = int(labels.max()) + 1
    for number, phase in enumerate(np.unique(phases), 1):
        members = np.flatnonzero(phases == phase)
        if data.is_test is None:
            tested, taught = np.split(random.permutation(members), [round(data.test_share * len(members))])
        else:
            tested, taught = members[data.is_test[members]], members[~data.is_test[members]]
        if data.most_rows and len(taught) > data.most_rows:
            taught = taught[np.sort(random.choice(len(taught), data.most_rows, replace=False))]
        order = np.concatenate([random.permutation(taught) for _ in range(epochs)])
        if data.validating:  # After the draws, so that later phases set the same test rows aside either way.
            owns = (taught[labels[taught] == label] for label in range(classes))
            tested = np.concatenate([own[len(own) - len(own) // _VALIDATION_PARTS :] for own in owns])
            order = order[~np.isin(order, tested)]
        if not (len(order) and len(tested)):
            purpose = "learn" if not len(order) else "validate on" if data.validating else "test on"
            raise DataError(f"{data.title}, {manner}: phase {number} has too few rows, and none to {purpose}")
        train.append(data.rows.pick(order))
        test.append(data.rows.pick(tested))
    return Stream(f"{data.title}, {manner}", classes, train, test)


def split(data: LabelledSet, seed: int = 0, *, epochs: int = 1) -> Stream:
    """Classes arrive two at a time, and every test may name any class."""
    stream = _in_turn(data, data.rows.labels // 2, seed, epochs, "two classes at a time")
    return replace(stream, scenario="class-incremental")


def by_domain(data: LabelledSet, seed: int = 0, *, epochs: int = 1) -> Stream:
    """The set's own domains, such as wearers or batches, arrive in turn."""
    if data.domains is None:
        raise DataError(f"{data.title} names no domains")
    return _in_turn(data, data.domains, seed, epochs, "one domain at a time")


def _dealt(data: LabelledSet, seed: int, changes: list[Callable[[NDArray[Any]], NDArray[Any]]], manner: str) -> Stream:
    """The rows are dealt out among domains, each with all the classes and its own change to the features."""
    hands = np.random.default_rng([seed, 1]).permutation(len(data.rows.labels)) % len(changes)
    stream = _in_turn(data, hands, seed, 1, manner)
    train, test = (
        [Rows(change(rows.features), rows.labels) for rows, change in zip(parts, changes, strict=True)]
        for parts in (stream.train, stream.test)
    )
    return replace(stream, train=train, test=test)


def permuted(data: LabelledSet, seed: int = 0, *, domains: int = 5) -> Stream:
    """Each domain after the first has its own order of features."""
    random, features = np.random.default_rng([seed, 2]), data.rows.features.shape[1]
    orders = [np.arange(features), *(random.permutation(features) for _ in range(domains - 1))]
    return _dealt(data, seed, [partial(np.take, indices=order, axis=1) for order in orders], "permuted")


def rotated(data: LabelledSet, seed: int = 0, *, domains: int = 5, degrees: float = 30.0) -> Stream:
    """Each domain is turned `degrees` further: a picture about its centre, and other rows in random pairs of axes."""
    from scipy.ndimage import rotate

    features = data.rows.features.shape[1]
    axes = np.random.default_rng([seed, 2]).permutation(features)
    first, second = axes[: features // 2], axes[features // 2 : features // 2 * 2]

    def turn(rows: NDArray[Any], angle: float) -> NDArray[Any]:
        matrix = np.eye(features, dtype=np.float32)
        if data.pictures:
            side = math.isqrt(features)
            matrix = rotate(matrix.reshape(-1, side, side), angle, (1, 2), False, order=1, mode="grid-constant")
        else:
            matrix[first, first] = matrix[second, second] = np.cos(np.radians(angle))
            matrix[first, second], matrix[second, first] = np.sin(np.radians([angle, -angle]))
        return np.asarray(rows @ matrix.reshape(features, features))

    return _dealt(data, seed, [partial(turn, angle=domain * degrees) for domain in range(domains)], "rotated")


def digits() -> LabelledSet:
    """The 8x8 digits that scikit-learn ships, collected by E. Alpaydin and C. Kaynak (UCI)."""
    from sklearn.datasets import load_digits

    return LabelledSet("scikit-learn's digits", Rows(*load_digits(return_X_y=True)), pictures=True)


def split_digits(seed: int = 0, *, epochs: int = 1) -> Stream:
    return split(digits(), seed, epochs=epochs)


def joined(parts: list[Rows]) -> Rows:
    return Rows(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def in_one_phase(stream: Stream) -> Stream:
    """The same rows in the same order. The opening keeps its length, or it would reach to the end of the stream."""
    return replace(stream, train=[joined(stream.train)], opening_rows=len(stream.opening))


def interleaved(stream: Stream, seed: int = 0) -> Stream:
    """Every phase at once, shuffled together from the first row."""
    stream = in_one_phase(stream)
    (rows,) = stream.train
    shuffled = rows.pick(np.random.default_rng(seed).permutation(len(rows.labels)))
    return replace(stream, title=f"{stream.title}, interleaved", train=[shuffled], scenario="all phases at once")


def blurred(stream: Stream, seed: int = 0, *, overlap: float = 0.25) -> Stream:
    """A drifting order for any stream. Each row moves by about `overlap` of a phase, so phases fade into each other."""
    rows = joined(stream.train)
    shifts = np.random.default_rng(seed).normal(0, overlap * len(rows.labels) / len(stream.train), len(rows.labels))
    order = np.argsort(np.arange(len(shifts)) + shifts, kind="stable")
    ends = np.cumsum([len(phase.labels) for phase in stream.train])
    train = [rows.pick(part) for part in np.split(order, ends[:-1])]
    return replace(
        stream, title=f"{stream.title}, blurred", train=train, scenario=f"{stream.scenario}, no sharp changes"
    )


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
